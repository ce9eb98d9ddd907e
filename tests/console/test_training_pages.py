"""Uploads, questions and runs, as forms. The whole path is in test_from_a_spreadsheet.py."""

import html
import io
import re
import shutil
import unicodedata
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from app.demo import simulation
from app.domain import times
from app.services.models import trainings
from app.services.shared.bodies import MOST_UPLOAD_BYTES
from app.store import stored_files
from tests.console import workbooks
from tests.console.visitors import on_sqlite, signed_in, uploaded_parts
from tests.support.installations import eventually

# No day is over 12, so the dates do not show whether the day or the month comes first.
ORDERS = simulation.simulate(date(2026, 3, 2), 6, orders_a_day=80)
TABLE = workbooks.in_vietnamese(ORDERS).drop("Giá trị", "Số điện thoại")
CSV = TABLE.write_csv().encode()
COLUMNS = {f"history-{name}": header for name, header in list(workbooks.HEADERS.items())[:4]}


def upload(client, content=CSV, name="orders.csv"):
    return client.post("/console/models/new/files", files={"history": (name, content)})


def draft(client, content=CSV):
    return upload(client, content).raise_for_status().headers["location"]


def submit(client, page, **answers):
    """The page, once the run that this starts has ended."""
    form = COLUMNS | {f"history-{name}": answer for name, answer in answers.items()}
    assert client.post(page, data=form | {"only_import": "true"}).is_redirect
    eventually(lambda: client.get(f"{page}/progress").status_code == 204, seconds=120)
    text = client.get(page).text
    assert not re.search(r"--[a-z]", text)
    return html.unescape(text)


def asked(text):
    return re.findall(r'name="history-(\w+)"\s+data-asked', text)


def test_each_doubt_is_a_question_and_its_answers_are_remembered(new_business):
    text = TABLE.write_csv(datetime_format="%d/%m/%Y %H:%M") + "X-1,soon,,,,,,,,\n"
    # This encoding writes tones as marks of their own, but keeps â, ê, ô, ă, ơ and ư whole.
    whole = re.sub("([\u0300\u0301\u0303\u0309\u0323]?)([\u0302\u0306\u031b]?)", r"\2\1", nfd(text))
    content = re.sub(".[\u0302\u0306\u031b]", lambda m: nfc(m[0]), whole).encode("cp1258")
    with new_business().serve() as server:
        ops = signed_in(server, server.business.admin_key)
        page, answers = draft(ops, content), {"encoding": "cp1258"}
        assert asked(ops.get(page).text) == ["encoding"]
        assert "Quận" in nfc(submit(ops, page, **answers))
        assert asked(submit(ops, page, **answers)) == ["date_order"]
        assert asked(submit(ops, page, **answers, date_order="dmy")) == ["skip_bad_rows"]
        done = submit(ops, page, **answers, date_order="dmy", skip_bad_rows="true")
        assert f"<dd>{ORDERS.height}</dd>" in done
        eventually(lambda: not uploaded_parts(server.business))

        again = ops.get(draft(ops, content)).text
        assert {"cp1258", "dmy"} <= set(re.findall(r'value="(\w+)" selected', again))
        assert "skip_bad_rows" not in again


def nfc(text):
    return unicodedata.normalize("NFC", text)


def nfd(text):
    return unicodedata.normalize("NFD", text)


@on_sqlite
def test_columns_that_cannot_work_are_refused_before_a_run(ops):
    page = draft(ops)
    assert "chosen for two meanings" in submit(ops, page, promised_at="Ngày đặt")
    assert "Choose the columns for when" in submit(ops, page, delivered_at="")


@on_sqlite
def test_a_wrong_time_zone_is_marked_and_the_other_choices_are_kept(ops):
    refused = ops.post(draft(ops), data=COLUMNS | {"timezone": "Hanoi", "history-use-4": "drop"})
    assert refused.status_code == 422
    assert re.findall(r'value="(\w+)"[^>]*aria-invalid', refused.text) == ["Hanoi"]
    assert 'value="drop" selected' in refused.text


