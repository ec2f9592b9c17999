"""Where the table is, on a page that may also hold titles, notes and totals. For text files and sheets."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise
from statistics import mode
from typing import NamedTuple

import polars as pl

from ensembles.errors import InputError
from ensembles.tables.messages import counted, listed, quoted
from ensembles.tables.names import unique_names
from ensembles.tables.notation.numbers import Numbers
from ensembles.tables.notation.words import MISSING_WORDS

HEAD_ROWS = 100
"""How many rows are looked at to find the header, and from the end to find the notes."""

_FIGURE = re.compile(r"[-+(]?[$€£]?[.,]?\d[\d.,:/ -]*(?:[eE][-+]?\d+)?[%)]?")
_NOTE = re.compile(
    r"(?i)[*#©†\x1a](?!\d)|```|\(\d+ rows?|(?:sources?|notes?|quelle)\s*:|(?:generated|exported) "
)
_TOTAL = re.compile(r"(?i)(?:grand )?(?:totals?|totale|totaal|sum|summe|gesamt|gesamtergebnis)\s*:?")
_RULE = re.compile(r":?-[-+]*:?")
_YEAR = re.compile(r"(?:19|20)\d\d(?![\d.,])")
_BRACKETED = re.compile(r"[(\[]\D.*[)\]]")
_UNIT = re.compile(r"[%°$€£²³]|\w/\w|^(?:[mck]?[mglsW]|min|h|days|years|k?Pa|kWh|USD|EUR|GBP|pcs)$")


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in map(str.strip, self.cells) if cell]

    def __str__(self) -> str:
        return f"line {self.line} ({quoted(' '.join(self.filled[:20]))})"


class Header(NamedTuple):
    line: int
    """0 if the file has none."""
    names: list[str]
    body: int
    """The position of the first record below it."""


def is_figure(cell: str) -> bool:
    """A number or a date, roughly."""
    return _FIGURE.fullmatch(cell.strip()) is not None


def find_header(head: Sequence[Record], line: int | None, warnings: list[str]) -> Header:
    records = [record for record in head if record.filled]
    if not records:
        raise InputError("empty_table", "The file holds no values. Export or send it again.")
    if line == 0:
        return Header(0, [""] * len(records[0].cells), head.index(records[0]))
    if line is None:
        header = _likeliest_header(records)
        _check_names(header, records[records.index(header) + 1 :][:10])
    elif given := [record for record in records if record.line == line]:
        header = given[0]
    else:
        raise InputError("no_header", f"Line {line} holds no column names. Check `header_line`.")
    position = records.index(header)
    if above := records[:position]:
        warnings.append(
            f"Skipped {counted(len(above), 'line')} above the column names, from {above[0]} on. "
            "If the names are on another line, give `header_line`."
        )
    last = header
    if _are_units(records[position + 1 : position + 12]):
        last = records[position + 1]
        warnings.append(f"Skipped {last}, which holds units.")
    elif (below := records[position + 1 : position + 2]) and _is_rule(below[0]):
        last = below[0]
        warnings.append(f"Skipped {last}, which underlines the column names.")
    return Header(header.line, header.cells, head.index(last) + 1)


def _likeliest_header(records: Sequence[Record]) -> Record:
    """The first row that is as full as the table, if those above it are titles."""
    counts = sorted(len(record.filled) for record in records)
    full = counts[-2] if len(counts) > 2 else counts[-1]
    usual = mode(len(record.cells) for record in reversed(records))
    for record, following in pairwise([*records, records[-1]]):
        unnamed_index = not record.cells[0].strip() and all(map(str.strip, record.cells[1:full]))
        comment = record.cells[0].startswith("# ") and len(record.cells) != usual
        sentence = following.line > record.line + 1 and len(record.cells) > usual and " " in record.cells[0]
        if len(record.filled) + unnamed_index >= full and not (comment or sentence or _is_detail(record)):
            break
    position = records.index(record)
    above, below = records[:position], records[position + 1 : position + 11]
    if len(below) > 1 and _names_groups(record, *below[:2]):
        return below[0]
    over_figures = any(is_figure(cell) for other in below for cell in other.cells)
    if above and not (_could_be_names(record) and all(_is_title(one, record, over_figures) for one in above)):
        return max(above, key=lambda other: len(other.filled))
    return record


def _is_title(record: Record, header: Record, over_figures: bool) -> bool:
    """In a table of words alone, a header looks like any row, so a title above it must look like prose."""
    filled, width = record.filled, len(header.filled)
    if len(filled) > 1 and all(map(is_figure, filled)):
        return False
    if record.line < header.line - 1 or filled[0].startswith(("#", "```")) or _is_detail(record):
        return True
    padded = len(record.cells) >= width
    return len(filled) <= (width + padded) // 2 and (over_figures or " " in filled[0])


def _is_detail(record: Record) -> bool:
    """Such as `Exported:,2024-05-01`."""
    return [cell.endswith(":") for cell in record.filled] == [True, False]


def _names_groups(record: Record, second: Record, third: Record) -> bool:
    """The upper row of a header of two repeats its names."""
    repeats = len(set(record.filled)) < len(set(second.filled)) == len(second.cells)
    words = not any(is_figure(cell) or cell.lower() in MISSING_WORDS for cell in second.filled)
    return repeats and words and any(map(is_figure, third.cells))


def _could_be_names(record: Record) -> bool:
    figures = [cell for cell in record.filled if is_figure(cell)]
    return all(map(_YEAR.match, figures)) or _ascend(figures)


def _ascend(figures: Sequence[str]) -> bool:
    """As years, dates, wavelengths and positions do when they name columns."""
    if len(figures) < 6:
        return False
    keys = [[int(digits[:20]) for digits in re.findall(r"\d+", figure)] for figure in figures]
    return all(a < b for a, b in pairwise(keys)) or all(a[::-1] < b[::-1] for a, b in pairwise(keys))


def _check_names(header: Record, below: Sequence[Record]) -> None:
    """Refuse a first row that has figures wherever the rows below have, unless they could name columns."""
    figures = [cell for cell in header.filled if is_figure(cell)]
    if not figures or figures == list(map(str, range(max(len(figures), 2)))):
        return
    years = True
    for name, *values in zip(header.cells, *(record.cells for record in below), strict=False):
        if is_figure(name):
            years &= bool(_YEAR.match(name.strip())) and not (values and all(map(_YEAR.match, values)))
        elif name.strip().lower() not in MISSING_WORDS and any(map(is_figure, values)):
            return
    if not years and not _ascend(figures):
        raise InputError(
            "no_header",
            f"The first row, {header}, looks like values and not like column names. Give `header_line=0` "
            f"if the file has no names, or `header_line={header.line}` if these are the names.",
        )


def _is_rule(record: Record) -> bool:
    """As psql, sqlcmd and Markdown draw it. One or two dashes alone mean a missing value."""
    return all(map(_RULE.fullmatch, record.filled)) and any(len(cell) > 2 for cell in record.filled)


def _are_units(records: Sequence[Record]) -> bool:
    """Units above columns of figures, and nothing like the values of the other columns."""
    if len(records) < 3:
        return False
    first, *rest = (record.cells for record in records)
    found = False
    for cell, *below in zip(map(str.strip, first), *rest, strict=False):
        if cell in ("", "-") or _BRACKETED.fullmatch(cell):
            found |= len(cell) > 1 and any(map(is_figure, below))
        elif any(map(is_figure, below)) and not re.search(r"\d", cell):
            found |= _UNIT.search(cell) is not None and cell.lower() not in MISSING_WORDS
        else:
            return False
    return found


def count_notes(
    frame: pl.DataFrame,
    lines: pl.Series,
    warnings: list[str],
    whole: bool = True,
    short: Collection[int] = (),
) -> int:
    """How many rows at the foot of a frame of text are notes or totals.

    It is `whole` if no rows came before it, and `short` holds the lines that had too few separators.
    """
    tail = [
        Record(line, [cell or "" for cell in row])
        for line, row in zip(lines.tail(HEAD_ROWS // 4), frame.tail(HEAD_ROWS // 4).rows(), strict=True)
    ]
    # Notes are the rows of one cell after the last fuller one, from the first that is plainly a note.
    start = len(tail)
    while (
        frame.width > 1 and start > 1 and (len(tail[start - 1].filled) <= 1 or tail[start - 1].line in short)
    ):
        start -= 1
    while start < len(tail) and not _is_note(tail[start], tail[:start], tail[start].line in short):
        start += 1
    if notes := tail[start:]:
        warnings.append(
            f"Skipped {counted(len(notes), 'line')} of notes below the table, from {notes[0]} on."
        )
    if start > 2 and _is_total(tail[start - 1], frame.head(frame.height - len(notes) - 1), whole):
        warnings.append(f"Skipped {tail[start - 1]}, which holds totals.")
        start -= 1
    return len(tail) - start


def _is_note(record: Record, above: Sequence[Record], short: bool) -> bool:
    text = record.cells[0].strip()
    if not text or is_figure(text) or text.lower() in MISSING_WORDS:
        return False
    unlike_column = " " in text and all(is_figure(other.cells[0]) for other in above)
    set_apart = record.line > above[-1].line + 1 and all(len(other.filled) > 1 for other in above)
    sentence = short and len(record.filled) == 1 and text.count(" ") > 1
    marked = bool(_NOTE.match(text)) and (short or " " in text)
    return marked or unlike_column or sentence or (set_apart and (short or " " in text))


def _is_total(record: Record, above: pl.DataFrame, whole: bool) -> bool:
    label, *figures = record.filled or [""]
    if not _TOTAL.fullmatch(label) or not all(map(is_figure, figures)):
        return False
    sums = []
    for cell, column in zip(record.cells, above, strict=True):
        if cell.strip() == label and (column == cell).any():
            return False
        if whole and is_figure(cell):
            read = Numbers.read(pl.concat([column, pl.Series([cell])]))
            sums += [
                abs(numbers[:-1].sum() - numbers[-1]) <= 0.01 * abs(numbers[-1])
                for numbers in (read.with_point, read.with_comma)
                if numbers.null_count() <= column.null_count() and numbers[-1] is not None
            ]
    return not sums or any(sums)


def named_frame(names: Sequence[str], columns: Sequence[pl.Series], warnings: list[str]) -> pl.DataFrame:
    """Columns with neither a name nor a value are margins."""
    kept = [
        (name, column)
        for name, column in zip(names, columns, strict=True)
        if name.strip() or has_value(column)
    ]
    unique = column_names([name for name, _ in kept], warnings)
    return pl.DataFrame([column.alias(name) for name, (_, column) in zip(unique, kept, strict=True)])


def column_names(written: Sequence[str], warnings: list[str]) -> list[str]:
    unique = unique_names(written, warnings)
    if unnamed := [fresh for fresh, name in zip(unique, written, strict=True) if not name.strip()]:
        warnings.append(f"Columns without a name are called {listed(unnamed)}.")
    return unique


def has_value(column: pl.Series) -> bool:
    return bool((column.drop_nulls().unique().cast(pl.String).str.strip_chars() != "").any())
