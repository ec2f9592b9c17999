"""Requests are read by what the model stored."""

import math
import pickle

import numpy as np
import polars as pl
import pytest

from ensembles.archive import pack, unpack
from ensembles.dataset import UNSEEN
from ensembles.preparation import Roles, prepare
from ensembles.schema import Schema
from ensembles.tables import ReadOptions, as_table, read_cells


@pytest.fixture(scope="module")
def schema_of(read):
    return lambda text, **options: unpack(pack(prepare(read(text, **options), Roles()).schema), Schema)


def first(schema, rows):
    return schema.encode(rows).matrix[:, 0].tolist()


def test_a_level_is_found_by_its_text_or_else_by_its_value(schema_of):
    schema = schema_of("x\n1\n2\n3\n", types="x:category")
    assert first(schema, [{"x": value} for value in [2, 2.0, "2", " 2.0 ", "02"]]) == [1] * 5
    for batch in [b"x\n2.0\n", pl.DataFrame({"x": [2]}, {"x": pl.Int32}), {"x": [2.0] * 6000}]:
        assert set(first(schema, batch)) == {1}
    codes = schema_of("x\n007\n07\n7\n")
    assert first(codes, [{"x": value} for value in ["007", "07", 7, "0007"]]) == [0, 1, 2, UNSEEN]
    long_codes = schema_of("x\n12345678901234567890123\n")
    assert first(long_codes, [{"x": "12345678901234567890124"}]) == [UNSEEN]


def test_a_table_that_took_some_levels_for_booleans_still_finds_them(read):
    prepared = prepare(read("x,y\nN,n\nU,m\nY,y\n"), Roles(target="y"))
    table = read("x,y\nY,y\nN,n\nY,y\n")
    assert set(table.types.values()) == {"boolean"}
    assert first(prepared.schema, table) == [2, 0, 2]
    assert prepared.target.encode(table).tolist() == [2, 1, 2]


def test_a_table_in_another_unit_is_refused(schema_of, read, refusal):
    schema = schema_of("x\n5 kg\n6 kg\n")
    assert first(schema, read("x\n7 kg\n")) == first(schema, read("x\n7\n")) == [7]
    assert "lb" in refusal(schema.encode, read("x\n7 lb\n"))


def test_an_unseen_level_is_not_a_missing_one(schema_of):
    schema = schema_of("x\nred\nNA\n")
    for rows in [[{"x": "teal"}, {"x": None}, {"x": "NA"}], b'x\nteal\n""\nNA\n']:
        matrix, warnings = schema.encode(rows)
        np.testing.assert_array_equal(matrix[:, 0], [UNSEEN, math.nan, 0])
        assert len(warnings) == 1
        assert "`x`" in warnings[0] and "`teal`" in warnings[0]


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("n", "4.5.1", "a number"),
        ("n", True, "a number"),
        ("n", "5 lb", "a number"),
        ("n", [1], "number"),
        ("b", "maybe", "a boolean"),
        ("b", 2, "a boolean"),
        ("d", "2024-02-30", "a date"),
        ("d", 1700000000, "a date"),
        ("c", {"a": 1}, "category"),
    ],
)
@pytest.mark.parametrize("more_rows", [0, 30])
def test_a_bad_cell_is_named(schema_of, refusal, more_rows, column, value, expected):
    schema = schema_of("n,b,d,c\n1 kg,true,2024-01-01,x\n")
    rows = [schema.example, schema.example | {column: value}, *[schema.example] * more_rows]
    message = refusal(schema.encode, rows)
    assert all(word in message for word in ["invalid_cell", f"`{column}`", "row 2", expected]), message


def test_columns_are_matched_by_name_and_none_may_be_absent(schema_of, refusal):
    schema = schema_of("age,Size\n1,2\n")
    for rows in [[{"Size": 4, "other": [], "age": "3"}], b"size , AGE\n4,3\n"]:
        assert schema.encode(rows).matrix.tolist() == [[3, 4]]
    rows = [{"age": 1, "Size": 2}, {"agee": 1, "Size": 2}]
    assert "Row 2 has no column `age`. Did you mean `agee`?" in refusal(schema.encode, rows)
    assert "missing_column" in refusal(schema.encode, b'{"age": 1, "Size": 2}\n{"Size": 2}\n')
    assert "invalid_rows" in refusal(schema.encode, [[1, 2]])
    assert schema.encode([]).matrix.shape == (0, 2)


