"""All against one server that may not take much memory, so that a missed limit kills it."""

import io
import json
import resource
import time
import zipfile
from contextlib import ExitStack, suppress

import polars as pl
import pytest
import xlsxwriter

from tests.support.installations import Business, eventually
from tests.support.orders import risky, safe
from tests.support.wire import Wire, problem

KIB, MIB = 2**10, 2**20
MEMORY = 2048 * MIB
BODY_LIMITS = {
    "/predict": (64 * KIB, "64 KiB"),
    "/alerts/claim": (64 * KIB, "64 KiB"),
    "/predict/batch": (32 * MIB, "32 MiB"),
    "/evaluate": (100 * MIB, "100 MiB"),
    "/outcomes": (100 * MIB, "100 MiB"),
}

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="caps memory as Linux can")


@pytest.fixture(scope="module")
def capped_server(tmp_path_factory, model_folder):
    business = Business(tmp_path_factory.mktemp("capped")).adopt(model_folder)
    # Each thread reserves memory, and there would be one a core.
    business.env["POLARS_MAX_THREADS"] = "2"
    with business.serve() as server:
        # Its workers start later, and inherit the cap.
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
        yield server


@pytest.fixture
def server(capped_server):
    logged = len(capped_server.log())
    yield capped_server
    assert capped_server.ops.post("/predict", json=risky()).status_code == 200
    assert "Traceback" not in capped_server.log()[logged:]


def refusal(answer):
    assert problem(answer) in ("too-large", "invalid-input"), answer.text
    return answer.json()["detail"]


@pytest.mark.parametrize("path", BODY_LIMITS)
def test_a_declared_length_past_the_limit_is_refused_unread(server, path):
    limit, named = BODY_LIMITS[path]
    with Wire(server) as wire:
        assert named in refusal(wire.head(path, length=limit + 1).answer())


