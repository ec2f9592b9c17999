"""A table is the same table, and a row the same numbers, in whatever form they are written."""

import csv
import io
from datetime import datetime
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensembles.errors import InputError
from ensembles.preparation import Roles, prepare
from ensembles.tables import Table, as_table, read_cells, read_table
from ensembles.tables.formats import blocks
from tests.forms import FORMS, delimited, records

seeded = settings(derandomize=True, deadline=None, database=None)

words = st.text("abcxyzäß潮 ,;|\"'\n1", max_size=6).map(lambda text: f"w{text}w")
CELLS = {
    "size[0]": st.integers(-(10**14), 10**14),
    "mass, kg": st.integers(-(10**9), 10**9).map(lambda number: number / 1000),
    "größe": words | st.sampled_from(["NA", "None", "007"]),
    "^ok$": st.booleans(),
    "when": st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1)).map(
        lambda at: at.replace(microsecond=0)
    ),
}
# These settle the decimal mark and the date order, which a file must do to be read without options.
FIRST_ROWS = [
    (1, 0.25, "ash", True, datetime(2024, 3, 15, 9, 30)),
    (2, 7.5, "elm", False, datetime(2023, 1, 2)),
]
rows = st.tuples(*(st.none() | cells for cells in CELLS.values())).filter(lambda row: row.count(None) < 4)
tables = st.lists(rows, max_size=8).map(
    lambda more: dict(zip(CELLS, map(list, zip(*FIRST_ROWS, *more, strict=True)), strict=True))
)


@pytest.mark.parametrize("form", FORMS)
@settings(seeded, max_examples=8)
@given(columns=tables)
def test_a_table_reads_back_the_same(form, columns):
    table = read_table(FORMS[form](columns))
    assert table.frame.to_dict(as_series=False) == columns
    assert list(table.types.values()) == ["number", "number", "category", "boolean", "datetime"]


@settings(seeded, max_examples=10)
@given(columns=tables)
def test_a_row_gets_the_same_numbers_alone_in_a_batch_and_in_every_form(columns):
    table = read_table(FORMS["excel_german"](columns))
    schema, _, data, _ = prepare(table, Roles())
    backwards = dict(reversed(columns.items()))
    rows = table.preview(100)
    batches = [rows, records(columns), backwards, pd.DataFrame(columns), pl.DataFrame(columns), table]
    for batch in [*batches, *(read_cells(write(backwards)) for write in FORMS.values())]:
        np.testing.assert_array_equal(schema.encode(batch).matrix, data.matrix)
    np.testing.assert_array_equal(schema.encode(rows * 9).matrix, np.tile(data.matrix, (9, 1)))
    last = {name: values[-1:] for name, values in columns.items()}
    for alone in [rows[-1:], FORMS["csv"](last), FORMS["excel_german"](last), FORMS["parquet"](last)]:
        np.testing.assert_array_equal(schema.encode(alone).matrix, data.matrix[-1:])


@settings(seeded, max_examples=10)
@given(columns=tables)
def test_a_saved_table_loads_whole_or_in_part(tmp_path_factory, columns):
    table, path = as_table(columns), tmp_path_factory.mktemp("table") / "[saved].parquet"
    table.save(path)
    assert Table.load(path).frame.to_dict(as_series=False) == columns
    part = Table.load(path.read_bytes(), columns=["^ok$"], n_rows=1)
    assert (part.preview(), part.columns) == ([{"^ok$": True}], table.columns)
    for summary, values in zip(table.columns, columns.values(), strict=True):
        assert (summary.missing, summary.distinct) == (values.count(None), len(set(values) - {None}))


@settings(seeded, max_examples=25)
@given(cells=st.lists(st.tuples(words, words), min_size=1, max_size=150), block_size=st.integers(1, 900))
def test_where_a_block_ends_changes_neither_cells_nor_lines(cells, block_size):
    text = delimited(dict(zip("ab", zip(*cells, strict=True), strict=True)))
    with patch.object(blocks, "BLOCK_SIZE", block_size):
        read = read_cells(b"sep=,\n" + text.encode())
    reader = csv.reader(io.StringIO(text, newline=""))
    assert read.frame.rows() == cells
    assert read.lines.to_list() == [reader.line_num + 2 for _ in reader][:-1]


ODD_CELLS = ["", " ", "1", "2.5", "1,5", "1.234", "007", "NA", "x", '"a b"', '5"', '"', '"x"y"z"', '"a\\"b"']
ODD_CELLS += [
    "01/02/2024",
    "0001-01-01T00:00:00+05:00",
    "true",
    "inf",
    "$5",
    "Total",
    "\0",
    "9" * 20,
    "^a$",
    "*",
]


@settings(seeded, max_examples=60)
@given(rows=st.lists(st.lists(st.sampled_from(ODD_CELLS), min_size=2, max_size=2).map(",".join), max_size=5))
def test_both_splitters_agree_on_odd_text_and_nothing_crashes(rows):
    def outcome():
        try:
            return read_table("\n".join(["a,b", *rows]).encode()).preview()
        except InputError as error:
            return error.message

    quick = outcome()
    with patch.object(blocks.Splitter, "_split_regular", return_value=None):
        assert quick == outcome()


@pytest.mark.parametrize("form", ["parquet", "arrow_stream", "arrow_file", "xlsx", "gzip", "zip", "json"])
def test_a_damaged_file_is_read_or_refused_and_a_cut_one_is_refused(form):
    content = FORMS[form](dict(zip(CELLS, map(list, zip(*FIRST_ROWS, strict=True)), strict=True)))
    with pytest.raises(InputError):
        read_table(content[: len(content) * 3 // 4])
    rng, refusals = np.random.default_rng(0), 0
    for _ in range(40):
        damaged = bytearray(content)
        damaged[rng.integers(len(content))] = 0xFF
        try:
            read_table(bytes(damaged)).preview()
        except InputError:
            refusals += 1
    assert refusals > 0
