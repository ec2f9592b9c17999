"""JSON and JSON Lines."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TextIO

import numpy as np
import orjson
import polars as pl

from ensembles.errors import InputError
from ensembles.tables.cells import Cells
from ensembles.tables.formats.memory import cells_of, cells_of_rows, column_of
from ensembles.tables.limits import LIMITS, MIB, Limits

_BATCH_CHARACTERS = 4 * MIB
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def parse_json(content: bytes, first_line: int = 1) -> Any:
    """Strict JSON, or JSON with a bare `NaN` or `Infinity`, as Python writes it."""
    try:
        value = orjson.loads(content)
    except orjson.JSONDecodeError:
        _check_nesting(content)
        return _parse_leniently(content, first_line)
    if len(content) > 2 * LIMITS.nesting and _deepest_possible(content, value) > LIMITS.nesting:
        _check_nesting(content)
    return value


def _deepest_possible(content: bytes, value: object) -> int:
    """A quick bound: each opening bracket could add a level, but those of a list of rows add one together."""
    if len(content) < 4096:
        return content.count(b"[") + content.count(b"{")
    brackets = int(np.count_nonzero((np.frombuffer(content, np.uint8) | 0x20) == ord("{")))
    rows = value.get("rows") if isinstance(value, dict) else value
    return brackets + 1 - (list(map(type, rows)).count(dict) if isinstance(rows, list) else 0)


def _parse_leniently(content: bytes, first_line: int) -> Any:
    try:
        value = json.loads(content.decode("utf-8-sig"), parse_int=_whole)
        orjson.dumps(value)  # This refuses half of a surrogate pair, which `json` lets through.
    except json.JSONDecodeError as error:
        place = f"line {error.lineno + first_line - 1}, column {error.colno}"
        raise InputError("invalid_json", f"The JSON is not valid at {place}: {error.msg}.") from error
    except (UnicodeError, orjson.JSONEncodeError) as error:
        raise InputError("invalid_encoding", "The JSON holds text that is not valid UTF-8.") from error
    return value


def _whole(digits: str) -> int | float:
    return int(digits) if len(digits) < 19 else float(digits)


def _check_nesting(content: bytes) -> None:
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = content.translate(None, _NOT_STRUCTURE).replace(b'""', b"").replace(b"{}", b"")
    if len(structure) < LIMITS.nesting:
        return
    marks = np.frombuffer(structure, np.uint8)
    marks = marks[~np.logical_xor.accumulate(marks == ord('"')) & (marks != ord('"'))]
    steps = np.where((marks == ord("[")) | (marks == ord("{")), np.int8(1), np.int8(-1))
    if steps.cumsum(dtype=np.int32).max(initial=0) > LIMITS.nesting:
        raise InputError("too_deep", f"The JSON is nested deeper than the limit of {LIMITS.nesting} levels.")


def read_json(text: str, limits: Limits) -> Cells:
    content = text.encode()
    if _are_lines(content):
        return _read_lines(content, limits)
    document = parse_json(content)
    if isinstance(document, list):
        return cells_of_rows(document, "json", limits)
    if not isinstance(document, dict):
        raise InputError("invalid_rows", 'Expected JSON rows, such as [{"age": 31}, {"age": 45}].')
    return _read_object(document, limits)


def has_json_lines(text: TextIO) -> bool:
    start = text.read(_BATCH_CHARACTERS)
    text.seek(0)
    return _are_lines(start.encode())


def read_json_batches(text: TextIO, limits: Limits) -> Iterator[Cells]:
    first_line = 1
    while lines := text.readlines(_BATCH_CHARACTERS):
        if any(map(str.strip, lines)):
            yield _read_lines("".join(lines).encode(), limits, first_line)
        first_line += len(lines)


def _are_lines(content: bytes) -> bool:
    first, _, rest = content.strip().replace(b"\r", b"\n").partition(b"\n")
    return first.rstrip().endswith(b"}") and rest.lstrip().startswith(b"{") and first.startswith(b"{")


def _read_lines(content: bytes, limits: Limits, first_line: int = 1) -> Cells:
    lines = {number: line for number, line in enumerate(content.splitlines(), first_line) if line.strip()}
    limits.check_shape(len(lines), 1)
    rows = [parse_json(line, number) for number, line in lines.items()]
    return replace(cells_of_rows(rows, "jsonl", limits), lines=pl.Series(list(lines)))


def _read_object(document: dict[str, Any], limits: Limits) -> Cells:
    """The shapes that APIs and pandas give to a table, or else a single row."""
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if {"columns", "data"} <= lists.keys() and all(isinstance(row, list) for row in lists["data"]):
        names = list(map(str, lists["columns"]))
        for position, row in enumerate(lists["data"], 1):
            if len(row) != len(names):
                raise InputError(
                    "ragged_row", f"Row {position} has {len(row)} values for {len(names)} columns."
                )
        limits.check_shape(len(lists["data"]), len(names))
        return cells_of(
            names, [column_of([row[at] for row in lists["data"]]) for at in range(len(names))], "json"
        )
    tables = [rows for rows in lists.values() if rows and isinstance(rows[0], dict)]
    if len(tables) == 1:
        return cells_of_rows(tables[0], "json", limits)
    columns = list(document.values())
    if columns and all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        if all(map(str.isdigit, document)) and not all(map(str.isdigit, columns[0])):
            # Keyed by row number first, as pandas writes `orient="index"`.
            return cells_of_rows(columns, "json", limits)
        lists = {name: [column[key] for key in columns[0]] for name, column in document.items()}
    if lists and len(lists) == len(document):
        limits.check_shape(max(map(len, lists.values())), len(lists))
        return cells_of(list(lists), [column_of(values) for values in lists.values()], "json")
    return cells_of_rows([document], "json", limits)