@on_sqlite
def test_too_few_orders_give_a_reason_and_no_model(server, ops):
    page = draft(ops, TABLE.head(20).write_csv().encode())
    ops.post(page, data=COLUMNS)
    eventually(lambda: ops.get(f"{page}/progress").status_code == 204, seconds=120)
    assert "Huấn luyện cần ít nhất 100 đơn" in ops.get(f"{page}?lang=vi").text
    assert len(server.business.installation.models.versions()) == 1


@on_sqlite
def test_two_columns_that_give_the_outcome_away_are_a_question(ops):
    random = np.random.default_rng(0)
    planned, real = random.integers(2, 30, (2, 600))
    columns = {"Days (planned)": planned, "Days (real)": real, "Late": (real > planned).astype(int)}
    page = draft(ops, pl.DataFrame(columns).write_csv().encode())
    ops.post(page, data={"history-is_late": "Late"})
    eventually(lambda: ops.get(f"{page}/progress").status_code == 204, seconds=120)
    text = ops.get(page).text
    assert (asked(text), "--" in text) == (["drop"], False)
    likely = re.search(r'data-asked.*?value="([^"]+)"', text, re.DOTALL)[1]
    # With no outcome column the form is only stored, so the shared server gets no new model.
    ops.post(page, data={"history-drop": likely})
    assert re.search(r'history-use-1".*\n.*value="drop" selected', ops.get(page).text)


@on_sqlite
def test_a_model_cannot_be_uploaded_and_nothing_of_it_is_kept(server, ops, model_folder, tmp_path):
    packed = Path(shutil.make_archive(tmp_path / "model", "zip", model_folder))
    for file in (packed, model_folder / "pipeline.joblib"):
        assert upload(ops, file.read_bytes(), file.name).status_code == 422
    assert uploaded_parts(server.business) == []
    assert trainings.unfinished(server.business.database) == []


@on_sqlite
def test_an_upload_past_the_stated_limit_is_refused(server, ops):
    assert f"at most {MOST_UPLOAD_BYTES >> 20} MiB" in ops.get("/console/models/new").text
    assert upload(ops, b"0" * MOST_UPLOAD_BYTES).status_code == 413
    assert uploaded_parts(server.business) == []


def test_only_a_few_uploads_can_wait_and_discarding_deletes_the_files(server, ops):
    pages = [draft(ops) for _ in range(trainings.MOST_UNFINISHED)]
    assert upload(ops).status_code == 409
    for page in pages:
        assert page in ops.get("/console/models").text
        ops.post(f"{page}/discard")
    assert uploaded_parts(server.business) == []
    assert "was discarded" in ops.get(pages[0]).text


def test_another_replica_shows_a_run_and_tells_when_its_server_has_died(business, clock):
    with clock.govern(business).serve() as first, business.serve() as second:
        here, there = (signed_in(server, business.admin_key) for server in (first, second))
        page, other = draft(there), draft(there)
        here.post(page, data=COLUMNS)
        first.kill()
        assert "<progress" in there.get(page).text
        assert there.post(other, data=COLUMNS).status_code == 409
        clock.offset(2 * times.MINUTE)
        assert "stopped before it finished" in there.get(page).text

        there.post(page, data=COLUMNS)
        there.post(f"{page}/stop")
        assert "Confirm the columns" in there.get(page).text
        clock.offset(25 * times.HOUR)
        stored_files.put(business.database, "uploads/left by a crash", "history", io.BytesIO(CSV))
        eventually(lambda: not uploaded_parts(business))
        assert trainings.unfinished(business.database) == []
        assert business.installation.models.versions() == []


@on_sqlite
def test_the_explorer_asks_once_and_then_remembers(ops):
    def explore(rows, **answers):
        file = {"file": ("scores.csv", f"Trễ,y_score\n{rows}".encode())}
        return ops.post("/console/explorer/file", files=file, data=answers)

    asking = explore("1,0.9\n0,0.2\n")
    assert (asking.status_code, "--" in asking.text) == (422, False)
    assert 'value="y_true=Trễ"' in asking.text
    assert explore("1,0.9\n0,0.2\n", column="y_true=Trễ").is_success
    assert 'value="y_true=Trễ" selected' in explore("0,0.4\n1,0.7\n").raise_for_status().text
