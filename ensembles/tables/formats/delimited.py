"""CSV, and its relatives with other separators."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

import polars as pl

from ensembles.tables.cells import Cells, Reading
from ensembles.tables.formats.blocks import Block, Splitter, lines_of, records_of
from ensembles.tables.formats.layout import HEAD_ROWS, Record, count_notes, find_header, named_frame
from ensembles.tables.limits import MIB, Limits
from ensembles.tables.messages import counted
from ensembles.tables.notation.plain import Style, cast_plain, guess_styles, marks_of
from ensembles.tables.notation.words import tidy
from ensembles.tables.options import DecimalMark, ReadOptions

# Where two fit equally, the earlier is the rarer inside values.
_SEPARATORS = "\t;,|"
_DECLARATION = re.compile(r'"?sep=([^\w\r\n"])"?\W*')


def read_delimited(text: TextIO, options: ReadOptions, limits: Limits, typed: bool) -> Cells:
    """If `typed`, columns of plain numbers are cast block by block, and never held as text."""
    warnings: list[str] = []
    start = _first_lines(text, limits)
    declared = _DECLARATION.fullmatch(start[0])
    separator = options.separator or (declared[1] if declared else _likeliest_separator(start))
    limits.check_shape(1, min(line.count(separator) for line in start[-2:]) // 2)
    text.seek(0)
    records = records_of(lines_of(text, limits), separator)
    head = list(_head(islice(records, 1 if declared else 0, None), options.header_line or 0))
    header = find_header([record for record, _ in head], options.header_line, warnings)
    rows = [record for record, _ in head[header.body :] if record.filled]
    names = ["", *header.names] if _has_row_names(header.names, rows) else header.names
    limits.check_shape(1, len(names))
    needed = max((position for position, name in enumerate(names, 1) if name.strip()), default=len(names))
    padded_width = max(len(names), len(rows[0].cells) if rows else 0)
    body = _Body(
        text,
        Splitter(separator, len(names), needed, padded_width, limits),
        head[header.body - 1][1] if header.line else head[header.body][0].line,
        options.decimal or ("." if separator == "," else None),
    )
    kept_as_text = {tidy(name).casefold() for name in options.types}
    castable = {at for at, name in enumerate(names) if typed and tidy(name).casefold() not in kept_as_text}
    columns, lines, styles = body.read(castable, warnings)
    frame = named_frame(names, columns, warnings)
    frame, lines = _with_empty_rows(frame, lines, body.splitter.empty_rows, warnings)
    marks = marks_of(styles.values())
    decimal = marks.pop() if len(marks) == 1 else None
    reading = Reading(format="csv", separator=separator, header_line=header.line, decimal=decimal)
    return Cells(frame, reading, warnings, lines=lines)


def _first_lines(text: TextIO, limits: Limits) -> list[str]:
    lines, size = [], 0
    for line in islice(lines_of(text, limits), HEAD_ROWS):
        lines.append(line)
        if (size := size + len(line)) > MIB and len(lines) > 2:
            break
    return lines


def _head(records: Iterator[tuple[Record, int]], header_line: int) -> Iterator[tuple[Record, int]]:
    """Enough records to find the header in: fewer, if they are very wide."""
    n_records = n_cells = 0
    for record, after in records:
        yield record, after
        if record.line > header_line:
            n_records, n_cells = n_records + 1, n_cells + len(record.cells)
            if n_records >= HEAD_ROWS or (n_cells > 20_000 and n_records > 3):
                return


def _likeliest_separator(lines: list[str]) -> str:
    """The one that splits the most rows into one number of cells."""

    def split(separator: str) -> list[list[str]]:
        return [cells for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True) if cells]

    def agreement(separator: str) -> int:
        widths = Counter(map(len, split(separator)))
        unsplit = widths.pop(1, 0)
        most = max(widths.values(), default=0)
        return most if most > 1 or unsplit <= 1 else 0

    present = [separator for separator in _SEPARATORS if any(separator in line for line in lines)]
    if present:
        best = max(present, key=agreement) if len(present) > 1 else present[0]
        return best if agreement(best) else ","
    # R writes tables with spaces between the values.
    rows = split(" ")
    if len(rows) > 1 and len(rows[0]) > 1 and {len(row) - len(rows[0]) for row in rows[1:]} in ({0}, {1}):
        quoted_names = lines[0].startswith('"')
        return " " if quoted_names or all(re.fullmatch(r"-?[\d.]+", cell) for cell in rows[1]) else ","
    return ","


def _has_row_names(names: list[str], rows: list[Record]) -> bool:
    """R writes each row's number before it, and no name for that column."""
    wider = len(rows) > 1 and all(len(row.cells) == len(names) + 1 for row in rows)
    return (
        wider
        and all(row.cells[0] == str(number) for number, row in enumerate(rows, 1))
        and any(row.cells[-1].strip() for row in rows)
    )


