"""What runs in the training process. It reads and writes blobs, and never the database."""

from typing import Any

from ensembles import Cancelled, InputError, Monitor, train, warm_up
from ensembles.tables import Table

from ..blobs import Blobs
from ..child import Gauge
from ..datasets.tables import dataset_blob
from ..errors import Invalid
from ..jobs.attempts import Trained
from ..jobs.schemas import JobRequest
from ..models.description import describe
from ..models.tables import model_blob
from ..settings import Settings


class Trainer:
    def __init__(self, gauge: Gauge, settings: Settings) -> None:
        self._gauge = gauge
        self._threads = settings.threads
        self._blobs = Blobs(settings)
        warm_up(training=True)

    def ping(self) -> None:
        """Returns once the kernels are warm."""

    def train(self, dataset_id: str, request: dict[str, Any], model_id: str) -> Trained | None:
        """None if the parent has asked it to stop."""
        gauge = self._gauge
        monitor = Monitor(lambda done: setattr(gauge, "progress", done), lambda: gauge.cancelled)
        table = Table.load(self._blobs.source(dataset_blob(dataset_id)))
        try:
            spec = JobRequest.model_validate(request).spec()
            predictor = train(table, spec, threads=self._threads, monitor=monitor)
        except Cancelled:
            return None
        except InputError as error:
            raise Invalid(error.code, error.message) from None
        content = predictor.to_bytes()
        self._blobs.put(model_blob(model_id), content)
        return Trained(len(content), describe(predictor))
