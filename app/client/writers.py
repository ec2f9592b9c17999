"""Answers written batch by batch, in the format that a file's name ends with."""

from collections.abc import Callable
from functools import partial
from typing import IO, Any, Protocol

import polars as pl
import pyarrow as pa
from pyarrow import ipc, parquet

from ensembles.tables import write_frame

from . import frames
from .errors import ComitiaError


class Writer(Protocol):
    def write(self, frame: pl.DataFrame) -> None: ...

    def close(self) -> None: ...


class _Csv:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._names: list[str] = []

    def write(self, frame: pl.DataFrame) -> None:
        if self._names and self._names != frame.columns:
            raise _changed_columns()
        frame = pl.DataFrame(list(map(_printable, frame)))
        header = write_frame(frame.clear(), "text/csv") if self._names else b""
        self._file.write(write_frame(frame, "text/csv").removeprefix(header))
        self._names = frame.columns

    def close(self) -> None:
        pass


class _JsonLines:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, frame: pl.DataFrame) -> None:
        self._file.write(_json_lines(frame))

    def close(self) -> None:
        pass


class _Json:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._separator = b""
        file.write(b"[")

    def write(self, frame: pl.DataFrame) -> None:
        if frame.height:
            self._file.write(self._separator + _json_lines(frame).rstrip().replace(b"\n", b",\n"))
            self._separator = b",\n"

    def close(self) -> None:
        self._file.write(b"]\n")


class _Columnar:
    def __init__(self, start: Callable[[IO[bytes], pa.Schema], Any], file: IO[bytes]) -> None:
        self._start = partial(start, file)
        self._writer: Any = None

    def write(self, frame: pl.DataFrame) -> None:
        # Each batch would bring its own dictionary, and an Arrow file holds one.
        plain = (one.cast(pl.String) if one.dtype in (pl.Categorical, pl.Enum) else one for one in frame)
        table = frames.to_arrow(pl.DataFrame(list(plain)))
        if self._writer is None:
            self._writer, self._schema = self._start(table.schema), table.schema
        if table.schema != self._schema:
            raise _changed_columns()
        self._writer.write_table(table)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


_WRITERS: dict[str, Callable[[IO[bytes]], Writer]] = {
    ".csv": _Csv,
    ".json": _Json,
    ".jsonl": _JsonLines,
    ".parquet": partial(_Columnar, parquet.ParquetWriter),
    ".arrow": partial(_Columnar, ipc.new_file),
}


def writer_for(suffix: str) -> Callable[[IO[bytes]], Writer]:
    """A name with no suffix, such as a pipe's, gets CSV."""
    if (writer := _WRITERS.get(suffix.lower() or ".csv")) is None:
        raise ComitiaError("unknown_format", f"The output's name must end with one of {', '.join(_WRITERS)}.")
    return writer


def _json_lines(frame: pl.DataFrame) -> bytes:
    return pl.DataFrame(list(map(_printable, frame))).write_ndjson().encode()


def _printable(column: pl.Series) -> pl.Series:
    """Parquet may hold ids as bytes, and durations, which polars does not write as text."""
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    return column.dt.to_string() if column.dtype == pl.Duration else column


def _changed_columns() -> ComitiaError:
    return ComitiaError(
        "invalid_keep", "The kept columns change their names or types within the file. Write .jsonl instead."
    )
