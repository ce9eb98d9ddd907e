import json
import os
import signal
from contextlib import ExitStack, suppress

import httpx
import polars as pl
import pytest

from app.domain.times import SECOND
from tests.support.crashes import kill_command, kill_under_load
from tests.support.installations import eventually
from tests.support.orders import risky
from tests.support.processes import spawned_by
from tests.support.wire import Wire, problem

LABELS = {"y_true": [1, 0], "y_pred": [1, 1]}


def is_listening(server):
    with suppress(httpx.TransportError):
        return server.client().get("/health/live", timeout=2).is_success


def test_what_was_acknowledged_outlives_kills_and_is_never_doubled(
    new_business, model_folder, clock
):
    def let_webhook_leases_run_out(_):
        clock.advance(15 * SECOND)

    business = clock.govern(new_business()).adopt(model_folder)
    kill_under_load(business, kills=2, seed=1, after_each=let_webhook_leases_run_out)


@pytest.mark.parametrize(("send", "workers"), [(os.kill, "1"), (os.killpg, "1"), (os.killpg, "2")])
def test_sigterm_finishes_what_is_in_flight(business, model_folder, send, workers):
    bodies = {"/predict": risky(), "/predict/batch": {"orders": [risky()]}, "/evaluate": LABELS}
    contents = {path: json.dumps(body).encode() for path, body in bodies.items()}
    with business.adopt(model_folder).serve("--workers", workers) as server, ExitStack() as stack:
        wires = {
            stack.enter_context(Wire(server)).begin(path, len(content)): content
            for path, content in contents.items()
        }
        working = stack.enter_context(Wire(server))
        serving = spawned_by(server)
        working.post("/evaluate", LABELS)
        eventually(lambda: len(spawned_by(server)) > max(len(serving), int(workers) - 1))

        send(server.process.pid, signal.SIGTERM)
        eventually(lambda: not is_listening(server), seconds=120)
        answers = [wire.send(content).answer() for wire, content in wires.items()]
        assert [answer.status_code for answer in [*answers, working.answer()]] == [200] * 4
        assert server.process.wait(60) == 0
        eventually(lambda: not spawned_by(server))
    assert business.sql("SELECT count(*) FROM alerts") == [(2,)]
    assert "Traceback" not in server.log()


def test_a_killed_worker_costs_only_the_request_that_it_held(server, api):
    body = json.dumps(LABELS).encode()
    api.post("/evaluate", json=LABELS).raise_for_status()
    workers = spawned_by(server)
    for worker in workers:
        os.kill(worker, signal.SIGSTOP)
    with Wire(server) as wire:
        wire.begin("/evaluate", len(body)).send(body)
        assert api.post("/predict", json=risky()).status_code == 200
        for worker in workers:
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)
        answer = wire.answer()
    assert answer.status_code == 200 or problem(answer) == "overloaded"
    eventually(lambda: api.post("/evaluate", json=LABELS).is_success, seconds=120)
    assert not set(workers) & set(spawned_by(server))


def test_a_killed_serving_process_is_replaced_and_none_outlives_the_main_one(business):
    with business.serve("--workers", "2") as server:
        victim, _ = eventually(lambda: len(found := spawned_by(server)) == 2 and found)
        os.kill(victim, signal.SIGKILL)
        eventually(lambda: len(set(spawned_by(server)) - {victim}) == 2, seconds=120)
        server.wait()

        # Orphans would keep the port, and the service could not be started again.
        server.process.kill()
        eventually(lambda: not spawned_by(server), seconds=60)
        assert not is_listening(server)


def test_a_kill_during_training_leaves_no_half_model(business, model_folder, history_file):
    business.adopt(model_folder)
    kill_command(business, "train", history_file, "--activate", at="os.rename")
    assert list((business.folder / "models").glob(".partial-*"))
    [model] = business.json("models", "list")["items"]
    assert (model["version"], model["active"]) == (model_folder.name, True)


def test_a_kill_during_activation_switches_nothing_and_repeating_completes_it(
    new_business, model_folder
):
    business = new_business().adopt(model_folder, activate=False)
    history = pl.read_parquet(model_folder / "history.parquet")
    kill_command(business, "models", "activate", "latest", at="COMMIT", nth=6)
    assert 0 < len(business.sql("SELECT id FROM orders")) < history.height
    kill_command(business, "models", "activate", "latest", at="INSERT INTO activations")
    assert business.installation.state.model_version is None

    business.run("models", "activate", "latest")
    assert business.installation.state.model_version == model_folder.name
    assert len(business.sql("SELECT id FROM orders")) == history.height


def test_a_kill_during_a_migration_leaves_nothing_in_the_next_ones_way(new_business):
    business, command = new_business(), ("keys", "create", "--role=ops", "--name=a")
    kill_command(business, *command, at="CREATE TABLE", nth=6)
    kill_command(business, *command, at="INSERT INTO latecall_version")
    business.run(*command)
    assert business.sql("SELECT name FROM keys") == [("a",)]
