"""Real processes on real PostgreSQL and S3, and what happens when each of them fails."""

import subprocess
import time
from functools import cache

import numpy as np
import pytest

import ensembles
from benchmarks import chaos
from benchmarks.server import Server, parsed
from ensembles.archive import pack, unpack
from ensembles.trees.schedule import _Progress

PATIENCE = 300
TREE = {"method": "tree"}
FOREST = {"method": "random_forest", "n_estimators": 400}
BOOSTING = {"method": "gradient_boosting", "n_estimators": 6000}
TABLE = dict(zip("abcdefgy", np.random.default_rng(0).normal(size=(8, 20_000)).round(3), strict=True))
ROWS = [{name: float(values[row]) for name, values in TABLE.items()} for row in range(10)]


@pytest.fixture(scope="module")
def node(backends, tmp_path_factory):
    """One API and two workers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Server, "backends", backends)
        settings = {"threads": 1, "worker_timeout": 3, "long_job_seconds": 0.2, "log_level": "warning"}
        server = Server(tmp_path_factory.mktemp("node"), workers=2, **settings)
    server.backends = backends
    with server:
        server.upload(TABLE, name="table")
        yield server


def submit(server, learner, dataset="table", target="y"):
    request = {"dataset": dataset, "target": target, "learner": learner, "validation": "none"}
    return parsed(server.http.post("/jobs", json=request))


def state(server, job, wait=0):
    return parsed(server.http.get(f"/jobs/{job['id']}", params={"wait": wait}))


@cache
def undisturbed(kind):
    learner = {"forest": FOREST, "boosting": BOOSTING}[kind]
    plain = ensembles.train(TABLE, target="y", learner=learner, validation="none", threads=1)
    return list(plain.predict(ROWS).predictions)


def assert_undisturbed(server, job, kind):
    """The job ends with one model, the same as in a plain fit."""
    assert state(server, job, wait=PATIENCE)["model"] == f"{job['name']}:1"
    assert server.predict(job["name"], ROWS)["predictions"] == undisturbed(kind)


def test_two_workers_share_a_forest_through_a_database_restart(node, backends, eventually, refused):
    loaded = node.train("table", "y", learner=TREE)["model"]
    answer = node.predict(loaded, ROWS)
    before = {trainer: trainer.cpu_times().user for trainer in node.trainers()}
    job = submit(node, FOREST)
    eventually(lambda: sum(trainer.cpu_times().user > used + 0.3 for trainer, used in before.items()) == 2)

    backends.postgres.crash()
    try:
        assert node.predict(loaded, ROWS) == answer
        assert refused(node.http.get("/jobs"), 503) == "storage_unavailable"
        time.sleep(4)
    finally:
        backends.postgres.start()
    assert_undisturbed(node, job, "forest")
    assert state(node, job)["tries"] == 1
    eventually(lambda: not node.stored("parts"))


def test_a_killed_boosting_run_resumes(node, eventually):
    """The checkpoint gets a mark, because a run that began again would end with the same model."""
    job = submit(node, BOOSTING)
    (key,) = eventually(lambda: node.stored(f"parts/{job['id']}"))
    trainers = node.trainers()
    try:
        for trainer in trainers:
            trainer.suspend()
        checkpoint = unpack(node.blobs.get(key).bytes().to_bytes(), _Progress)
        harvests = checkpoint.boosters[0].harvests
        harvests[0] = harvests[0]._replace(values=harvests[0].values + 100 / len(harvests[0].sizes))
        node.blobs.put(key, pack(checkpoint))
    finally:
        for trainer in trainers:
            trainer.kill()
    assert state(node, job, wait=PATIENCE).items() >= {"status": "succeeded", "tries": 2}.items()
    marked = node.predict(job["name"], ROWS)["predictions"]
    assert marked == pytest.approx(np.add(undisturbed("boosting"), 100), abs=1e-3)


def test_a_job_waits_for_the_blob_store(node, backends, eventually, refused):
    job = submit(node, BOOSTING)
    eventually(lambda: state(node, job)["progress"] > 0)
    backends.s3.crash()
    try:
        assert refused(node.http.post("/datasets", content="a,b\n1,2\n"), 503) == "storage_unavailable"
        assert state(node, job, wait=3)["status"] == "running"
    finally:
        backends.s3.start()
    assert_undisturbed(node, job, "boosting")
    assert state(node, job)["tries"] == 1


def test_a_table_that_is_damaged_in_the_queue_fails_its_job(node, eventually):
    dataset = node.upload(TABLE)["id"]
    workers = {trainer.parent() for trainer in node.trainers()}
    for worker in workers:
        worker.suspend()
    try:
        job = submit(node, TREE, dataset)
        node.blobs.put(f"datasets/{dataset}", b"not a table")
    finally:
        for worker in workers:
            worker.resume()
    assert state(node, job, wait=PATIENCE)["error"]["code"] == "damaged_dataset"


def test_a_job_over_the_memory_limit_fails_alone(tmp_path):
    with Server(tmp_path, threads=1, job_memory_bytes="450MiB", long_job_seconds=1e6) as server:
        server.upload(TABLE, name="table")
        greedy, modest = submit(server, FOREST | {"n_estimators": 10_000}), submit(server, TREE)
        failed = state(server, greedy, wait=PATIENCE)
        assert (failed["error"]["code"], failed["tries"]) == ("out_of_memory", 3)
        assert "450 MiB" in failed["error"]["detail"]
        assert state(server, modest, wait=PATIENCE).items() >= {"status": "succeeded", "tries": 1}.items()


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path]).returncode:
        pytest.skip("needs the right to mount a file system")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_loses_nothing(small_disk, eventually, refused):
    with Server(small_disk, threads=1, worker_timeout=2, long_job_seconds=0.2, log_level="error") as server:
        server.upload(TABLE, name="table")
        too_large = submit(server, FOREST | {"n_estimators": 60})
        assert state(server, too_large, wait=PATIENCE)["error"]["code"] == "storage_full"

        job = submit(server, BOOSTING | {"max_depth": 2})
        eventually(lambda: state(server, job)["status"] == "running")
        with pytest.raises(OSError, match="No space"):
            (small_disk / "ballast").write_bytes(bytes(16 << 20))
        assert refused(server.http.post("/datasets", content="a,b\n" + "1,2\n" * 9999), 507) == "storage_full"
        time.sleep(3)
        (small_disk / "ballast").unlink()
        ended = state(server, job, wait=PATIENCE)
        assert ended["model"] or ended["error"]["code"] == "storage_full"
        assert server.train("table", "y", learner=TREE)["tries"] == 1


@pytest.mark.parametrize("on_postgres", [False, True], ids=["sqlite", "postgres and s3"])
def test_chaos(on_postgres, request, tmp_path, monkeypatch):
    monkeypatch.setattr(Server, "backends", request.getfixturevalue("backends") if on_postgres else None)
    outcome = chaos.run(tmp_path, n_jobs=20, n_kills=5, seed=int(on_postgres))
    assert outcome["one right model"] >= 18
