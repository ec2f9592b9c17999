"""The services of one API process, wired together. Every face of the product calls these."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from .blobs import Blobs
from .changes import Topic
from .database import Database
from .datasets.service import Datasets
from .jobs.service import Jobs
from .models.analyses import Analyses
from .models.cache import ModelCache
from .models.service import Models
from .monitoring import Monitoring
from .predictions.service import Predictions
from .settings import Settings
from .worker.queue import Queue


@dataclass(frozen=True)
class Services:
    settings: Settings
    database: Database
    blobs: Blobs
    cache: ModelCache
    datasets: Datasets
    jobs: Jobs
    models: Models
    analyses: Analyses
    predictions: Predictions
    monitoring: Monitoring


@contextmanager
def open_services(settings: Settings, is_warm: Callable[[], bool]) -> Iterator[Services]:
    with closing(Database(settings)) as database:
        database.migrate()
        blobs = Blobs(settings)
        blobs.sweep_scratch()
        cache = ModelCache(database, blobs, settings.model_cache_bytes)
        with (
            closing(Datasets(settings, database, blobs)) as datasets,
            database.changes.subscription(Topic.MODELS, cache.refresh),
        ):
            jobs = Jobs(settings, database, datasets, cache, Queue(database))
            models = Models(database, blobs, cache)
            analyses = Analyses(settings, database, blobs, cache, datasets)
            predictions = Predictions(settings, cache)
            monitoring = Monitoring(database, blobs, is_warm)
            database.changes.start()
            yield Services(
                settings, database, blobs, cache, datasets, jobs, models, analyses, predictions, monitoring
            )
