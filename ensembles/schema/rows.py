"""The hot path of online prediction: rows of plain JSON values, with no frame in between."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from ensembles.arrays import Floats
from ensembles.schema.columns import Column, DateColumn, plain_number

UNUSUAL = (LookupError, TypeError, ValueError, OverflowError)
"""What is raised for any row that needs the general path, valid or not."""

_FEW_ROWS = 16
_PLAIN_NUMBERS = {float, int, type(None)}


class PlainRows:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._rules = [
            (column.name, column.cell_rule(), isinstance(column, DateColumn)) for column in columns
        ]
        self._number_names: list[str] = []
        self._number_features: list[int] = []
        self._others: list[tuple[Column, slice]] = []
        self._width = 0
        for column in columns:
            if column.type == "number":
                self._number_names.append(column.name)
                self._number_features.append(self._width)
            else:
                self._others.append((column, slice(self._width, self._width + len(column.features))))
            self._width += len(column.features)

    def encode(self, rows: list[Any]) -> Floats:
        return self._row_by_row(rows) if len(rows) <= _FEW_ROWS else self._column_by_column(rows)

    def _row_by_row(self, rows: list[Any]) -> Floats:
        values: list[float] = []
        append = values.append
        for row in rows:
            for name, rule, is_date in self._rules:
                value = row[name]
                if rule is plain_number and (type(value) is float or type(value) is int):
                    append(value)
                elif is_date:
                    values += rule(value)
                else:
                    append(rule(value))
        return np.array(values, np.float64).reshape(-1, self._width)

    def _column_by_column(self, rows: list[Any]) -> Floats:
        """Every loop here runs in C."""
        matrix = np.empty((len(rows), self._width))
        if self._number_names:
            cells = map(itemgetter(*self._number_names), rows)
            numbers = _numbers(list(chain.from_iterable(cells) if len(self._number_names) > 1 else cells))
            matrix[:, self._number_features if self._others else slice(None)] = numbers.reshape(len(rows), -1)
        for column, features in self._others:
            values = map(column.cell_rule(), map(itemgetter(column.name), rows))
            flat = chain.from_iterable(values) if isinstance(column, DateColumn) else values
            matrix[:, features] = np.fromiter(flat, np.float64).reshape(len(rows), -1)
        return matrix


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
