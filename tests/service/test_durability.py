"""Real processes that stop, die and freeze. One scenario each, because starting servers is the cost."""

import sqlite3
from contextlib import closing

import psutil
import pytest

from benchmarks.server import Server


def job_of(server, job, **params):
    return server.http.get(f"/jobs/{job['id']}", params=params).json()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def freeze(server, process, eventually):
    """Between two of its writes, because on SQLite a frozen writer would block all others."""
    with closing(sqlite3.connect(server.data_dir / "comitia.sqlite", timeout=60)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        process.suspend()
        eventually(lambda: process.status() == psutil.STATUS_STOPPED)


def test_everything_survives_a_stop_and_a_kill(tmp_path, apples_csv, apple, start_long_job, eventually):
    with Server(tmp_path, threads=1, worker_timeout=2) as server:
        dataset = server.upload(apples_csv)
        model = server.train(dataset["id"], "variety", learner={"method": "tree"})["model"]
        answer = server.predict(model, [apple])
        running = start_long_job(server)
        queued = server.http.post("/jobs", json={"dataset": dataset["id"], "target": "variety"}).json()

        children = server.descendants()
        server.stop()
        assert server.process.returncode == 0
        eventually(lambda: all(map(has_ended, children)))
        server.start()
        eventually(lambda: job_of(server, running)["status"] == "running")
        assert job_of(server, running)["tries"] == 1

        for process in (server.process, *server.descendants()):
            process.kill()
        server.stop()
        server.start()
        eventually(lambda: job_of(server, running)["tries"] == 2)
        server.http.post(f"/jobs/{running['id']}/cancel")
        assert job_of(server, queued, wait=90)["model"] == f"{queued['name']}:1"
        assert server.http.get(f"/datasets/{dataset['id']}").json() == dataset
        assert server.predict(model, [apple]) == answer


def test_a_job_that_keeps_crashing_fails_alone(server, apples, start_long_job, eventually):
    job = start_long_job(server)
    for tries in (1, 2, 3):
        eventually(lambda n=tries: job_of(server, job)["tries"] == n)
        for trainer in server.trainers():
            trainer.kill()
    failed = job_of(server, job, wait=90)
    assert (failed["error"]["code"], failed["tries"]) == ("training_crashed", 3)
    assert server.train(apples, "variety", learner={"method": "tree"})["tries"] == 1


@pytest.fixture(scope="module")
def two_nodes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nodes")
    settings = {"threads": 1, "worker_timeout": 2, "model_cache_bytes": 1, "max_upload_bytes": "1MB"}
    with Server(folder, **settings) as first, Server(folder, **settings) as second:
        yield first, second


def test_two_nodes_share_jobs_and_models(two_nodes, start_long_job, eventually, apples_csv, apple, refused):
    first, second = two_nodes
    workers = [(trainer.parent(), trainer) for node in two_nodes for trainer in node.trainers()]
    job = start_long_job(first, time_limit=2, name="frozen")
    before = [trainer.cpu_times().user for _, trainer in workers]
    busy = eventually(
        lambda: [w for (w, t), u in zip(workers, before, strict=True) if t.cpu_times().user > u]
    )
    try:
        freeze(first, busy[0], eventually)
        finished = job_of(second, job, wait=90)
    finally:
        busy[0].resume()
    assert (finished["model"], finished["tries"]) == ("frozen:1", 2)

    for _ in range(2):
        first.fit(apples_csv, "variety", name="shared", learner={"method": "tree"})
    for version in (1, 2, 1):
        first.http.put("/models/shared/aliases/live", json={"version": version})
        eventually(lambda v=version: second.predict("shared@live", [apple])["model"] == f"shared:{v}")
    assert second.predict("shared:2", [apple])["model"] == "shared:2"
    first.http.delete("/models/shared:2")
    eventually(
        lambda: second.http.post("/models/shared:2/predict", json={"rows": [apple]}).status_code == 404
    )

    assert first.http.get("/models/frozen").json()["versions"] == [1]
    eventually(lambda: len(first.stored("models")) == 2)
    refused(first.http.post("/datasets", content=iter([b"x\n" + b"1\n" * 600_000])), 413, "limit")
