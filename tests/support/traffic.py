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


class Traffic:
    """As the docs tell clients to, it repeats a request that got no answer, or got a 503."""

    def __init__(self, server):
        self.server = server
        self.decisions, self.calls, self.outcomes = {}, {}, {}
        self.refusals = []
        self._stories = (self._order, self._batch, self._call, self._call, self._outcome)
        self._told = Counter()
        self._stopping, self._abandoned = Event(), Event()
        self._receiver = Receiver()
        self._threads = ThreadPoolExecutor(len(self._stories))

    def __enter__(self):
        subscription = {"url": self._receiver.url, "events": ["alert.created", "alert.updated"]}
        self.server.ops.post("/webhooks", json=subscription).raise_for_status()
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
        eventually(lambda: not sql("SELECT 1 FROM outbox LIMIT 1"), _PATIENCE_SECONDS)

        live = "FROM orders WHERE decided_at IS NOT NULL"
        stored = dict(sql(f"SELECT order_id, late_probability {live}"))
        assert stored == {key: one["late_probability"] for key, one in self.decisions.items()}
        delivered = sql(f"SELECT order_id, delivered_at {live} AND delivered_at IS NOT NULL")
        assert dict(delivered) == self.outcomes

        alerted = {key for key, decision in self.decisions.items() if decision["alert"]}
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

    def __str__(self):
        ids = self._receiver.ids
        return (
            f"{len(self.decisions):,} decisions, {len(self.outcomes):,} outcomes, "
            f"{len(self.calls):,} call results and {len(set(ids)):,} webhook messages "
            f"({len(ids) - len(set(ids)):,} deliveries were repeats, under the same id)"
        )

    def _repeat(self, story):
        while not self._stopping.wait(0.02):
            story()
            self._told[story] += 1

    def _order(self, make=safe):
        decision = self._post("/predict", make())
        self.decisions[decision["order_id"]] = decision
        return decision["order_id"]

    def _batch(self):
        orders = [risky(), *(safe() for _ in range(20))]
        for decision in self._post("/predict/batch", {"orders": orders})["results"]:
            self.decisions[decision["order_id"]] = decision

    def _call(self):
        order_id, result = self._order(risky), ("reached", "no_answer")[len(self.calls) % 2]
        self._post(f"/alerts/{order_id}/resolve", {"result": result, "attempt": 1})
        self.calls[order_id] = result

    def _outcome(self):
        outcome = {"order_id": self._order(risky), "delivered_at": at(0)}
        self._post("/outcomes", {"outcomes": [outcome], "complete_through": None})
        self.outcomes[outcome["order_id"]] = times.parse_time(outcome["delivered_at"], ZONE)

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
