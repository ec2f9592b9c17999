import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import comitia.worker.tables  # noqa: F401
from comitia.database import Base
from comitia.jobs.attempts import MAX_TRIES, Attempt, Trained
from comitia.jobs.schemas import JobRequest
from comitia.models.cache import ModelCache
from comitia.models.schemas import ModelFilter
from comitia.services import open_services
from comitia.settings import Settings
from ensembles.tables import ReadOptions


@pytest.fixture
def services(tmp_path):
    with open_services(Settings(data_dir=tmp_path, database_url=None, blob_url=None)) as opened:
        yield opened


@pytest.fixture
def job(services, tmp_path, apples_csv):
    (tmp_path / "apples.csv").write_bytes(apples_csv)
    dataset = services.datasets.create(tmp_path / "apples.csv", None, ReadOptions())
    return services.jobs.submit(JobRequest(dataset=dataset.id, target="variety"))


def test_the_migration_builds_the_tables_that_the_code_uses(services):
    with services.database.engine.connect() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), Base.metadata)
    # DBOS keeps its own tables in the same file.
    assert [change for change in differences if change[0] not in ("remove_table", "remove_index")] == []


def test_only_the_attempt_that_holds_a_job_can_end_it(services, job):
    stale, current = Attempt.claim(services.database, job.id), Attempt.claim(services.database, job.id)
    trained = Trained(1, {"warnings": []})
    assert not stale.report(0.5)
    assert not stale.publish(trained)
    stale.fail("late", "Too late.")
    stale.release()
    assert services.jobs.get(job.id).status == "running"

    assert current.publish(trained)
    assert not current.publish(trained)
    assert Attempt.claim(services.database, job.id) is None
    assert services.jobs.get(job.id).model == f"{job.name}:1"


def test_a_cancelled_job_publishes_nothing(services, job):
    attempt = Attempt.claim(services.database, job.id)
    services.jobs.cancel(job.id)
    assert not attempt.publish(Trained(1, {"warnings": []}))
    assert services.models.page(ModelFilter()).total == 0


def test_a_job_that_keeps_losing_its_worker_fails(services, job):
    attempts = [Attempt.claim(services.database, job.id) for _ in range(MAX_TRIES + 1)]
    assert [attempt is None for attempt in attempts] == [False] * MAX_TRIES + [True]
    assert services.jobs.get(job.id).error.code == "worker_lost"


def test_the_cache_drops_the_model_that_was_used_longest_ago(services, http, forest):
    content = http.get(f"/models/{forest}/file").content
    for name in "abc":
        services.models.create(content, name)
    cache = ModelCache(services.database, services.blobs, 2 * len(content))
    a, b = cache.fetch("a"), cache.fetch("b")
    assert asyncio.run(cache.get("a")) is a
    cache.fetch("c")
    assert cache.fetch("a") is a
    assert cache.fetch("b") is not b
