"""The ways in: a file of any format, or a table that is already in memory."""

import io
import os
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from ensembles.errors import InputError
from ensembles.tables.cells import Cells
from ensembles.tables.formats.columnar import read_arrow, read_parquet
from ensembles.tables.formats.delimited import read_delimited
from ensembles.tables.formats.detection import check_is_text_table, detect_format, looks_like_json, unpacked
from ensembles.tables.formats.memory import cells_in_memory
from ensembles.tables.formats.records import read_json
from ensembles.tables.formats.text import decoded
from ensembles.tables.formats.workbook import read_workbook
from ensembles.tables.inference import infer_table
from ensembles.tables.limits import LIMITS, Limits
from ensembles.tables.options import NO_OPTIONS, ReadOptions
from ensembles.tables.table import Table

Source = str | os.PathLike[str] | bytes


def read_table(source: Source, options: ReadOptions = NO_OPTIONS, limits: Limits = LIMITS) -> Table:
    """Read a file, or its content, and infer the type of each column."""
    return infer_table(_read(source, options, limits, typed=True))


def read_cells(source: Source, options: ReadOptions = NO_OPTIONS, limits: Limits = LIMITS) -> Cells:
    """Read a file to predict on. Text stays text, for a model's schema to read."""
    return _read(source, options, limits, typed=False)


def as_table(data: object) -> Table:
    """From a path, a polars, pandas or Arrow table, a dict of columns, a list of rows or a 2-D array."""
    if isinstance(data, Table):
        return data
    return read_table(data) if isinstance(data, str | os.PathLike | bytes) else infer_table(as_cells(data))


def as_cells(data: object) -> Cells:
    if isinstance(data, Cells):
        return data
    return read_cells(data) if isinstance(data, str | os.PathLike | bytes) else cells_in_memory(data)


def _read(source: Source, options: ReadOptions, limits: Limits, typed: bool) -> Cells:
    with (
        io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as packed,
        unpacked(packed, limits) as (file, compression),
    ):
        cells = _read_format(file, options, limits, typed)
    return replace(cells, options=options, reading=cells.reading.but(compression=compression))


def _read_format(file: BinaryIO, options: ReadOptions, limits: Limits, typed: bool) -> Cells:
    form = options.format or detect_format(file)
    if form == "parquet":
        return read_parquet(file, limits)
    if form == "arrow":
        return read_arrow(file, limits)
    if form == "xlsx":
        return read_workbook(file, options, limits)
    size = file.seek(0, io.SEEK_END)
    with decoded(file, options.encoding) as (text, encoding):
        start = text.read(4096).lstrip()
        text.seek(0)
        if not start and size <= 4096:
            raise InputError("empty_table", "The file is empty. Export or send it again.")
        if form in ("json", "jsonl") or (form is None and looks_like_json(start)):
            limits.check_bytes(size, whole=True)
            cells = read_json(text.read(), limits)
        else:
            check_is_text_table(start)
            cells = read_delimited(text, options, limits, typed)
    return replace(cells, reading=cells.reading.but(encoding=encoding))