def test_the_training_file_settles_two_way_text(schema_of, refusal):
    german = schema_of("x;d\n1.234,5;13.02.2024\n")
    expected = german.encode([{"x": 1234, "d": "2024-02-01"}]).matrix.tolist()
    for rows in [b"x;d\n1.234;01.02.2024\n", [{"x": "1.234", "d": "01/02/2024"}]]:
        assert german.encode(rows).matrix.tolist() == expected
    assert first(german, b"x,d\n1.234,2024-02-01\n") == [1.234]
    assert first(schema_of("x;d\n1.234,5;\n"), b"x\n1.234\n") == [1234]
    assert first(german, [{"x": 1.234, "d": None}, {"x": "2,5", "d": None}]) == [1.234, 2.5]
    assert "ambiguous_number" in refusal(german.encode, b"x;d\n1.234;\n0.5;\n")
    assert "date_order" in refusal(german.encode, b"x;d\n1;02/13/2024\n")

    clean = schema_of("x,d\n0.5,2024-02-13\n")
    content = b"x;d\n1,234;01/02/2024\n"
    assert "decimal=" in refusal(clean.encode, content)
    assert "date_order=" in refusal(clean.encode, read_cells(content, ReadOptions(decimal=",")))
    assert first(clean, read_cells(content, ReadOptions(decimal=",", date_order="dmy"))) == [1.234]


def test_a_date_gives_its_timestamp_and_the_calendar_parts_that_came_round_again(schema_of):
    assert schema_of("d\n2024-03-15\n2024-03-16\n").columns[0].parts == ()
    assert schema_of("d\n2024-01-15\n2024-12-17\n").columns[0].parts == ("weekday", "day")
    schema = schema_of("d\n2024-03-15\n2025-03-18\n")
    assert [feature.name for feature in schema.features] == ["d", "d.weekday", "d.day", "d.day_of_year"]
    assert schema.encode([{"d": "1970-02-01T01:00:00+01:00"}]).matrix.tolist() == [[31 * 86400, 7, 1, 32]]
    serial = schema_of("d\n45366\n", types="d:datetime")
    assert first(serial, [{"d": 25570}, {"d": "1970-01-02"}]) == [86400, 86400]


def test_the_example_is_typical_but_no_training_row_and_a_used_schema_still_pickles(schema_of):
    schema = schema_of("n,b,d,c\n,no,,y\n1.5,yes,2024-01-01T09:30,x\n0,yes,,y\n7,,,z\n")
    assert schema.example == {"n": 1.5, "b": True, "d": "2024-01-01T09:30:00", "c": "y"}
    assert schema.json_schema()["required"] == ["n", "b", "d", "c"]
    matrix = schema.encode([schema.example]).matrix
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(schema)).encode([schema.example]).matrix, matrix)


def test_an_array_is_neither_copied_nor_taken_at_another_width(refusal):
    array = np.random.default_rng(0).random((30, 3))
    schema, _, data, _ = prepare(as_table(array).with_column("y", np.arange(30) % 2), Roles(target="y"))
    assert np.shares_memory(data.matrix, array)
    assert schema.encode(array).matrix is array
    assert "missing_column" in refusal(schema.encode, array[:, :2])


def test_a_frame_of_just_the_models_numbers_is_read_like_any_other(schema_of):
    schema = schema_of("a,b,c\n1,2,3\n")
    kinds = {"a": pl.Int32, "b": pl.Float32, "c": pl.Int64}
    frame = pl.DataFrame({"a": [2**31 - 1, None], "b": [0.5, None], "c": [2**53, 1]}, kinds)
    expected = [[2**31 - 1, 0.5, 2**53], [np.nan, np.nan, 1]]
    for rows in (frame, frame.with_columns(extra=0)):
        np.testing.assert_array_equal(schema.encode(rows).matrix, expected)
    assert schema_of("a,b\n1,2\n").encode(frame.drop("c")).matrix[0].tolist() == expected[0][:2]
