"""The settings pages, as forms."""

from tests.console.visitors import field, live_a_day, on_sqlite, signed_in
from tests.support import orders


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
