"""The call centre's screens, as forms and files."""

import io
import re
from urllib.parse import quote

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
    assert (
        server.ops.get(f"/alerts/{quote(held[0], safe='')}").json()["history"][-1]["note"] == "kept"
    )


@on_sqlite
def test_a_result_sent_twice_is_one_attempt(server, ops):
    form = {"order_id": raise_alert(server), "result": "no_answer", "attempt": 1}
    for _ in range(2):
        assert ops.post("/console/calls/result", data=form).is_redirect
    assert server.ops.get(f"/alerts/{form['order_id']}").json()["attempts"] == 1


@on_sqlite
def test_search_finds_any_order_and_keeps_the_number_out_of_the_address(server, ops):
    def search(words):
        return ops.post("/console/search", data={"q": words}, follow_redirects=True)

    server.ops.post("/predict", json=orders.safe(order_id="SO-9", contact={"phone": "0901234567"}))
    assert "raised no alert" in search("#so-9").text
    alerted = raise_alert(server, contact={"phone": "0911111112", "phone2": "0901 234 567"})
    found = search("+84 90 123 4567")
    assert re.findall(r"order\?id=([\w-]+)", found.text) == [alerted, "SO-9"]
    assert "4567" not in str(found.url).replace(alerted, "")
    assert ops.get("/console/search?q=0901234567", follow_redirects=True).url == found.url
    assert "Nothing matches “&lt;b&gt;”" in search("<b>").text


@on_sqlite
@pytest.mark.parametrize(
    "sent",
    [
        {"result": "dismissed", "retry_at": "14:30"},
        {"result": "no_answer", "retry_day": "2100-01-01"},
        {"result": "no_answer", "retry_day": "2020-01-01", "retry_at": "14:30"},
        {"result": "reached", "note": "blue gate" * 300},
    ],
)
def test_a_result_that_is_refused_records_nothing_and_keeps_the_note(server, ops, sent):
    form = {"order_id": raise_alert(server), "attempt": 1, "note": "blue gate"} | sent
    refused = ops.post("/console/calls/result", data=form)
    assert refused.status_code == 422
    assert f">{form['note']}</textarea>" in refused.text
    assert server.ops.get(f"/alerts/{form['order_id']}").json()["result"] is None


@on_sqlite
def test_a_line_break_counts_as_one_character_of_a_note(server, ops):
    form = {"order_id": raise_alert(server), "attempt": 1, "result": "reached"}
    assert ops.post("/console/calls/result", data=form | {"note": "a\r\n" * 999}).is_redirect


@on_sqlite
def test_two_agents_with_one_name_have_a_call_each_and_lose_no_note(server):
    key = server.business.key("agent")
    first, second = (signed_in(server, key, name="Lan") for _ in range(2))
    for agent in (first, second):
        raise_alert(server)
        agent.post("/console/calls/next")
    held = [field(agent.get("/console/calls"), "order_id") for agent in (first, second)]
    assert held[0] != held[1]
    form = {"order_id": held[0], "result": "reached", "attempt": 1}
    first.post("/console/calls/result", data=form | {"note": "one"})
    second.post("/console/calls/result", data=form | {"note": "two"})
    history = server.ops.get(f"/alerts/{held[0]}").json()["history"]
    assert [event["note"] for event in history if event["note"]] == ["one", "two"]


@on_sqlite
@pytest.mark.parametrize("page", ["sign-out", "calls/name"])
def test_an_agent_who_leaves_gives_the_call_back(server, page):
    agent, order_id = (
        signed_in(server, server.business.key("agent"), name="An"),
        raise_alert(server),
    )
    agent.post("/console/calls/next")
    agent.post(f"/console/{page}", data={"name": "Bình"})
    assert server.ops.get(f"/alerts/{order_id}").json()["status"] == "open"


@on_sqlite
def test_an_old_labels_form_reverts_nobody(server, ops):
    server.ops.patch("/labels", json={"fields": {"hub": "kho"}})
    form = {"key": ["fields:hub", "fields:rain_mm"], "was": ["", ""], "label": ["", " mưa "]}
    assert ops.post("/console/labels", data=form).is_redirect
    labels = {each["name"]: each["label"] for each in server.ops.get("/labels").json()["fields"]}
    assert (labels["hub"], labels["rain_mm"]) == ("kho", "mưa")


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_exported_alerts_keep_vietnamese_phones_and_formulas_as_text(server, ops, kind):
    raise_alert(server, contact={"name": "=Đặng()", "phone": "0901234567"})
    content = ops.get(f"/console/download/alerts?format={kind}&lang=vi").content
    read, guard = (pl.read_csv, "'") if kind == "csv" else (pl.read_excel, "")
    row = read(io.BytesIO(content)).row(0, named=True)
    assert (row["Khách hàng"], row["Điện thoại"]) == (f"{guard}=Đặng()", f"{guard}0901234567")
    assert row["Trạng thái"] == "Đang chờ"
