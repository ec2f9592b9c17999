"""CSV, and its relatives with other separators."""

import csv
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

import polars as pl

from ensembles.tables.cells import Cells, Reading
from ensembles.tables.formats.blocks import Splitter, lines_of, records_of
from ensembles.tables.formats.body import Body
from ensembles.tables.formats.layout import (
    HEAD_ROWS,
    Record,
    column_names,
    find_header,
    has_value,
    named_frame,
)
from ensembles.tables.limits import MIB, Limits
from ensembles.tables.messages import counted
from ensembles.tables.notation.plain import marks_of
from ensembles.tables.notation.words import tidy
from ensembles.tables.options import ReadOptions

# Where two fit equally, the earlier is the rarer inside values.
_SEPARATORS = "\t;,|"
_DECLARATION = re.compile(r'"?sep=([^\w\r\n"])"?\W*')


def read_delimited(text: TextIO, options: ReadOptions, limits: Limits, typed: bool) -> Cells:
    """If `typed`, columns of plain numbers are cast block by block, and never held as text."""
    warnings: list[str] = []
    names, body, reading = _lay_out(text, options, limits, warnings)
    kept_as_text = {tidy(name).casefold() for name in options.types}
    castable = {at for at, name in enumerate(names) if typed and tidy(name).casefold() not in kept_as_text}
    columns, lines, styles = body.read(castable, warnings)
    frame = named_frame(names, columns, warnings)
    frame, lines = _with_empty_rows(frame, lines, body.splitter.empty_rows, warnings)
    marks = marks_of(styles.values())
    decimal = marks.pop() if len(marks) == 1 else None
    return Cells(frame, reading.but(decimal=decimal), warnings, lines=lines)


def read_delimited_batches(text: TextIO, options: ReadOptions, limits: Limits) -> Iterator[Cells]:
    """A batch for each block, with the warnings that have arisen since the one before."""
    warnings: list[str] = []
    names, body, reading = _lay_out(text, options, limits, warnings)
    margins, empty_rows = _margins(names, body), body.splitter.empty_rows
    kept = [position for position in range(len(names)) if position not in margins]
    titles = column_names([names[position] for position in kept], warnings)
    has_rows = False
    for block in filter(lambda block: len(block.lines), body.blocks(warnings)):
        frame = pl.DataFrame(
            [block.text.to_series(at).alias(name) for at, name in zip(kept, titles, strict=True)]
        )
        # The splitter is a block ahead.
        passed = bisect(empty_rows, block.lines[-1]) if len(kept) == 1 else len(empty_rows)
        frame, lines = _with_empty_rows(frame, block.lines, empty_rows[:passed], warnings)
        yield Cells(frame, reading, warnings.copy(), lines=lines)
        has_rows, empty_rows[:passed], warnings[:] = True, [], []
    if not has_rows:
        text.seek(0)
        yield read_delimited(text, options, limits, typed=False)


def _margins(names: list[str], body: Body) -> set[int]:
    """The columns with neither a name nor, in the whole file, a value."""
    margins = {position for position, name in enumerate(names) if not name.strip()}
    for block in body.blocks([]) if margins else ():
        margins = {position for position in margins if not has_value(block.text.to_series(position))}
        if not margins:
            break
    return margins


def _lay_out(
    text: TextIO, options: ReadOptions, limits: Limits, warnings: list[str]
) -> tuple[list[str], Body, Reading]:
    """The column names as they are written, and the rows below them."""
    start = _first_lines(text, limits)
    declared = _DECLARATION.fullmatch(start[0]) if start else None
    separator = options.separator or (declared[1] if declared else _likeliest_separator(start))
    limits.check_shape(1, min(line.count(separator) for line in start[-2:] or [""]) // 2)
    text.seek(0)
    head = list(_head(records_of(lines_of(text, limits), separator), options.header_line or 0))
    head = head[1:] if declared else head
    header = find_header([record for record, _ in head], options.header_line, warnings)
    rows = [record for record, _ in head[header.body :]]
    names = ["", *header.names] if _has_row_names(header.names, rows, start) else header.names
    limits.check_shape(1, len(names))
    needed = max((position for position, name in enumerate(names, 1) if name.strip()), default=len(names))
    padded_width = max(len(names), len(rows[0].cells) if rows else 0)
    body = Body(
        text,
        Splitter(separator, len(names), needed, padded_width, limits),
        head[header.body - 1][1] if header.line else head[header.body][0].line,
        options.decimal or ("." if separator == "," else None),
    )
    return names, body, Reading(format="csv", separator=separator, header_line=header.line)


def _first_lines(text: TextIO, limits: Limits) -> list[str]:
    lines, size = [], 0
    for line in islice(filter(str.strip, lines_of(text, limits)), HEAD_ROWS):
        lines.append(line)
        if (size := size + len(line)) > MIB and len(lines) > 2:
            break
    return lines


def _head(records: Iterator[tuple[Record, int]], header_line: int) -> Iterator[tuple[Record, int]]:
    """Enough records to find the header in: fewer, if they are very wide."""
    n_records = n_cells = 0
    for record, after in records:
        if not record.filled:
            continue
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


def _has_row_names(names: list[str], rows: list[Record], lines: list[str]) -> bool:
    """R writes each row's number before it, in quotes, and no name for that column."""
    if not any(line.startswith('"1"') for line in lines):
        return False
    wider = len(rows) > 1 and all(len(row.cells) == len(names) + 1 for row in rows)
    return (
        wider
        and all(row.cells[0] == str(number) for number, row in enumerate(rows, 1))
        and any(row.cells[-1].strip() for row in rows)
    )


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
