"""A file of any size, scored batch by batch. It is read with the server's own reader."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Protocol

import polars as pl
import pyarrow as pa

from ensembles.tables import Cells, ReadOptions, first_two_way, proven_date_order, proven_marks, read_batches

from . import frames
from .chunks import Chunks
from .connection import Connection
from .errors import ComitiaError, engine_refusals, warn
from .files import written_whole
from .progress import progress_bar
from .sources import Reading, regular_file
from .writers import writer_for

EVERY_COLUMN = "*"
_MOST_WARNINGS = 20


class Scored(NamedTuple):
    model: str
    rows: int


class Scorer(Protocol):
    @property
    def model(self) -> str: ...

    def number_columns(self) -> list[str]: ...

    def score(self, cells: Cells) -> tuple[pl.DataFrame, list[str]]:
        """The answers, and the warnings of the reader and the model."""


class ServedScorer:
    def __init__(self, connection: Connection, reference: str, options: Mapping[str, object]) -> None:
        self._options = options
        self._chunks = Chunks(connection, reference, options)

    @property
    def model(self) -> str:
        return self._chunks.model

    def number_columns(self) -> list[str]:
        """A prediction key may read only the protocol's metadata. An empty request pins the version first."""
        self._chunks.send(b'{"rows": []}')
        inputs = self._chunks.connection.call("GET", "models", self.model, api="/v2")["inputs"]
        return [column["name"] for column in inputs if column["datatype"] == "FP64"]

    def score(self, cells: Cells) -> tuple[pl.DataFrame, list[str]]:
        frame = cells.frame if cells.stored is None else cells.stored
        # Arrow cannot say that a JSON row lacks a key or holds a list, so such a column is withheld.
        faults = {name: "holds lists or objects" for name, kind in frame.schema.items() if kind == pl.Object}
        faults |= {name: f"is absent from {cells.place(row)}" for name, row in cells.absent.items()}
        sound = pl.DataFrame([column for column in frame if column.name not in faults])
        given = cells.options.model_dump(include={"decimal", "date_order"})
        self._chunks.options = {**self._options, **given, "separator": cells.reading.separator}
        self._chunks.warnings = list(cells.warnings)
        try:
            answer: pa.Table = self._chunks.predict(frames.to_arrow(sound), cells.place)
        except ComitiaError as error:
            if error.code == "missing_column" and (
                needed := [name for name in faults if f"`{name}`" in error.detail]
            ):
                detail = f"Column `{needed[0]}` {faults[needed[0]]}. Give a single value, or null."
                raise ComitiaError(error.code, detail, error.status) from None
            raise
        return pl.DataFrame(answer), self._chunks.warnings


def score_file(
    scorer: Scorer,
    source: str | PathLike[str],
    output: str | PathLike[str],
    keep: Sequence[str],
    reading: Reading | None,
    progress: bool,
    suffix: str | None = None,
) -> Scored:
    path, new_writer = regular_file(source), writer_for(suffix or Path(output).suffix)
    if Path(output).expanduser().exists() and path.samefile(Path(output).expanduser()):
        raise ComitiaError("same_file", "The output would replace the input. Give it another name.")
    n_rows, warnings = 0, dict[str, None]()
    with (
        engine_refusals(),
        written_whole(output) as file,
        closing(new_writer(file)) as writer,
        progress_bar(progress) as show,
    ):
        for cells, answer, remarks in _scored_batches(
            scorer, path, ReadOptions.model_validate(reading or {})
        ):
            kept = cells.as_written(_names([keep] if isinstance(keep, str) else keep, cells))
            writer.write(_side_by_side(kept, answer))
            n_rows += cells.n_rows
            warnings |= dict.fromkeys(remarks if len(warnings) < _MOST_WARNINGS else ())
            show(f"Scored {n_rows:,} rows", None)
    warn(warnings)
    return Scored(scorer.model, n_rows)


def _scored_batches(
    scorer: Scorer, path: Path, options: ReadOptions
) -> Iterator[tuple[Cells, pl.DataFrame, list[str]]]:
    """A batch may hold only cells such as 1.234 or 01/02/2024, which the rest of the file settles."""
    numbers = scorer.number_columns() if options.decimal is None else []
    for cells in read_batches(path, options):
        if two_way := first_two_way(cells, numbers):
            marks, numbers = proven_marks(path, options, numbers), []
            _try_beside(scorer, cells, *two_way, [f"0{mark}5" for mark in marks])
            options = options.model_copy(update={"decimal": next(iter(marks), None)})
        try:
            answer, remarks = scorer.score(replace(cells, options=options))
        except ComitiaError as error:
            named = [name for name in cells.names if error.detail.startswith(f"Column `{name}` has")]
            is_open = error.code == "ambiguous_date" and "which may be" in error.detail and named
            if not is_open or (order := proven_date_order(path, options, named[0])) is None:
                raise
            options = options.model_copy(update={"date_order": order})
            answer, remarks = scorer.score(replace(cells, options=options))
        yield cells, answer, remarks


def _try_beside(scorer: Scorer, cells: Cells, name: str, row: int, proofs: list[str]) -> None:
    """The model refuses a two-way cell if the proofs contradict each other or its training file."""
    cell = pl.Series([cells.column(name)[row], *proofs])
    frame = pl.DataFrame({other: cell if other == name else cell.clear(len(cell)) for other in cells.names})
    lines = None if cells.lines is None else cells.lines[row:]
    scorer.score(Cells(frame, cells.reading, lines=lines, first_row=cells.first_row + row))


def _names(keep: Sequence[str], cells: Cells) -> list[str]:
    return cells.names if EVERY_COLUMN in keep else list(dict.fromkeys(keep))


def _side_by_side(kept: list[pl.Series], answer: pl.DataFrame) -> pl.DataFrame:
    for column in kept:
        if column.name in answer or column.dtype == pl.Object:
            cause = (
                "the answer has one of that name" if column.name in answer else "it holds lists or objects"
            )
            raise ComitiaError("invalid_keep", f"The column {column.name!r} cannot be kept: {cause}.")
    return pl.DataFrame([*kept, *answer])
