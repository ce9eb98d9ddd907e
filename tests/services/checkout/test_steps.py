"""Checkout in this process, where a test can act between two of its steps."""

import pytest

from app.domain import times
from app.services.admin import policy
from app.services.calls import alerts
from tests.support.orders import ZONE, risky, safe


def local(minutes):
    """That many minutes from now on the business's clock, with no offset."""
    wall = times.wall_clock([times.now() + minutes * times.MINUTE], ZONE)[0]
    return times.to_text(int(wall)).removesuffix("Z")


def test_a_group_is_decided_again_when_the_policy_changes_before_it_is_stored(
    business, checkout, run
):
    job = checkout.read([safe(), safe()])
    policy.change(business.database, {"threshold": 0}, by="test")
    decisions = run(checkout.decide(job))
    assert [(each.policy_version, each.alert) for each in decisions] == [(2, True)] * 2
    assert business.sql("SELECT count(*) FROM alerts") == [(2,)]


def test_a_group_is_read_again_when_the_time_zone_changes_before_it_is_stored(
    business, checkout, run
):
    order = risky(promised_at=local(300))
    job = checkout.read([order])
    policy.change(business.database, {"timezone": "UTC"}, by="test")
    run(checkout.decide(job))
    stored = business.sql("SELECT promised_at FROM orders WHERE decided_at IS NOT NULL")
    assert stored == [(times.parse_time(order["promised_at"], "UTC"),)]


# Read in the first zone, the order would be in the future; in the second, its promise has passed.
@pytest.mark.parametrize(
    ("zone", "ordered_at"), [("America/New_York", True), ("Pacific/Auckland", False)]
)
def test_a_new_time_zone_changes_neither_a_retry_nor_an_alerts_reasons(
    business, checkout, run, zone, ordered_at
):
    order = risky(promised_at=local(45), ordered_at=local(0) if ordered_at else None)
    first = run(checkout.answer([order]))
    reasons = alerts.look_up(business.installation, order["order_id"]).reasons
    policy.change(business.database, {"timezone": zone}, by="test")
    business.live.refresh()

    assert run(checkout.answer([order])) == first
    assert alerts.look_up(business.installation, order["order_id"]).reasons == reasons != []
    [conflict] = run(checkout.answer([order | {"promised_at": local(50)}]))
    assert conflict.status == 409
