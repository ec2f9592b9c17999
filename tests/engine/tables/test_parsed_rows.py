"""`Schema.parse_rows` is a short cut: whatever it accepts, it reads as the general path does."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensembles import InputError
from ensembles.schema import BooleanColumn, CategoryColumn, DateColumn, NumberColumn, Schema
from ensembles.tables import parse_json

NUMBERS = Schema(columns=(NumberColumn(name="a"), NumberColumn(name="b é")))
MIXED = Schema(
    columns=(
        DateColumn(name="day"),
        NumberColumn(name="a"),
        CategoryColumn(name="kind", levels=("1", "red")),
        BooleanColumn(name="flag"),
    )
)
NUMBER = st.none() | st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**63), 2**63)
CELLS = {
    "a": NUMBER,
    "b é": NUMBER,
    "day": st.sampled_from([None, "2024-03-15", "2024-03-15T09:30Z", "15 March 2024", "soon"]),
    "kind": st.sampled_from([None, "red", "teal", 1, 1.0, 2.5, True]),
    "flag": st.sampled_from([None, True, "no", 0, 7]),
}


def outcome(schema, rows):
    try:
        matrix, warnings = schema.encode(rows)
    except InputError as error:
        return error.message
    return np.where(np.isnan(matrix), None, matrix).tolist(), warnings


@pytest.mark.parametrize("schema", [NUMBERS, MIXED])
@settings(derandomize=True, deadline=None, max_examples=40)
@given(data=st.data(), repeats=st.sampled_from([1, 20]))
def test_it_changes_no_number_warning_or_refusal(schema, data, repeats):
    row = st.fixed_dictionaries({name: CELLS[name] for name in reversed(schema.names)})
    content = json.dumps({"rows": data.draw(st.lists(row, min_size=1, max_size=3)) * repeats}).encode()
    assert outcome(schema, schema.parse_rows(content)) == outcome(schema, parse_json(content)["rows"])


@pytest.mark.parametrize(
    "cells", ['"a": true', '"a": "1"', '"a": NaN', '"a": 1e999', '"a": 1, "c": 2', '"c": 1']
)
def test_anything_unusual_is_left_to_the_general_path(cells):
    assert NUMBERS.parse_rows(f'{{"rows": [{{{cells}, "b é": 1}}]}}'.encode()) is None


def test_so_are_options_and_names_that_need_escapes():
    assert NUMBERS.parse_rows('{"members": true, "rows": [{"a": 1, "b é": 1}]}'.encode()) is None
    assert Schema(columns=(NumberColumn(name='6"'),)).parse_rows(rb'{"rows": [{"6\"": 1}]}') is None
