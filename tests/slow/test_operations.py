"""Readiness, metrics, loaded models and backups, on a real PostgreSQL and S3."""

import subprocess
import time

import pytest

from benchmarks.server import COMITIA, Server, parsed


def becomes(server, path, status):
    deadline = time.monotonic() + 30
    while (response := server.http.get(server.url + path)).status_code != status:
        assert time.monotonic() < deadline, response.text
        time.sleep(0.1)
    return response


@pytest.mark.parametrize(
    ("store", "name", "gauge"), [("postgres", "database", "database"), ("s3", "blob", "blobs")]
)
def test_a_node_says_what_is_down_and_keeps_predicting(
    backends, http, forest, apple, store, name, gauge, tmp_path, monkeypatch, capfd
):
    monkeypatch.setattr(Server, "backends", backends)
    with Server(tmp_path, workers=0) as node:
        parsed(node.http.post("/models?name=a", content=http.get(f"/models/{forest}/file").content))
        parsed(node.http.put("/models/a/aliases/live", json={"version": 1}))
        getattr(backends, store).crash()
        try:
            assert name in becomes(node, "/health/ready", 503).json()["detail"]
            assert f"comitia_{gauge}_up 0.0" in becomes(node, "/metrics", 200).text
            becomes(node, "/health/warm", 200)
            assert [node.predict(model, [apple])["model"] for model in ("a", "a:1", "a@live")] == ["a:1"] * 3
        finally:
            getattr(backends, store).start()
        becomes(node, "/health/ready", 200)
    log = capfd.readouterr().err
    assert "does not answer" in log
    assert backends.postgres.url not in log and backends.s3.variables["AWS_SECRET_ACCESS_KEY"] not in log


def test_a_backup_moves_an_installation_to_postgres_and_s3_and_back(backends, apples_csv, apple, tmp_path):
    first = Server(tmp_path / "first", database_url=None, blob_url=None)
    with first:
        first.fit(apples_csv, "variety", name="a", learner={"method": "tree"})
        expected = first.predict("a", [apple]), parsed(first.http.get("/jobs"))
    middle = Server(tmp_path / "middle")
    middle.environment |= backends.variables(middle.data_dir)
    last = Server(tmp_path / "last", workers=0, database_url=None, blob_url=None)
    for source, target in ((first, middle), (middle, last)):
        for server, command in ((source, "backup"), (target, "restore")):
            subprocess.run([*COMITIA, command, tmp_path / "backup.zip"], env=server.environment, check=True)
    with last:
        assert (last.predict("a", [apple]), parsed(last.http.get("/jobs"))) == expected
