"""Parquet and Arrow, whose columns come with types."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import polars as pl

from ensembles.errors import InputError
from ensembles.tables.cells import Cells
from ensembles.tables.formats.detection import ARROW_FILE, first_bytes
from ensembles.tables.formats.memory import cells_of
from ensembles.tables.limits import Limits


def read_parquet(file: BinaryIO, limits: Limits) -> Cells:
    with _refusing_damage("Parquet"):
        file.seek(0)
        frame = _within(limits, pl.scan_parquet(file))
        return cells_of(frame.columns, frame.get_columns(), "parquet")


def read_arrow(file: BinaryIO, limits: Limits) -> Cells:
    with _refusing_damage("Arrow"):
        if first_bytes(file).startswith(ARROW_FILE):
            frame = _within(limits, pl.scan_ipc(file))
        else:
            frame = pl.read_ipc_stream(file)
            limits.check_shape(*frame.shape)
        return cells_of(frame.columns, frame.get_columns(), "arrow")


def _within(limits: Limits, scan: pl.LazyFrame) -> pl.DataFrame:
    """The file's footer gives its shape, before anything is unpacked."""
    limits.check_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
    return scan.collect()


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            "invalid_file", f"This is not a whole {name} file ({cause}). Export or send it again."
        ) from error
