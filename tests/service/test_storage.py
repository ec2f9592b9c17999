import os
import time
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from benchmarks.server import Server
from comitia.database import Base, now
from comitia.errors import ServiceError, TooManyRequests
from comitia.jobs.attempts import MAX_TRIES, Attempt, Trained
from comitia.jobs.parts import Parts, accept_offer, free_abandoned
from comitia.jobs.schemas import JobRequest
from comitia.models.schemas import ModelFilter
from comitia.names import new_id
from comitia.services import open_services
from comitia.settings import Settings
from comitia.worker.janitor import Janitor
from comitia.worker.queue import Queue
from ensembles.tables import ReadOptions


@pytest.fixture
def services(tmp_path, monkeypatch):
    variables = Server(tmp_path, max_queued_jobs=2, orphan_seconds=1e-6).environment
    for name in os.environ.keys() - variables.keys():
        monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with open_services(Settings(), lambda: True) as opened:
        yield opened


@pytest.fixture
def job(services, tmp_path, apples_csv):
    (tmp_path / "apples.csv").write_bytes(apples_csv)
    dataset = services.datasets.create(tmp_path / "apples.csv", None, ReadOptions())
    return services.jobs.submit(JobRequest(dataset=dataset.id, target="variety"))


def claim(services, job):
    return Attempt.claim(services.database, job.id, new_id())


def test_the_migration_builds_the_tables_that_the_code_uses(services):
    with services.database.engine.connect() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), Base.metadata)
    # DBOS keeps its own tables in the same file.
    assert [change for change in differences if change[0] not in ("remove_table", "remove_index")] == []


def test_only_the_attempt_that_holds_a_job_can_end_it(services, job):
    stale, current = claim(services, job), claim(services, job)
    trained = Trained(1, {"warnings": []})
    assert not stale.report(0.5)
    assert not stale.publish(trained)
    stale.fail("late", "Too late.")
    stale.release()
    assert services.jobs.get(job.id).status == "running"

    assert current.publish(trained)
    # As when the answer to the commit was lost.
    assert current.publish(trained)
    assert claim(services, job) is None
    assert services.jobs.get(job.id).model == f"{job.name}:1"


def test_a_cancelled_job_publishes_nothing(services, job):
    attempt = claim(services, job)
    services.jobs.cancel(job.id)
    assert not attempt.publish(Trained(1, {"warnings": []}))
    assert services.models.page(ModelFilter()).total == 0


def test_a_job_that_keeps_losing_its_worker_fails(services, job):
    attempts = [claim(services, job) for _ in range(MAX_TRIES + 1)]
    assert [attempt is None for attempt in attempts] == [False] * MAX_TRIES + [True]
    assert services.jobs.get(job.id).error.code == "worker_lost"


def test_a_claim_that_is_repeated_costs_one_try(services, job):
    for _ in range(2):
        Attempt.claim(services.database, job.id, "same")
    assert services.jobs.get(job.id).tries == 1


def test_a_full_queue_refuses_new_jobs_but_not_retries(services, job):
    request = JobRequest(dataset=job.dataset, target="variety")
    second = services.jobs.submit(request, "key")
    with pytest.raises(TooManyRequests, match="2 jobs are waiting"):
        services.jobs.submit(request)
    assert services.jobs.submit(request, "key").id == second.id
    claim(services, job)
    services.jobs.submit(request)


def test_one_flipped_bit_in_a_table_is_noticed(services, job):
    key = f"datasets/{job.dataset}"
    content = bytearray(services.blobs.get(key))
    content[200] ^= 1
    services.blobs.put(key, bytes(content))
    with pytest.raises(ServiceError, match="damaged_dataset"):
        services.datasets.load(job.dataset)


def test_parts_are_claimed_once_until_their_holder_falls_silent(services, job):
    claim(services, job)
    parts = Parts(services.database, job.id)
    assert parts.unfinished("stage") is None
    for _ in range(2):
        parts.open("stage", 3)
    assert [parts.claim("stage") for _ in range(2)] == [0, 1]
    assert [accept_offer(services.database, []) is None for _ in range(2)] == [False, True]
    parts.finish("stage", 0)
    assert parts.unfinished("stage") == {1: False, 2: True}
    with services.database.write() as session:
        assert not free_abandoned(session, now() - timedelta(minutes=1))
        assert free_abandoned(session, now() + timedelta(minutes=1))
    assert [parts.claim("stage") for _ in range(3)] == [1, 2, None]


@pytest.fixture
def janitor(services):
    return Janitor(services.settings, services.database, services.blobs, Queue(services.database))


def test_orphans_go_and_live_blobs_stay(services, janitor, job, http, forest):
    def keys():
        return {key for key, _ in services.blobs.listing("") if not key.startswith("owners/")}

    services.models.create(http.get(f"/models/{forest}/file").content, "kept")
    for key in (f"models/{claim(services, job).id}", f"parts/{job.id}/part", "somebody/else"):
        services.blobs.put(key, b"live")
    live = keys()
    orphans = {"datasets/x", "models/x", "reports/x", "parts/x/part"}
    for key in (*orphans, "owners/another-database"):
        services.blobs.put(key, b"orphan")
    time.sleep(0.01)
    janitor.collect_orphans()
    assert keys() == live | orphans
    services.blobs.discard("owners/another-database")
    janitor.collect_orphans()
    assert keys() == live


def test_a_job_that_the_queue_has_lost_is_put_back(services, janitor, job):
    queue = Queue(services.database)
    queue._client.cancel_workflow(job.id)
    assert queue.known_jobs() == set()
    janitor.mend_queue()
    assert queue.known_jobs() == {job.id}