@dataclass
class _Body:
    text: TextIO
    splitter: Splitter
    first_line: int
    presumed_mark: DecimalMark | None

    def read(
        self, castable: set[int], warnings: list[str]
    ) -> tuple[list[pl.Series], pl.Series, dict[int, Style]]:
        width = self.splitter.width
        parts: list[list[pl.Series]] = [[] for _ in range(width)]
        lines = pl.Series(dtype=pl.UInt32)
        styles: dict[int, Style] = {}
        surprises: set[int] = set()
        for block in self._blocks(warnings):
            if lines.is_empty() and castable:
                styles = {
                    at: style
                    for at, style in guess_styles(block.text, self.presumed_mark).items()
                    if at in castable
                }
            numbers = cast_plain(block.text, styles)
            if not lines.is_empty():
                surprises |= styles.keys() - numbers.keys()
            styles = {position: styles[position] for position in numbers}
            for position, column in enumerate(block.text):
                parts[position].append(numbers.get(position, column))
            lines.append(block.lines)
            self.splitter.limits.check_shape(len(lines), width)
        if surprises:
            # These were plain numbers at first, and so their text was not kept.
            for position in surprises:
                parts[position].clear()
            for block in self._blocks([]):
                for position in surprises:
                    parts[position].append(block.text.to_series(position))
        return [pl.concat(part) if part else pl.Series(dtype=pl.String) for part in parts], lines, styles

    def _blocks(self, warnings: list[str]) -> Iterator[Block]:
        """The table's rows, without the notes at its foot."""
        self.text.seek(0)
        self.splitter.empty_rows.clear()
        for _ in islice(lines_of(self.text, self.splitter.limits), self.first_line - 1):
            pass
        last, whole = None, True
        for block in self.splitter.blocks(self.text, self.first_line):
            if last is not None and len(block.lines) < HEAD_ROWS:
                block = Block(
                    last.text.vstack(block.text), last.lines.append(block.lines), last.short | block.short
                )
            elif last is not None:
                whole = False
                yield self._checked(last, len(last.lines))
            last = block
        if last is not None and len(last.lines):
            notes = count_notes(last.text, last.lines, warnings, whole, last.short.keys())
            yield self._checked(last, len(last.lines) - notes)

    def _checked(self, block: Block, n_rows: int) -> Block:
        for line, record in block.short.items():
            if line <= block.lines[n_rows - 1]:
                raise self.splitter.ragged(record)
        return Block(block.text.head(n_rows), block.lines.head(n_rows), {})


def _with_empty_rows(
    frame: pl.DataFrame, lines: pl.Series, empty: list[int], warnings: list[str]
) -> tuple[pl.DataFrame, pl.Series]:
    """An empty row is a gap in the page, unless it is the only way to write a row of missing values."""
    if frame.width == 1 and len(lines):
        # Blank lines at the end are padding, and so is one after every row, which a wrong line end leaves.
        last = lines[-1]
        empty = [line for line in empty if line < last]
        if not empty or ((lines.diff() == 2).all() and len(empty) >= len(lines) > 1):
            return frame, lines
    elif not empty:
        return frame, lines
    elif len(lines):
        warnings.append(f"Skipped {counted(len(empty), 'row')} without any value, from line {empty[0]} on.")
        return frame, lines
    lines = lines.append(pl.Series(empty, dtype=pl.UInt32))
    return frame.vstack(frame.clear(len(empty)))[lines.arg_sort()], lines.sort()
