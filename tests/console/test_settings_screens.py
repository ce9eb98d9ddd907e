"""The settings pages, as forms."""

import json
import re

import pytest

from tests.console.visitors import field, live_a_day, on_sqlite, signed_in
from tests.support import orders


@on_sqlite
def test_a_reviewed_change_keeps_what_a_colleague_changed_meanwhile(server, ops):
    review = ops.get("/console/policy/review?threshold_percent=13.79&cost_fn=50000")
    server.ops.patch("/policy", json={"cost_fn": 70_000})
    ops.post("/console/policy", data={"changes": field(review, "changes")})
    policy = server.ops.get("/policy").json()
    assert (policy["threshold"], policy["cost_fn"]) == (0.1379, 70_000)
    assert field(ops.get("/console/policy"), "threshold_percent") == "13.79"


@on_sqlite
def test_applying_the_threshold_of_the_prices_goes_on_following_them(server, ops):
    review = ops.get("/console/policy/review?cost_fp=50000&threshold=0.5")
    assert json.loads(field(review, "changes")) == {"cost_fp": 50_000}


@on_sqlite
@pytest.mark.parametrize("typed", ["0", "many", "nan", "1e999", "2.5", ""])
def test_a_wrong_setting_is_marked_and_kept_as_typed(ops, typed):
    page = ops.get("/console/policy/review", params={"max_attempts": typed})
    assert (page.status_code, field(page, "max_attempts")) == (422, typed)
    assert re.findall(r'id="(\w+)"[^>]*aria-invalid', page.text) == ["max_attempts"]


@on_sqlite
def test_a_new_key_is_shown_once_and_works_until_it_is_revoked(server, ops):
    form = {"name": "<day> shift", "role": "agent"}
    key = re.search(r"lc_[\w-]+", ops.post("/console/keys", data=form).text)[0]
    assert key not in ops.get("/console/keys").text
    assert ops.post("/console/keys", data=form).status_code == 409
    assert server.client(key).get("/alerts").is_success
    ops.post("/console/keys/revoke", data=form)
    assert server.client(key).get("/alerts").status_code == 401


@on_sqlite
def test_webhooks_are_added_and_deleted(server, ops):
    form = {"url": f"{server.url}/nowhere", "events": ["alert.created"]}
    assert ops.post("/console/webhooks", data=form | {"events": []}).status_code == 422
    assert "whsec_" in ops.post("/console/webhooks", data=form).text
    webhook = field(ops.get("/console/webhooks"), "webhook")
    ops.post("/console/webhooks/delete", data={"webhook": webhook})
    assert server.ops.get("/webhooks").json()["items"] == []


def test_a_new_installation_says_what_to_do_until_a_model_is_activated(business, model_folder):
    with business.serve() as server:
        ops = signed_in(server, business.admin_key)
        assert "No orders in these days" in ops.get("/console/overview").text
        assert "No model is active" in ops.get("/console/overview/monitor").text
        assert "No model yet" in ops.get("/console/models").text

        business.adopt(model_folder, activate=False)
        version = field(ops.get("/console/models"), "version")
        assert ops.post("/console/models/activate", data={"version": version}).is_redirect
        assert server.ops.post("/predict", json=orders.safe()).json()["model_version"] == version

        compare = f"/console/models/compare?a={version}&b={version}"
        assert "cannot be compared yet" in ops.get(compare).text
        live_a_day(server)
        assert "cannot tell them apart" in ops.get(compare).text


@on_sqlite
def test_a_model_that_recent_orders_do_not_fit_is_activated_only_on_insisting(server, ops):
    server.ops.post("/predict", json=orders.safe())
    renamed = "replace(fields, 'rain_mm', 'rain')"
    server.business.sql(f"UPDATE orders SET fields = {renamed} WHERE decided_at IS NOT NULL")
    refused = ops.post("/console/models/activate", data={"version": "active"})
    assert refused.status_code == 409
    assert "needs rain_mm" in refused.text
    insisting = {name: field(refused, name) for name in ("version", "force")}
    assert ops.post("/console/models/activate", data=insisting).is_redirect
