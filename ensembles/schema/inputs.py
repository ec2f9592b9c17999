"""A model's input columns. A row gets the same numbers alone, in a batch and in every format."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from ensembles.arrays import Floats, for_kernel
from ensembles.context import row_blocks
from ensembles.dataset import UNSEEN, Feature
from ensembles.errors import InputError
from ensembles.model import Label
from ensembles.schema.columns import CategoryColumn, Column, NumberColumn
from ensembles.schema.request import Conventions, Request
from ensembles.schema.rows import UNUSUAL, ParsedRows, PlainRows
from ensembles.stored import OneOf, Stored
from ensembles.tables import Cells, Table, as_cells
from ensembles.tables.formats.memory import check_row, column_of, simplified
from ensembles.tables.messages import counted, listed, quoted
from ensembles.tables.names import array_names, find_columns
from ensembles.tables.notation.words import as_text

_CELLS_IN_CACHE = 1 << 15


class Encoded(NamedTuple):
    matrix: Floats
    warnings: list[str]


class Schema(Stored):
    columns: tuple[OneOf[Column], ...] = Field(min_length=1)
    conventions: Conventions = Conventions()
    example: dict[str, Label | None] = Field(default_factory=dict)
    """A row of JSON values."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if len(set(self.names)) < len(self.columns):
            raise ValueError("two columns have one name")
        return self

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(feature for column in self.columns for feature in column.features)

    def parse_rows(self, content: bytes) -> list[Any] | None:
        """Rows for `encode`, from JSON that is just `{"rows": [...]}` with just these columns. Else None."""
        return self._plain_rows.parse(content)

    def encode(self, rows: object) -> Encoded:
        """From a list of rows, `Cells`, or whatever `as_table` takes."""
        if isinstance(rows, list):
            try:
                return self._encode_plain(rows)
            except UNUSUAL:
                if type(rows) is ParsedRows:
                    rows = [dict(zip(self.names, row, strict=True)) for row in rows]
                rows = self._cells_of(rows)
        cells = as_cells(rows)
        if cells.array is not None and self._takes_array(cells.array):
            return Encoded(cells.array, [])
        warnings = [] if isinstance(cells, Table) else cells.warnings
        if self._takes_frame(cells):
            return Encoded(for_kernel(cells.frame.to_numpy()), warnings)
        names = find_columns(self.names, cells.names, "missing_column", "The input")
        request = Request(
            cells,
            self.conventions,
            [name for name, column in zip(names, self.columns, strict=True) if column.type == "number"],
        )
        arrays = [
            values
            for name, column in zip(names, self.columns, strict=True)
            for values in column.encode(request.column(name, column.type), request)
        ]
        matrix = side_by_side(arrays)
        unseen_levels = [
            _unseen(self.names[at], cells.column(names[at]).gather(unseen).to_list())
            for at, unseen in self._unseen_rows(matrix)
        ]
        return Encoded(matrix, warnings + unseen_levels)

    def decode(self, row: Sequence[float]) -> dict[str, Any]:
        """The JSON values behind a row of the matrix."""
        values = (float(row[feature]) for feature in self._first_features)
        return {
            column.name: None if math.isnan(value) else column.decode(value)
            for column, value in zip(self.columns, values, strict=True)
        }

    def json_schema(self) -> dict[str, Any]:
        """Of one input row."""
        properties = {column.name: column.json_schema() for column in self.columns}
        return {
            "type": "object",
            "properties": properties,
            "required": self.names,
            "examples": [self.example],
        }

    def _encode_plain(self, rows: list[Any]) -> Encoded:
        matrix = self._plain_rows.encode(rows)
        if not self._categories or (len(rows) == 1 and UNSEEN not in matrix.tolist()[0]):
            return Encoded(matrix, [])
        keys = range(len(self.names)) if type(rows) is ParsedRows else self.names
        warnings = [
            _unseen(self.names[at], [rows[row][keys[at]] for row in unseen])
            for at, unseen in self._unseen_rows(matrix)
        ]
        return Encoded(matrix, warnings)

    def _unseen_rows(self, matrix: Floats) -> list[tuple[int, list[int]]]:
        """The position of each column that has unseen levels, and the rows that hold them."""
        unseen = matrix.take([feature for _, feature in self._categories], axis=1) == UNSEEN
        found = np.flatnonzero(unseen.any(axis=0)).tolist() if unseen.any() else []
        return [(self._categories[at][0], np.flatnonzero(unseen[:, at]).tolist()) for at in found]

    def _cells_of(self, rows: list[Any]) -> Cells:
        """Unlike in an uploaded file, every row must name every column."""
        values = []
        for position, row in enumerate(rows):
            check_row(row, position)
            keys = find_columns(self.names, map(str, row), "missing_column", f"Row {position + 1}")
            values.append([row.get(key) for key in keys])
        columns = zip(self.names, zip(*values, strict=True), strict=True)
        return Cells(pl.DataFrame([simplified(column_of(cells)).alias(name) for name, cells in columns]))

    def _takes_array(self, array: Floats) -> bool:
        """Whether the model was trained on an array of this width."""
        if not self._is_positional:
            return False
        if array.shape[1] < len(self.columns):
            raise InputError(
                "missing_column",
                f"The array has {array.shape[1]} columns, and the model {len(self.columns)}.",
            )
        return bool(array.shape[1] == len(self.columns))

    def _takes_frame(self, cells: Cells) -> bool:
        """Whether these are just the model's columns, all numbers already, which convert in one call."""
        is_alike = cells.names == self.names and not (cells.absent or cells.reading.units)
        return is_alike and self._is_numeric and all(dtype.is_numeric() for dtype in cells.frame.dtypes)

    @cached_property
    def _is_numeric(self) -> bool:
        return all(type(column) is NumberColumn for column in self.columns)

    @cached_property
    def _is_positional(self) -> bool:
        return self._is_numeric and self.names == array_names(len(self.names))

    @cached_property
    def _plain_rows(self) -> PlainRows:
        return PlainRows(self.columns)

    @cached_property
    def _first_features(self) -> list[int]:
        return [position for position, feature in enumerate(self.features) if feature.kind != "calendar"]

    @cached_property
    def _categories(self) -> list[tuple[int, int]]:
        """The position of each among the columns, and among the features."""
        pairs = enumerate(self._first_features)
        return [(at, feature) for at, feature in pairs if isinstance(self.columns[at], CategoryColumn)]


def side_by_side(parts: Sequence[np.ndarray]) -> Floats:
    """`np.column_stack`, in blocks of rows that stay in the cache while they are filled."""
    parts = [part[:, None] if part.ndim == 1 else part for part in parts]
    matrix = np.empty((len(parts[0]), sum(part.shape[1] for part in parts)))
    for block in row_blocks(len(matrix), max(_CELLS_IN_CACHE // matrix.shape[1], 256)):
        np.concatenate([part[block] for part in parts], axis=1, out=matrix[block])
    return matrix


def _unseen(name: str, values: list[Any]) -> str:
    distinct = [as_text(value) for value in dict.fromkeys(values)]
    return (
        f"Column {quoted(name)} has values that training never saw, in {counted(len(values), 'row')}: "
        f"{listed(distinct)}. They count as an unknown category."
    )
