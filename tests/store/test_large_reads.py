"""However a large read is cut up to be quick, it gives what a plain filter and sort would."""

import random
from itertools import product
from typing import get_args

import pytest

from app.domain.alerts import Alert, Status
from app.domain.period import Period
from app.store import alert_pages, alerts, periods
from app.store.alert_pages import Search, Sort
from app.store.engine import bulk
from app.store.tables import orders as order_tables

# Python's sort is stable, so ties stay in the order of creation, or its reverse.
KEYS = {
    "created_at": lambda alert: 0,
    "-created_at": lambda alert: 0,
    "updated_at": lambda alert: alert.updated_at,
    "promised_at": lambda alert: alert.promised_at or float("inf"),
    "expected_saving": lambda alert: alert.expected_saving,
}
FILTERS = [{}, {"agent": "An"}, {"period": Period(3, 8)}, {"updated_since": 5, "agent": "Bình"}]


@pytest.fixture(scope="module")
def stored(new_business):
    """Alerts of every status, with many ties and some that have no promise."""
    luck, database = random.Random(0), new_business().database

    def made_up(number):
        status, ordered_at, updated_at = luck.choice(get_args(Status)), *luck.sample(range(10), 2)
        promise, saving = luck.choice([None, 20, 21, 22]), luck.choice([0.5, 1.5, 2.5])
        agent, lease = luck.choice([None, "An", "Bình"]), 1 if status == "claimed" else None
        return Alert(
            str(number), 0.5, saving, ordered_at, promise, 0, updated_at, status, agent, lease
        )

    made = [made_up(number) for number in range(120)]
    with database.write() as connection:
        alerts.add(connection, [alerts.Raised(alert) for alert in made])
        rows = [(alert.order_id, alert.ordered_at) for alert in made]
        bulk.append(connection, order_tables.orders, ["order_id", "ordered_at"], rows)
    with database.read() as connection:
        yield connection, made


def fits(alert, search):
    return (
        search.status in (None, alert.status)
        and search.agent in (None, alert.agent)
        and search.period.start <= alert.ordered_at < search.period.end
        and alert.updated_at >= (search.updated_since or 0)
    )


@pytest.mark.parametrize("sort", get_args(Sort))
def test_pages_hold_each_matching_alert_once_and_in_order(stored, sort, monkeypatch):
    monkeypatch.setattr(alert_pages, "_LOOK_AHEAD", dict.fromkeys(alert_pages._LOOK_AHEAD, 10))
    connection, made = stored
    in_order = sorted(made, key=KEYS[sort])
    if sort in ("-created_at", "expected_saving"):
        in_order.reverse()
    for status, filters in product([None, "open", "closed"], FILTERS):
        search, listed, after = Search(status, **filters), [], None
        while page := alert_pages.page(connection, search, sort, after, limit=7):
            listed += [each.alert for each in page]
            after = page[-1].position
        assert listed == [alert for alert in in_order if fits(alert, search)]


@pytest.mark.parametrize("period", [Period(), Period(3, 8), Period(4, 4)])
def test_a_period_read_in_stretches_has_each_order_once(stored, period, monkeypatch):
    monkeypatch.setattr(periods, "_ROWS_A_STRETCH", 5)
    connection, made = stored
    found = periods.placed(connection, period, ["order_id"], live_only=False)
    wanted = [alert.order_id for alert in made if fits(alert, Search(period=period))]
    assert sorted(found["order_id"]) == sorted(wanted)
