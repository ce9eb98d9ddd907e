"""A held write lock stands for a server that is slower than its callers, on any machine."""

import json
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.support.orders import risky, safe
from tests.support.wire import Wire, problem

# As many sockets as a process may usually open.
CROWD = 800
FLOODS = {
    "orders": ("/predict", CROWD, safe),
    "batches": ("/predict/batch", 60, lambda: {"orders": [safe() for _ in range(1000)]}),
    "claims": ("/alerts/claim", CROWD, dict),
}


@pytest.mark.parametrize("flood", FLOODS)
def test_the_excess_is_refused_and_what_was_accepted_is_stored(server, api, flood):
    path, callers, body = FLOODS[flood]
    logged = len(server.log())
    contents = [json.dumps(body()).encode() for _ in range(callers)]
    with ExitStack() as stack:
        wires = [stack.enter_context(Wire(server)) for _ in contents]
        with server.business.database.write():
            wires[0].head(path, length=len(contents[0])).send(contents[0])
            assert api.get("/policy").is_success
            for wire, content in zip(wires[1:], contents[1:], strict=True):
                wire.head(path, length=len(content)).send(content)
            Wire.first_to_answer(wires)
            assert api.get("/health/live").is_success
        answers = [wire.answer() for wire in wires]

    kinds = Counter("served" if answer.is_success else problem(answer) for answer in answers)
    assert kinds["overloaded"]
    assert set(kinds) <= {"served", "overloaded", "storage-unavailable"}
    acknowledged = sum(answer.text.count("late_probability") for answer in answers)
    stored = server.business.sql("SELECT count(*) FROM orders WHERE decided_at IS NOT NULL")
    assert stored == [(acknowledged,)]
    assert server.log()[logged:].count('"status":503') < kinds["overloaded"] or flood == "batches"
    assert api.post("/predict", json=risky()).status_code == 200
    assert api.post("/alerts/claim").status_code == 200


def test_only_so_many_large_bodies_are_held_at_once(server, api):
    size = 30 * 2**20
    body = json.dumps({"orders": [safe()]}).encode().rjust(size)
    with ExitStack() as stack:
        wires = [stack.enter_context(Wire(server)) for _ in range(4)]
        for wire in wires:
            wire.head("/predict/batch", length=size).send(body[:-1])
        refused = Wire.first_to_answer(wires)
        assert problem(refused.answer()) == "overloaded"
        assert api.post("/predict", json=risky()).status_code == 200
        served = [wire.send(body[-1:]).answer() for wire in wires if wire is not refused]
    assert [answer.status_code for answer in served] == [200] * 3
