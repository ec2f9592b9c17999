"""The hot path of online prediction: rows of plain JSON values, with no frame in between."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, reduce
from itertools import chain
from operator import iadd, itemgetter
from types import GenericAlias
from typing import Any

import msgspec
import numpy as np

from ensembles.arrays import Floats
from ensembles.schema.columns import Column, DateColumn, plain_number

UNUSUAL = (LookupError, TypeError, ValueError, OverflowError)
"""What is raised for any row that needs the general path, valid or not."""

_FEW_ROWS = 16
_PLAIN_NUMBERS = {float, int, type(None)}
# msgspec searches its fields one by one for a key that is out of order.
_MOST_PARSED_COLUMNS = 1000


class ParsedRows(list[tuple[Any, ...]]):
    """Cells in the order of the schema's columns. A number column holds only floats and None."""


class PlainRows:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._names = [column.name for column in columns]
        self._rules = [(column.cell_rule(), isinstance(column, DateColumn)) for column in columns]
        self._number_columns: list[int] = []
        self._number_features: list[int] = []
        self._others: list[tuple[int, slice]] = []
        self._width = 0
        for position, column in enumerate(columns):
            if column.type == "number":
                self._number_columns.append(position)
                self._number_features.append(self._width)
            else:
                self._others.append((position, slice(self._width, self._width + len(column.features))))
            self._width += len(column.features)

    def parse(self, content: bytes) -> ParsedRows | None:
        """With no dict for a row, and the types checked on the way, this takes half the time."""
        # An option after the rows would be found only once they had all been parsed.
        if self._decoder is None or b"]" not in content[-8:]:
            return None
        try:
            return ParsedRows(map(msgspec.structs.astuple, self._decoder.decode(content).rows))
        except (msgspec.DecodeError, UnicodeError):
            return None

    def encode(self, rows: list[Any]) -> Floats:
        is_few = len(rows) <= _FEW_ROWS
        if type(rows) is not ParsedRows:
            rows = _pick(rows, self._names)
        elif is_few and not self._others:
            return np.array(rows, np.float64).reshape(-1, self._width)
        return self._row_by_row(rows) if is_few else self._column_by_column(rows)

    def _row_by_row(self, rows: list[tuple[Any, ...]]) -> Floats:
        values: list[float] = []
        append = values.append
        for row in rows:
            for value, (rule, is_date) in zip(row, self._rules, strict=True):
                if rule is plain_number and (type(value) is float or type(value) is int):
                    append(value)
                elif is_date:
                    values += rule(value)
                else:
                    append(rule(value))
        return np.array(values, np.float64).reshape(-1, self._width)

    def _column_by_column(self, rows: list[tuple[Any, ...]]) -> Floats:
        """Every loop here runs in C."""
        matrix = np.empty((len(rows), self._width))
        if self._number_columns:
            cells = _pick(rows, self._number_columns) if self._others else rows
            numbers = _numbers(reduce(iadd, cells, []))
            matrix[:, self._number_features if self._others else slice(None)] = numbers.reshape(len(rows), -1)
        for position, features in self._others:
            rule, is_date = self._rules[position]
            values = map(rule, map(itemgetter(position), rows))
            flat = chain.from_iterable(values) if is_date else values
            matrix[:, features] = np.fromiter(flat, np.float64).reshape(len(rows), -1)
        return matrix

    @cached_property
    def _decoder(self) -> "msgspec.json.Decoder[Any] | None":
        if len(self._columns) > _MOST_PARSED_COLUMNS:
            return None
        fields = [
            (f"cell_{position}", float | None if column.type == "number" else str | int | float | bool | None)
            for position, column in enumerate(self._columns)
        ]
        names = {field: name for (field, _), name in zip(fields, self._names, strict=True)}
        try:
            row = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
        except ValueError:
            # msgspec takes no name that JSON must escape.
            return None
        rows = [("rows", GenericAlias(list, row))]
        return msgspec.json.Decoder(msgspec.defstruct("Request", rows, forbid_unknown_fields=True))


def _pick(rows: list[Any], keys: Sequence[str] | Sequence[int]) -> list[tuple[Any, ...]]:
    cells = map(itemgetter(*keys), rows)
    return list(cells if len(keys) > 1 else zip(cells))


def _numbers(values: list[Any]) -> Floats:
    with suppress(struct.error):
        numbers = np.frombuffer(struct.Struct(f"{len(values)}d").pack(*values))
        # A boolean would have passed as 0 or 1.
        suspects = np.flatnonzero((numbers == 0) | (numbers == 1)).tolist()
        if bool not in set(map(type, map(values.__getitem__, suspects))):
            return numbers
    if not _PLAIN_NUMBERS.issuperset(map(type, values)):
        raise TypeError("not plain numbers")
    return np.array(values, np.float64)
