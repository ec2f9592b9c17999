import asyncio
import gc
import tracemalloc
from contextlib import closing

import pytest
import sqlalchemy as sa

from comitia.blobs import Blobs
from comitia.changes import Topic
from comitia.database import Database
from comitia.errors import Unavailable
from comitia.models.cache import ModelCache, open_model
from comitia.models.service import Models
from comitia.monitoring import Monitoring
from comitia.settings import Settings


@pytest.fixture
def stores(tmp_path, model_file):
    """With the models a, b and c."""
    settings = Settings(data_dir=tmp_path, database_url=None, blob_url=None)
    with closing(Database(settings)) as database:
        database.migrate()
        blobs = Blobs(settings)
        models = Models(database, blobs, ModelCache(database, blobs, 0))
        for name in "abc":
            models.create(model_file, name)
        yield database, blobs


def cut_off(database):
    database.engine.dispose()

    @sa.event.listens_for(database.engine, "do_connect")
    def refuse(*_):
        raise ConnectionRefusedError


def served(cache, *references):
    return [asyncio.run(cache.get(reference)).reference for reference in references]


def test_a_model_is_weighed_as_the_allocator_sees_it(stores, model_file):
    size = ModelCache(*stores, 0).fetch("a").size
    tracemalloc.start()
    model = open_model(model_file)
    gc.collect()
    allocated, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert model.labels
    assert size == pytest.approx(allocated, rel=0.3)


def test_the_least_recently_used_model_makes_room(stores):
    capacity = int(2.5 * ModelCache(*stores, 0).fetch("a").size)
    cache = ModelCache(*stores, capacity)
    served(cache, "a", "b", "a", "c")
    assert cache.usage[0] == 2 and cache.usage[1] <= capacity
    cut_off(stores[0])
    assert served(cache, "a", "c") == ["a:1", "c:1"]
    with pytest.raises(ConnectionRefusedError):
        served(cache, "b")


def test_a_loaded_model_answers_to_all_its_references_without_the_database(stores):
    database, blobs = stores
    cache = ModelCache(database, blobs, 1 << 30)
    with database.changes.subscription(Topic.MODELS, cache.refresh):
        models = Models(database, blobs, cache)
        models.set_alias("a", "live", 1)
        models.delete("b:1")
    cut_off(database)
    assert served(cache, "a", "a:1", "a@live") == ["a:1"] * 3


@pytest.mark.parametrize(
    ("is_warm", "is_cut_off", "cause"), [(False, False, "warming up"), (True, True, "database")]
)
def test_readiness_names_what_is_wrong(stores, is_warm, is_cut_off, cause):
    asyncio.run(Monitoring(*stores, lambda: True).require_ready())
    if is_cut_off:
        cut_off(stores[0])
    with pytest.raises(Unavailable, match=cause):
        asyncio.run(Monitoring(*stores, lambda: is_warm).require_ready())