@pytest.mark.parametrize("path", BODY_LIMITS)
def test_a_chunked_body_is_refused_at_the_limit_before_it_ends(server, path):
    limit, named = BODY_LIMITS[path]
    with Wire(server) as wire:
        wire.head(path)
        for _ in range(limit // (64 * KIB)):
            wire.chunk(b" " * 64 * KIB)
        assert named in refusal(wire.chunk(b" ").answer())


def test_an_order_at_its_limits_is_scored_and_one_past_them_is_not(api):
    def with_fields(count):
        return (order := safe()) | {f"extra_{n}": n for n in range(count - len(order))}

    body = json.dumps(safe()).encode()
    assert api.post("/predict", content=body.ljust(64 * KIB)).status_code == 200
    assert api.post("/predict", content=iter([body[:9], body[9:]])).status_code == 200
    assert api.post("/predict", json=with_fields(256)).status_code == 200
    assert "256" in refusal(api.post("/predict", json=with_fields(257)))
    orders = [with_fields(257), safe(note="x" * 64 * KIB), safe()]
    wide, long, good = api.post("/predict/batch", json={"orders": orders}).json()["results"]
    assert "256" in wide["error"]["detail"]
    assert "64 KiB" in long["error"]["detail"]
    assert good["alert"] is False


def test_a_batch_may_have_ten_thousand_orders(api):
    path, order = "/predict/batch?dry_run=true", safe()
    assert len(api.post(path, json={"orders": [order] * 10_000}).json()["results"]) == 10_000
    assert "10,000" in refusal(api.post(path, json={"orders": [order] * 10_001}))


def test_rows_past_five_million_are_refused_in_every_form(api):
    rows = 5_000_001
    labels = pl.select(y_true=pl.repeat(1, rows), y_pred=pl.repeat(1, rows))
    labels.write_parquet(parquet := io.BytesIO())
    outcomes = b"order_id,delivered_at\n" + b"a,2026-01-01\n" * rows
    answers = [
        api.post("/evaluate", content=b'{"y_true": [%s1]}' % (b"1," * rows)),
        api.post("/evaluate", files={"file": ("a.csv", labels.write_csv().encode())}),
        api.post("/evaluate", files={"file": ("a.parquet", parquet.getvalue())}),
        api.post("/outcomes", files={"file": ("a.csv", outcomes)}, data={"complete_through": ""}),
    ]
    assert all("5000000" in refusal(answer).replace(",", "") for answer in answers)


def test_the_command_line_refuses_rows_past_ten_million(business):
    file = business.folder / "labels.parquet"
    pl.select(y_true=pl.repeat(1, 10_000_001), y_pred=1).write_parquet(file)
    assert "10,000,000" in business.run("evaluate", file, status=2).stderr


@pytest.mark.parametrize("path", [*BODY_LIMITS, "/alerts/a/resolve"])
@pytest.mark.parametrize("depth", [500, 1020, 9000])
def test_deep_nesting_is_refused(api, path, depth):
    nested = b'{"a":' * depth + b"1" + b"}" * depth
    for body in (nested, b"[" * depth * 3 + b"]" * depth * 3):
        refusal(api.post(path, content=body))
        refusal(api.patch("/policy", content=b'{"threshold": %s}' % body))


@pytest.mark.parametrize(
    ("path", "value"), [("/predict/batch", b'"ab"'), ("/evaluate", b"{}"), ("/outcomes", b"[]")]
)
def test_millions_of_tiny_values_are_refused_before_they_fill_memory(api, path, value):
    count = BODY_LIMITS[path][0] // (len(value) + 1) - 10
    body = b'{"orders": [%s0]}' % ((value + b",") * count)
    assert "names and values" in refusal(api.post(path, content=body))


def test_a_workbook_that_unpacks_to_gigabytes_is_refused(api):
    with xlsxwriter.Workbook(honest := io.BytesIO()) as book:
        book.add_worksheet().write_row(0, 0, ["y_true", "y_pred"])
    with (
        zipfile.ZipFile(honest) as parts,
        zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
    ):
        for name in parts.namelist():
            with packed.open(name, "w", force_zip64=True) as part:
                part.write(parts.read(name))
                for _ in range(128 if name.endswith("sheet1.xml") else 0):
                    part.write(b" " * 16 * MIB)
    assert "1 GiB" in refusal(api.post("/evaluate", files={"file": ("a.xlsx", bomb.getvalue())}))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_parquet_file_that_unpacks_to_gigabytes_is_refused(api, dtype):
    notes = pl.Series(["x" * 100_000], dtype=dtype).gather([0] * 20_000)
    pl.select(note=notes, y_true=1, y_pred=1).write_parquet(bomb := io.BytesIO())
    assert "1 GiB" in refusal(api.post("/evaluate", files={"file": ("a.parquet", bomb.getvalue())}))


@pytest.mark.parametrize(
    "start",
    [
        b"GET /health/live?",
        b"GET /health/live HTTP/1.1\r\nx-padding: ",
        b"POST /predict HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n0\r\nx-trailer: ",
    ],
)
def test_a_head_without_end_is_cut_off(server, start):
    with Wire(server) as wire, pytest.raises(ConnectionError):
        wire.send(start + b"a" * 64 * MIB)


def test_callers_that_stall_or_dribble_are_sent_away_and_delay_nobody(server, api):
    with ExitStack() as stack:

        def connect():
            return stack.enter_context(Wire(server))

        patient = connect().post("/predict", safe())
        assert patient.answer().status_code == 200
        unused = connect()
        refused_early = connect().head("/nowhere", length=2)
        assert refused_early.answer().status_code == 404
        refused_early.send(b"{}")
        stalled = [connect().head(path, length=1000).send(b"{") for path in BODY_LIMITS]
        slow_bodies = [connect().head(path, length=60_000) for path in BODY_LIMITS]
        slow_head = connect().send(b"POST /predict HTTP/1.1\r\nx-padding: ")
        refused = connect().head("/predict", length=MIB)

        def all_are_gone():
            assert api.post("/predict", json=safe()).status_code == 200
            time.sleep(0.5)
            for wire in slow_bodies:
                if not Wire.first_to_answer([wire], 0):
                    wire.send(b" ")
            for wire in (slow_head, refused):
                with suppress(ConnectionError):
                    wire.send(b".")
            return all(wire.is_closed() for wire in (slow_head, refused))

        eventually(all_are_gone, seconds=60)
        assert {problem(wire.answer()) for wire in stalled + slow_bodies} == {"request-too-slow"}
        for idle in (patient, unused, refused_early):
            assert idle.post("/predict", safe()).answer().status_code == 200
