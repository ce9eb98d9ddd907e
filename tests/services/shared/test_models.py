"""Replicas need only the database, and nothing in it can run code."""

import io
import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path

import pytest

from app.errors import ModelRefused, NotFound
from app.services.models import versions
from app.store import state, stored_files
from tests.support import orders
from tests.support.installations import Business, eventually


def another_machine(business, folder):
    folder.mkdir()
    return Business(folder, business.database_url)


def test_a_model_that_a_job_trained_is_activated_and_served_elsewhere(new_business, tmp_path):
    job, history = new_business(), orders.recent_orders(5, ending_days_ago=2, orders_a_day=100)
    job.run("train", orders.as_file(history.head(300), tmp_path / "old.parquet"))
    version = job.json("train", orders.as_file(history, tmp_path / "new.parquet"))["model_version"]
    shutil.rmtree(job.folder / "models")
    another_machine(job, tmp_path / "laptop").run("models", "activate", "latest")
    assert job.sql("SELECT count(*) FROM orders") == [(history.height,)]
    assert job.sql("SELECT 1 FROM stored_files WHERE name = 'history.parquet'") == []
    with another_machine(job, tmp_path / "replica").serve() as server:
        assert server.ops.post("/predict", json=orders.safe()).json()["model_version"] == version


def test_a_server_shares_the_model_that_an_earlier_release_activated(
    business, model_folder, tmp_path
):
    with business.adopt(model_folder, activate=False).database.write() as connection:
        state.activate(connection, model_folder.name, "an earlier release", 0)
    models = another_machine(business, tmp_path / "replica").installation.models
    with business.serve():
        assert eventually(models.versions) == [model_folder.name]
    with ThreadPoolExecutor(4) as threads:
        assert len(list(threads.map(models.load_afresh, [model_folder.name] * 4))) == 4


OWN = {"names": None, "late_column": 1, "spellings": {}, "for_null": {}, "for_unseen": {}}


class LeavesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("inputs", [None, OWN], ids=["as ours", "as a user's own"])
def test_a_pipeline_in_the_database_never_runs_code(business, model_folder, tmp_path, inputs):
    pickled = pickle.dumps(LeavesAFile(tmp_path / "it ran"))
    manifest = json.loads((model_folder / "manifest.json").read_text())
    manifest |= {"sha256": sha256(pickled).hexdigest(), "inputs": inputs}
    files = {"pipeline.joblib": pickled, "manifest.json": json.dumps(manifest).encode()}
    for name, content in files.items():
        stored_files.put(business.database, "models/planted", name, io.BytesIO(content))
    # The second try would find a copy in the folder, if the first had made one.
    for _ in range(2):
        with pytest.raises(ModelRefused, match="runs code" if inputs else "has no place in it"):
            versions.activate(business.installation, "planted", by="test")
    assert not (tmp_path / "it ran").exists()


def test_a_removed_model_does_not_come_back_and_the_active_one_stays(business, model_folder):
    models = business.adopt(model_folder).installation.models
    shutil.copytree(model_folder, models.folder.path / "old")
    models.share("old")
    business.run("models", "remove", "old")
    assert "is active" in business.run("models", "remove", "active", status=2).stderr
    assert models.versions() == [model_folder.name]


def test_a_missing_model_is_explained(business):
    with pytest.raises(NotFound, match="runs code, so it is kept only in the folder"):
        business.installation.models.load("mine")


def test_a_stored_file_of_any_size_comes_back_whole_or_not_at_all(new_business):
    business = new_business()
    for size in (0, 1, 2**19, 2**20 + 1):
        content = bytes(range(251)) * (size // 251) + bytes(size % 251)
        stored_files.put(business.database, "folder", str(size), io.BytesIO(content))
        assert stored_files.copy(business.database, "folder", str(size), copy := io.BytesIO())
        assert copy.getvalue() == content
    business.sql("DELETE FROM stored_files WHERE part = 2")
    assert not stored_files.copy(business.database, "folder", str(size), io.BytesIO())
