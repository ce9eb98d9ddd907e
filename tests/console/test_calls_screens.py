"""The call centre's screens, as forms and files."""

import io

import polars as pl
import pytest

from tests.console.visitors import field, on_sqlite, raise_alert, signed_in
from tests.support import orders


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
