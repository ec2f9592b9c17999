"""What runs in the process for reports. It fits models, so it must not share the API's memory or GIL."""

from ensembles import InputError, Predictor
from ensembles.tables import Table

from ..blobs import Blobs
from ..child import Gauge
from ..datasets.tables import dataset_blob
from ..errors import Invalid, NotFound
from ..settings import Settings
from .schemas import Report
from .tables import model_blob


class Reporter:
    def __init__(self, _: Gauge, settings: Settings) -> None:
        self._blobs = Blobs(settings)
        self._threads = settings.threads

    def report(self, reference: str, model_id: str, dataset_id: str | None) -> bytes:
        try:
            predictor = Predictor.from_bytes(self._blobs.get(model_blob(model_id)))
            table = Table.load(self._blobs.source(dataset_blob(dataset_id))) if dataset_id else None
            found = predictor.report(table, self._threads)
        except InputError as error:
            raise Invalid(error.code, error.message) from None
        except FileNotFoundError:
            raise NotFound("not_found", "The model or the dataset was deleted a moment ago.") from None
        return Report(model=reference, dataset=dataset_id, **dict(found)).model_dump_json().encode()
