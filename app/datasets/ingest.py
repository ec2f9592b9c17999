"""From an uploaded file to a stored table. For a large file, this runs in a process of its own."""

from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from ensembles import InputError
from ensembles.tables import Limits, ReadOptions, read_table

from ..blobs import Blobs
from ..child import Gauge
from ..settings import Settings
from .files import checksum
from .schemas import PREVIEW_ROWS

_PREVIEW_CELLS = 100_000


class Ingester:
    def __init__(self, _: Gauge | None, settings: Settings) -> None:
        self._blobs = Blobs(settings)

    def ingest(
        self, upload: Path, options: ReadOptions, key: str, max_bytes: int
    ) -> dict[str, Any] | InputError:
        """The fields of the dataset's row. A refusal is returned, so that it crosses processes as it is."""
        try:
            table = read_table(upload, options, Limits(bytes=max_bytes))
        except InputError as error:
            return error
        with self._blobs.scratch_file() as path:
            table.save(path)
            self._blobs.put(key, path)
            stored = checksum(path)
        return {
            "checksum": stored,
            "rows": table.n_rows,
            "columns": to_jsonable_python(table.columns),
            "reading": to_jsonable_python(table.reading, exclude_none=True),
            "warnings": list(table.warnings),
            "preview": table.preview(min(PREVIEW_ROWS, max(_PREVIEW_CELLS // len(table.columns), 1))),
        }
