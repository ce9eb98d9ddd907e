"""The Models page."""

import re
import shutil

from playwright.sync_api import expect

from tests.console.visitors import (
    PHONE,
    assert_nothing_out_of_sight,
    assert_usable,
    field,
    on_sqlite,
    signed_in,
)
from tests.support import orders


def test_a_new_installation_says_what_to_do_until_a_model_is_activated(business, model_folder):
    with business.serve() as server:
        ops = signed_in(server, business.admin_key)
        assert "No orders in these days" in ops.get("/console/overview").text
        assert "No model is active" in ops.get("/console/overview/monitor").text
        assert ops.get("/console/").headers["location"] == "/console/models/new"
        table = {"file": ("orders.csv", b"promised_at,is_late\n2026-01-01,1\n")}
        assert "No model is active" in ops.post("/console/explorer/file", files=table).text
        assert "No model yet" in ops.get("/console/models").text

        business.adopt(model_folder, activate=False)
        version = field(ops.get("/console/models"), "version")
        assert ops.post("/console/models/activate", data={"version": version}).is_redirect
        assert server.ops.post("/predict", json=orders.safe()).json()["model_version"] == version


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


@on_sqlite
def test_a_damaged_model_is_listed_as_damaged_and_stays_in_sight_on_a_phone(
    server, sign_in, model_folder
):
    copy = server.business.folder / "models" / ("x" * 100)
    shutil.copytree(model_folder, copy)
    try:
        page = sign_in(server, server.business.admin_key, viewport=PHONE["viewport"])
        page.goto("/console/models")
        row = page.get_by_role("row", name=copy.name)
        expect(row.get_by_role("button", name="Activate")).to_be_visible()
        assert_nothing_out_of_sight(page)
        (copy / "pipeline.joblib").write_bytes(b"cut short")
        page.reload()
        expect(row.locator(".badge")).to_have_text("Damaged")
        expect(row.get_by_role("button")).to_have_count(0)
        assert_nothing_out_of_sight(page)
        assert_usable(page)
    finally:
        shutil.rmtree(copy)


@on_sqlite
def test_a_second_persons_first_activation_changes_nothing(server, ops):
    form = {"version": server.business.installation.state.model_version, "shadow": "true"}
    assert ops.post("/console/models/activate-first", data=form).status_code == 409
    assert server.ops.get("/policy").json()["shadow"] is False


@on_sqlite
def test_an_order_is_tried_as_checkout_would_score_it_and_is_not_stored(server, ops):
    order = orders.risky(ordered_at=None, promised_at=orders.at(60))
    expected = server.ops.post("/predict?dry_run=true", json=order).json()["late_probability"]
    typed = {f"order.{name}": value for name, value in order.items() if value is not None}
    assert f"<b>{expected:.0%}</b>" in ops.get("/console/models/try", params=typed).text
    assert server.ops.get("/alerts").json()["items"] == []
    refused = ops.get("/console/models/try", params=typed | {"order.rain_mm": "heavy"})
    assert refused.status_code == 422
    assert re.findall(r'value="(\w+)"[^>]*aria-invalid', refused.text) == ["heavy"]
