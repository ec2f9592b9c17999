"""Delimited text as blocks of cells, so that a large file is never in memory whole.

polars splits a regular block. The `csv` module takes any other, as it forgives stray quotes and spaces and
knows the line of each row.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, TextIO

import polars as pl

from ensembles.errors import InputError, TooLargeError
from ensembles.tables.formats.layout import Record
from ensembles.tables.limits import LIMITS, MIB, Limits

BLOCK_SIZE = 8 * MIB

csv.field_size_limit(max(csv.field_size_limit(), LIMITS.line_bytes))


class Block(NamedTuple):
    text: pl.DataFrame
    lines: pl.Series
    short: dict[int, Record]
    """By line, the rows that have too few values. They are faults, unless they prove to be notes."""


def lines_of(text: TextIO, limits: Limits) -> Iterator[str]:
    while line := text.readline(limits.line_bytes + 1):
        if len(line) > limits.line_bytes:
            raise TooLargeError(
                "too_large", f"A line is longer than the limit of {limits.line_bytes:,} bytes."
            )
        yield line


def records_of(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[tuple[Record, int]]:
    """Each record, and the line after it."""
    taken: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield _unescaped(line, separator) if '\\"' in line and len(taken) == 1 else line
        taken.append("")

    line = first_line
    try:
        for cells in csv.reader(remembered(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1:
                # A quote that is never closed would swallow the rows after it.
                unpadded = (re.sub(rf'" +(?={re.escape(separator)}|\r|$)', '"', part) for part in taken)
                list(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
            yield Record(line, cells), line + len(taken)
            line += len(taken)
            taken.clear()
    except csv.Error as error:
        raise InputError(
            "unclosed_quote",
            f'A quote opens in the row on line {line} and is not closed. Inside quotes, write a quote as "".',
        ) from error


def _unescaped(line: str, separator: str) -> str:
    """R and Spark put a backslash before a quote. A line that is sound as it stands keeps its backslashes."""
    for reading in (line, line.replace('\\"', '""')):
        with suppress(csv.Error):
            list(csv.reader([reading], delimiter=separator, skipinitialspace=True, strict=True))
            return reading
    return line


@dataclass
class Splitter:
    separator: str
    width: int
    """Of the header. Further cells must be empty."""
    needed: int
    """How many cells a row needs, to reach the last column that has a name."""
    padded_width: int
    """How many cells the first row has, empty ones at its end included."""
    limits: Limits
    empty_rows: list[int] = field(default_factory=list)

    def blocks(self, text: TextIO, line: int) -> Iterator[Block]:
        """From where `text` stands, which is the start of `line`."""
        rest = lines_of(text, self.limits)
        while piece := text.read(BLOCK_SIZE):
            piece += next(rest, "")
            block, line = self._split_regular(piece, line) or self._split_any(piece, rest, line)
            yield block

    def ragged(self, record: Record) -> InputError:
        advice = "Put quotes around a value that holds the separator"
        if len(record.cells) < self.needed:
            advice = "Leave a missing value empty, with its separator"
        return InputError(
            "ragged_row",
            f"The header names {self.width} columns, but {record} has {len(record.cells)}. {advice}, "
            f"and check that the `separator` is {self.separator!r}.",
        )

    def _split_regular(self, piece: str, line: int) -> tuple[Block, int] | None:
        has_quotes = '"' in piece
        if self.width == 1 or self.separator == " " or (has_quotes and self._has_loose_quotes(piece)):
            return None
        if "\r" in piece and piece.count("\r") != piece.count("\r\n"):
            return None
        names = self.separator.join(map(str, range(self.padded_width)))
        try:
            frame = pl.read_csv(f"{names}\n{piece}".encode(), separator=self.separator, infer_schema=False)
        except pl.exceptions.PolarsError:
            return None
        # polars fills up short and blank rows in silence, and then the separators do not add up.
        if frame.to_series(-1).has_nulls():
            inside = self._count_inside(frame, self.separator).sum() if has_quotes else 0
            if piece.count(self.separator) - inside != frame.height * (frame.width - 1):
                return None
        if any(column.count() for column in frame.get_columns()[self.width :]) or _has_empty_row(frame):
            return None
        lines = pl.int_range(line, line + frame.height, dtype=pl.UInt32, eager=True)
        after = line + frame.height
        if has_quotes and piece.count("\n", 0, -1) >= frame.height:
            breaks = self._count_inside(frame, "\n")
            lines, after = lines + breaks.cum_sum() - breaks, after + int(breaks.sum())
        return Block(frame[:, : self.width], lines, {}), after

    def _has_loose_quotes(self, piece: str) -> bool:
        """Any that RFC 4180 does not allow. polars would drop them, or join rows between two of them."""
        mark = rf"\x{ord(self.separator):02x}"
        well_formed = rf'^(?:(?:"(?:[^"]|"")*"|[^"\r\n{mark}]*)(?:{mark}|\r?\n|$))*$'
        return not pl.Series([piece]).str.contains(well_formed).item()

    @staticmethod
    def _count_inside(frame: pl.DataFrame, mark: str) -> pl.Series:
        return frame.select(pl.sum_horizontal(pl.all().str.count_matches(mark, literal=True))).to_series()

    def _split_any(self, piece: str, rest: Iterator[str], line: int) -> tuple[Block, int]:
        own = io.StringIO(piece, newline="")
        rows, lines, short = [], [], {}
        after = line
        for record, after in records_of(chain(own, rest), self.separator, line):  # noqa: B007
            cells = record.cells
            if len(cells) > self.width and "".join(cells[self.width :]).strip():
                raise self.ragged(record)
            if "".join(cells).strip() or (self.width == 1 and cells):
                if len(cells) < self.needed:
                    short[record.line] = record
                    if len(short) > 1_000:
                        raise self.ragged(next(iter(short.values())))
                rows.append(cells[: self.width] + [""] * (self.width - len(cells)))
                lines.append(record.line)
            elif len(cells) > 1 or self.width == 1:
                self.empty_rows.append(record.line)
            if own.tell() == len(piece):
                break
        columns = zip(*rows, strict=True) if rows else [()] * self.width
        frame = pl.DataFrame([pl.Series(str(at), cells, pl.String) for at, cells in enumerate(columns)])
        return Block(
            frame.select(pl.all().replace("", None)), pl.Series(lines, dtype=pl.UInt32), short
        ), after


def _has_empty_row(frame: pl.DataFrame) -> bool:
    rows = pl.int_range(frame.height, eager=True)
    for column in frame:
        rows = rows.filter(column.gather(rows).str.strip_chars().fill_null("") == "")
        if rows.is_empty():
            return False
    return True
