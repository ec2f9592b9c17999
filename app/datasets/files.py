"""A dataset's blob. Parquet has no checksum of its own, so a flipped bit would change a value unseen."""

import zlib
from pathlib import Path

from ensembles.tables import Table

from ..blobs import Blobs
from ..errors import NotFound, ServiceError
from .tables import TableFile, dataset_blob

_CHUNK_BYTES = 1 << 20


def checksum(source: Path | bytes) -> int:
    if isinstance(source, bytes):
        return zlib.crc32(source)
    value = 0
    with source.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            value = zlib.crc32(chunk, value)
    return value


def load_table(blobs: Blobs, file: TableFile, columns: list[str] | None = None) -> Table:
    try:
        source = blobs.source(dataset_blob(file.dataset))
        if checksum(source) == file.checksum:
            return Table.load(source, columns)
    except FileNotFoundError:
        detail = f"The table of dataset {file.dataset} is gone. Upload it again."
        raise NotFound("dataset_not_found", detail) from None
    raise ServiceError(
        "damaged_dataset",
        f"The stored table of dataset {file.dataset} is damaged. Upload it again, or restore a backup.",
    )
