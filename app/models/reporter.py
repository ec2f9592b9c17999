"""What runs in the process for reports. It fits models, so it must not share the API's memory or GIL."""

from ensembles import InputError, Predictor

from ..blobs import Blobs
from ..child import Gauge
from ..datasets.files import load_table
from ..datasets.tables import TableFile
from ..errors import Invalid, NotFound
from ..settings import Settings
from .schemas import Report
from .tables import model_blob


class Reporter:
    def __init__(self, _: Gauge, settings: Settings) -> None:
        self._blobs = Blobs(settings)
        self._threads = settings.threads

    def report(self, reference: str, model_id: str, file: TableFile | None) -> bytes:
        try:
            predictor = Predictor.from_bytes(self._blobs.get(model_blob(model_id)))
            found = predictor.report(load_table(self._blobs, file) if file else None, self._threads)
        except InputError as error:
            raise Invalid(error.code, error.message) from None
        except FileNotFoundError:
            raise NotFound("model_not_found", f"The model {reference} was deleted a moment ago.") from None
        dataset_id = file.dataset if file else None
        return Report(model=reference, dataset=dataset_id, **dict(found)).model_dump_json().encode()
