"""What the screens do, as forms and files."""

import html
import io
import json
import re

import polars as pl
import pytest

from tests.console.visitors import live_a_day, on_sqlite, raise_alert, signed_in
from tests.support import orders


@pytest.fixture
def ops(server):
    return signed_in(server, server.business.admin_key)


def field(page, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page.text)[1])


def test_agents_who_share_a_key_get_different_calls_and_are_told_who_holds_one(server):
    key = server.business.key("agent")
    first, second = (signed_in(server, key, name=name) for name in ("Bàn 1", "Bàn 2"))
    raised = {raise_alert(server, order_id=name) for name in ("SO/2027/..", "đơn 1", "a&b=c")}
    for agent in (first, first, second):
        agent.post("/console/calls/next")
    held = [field(agent.get("/console/calls"), "order_id") for agent in (first, second)]
    assert len(set(held) & raised) == 2
    assert len(server.ops.get("/alerts?status=claimed").json()["items"]) == 2

    form = {"order_id": held[0], "result": "reached", "attempt": 1, "note": "kept"}
    refused = second.post("/console/calls/result?lang=vi", data=form)
    assert refused.status_code == 409
    assert "Bàn 1 đang gọi khách này." in refused.text
    assert "kept" in refused.text


@on_sqlite
def test_a_result_sent_twice_is_one_attempt(server, ops):
    form = {"order_id": raise_alert(server), "result": "no_answer", "attempt": 1}
    for _ in range(2):
        assert ops.post("/console/calls/result", data=form).is_redirect
    assert server.ops.get(f"/alerts/{form['order_id']}").json()["attempts"] == 1


@on_sqlite
def test_search_finds_an_order_with_no_alert_and_every_alert_of_a_phone(server, ops):
    server.ops.post("/predict", json=orders.safe(order_id="SO-9"))
    assert "raised no alert" in ops.get("/console/search?q=so-9", follow_redirects=True).text
    theirs = [raise_alert(server, contact={"phone": "0901234567"}) for _ in range(2)]
    found = ops.get("/console/search", params={"q": "+84 90 123 4567"}).text
    assert all(order_id in found for order_id in theirs)
    assert "Nothing matches “&lt;b&gt;”" in ops.get("/console/search?q=<b>").text


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_exported_alerts_keep_vietnamese_phones_and_formulas_as_text(server, ops, kind):
    raise_alert(server, contact={"name": "=Đặng()", "phone": "0901234567"})
    content = ops.get(f"/console/download/alerts?format={kind}&lang=vi").content
    read, guard = (pl.read_csv, "'") if kind == "csv" else (pl.read_excel, "")
    row = read(io.BytesIO(content)).row(0, named=True)
    assert (row["Khách hàng"], row["Điện thoại"]) == (f"{guard}=Đặng()", f"{guard}0901234567")
    assert row["Trạng thái"] == "Đang chờ"


def test_exported_reports_hold_the_cells_and_no_contact_details(server, ops):
    live_a_day(server)
    raise_alert(server, contact={"phone": "0901234567"})
    days = pl.read_csv(ops.get("/console/download/days?format=csv").content)
    assert days.select("Caught", "Needless calls", "Missed").sum().row(0) == (3, 2, 1)
    page = ops.get("/console/download/report").text
    assert "<b>3</b> of 5" in page
    assert "901234567" not in page + ops.get("/console/download/orders?format=csv").text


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


@pytest.mark.parametrize("column", ["y_score", "y_pred"])
def test_the_command_writes_a_report_that_needs_no_other_file(business, column):
    rows = {"y_true": [1, 1, 1, 1, 0, 0], column: [1, 1, 0, 0, 1, 0]}
    pl.DataFrame(rows).write_csv(business.folder / "<b>.csv")
    business.run("evaluate", "<b>.csv", "--report", "out.html", "--language", "vi")
    page = (business.folder / "out.html").read_text("utf-8")
    assert "<b>2</b> trên 3" in page
    assert "&lt;b&gt;.csv" in page
    assert not re.search(r"<script|<link|src=|href=|url\(", page)
