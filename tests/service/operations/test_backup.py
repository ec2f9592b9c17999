import subprocess
import zipfile
from contextlib import closing

import pytest

from benchmarks.server import COMITIA, Server, parsed
from comitia.backup import back_up, restore
from comitia.blobs import Blobs
from comitia.database import Database
from comitia.errors import ServiceError
from comitia.models.cache import ModelCache
from comitia.models.service import Models
from comitia.settings import Settings


def comitia(server, *arguments):
    return subprocess.run([*COMITIA, *arguments], env=server.environment, capture_output=True, text=True)


def test_a_running_service_is_restored_elsewhere(
    server, http, apples, apple, model_file, name, start_long_job, tmp_path
):
    for _ in range(3):
        parsed(http.post("/models", params={"name": name}, content=model_file))
    parsed(http.put(f"/models/{name}/aliases/live", json={"version": 1}))
    http.delete(f"/models/{name}:3").raise_for_status()
    job = start_long_job(server, time_limit=1)
    assert comitia(server, "backup", tmp_path / "backup.zip").returncode == 0

    copy = Server(tmp_path / "copy")
    assert "Restored" in comitia(copy, "restore", tmp_path / "backup.zip").stdout
    with copy:
        for path in (f"/models/{name}@live", f"/datasets/{apples}"):
            assert parsed(copy.http.get(path)) == parsed(http.get(path))
        assert copy.predict(f"{name}@live", [apple]) == server.predict(f"{name}@live", [apple])
        assert parsed(copy.http.post("/models", params={"name": name}, content=model_file))["version"] == 4
        assert parsed(copy.http.get(f"/jobs/{job['id']}?wait=60"))["status"] == "succeeded"


def local(folder):
    return Settings(data_dir=folder, database_url=None, blob_url=None)


@pytest.fixture
def models(tmp_path, model_file):
    """An installation in `source`, with the models a and b."""
    with closing(Database(local(tmp_path / "source"))) as database:
        database.migrate()
        blobs = Blobs(local(tmp_path / "source"))
        models = Models(database, blobs, ModelCache(database, blobs, 0))
        for name in "ab":
            models.create(model_file, name)
        yield models


def test_a_model_deleted_during_a_backup_is_left_out_whole(models, tmp_path, monkeypatch):
    source, waiting = Blobs.source, ["a:1"]

    def delete_first(blobs, key):
        if waiting:
            models.delete(waiting.pop())
        return source(blobs, key)

    monkeypatch.setattr(Blobs, "source", delete_first)
    back_up(local(tmp_path / "source"), tmp_path / "backup.zip")
    assert "models (1)" in restore(local(tmp_path / "copy"), tmp_path / "backup.zip")


def test_a_lost_blob_is_named_and_the_rest_is_saved(models, tmp_path):
    lost, kept = (tmp_path / "source" / "blobs" / "models").iterdir()
    lost.unlink()
    with pytest.raises(ServiceError, match=lost.name):
        back_up(local(tmp_path / "source"), tmp_path / "backup.zip")
    assert zipfile.ZipFile(tmp_path / "backup.zip").read(f"blobs/models/{kept.name}") == kept.read_bytes()


def test_nothing_is_overwritten_and_a_damaged_backup_can_be_followed_by_a_good_one(models, tmp_path):
    good, bad = tmp_path / "good.zip", tmp_path / "bad.zip"
    with pytest.raises(ServiceError, match="no_data"):
        back_up(local(tmp_path / "mistyped"), good)
    back_up(local(tmp_path / "source"), good)
    with pytest.raises(ServiceError, match="not_empty"):
        restore(local(tmp_path / "source"), good)
    for content in (good.read_bytes()[:-100], good.read_bytes().replace(b'"version": 1', b'"version": 7')):
        bad.write_bytes(content)
        with pytest.raises(ServiceError, match="invalid_backup"):
            restore(local(tmp_path / "copy"), bad)
    assert "models (2)" in restore(local(tmp_path / "copy"), good)
