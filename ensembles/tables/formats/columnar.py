"""Parquet and Arrow, whose columns come with types.

pyarrow reads them, because polars aborts the whole process on some damaged files.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, BinaryIO

import polars as pl

from ensembles.errors import InputError
from ensembles.tables.cells import Cells
from ensembles.tables.formats.detection import ARROW_FILE, first_bytes
from ensembles.tables.formats.memory import cells_of_frame
from ensembles.tables.limits import MIB, Limits
from ensembles.tables.options import Format

_BATCH_ROWS, _BATCH_BYTES = 32_768, 8 * MIB


def read_parquet(file: BinaryIO, limits: Limits, batched: bool) -> Iterator[Cells]:
    from pyarrow import parquet

    with _refusing_damage("Parquet"):
        # By default, whole row groups are read ahead.
        piecemeal = {"pre_buffer": False, "buffer_size": 1 << 16} if batched else {}
        reader = parquet.ParquetFile(file, page_checksum_verification=True, **piecemeal)
        footer = reader.metadata
        limits.check_shape(footer.num_rows, len(reader.schema_arrow))
        limits.check_bytes(sum(footer.row_group(at).total_byte_size for at in range(footer.num_row_groups)))
        yield from _collect(reader.schema_arrow, reader.iter_batches(_BATCH_ROWS), "parquet", limits, batched)


def read_arrow(file: BinaryIO, limits: Limits, batched: bool) -> Iterator[Cells]:
    from pyarrow import ipc

    with _refusing_damage("Arrow"):
        is_file = first_bytes(file).startswith(ARROW_FILE)
        reader = (ipc.open_file if is_file else ipc.open_stream)(file if batched else file.read())
        batches = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
        yield from _collect(reader.schema, batches, "arrow", limits, batched)


def _collect(
    schema: Any, batches: Iterable[Any], form: Format, limits: Limits, batched: bool
) -> Iterator[Cells]:
    kept: list[Any] = []
    n_rows = size = 0
    for batch in batches:
        if batched and size > _BATCH_BYTES:
            yield _cells(schema, kept, form, batched)
            kept, n_rows, size = [], 0, 0
        n_rows, size = n_rows + batch.num_rows, size + batch.get_total_buffer_size()
        limits.check_shape(n_rows, len(schema))
        limits.check_bytes(size)
        batch.validate(full=True)
        kept.append(batch)
    yield _cells(schema, kept, form, batched)


def _cells(schema: Any, batches: list[Any], form: Format, keep_stored: bool) -> Cells:
    import pyarrow

    # Names may repeat, which polars does not allow.
    table = pyarrow.Table.from_batches(batches, schema).rename_columns(list(map(str, range(len(schema)))))
    stored = pl.DataFrame(table)
    cells = cells_of_frame(schema.names, stored, form)
    if not keep_stored:
        return cells
    stored.columns = cells.names
    return replace(cells, stored=stored)


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (
        ArrowException,
        OSError,
        UnicodeError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            "invalid_file", f"This is not a whole {name} file ({cause}). Export or send it again."
        ) from error
