import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from app.store.engine import database
from app.store.engine.database import Database
from app.store.engine.upgrade import upgrade
from tests.support.installations import eventually, free_port
from tests.support.orders import risky
from tests.support.wire import problem

DAMAGE = {
    "a pipeline cut short": lambda folder: (folder / "pipeline.joblib").write_bytes(b"\x80\x04"),
    "no pipeline": lambda folder: (folder / "pipeline.joblib").unlink(),
    "a manifest of noise": lambda folder: (folder / "manifest.json").write_bytes(b"\xff\x00{"),
    "an empty history": lambda folder: (folder / "history.parquet").write_bytes(b""),
}


def test_replicas_that_start_at_once_make_one_first_key_and_print_it_once(new_business):
    business = new_business()
    del business.env["LATECALL_ADMIN_KEY"]
    with ExitStack() as stack:
        replicas = [business.start(), business.start()]
        for replica in replicas:
            stack.callback(replica.stop)
        [key] = re.findall(r"lc_\S+", "".join(replica.wait().log() for replica in replicas))
        assert all(replica.client(key).get("/policy").is_success for replica in replicas)
    assert business.sql("SELECT name, role FROM keys") == [("first", "ops")]


def test_a_start_waits_out_another_replicas_long_migration(new_business, monkeypatch):
    url, tries = new_business().database_url, []
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 1)
    migrating, starting = Database(url), Database(url)
    write = starting.write
    monkeypatch.setattr(starting, "write", lambda **how: tries.append(1) or write(**how))
    with ThreadPoolExecutor() as pool:
        with migrating.write():
            started = pool.submit(upgrade, starting)
            eventually(lambda: len(tries) > 1 or started.done())
        started.result()


def test_a_damaged_model_is_refused_by_name_and_the_old_one_serves_on(server, api, model_folder):
    copy = server.business.folder / "models" / "damaged"
    for damage in DAMAGE.values():
        shutil.copytree(model_folder, copy)
        try:
            damage(copy)
            answer = api.post("/models/damaged/activate")
            assert problem(answer) == "model-refused"
            assert "Restore its folder" in answer.json()["detail"]
            assert api.get("/models").is_success
        finally:
            shutil.rmtree(copy)
        assert api.post("/predict", json=risky()).json()["model_version"] == model_folder.name


def test_a_server_whose_model_is_damaged_says_so_and_recovers_once_it_is_restored(
    business, model_folder
):
    active = business.adopt(model_folder).folder / "models" / model_folder.name
    DAMAGE["a pipeline cut short"](active)
    with business.serve() as server:
        api = server.ops
        for answer in (api.post("/predict", json=risky()), api.get("/health/ready")):
            assert problem(answer) == "no-model"
            assert "pipeline.joblib" in answer.json()["detail"]
        outcomes = {"outcomes": [], "complete_through": "2026-01-01"}
        assert api.post("/outcomes", json=outcomes).is_success
        for path in ("/alerts", "/models", "/monitor", "/report", "/openapi.json"):
            assert api.get(path).is_success, path

        # Without the damaged copy, the server takes a new one from the database.
        active.rename(business.folder / "damaged")
        eventually(lambda: api.post("/predict", json=risky()).is_success)


def test_a_file_that_is_no_database_is_named_as_such_and_left_alone(business):
    (file := business.folder / "latecall.db").write_text("order_id,promised_at\n" * 100)
    assert "not a database" in business.run("keys", "list", status=1).stderr
    assert file.read_text() == "order_id,promised_at\n" * 100


def test_an_admin_key_short_enough_to_guess_stops_the_start(business):
    business.env["LATECALL_ADMIN_KEY"] = "letmein"
    said = business.run("serve", "--port", free_port(), status=2, own_process=True).stderr
    assert "LATECALL_ADMIN_KEY must have at least 16 characters" in said
    assert "letmein" not in said
