"""An order system and a call centre that keep working through faults, and remember every answer."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import httpx

from app.domain import times
from tests.support.installations import eventually
from tests.support.orders import ZONE, at, risky, safe
from tests.support.receivers import Receiver

_PATIENCE_SECONDS = 180
_NOTICE_MINUTES = 60
# A decision is made one sixtieth of the notice early, so this one falls due in a second.
_DUE_SOON = _NOTICE_MINUTES + 1 + 1 / 60
# With these prices an order alerts at any probability, or at none.
_WORTH_A_CALL, _WORTH_NO_CALL = {"cost_fp": 0, "cost_tp": 0}, {"cost_fp": 10**12}


class Traffic:
    """As the docs tell clients to, it repeats a request that got no answer, or got a 503."""

    def __init__(self, server, *, watching=False):
        """With `watching` it sets a notice, and also sends events and orders that fall due."""
        self.server = server
        self.decisions, self.calls, self.outcomes = {}, {}, {}
        self.refusals, self.events = [], set()
        self.watched = {}
        """Whether each of the orders that fall due must alert."""
        self._watching = watching
        self._stories = (self._order, self._batch, self._call, self._call, self._outcome)
        if watching:
            self._stories += (self._watched_order,)
        self._told = Counter()
        self._stopping, self._abandoned = Event(), Event()
        self._receiver = Receiver()
        self._threads = ThreadPoolExecutor(len(self._stories))

    def __enter__(self):
        subscription = {"url": self._receiver.url, "events": ["alert.created", "alert.updated"]}
        self.server.ops.post("/webhooks", json=subscription).raise_for_status()
        if self._watching:
            policy = {"notice_minutes": _NOTICE_MINUTES}
            self.server.ops.patch("/policy", json=policy).raise_for_status()
        self._running = [self._threads.submit(self._repeat, story) for story in self._stories]
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._abandoned.set()
        self._threads.shutdown()
        self._receiver.__exit__()

    def flows(self):
        """Wait until every kind of request has been acknowledged anew."""
        before = self._told.copy()
        self.until(lambda: all(self._told[story] > before[story] for story in self._stories))

    def watcher_works(self):
        """Wait until the watcher has stored another final decision."""
        before = len(self._decided_later())
        self.until(lambda: len(self._decided_later()) > before)

    def until(self, check):
        def holds():
            for story in self._running:
                if story.done():
                    story.result()
            return check()

        return eventually(holds, _PATIENCE_SECONDS)

    def audit(self):
        """Stop, and compare the database and the webhooks with what was acknowledged."""
        self._stopping.set()
        for story in self._running:
            story.result()
        sql = self.server.business.sql
        alerted_later = self._audit_watching()
        eventually(lambda: not sql("SELECT 1 FROM outbox LIMIT 1"), _PATIENCE_SECONDS)

        live = "FROM orders WHERE decided_at IS NOT NULL"
        stored = dict(sql(f"SELECT order_id, late_probability {live}"))
        assert stored == {key: one["late_probability"] for key, one in self.decisions.items()}
        delivered = sql(f"SELECT order_id, delivered_at {live} AND delivered_at IS NOT NULL")
        assert dict(delivered) == self.outcomes

        alerted = {key for key, decision in self.decisions.items() if decision["alert"]}
        alerted |= alerted_later
        attempts = dict(sql("SELECT order_id, attempts FROM alerts"))
        assert attempts == {key: int(key in self.calls) for key in alerted}
        changes = self.calls | dict.fromkeys(self.outcomes, "delivered")
        events = sql("SELECT order_id, action FROM alert_events WHERE action <> 'created'")
        assert sorted(map(tuple, events)) == sorted(changes.items())

        heard = self._receiver.by_order()
        topics = {key: sorted(message["type"] for message in heard[key]) for key in heard}
        assert topics == {
            key: ["alert.created", "alert.updated"] if key in changes else ["alert.created"]
            for key in alerted
        }

    def _audit_watching(self):
        """Returns the orders whose final decision was to alert."""
        sql, decisions = self.server.business.sql, "SELECT order_id, alert FROM final_decisions"
        eventually(lambda: self.watched.keys() <= dict(sql(decisions)).keys(), _PATIENCE_SECONDS)
        final = [(order_id, bool(alert)) for order_id, alert in sql(decisions)]
        assert sorted(row for row in final if row[0] in self.watched) == sorted(
            self.watched.items()
        )
        alerted = [order_id for order_id, alert in final if alert]
        assert len(alerted) == len(set(alerted))
        stored = sql("SELECT order_id, event, at FROM tracking_events")
        assert {tuple(row) for row in stored if row.order_id in self.decisions} == self.events
        return set(alerted)

    def _decided_later(self):
        with self.server.business.database.read() as connection:
            return connection.exec_driver_sql(
                "SELECT 1 FROM final_decisions AS final JOIN orders USING (order_id) "
                "WHERE final.decided_at > orders.decided_at"
            ).all()

    def __str__(self):
        ids = self._receiver.ids
        return (
            f"{len(self.decisions):,} decisions, {len(self.outcomes):,} outcomes, "
            f"{len(self.events):,} events, {len(self._decided_later()):,} later decisions, "
            f"{len(self.calls):,} call results and {len(set(ids)):,} webhook messages "
            f"({len(ids) - len(set(ids)):,} deliveries were repeats, under the same id)"
        )

    def _repeat(self, story):
        while not self._stopping.wait(0.02):
            story()
            self._told[story] += 1

    def _order(self, order=None):
        decision = self._post("/predict", order or safe())
        self.decisions[decision["order_id"]] = decision
        return decision["order_id"]

    def _batch(self):
        orders = [risky(), *(safe() for _ in range(20))]
        for decision in self._post("/predict/batch", {"orders": orders})["results"]:
            self.decisions[decision["order_id"]] = decision

    def _call(self):
        order_id, result = self._order(_alerting()), ("reached", "no_answer")[len(self.calls) % 2]
        self._post(f"/alerts/{order_id}/resolve", {"result": result, "attempt": 1})
        self.calls[order_id] = result

    def _outcome(self):
        outcome = {"order_id": self._order(_alerting()), "delivered_at": at(0)}
        through = outcome["delivered_at"] if self._watching else None
        self._post("/outcomes", {"outcomes": [outcome], "complete_through": through})
        self.outcomes[outcome["order_id"]] = times.parse_time(outcome["delivered_at"], ZONE)

    def _watched_order(self):
        alerts = len(self.watched) % 2 == 0
        order = safe(promised_at=at(_DUE_SOON), costs=_WORTH_A_CALL if alerts else _WORTH_NO_CALL)
        order_id, now = order["order_id"], at(0)
        # One event comes before its order, and one after it.
        self._event(order_id, "packed", now)
        self.watched[self._order(order)] = alerts
        self._event(order_id, "picked_up", now)

    def _event(self, order_id, name, time):
        event = {"order_id": order_id, "event": name, "at": time}
        self._post("/events", {"events": [event], "complete_through": time})
        self.events.add((order_id, name, times.parse_time(time, ZONE)))

    def _post(self, path, body):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                answer = self.server.ops.post(path, json=body)
                if answer.status_code != 503:
                    assert answer.status_code == 200, answer.text
                    return answer.json()
                assert answer.headers["retry-after"]
                self.refusals.append(answer.json())
            if self._abandoned.wait(0.1):
                break
        raise TimeoutError(f"{path} was never answered")


def _alerting():
    """Its promise is nearer than the notice, so it alerts at checkout."""
    return risky(costs=_WORTH_A_CALL)
