"""The ways in: a file of any format, or a table that is already in memory."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, Literal, TextIO

from ensembles.errors import InputError
from ensembles.tables.cells import Cells
from ensembles.tables.formats.columnar import read_arrow, read_parquet
from ensembles.tables.formats.delimited import read_delimited, read_delimited_batches
from ensembles.tables.formats.detection import check_is_text_table, detect_format, looks_like_json, unpacked
from ensembles.tables.formats.memory import cells_in_memory
from ensembles.tables.formats.records import has_json_lines, read_json, read_json_batches
from ensembles.tables.formats.text import decoded
from ensembles.tables.formats.workbook import read_workbook
from ensembles.tables.inference import infer_table
from ensembles.tables.limits import LIMITS, Limits
from ensembles.tables.options import NO_OPTIONS, ReadOptions
from ensembles.tables.table import Table

Source = str | os.PathLike[str] | bytes
_Mode = Literal["table", "cells", "batches"]

_ANY_SIZE = Limits(bytes=sys.maxsize, free_bytes=sys.maxsize, rows=sys.maxsize, cells=sys.maxsize)


def read_table(source: Source, options: ReadOptions = NO_OPTIONS, limits: Limits = LIMITS) -> Table:
    """Read a file, or its content, and infer the type of each column."""
    return infer_table(_read(source, options, limits, "table"))


def read_cells(source: Source, options: ReadOptions = NO_OPTIONS, limits: Limits = LIMITS) -> Cells:
    """Read a file to predict on. Text stays text, for a model's schema to read."""
    return _read(source, options, limits, "cells")


def read_batches(source: Source, options: ReadOptions = NO_OPTIONS) -> Iterator[Cells]:
    """`read_cells` in bounded memory, for a file of any size. A workbook or a JSON document is one batch."""
    first_row = 0
    for cells in _parts(source, options, _ANY_SIZE, "batches"):
        yield replace(cells, first_row=first_row)
        first_row += cells.n_rows


def as_table(data: object) -> Table:
    """From a path, a polars, pandas or Arrow table, a dict of columns, a list of rows or a 2-D array."""
    if isinstance(data, Table):
        return data
    return read_table(data) if isinstance(data, str | os.PathLike | bytes) else infer_table(as_cells(data))


def as_cells(data: object) -> Cells:
    if isinstance(data, Cells):
        return data
    return read_cells(data) if isinstance(data, str | os.PathLike | bytes) else cells_in_memory(data)


def _read(source: Source, options: ReadOptions, limits: Limits, mode: _Mode) -> Cells:
    (cells,) = _parts(source, options, limits, mode)
    return cells


def _parts(source: Source, options: ReadOptions, limits: Limits, mode: _Mode) -> Iterator[Cells]:
    with (
        io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as packed,
        unpacked(packed, limits) as (file, compression),
    ):
        for cells in _read_format(file, options, limits, mode):
            # Text in another format may have been cut from a CSV file, whose separator hints at its numbers.
            separator = cells.reading.separator or options.separator
            reading = cells.reading.but(compression=compression, separator=separator)
            yield replace(cells, options=options, reading=reading)


def _read_format(file: BinaryIO, options: ReadOptions, limits: Limits, mode: _Mode) -> Iterator[Cells]:
    form = options.format or detect_format(file)
    if form in ("parquet", "arrow"):
        yield from (read_parquet if form == "parquet" else read_arrow)(file, limits, mode == "batches")
    elif form == "xlsx":
        yield read_workbook(file, options, limits)
    else:
        size = file.seek(0, io.SEEK_END)
        with decoded(file, options.encoding) as (text, encoding):
            for cells in _read_text(text, size, options, limits, mode):
                yield replace(cells, reading=cells.reading.but(encoding=encoding))


def _read_text(text: TextIO, size: int, options: ReadOptions, limits: Limits, mode: _Mode) -> Iterable[Cells]:
    start = text.read(4096).lstrip()
    text.seek(0)
    if not start and size <= 4096:
        raise InputError("empty_table", "The file is empty. Export or send it again.")
    if options.format in ("json", "jsonl") or (options.format is None and looks_like_json(start)):
        if mode == "batches" and has_json_lines(text):
            return read_json_batches(text, limits)
        limits.check_bytes(size, whole=True)
        return [read_json(text.read(), limits)]
    check_is_text_table(start)
    if mode == "batches":
        return read_delimited_batches(text, options, limits)
    return [read_delimited(text, options, limits, typed=mode == "table")]
