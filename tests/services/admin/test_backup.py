import shutil
import stat
import subprocess

from tests.support import postgresql
from tests.support.orders import risky
from tests.support.traffic import Traffic


def restore(backup, business):
    """The steps that the docs give."""
    shutil.copytree(backup / "models", business.folder / "models")
    if business.database_url.startswith("sqlite"):
        shutil.copy(backup / "latecall.db", business.folder)
    else:
        options = ["--no-owner", "--single-transaction", "--dbname", business.database_url]
        program = postgresql.programs() / "pg_restore"
        subprocess.run([program, *options, backup / "latecall.dump"], check=True)


def test_a_backup_made_under_load_restores_to_a_working_service(
    server, api, new_business, tmp_path
):
    key, order = server.business.key("ops"), risky(contact={"phone": "0901234567"})
    api.patch("/policy", json={"cost_fp": 7000})
    with Traffic(server) as traffic:
        decision = traffic.decisions[order["order_id"]] = api.post("/predict", json=order).json()
        traffic.flows()
        acknowledged, called = set(traffic.decisions), set(traffic.calls)
        server.business.run("backup", backup := tmp_path / "backup")
        traffic.audit()
    assert traffic.refusals == []
    assert stat.S_IMODE(backup.stat().st_mode) == 0o700

    restore(backup, copy := new_business())
    # The restored service would call the receiver's port, which is no longer ours.
    copy.sql("DELETE FROM webhooks")
    stored = copy.sql("SELECT order_id, late_probability >= threshold FROM orders")
    alerts = dict(copy.sql("SELECT order_id, attempts FROM alerts"))
    assert acknowledged <= {order_id for order_id, _ in stored}
    assert set(alerts) == {order_id for order_id, alerted in stored if alerted}
    assert all(alerts[order_id] == 1 for order_id in called)
    with copy.serve() as restored:
        client = restored.client(key)
        assert client.get("/policy").json()["cost_fp"] == 7000
        assert client.post("/predict", json=order).json() == decision
        assert len(client.get("/alerts?phone=0901234567").json()["items"]) == 1
        assert client.post("/predict", json=risky()).json()["alert"] is True
        assert client.post("/alerts/claim").status_code == 200


def test_a_backup_never_overwrites_one(business, tmp_path):
    business.key("ops")
    business.run("backup", out := tmp_path / "nightly" / "monday")
    first = (out / "latecall.db").read_bytes()
    business.key("ops")
    assert "exists" in business.run("backup", out, status=2).stderr
    assert (out / "latecall.db").read_bytes() == first


def test_a_backup_of_the_wrong_place_fails_and_creates_nothing(new_business):
    business = new_business()
    assert "LATECALL_DATABASE_URL" in business.run("backup", "out", status=2).stderr
    assert list(business.folder.iterdir()) == []


def test_a_backup_fails_only_if_neither_place_has_the_active_model(business, model_folder):
    shutil.rmtree(business.adopt(model_folder).folder / "models")
    business.run("backup", "from the database")
    business.sql("DELETE FROM stored_files")
    assert "LATECALL_MODELS_DIR" in business.run("backup", "out", status=2).stderr
    assert not (business.folder / "out").exists()


def test_a_backup_leaves_a_database_of_another_release_as_it_is(business):
    business.sql("UPDATE latecall_version SET version_num = '9999'")
    business.run("backup", "out")
    assert (business.folder / "out" / "latecall.db").exists()
