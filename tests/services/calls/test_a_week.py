"""A simulated week in a call centre, checked against what the customers themselves know."""

import heapq
import random
from collections import Counter
from itertools import count

import pytest

from app.domain import times
from app.domain.hours import WEEKDAYS
from app.domain.times import DAY, HOUR, MINUTE

AGENTS, CUSTOMERS, ORDERS, ANSWER_RATE = 12, 70, 420, 0.6
HOURS = dict.fromkeys(WEEKDAYS, "08:00-18:00") | {"sat": "08:00-12:00", "sun": "closed"}
SPELLINGS = ("09{}", "+84 9{}", "09{} (chị Lan)", "0000000000 / 09{}")


def is_at_work(now):
    wall = times.to_datetime(now + 7 * HOUR)
    return 8 <= wall.hour < (18, 18, 18, 18, 18, 12, 0)[wall.weekday()]


class Week:
    def __init__(self, centre):
        self.centre, self.luck, self.seen = centre, random.Random(0), Counter()
        self.agenda, self.ties = [], count()
        self.customer_of, self.on_the_line, self.call_backs = {}, {}, {}

    def plan(self, at, step, *arguments):
        heapq.heappush(self.agenda, (at, next(self.ties), step, arguments))

    def run(self):
        start = times.now()
        for _ in range(ORDERS):
            self.plan(start + self.luck.randrange(6 * DAY), self.order)
        for agent in range(AGENTS):
            self.plan(start, self.ask, f"agent-{agent}")
        while self.agenda[0][0] < start + 7 * DAY:
            at, _, step, arguments = heapq.heappop(self.agenda)
            self.centre.clock.freeze(at)
            step(at, *arguments)

    def order(self, now):
        customer = self.luck.randrange(CUSTOMERS)
        phone = self.luck.choice(SPELLINGS).format(f"{customer:02}345678")
        hours = self.luck.choice([3, 24, 96])
        order_id = self.centre.place(self.luck.uniform(0.2, 1), phone, hours=hours)
        self.customer_of[order_id] = customer

    def ask(self, now, agent):
        order_id = self.centre.next(agent)
        due = {c for c, at in self.call_backs.items() if at <= now} - {*self.on_the_line.values()}
        if not is_at_work(now):
            assert order_id is None
            self.seen["asked after hours"] += 1
            return self.plan(now + self.luck.randint(60, 180) * MINUTE, self.ask, agent)
        customer = self.customer_of.get(order_id)
        assert not due or customer in due
        if order_id is None:
            return self.plan(now + self.luck.randint(30, 90) * MINUTE, self.ask, agent)
        assert customer not in self.on_the_line.values()
        self.seen["call-backs"] += customer in due
        self.seen["calls side by side"] += bool(self.on_the_line)
        self.on_the_line[agent] = customer
        return self.plan(now + self.luck.randint(2, 9) * MINUTE, self.hang_up, agent, order_id)

    def hang_up(self, now, agent, order_id):
        customer, agreed = self.on_the_line.pop(agent), None
        result = "reached" if self.luck.random() < ANSWER_RATE else "no_answer"
        if self.call_backs.get(customer, 0) <= now:
            self.call_backs.pop(customer, None)
        if result == "reached" and self.luck.random() < 0.3:
            self.call_backs[customer] = now + self.luck.randint(20, 900) * MINUTE
            agreed = times.to_text(self.call_backs[customer])
        self.centre.record(order_id, result, agent, retry_at=agreed, with_related=True)
        self.seen["calls"] += 1
        self.plan(now, self.ask, agent)


@pytest.mark.parametrize("database_kind", ["sqlite"], indirect=True)
def test_twelve_agents_work_a_week_by_the_rules(centre):
    centre.set(calling_hours=HOURS)
    (week := Week(centre)).run()
    [(paid, shared)] = centre.business.sql(
        "SELECT sum(attempts - shared_attempts), sum(shared_attempts) FROM alerts"
    )
    assert paid == week.seen["calls"]
    # The week must have met each case often, or it shows nothing.
    assert min(shared, *week.seen.values()) > 40
    assert all(at > times.now() - 2 * DAY for at in week.call_backs.values())
