"""What a column's cells are taken to mean."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ensembles.tables import as_table
from tests.forms import delimited, parquet


def column(cells, separator=","):
    return delimited({"x": cells, "y": ["k"] * len(cells)}, separator)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "n/a", "#DIV/0!", "", "-", "NaN", "\\N"], [1, *[None] * 7]),
        (["1e3", "+2", ".5", "-inf", "5."], [1000, 2, 0.5, -np.inf, 5]),
        (["1,234.5", "1,234", "1,00,000"], [1234.5, 1234, 100_000]),
        (["1.234,5", "1.234", "7"], [1234.5, 1234, 7]),
        (["1\u202f234,5", "1'000"], [1234.5, 1000]),
        (["−3", "(4.5)", "6-", "１２"], [-3, -4.5, -6, 12]),
        (["$1,200.50", "-$3", "($4)", "5"], [1200.5, -3, -4, 5]),
        (["12.5%", "3 %", "0"], [12.5, 3, 0]),
        (["70 m²", "80 m²"], [70, 80]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["5kg", "6 kg"], [5, 6]),
        (["2024-03", "Apr 2024"], [datetime(2024, 3, 1), datetime(2024, 4, 1)]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["Y", "n", ""], [True, False, None]),
        (["Ko\u0308ln", " Köln "], ["Köln", "Köln"]),
    ],
)
def test_spellings_of_values(read, cells, values):
    assert read(column(cells)).column("x").to_list() == values


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "None", "EU"],
        ["007", "07", "7"],
        ["F", "F"],
        ["Yes", "No", "None"],
        ["Y", "N", "F"],
        ["1.2.10", "1.3.11"],
        ["5 kg", "7 lb"],
        ["1st", "2nd"],
        ["10²", "120¹"],
        ["5 million", "800000", "1.2 million", "7000"],
        ["5%", "0.07", "12%", "0.1"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["10:30", "11:45"],
    ],
)
def test_text_that_only_looks_like_something_else_stays_text(read, cells):
    assert read(column(cells)).column("x").to_list() == cells


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-15T14:30:00", "2024-03-15 14:30", "2024/3/15 14:30:00.000", "15.03.2024 14:30"),
        *("3/15/24 2:30 PM", "15 Mar 2024 14:30", "15-MAR-24 14:30", "March 15th, 2024 at 2:30 p.m."),
        *("2024-03-15T14:30:00Z", "2024-03-15 15:30:00+01", "2024-03-15T09:30:00-05:00"),
        *("Fri, 15 Mar 2024 16:30:00 +0200", "2024-03-15 14:30:00 UTC", "2024-03-15 10:30 EDT"),
    ],
)
def test_spellings_of_a_moment(read, text):
    assert read(column([text, "NA"])).column("x").to_list() == [datetime(2024, 3, 15, 14, 30), None]


def test_two_way_dates_need_evidence_or_the_option(read, refusal):
    open_dates = column(["01/02/2024", "03/04/2024"])
    message = refusal(read, open_dates)
    assert all(word in message for word in ["ambiguous_date", "line 2", "01/02/2024", "date_order=dmy"])
    assert read(open_dates, date_order="mdy").column("x")[0] == datetime(2024, 1, 2)
    table = read("x,y\n01/02/2024,13/02/2024\n")
    assert (table.column("x")[0], table.reading.date_order) == (datetime(2024, 2, 1), "dmy")
    assert "ambiguous_date" in refusal(read, column(["13/02/2024", "02/13/2024"]))


def test_two_way_numbers_need_evidence_or_the_option(read, refusal):
    open_numbers = column(["1.234", "5.678"], ";")
    assert all(word in refusal(read, open_numbers) for word in ["ambiguous_number", "line 2", "decimal=,"])
    assert read(open_numbers, decimal=",").column("x").to_list() == [1234, 5678]
    assert read("x;y\n1.234;0,5\n").column("x")[0] == 1234
    assert read("x;y\n1.234;0.5\n").column("x")[0] == 1.234
    assert read(column(["1.234"])).column("x")[0] == 1.234
    assert "thousands" in read(column(["1,234"])).warnings[0]
    assert "`decimal=,`" in read(column(["1.234", "987"], "\t")).warnings[0]


def test_a_few_slips_among_numbers_are_refused_until_a_type_is_given(read, refusal):
    text = column([*map(str, range(100)), "4.5.1"])
    assert all(
        word in refusal(read, text) for word in ["mixed_column", "line 102", "4.5.1", "types=x:number"]
    )
    numbers = read(text, types="x:number")
    assert (numbers.columns[0].missing, "4.5.1" in numbers.warnings[0]) == (1, True)
    assert read(text, types='{"x": "category"}').column("x")[-1] == "4.5.1"
    assert "unknown_column" in refusal(read, text, types="z:number")
    assert "invalid_cell" in refusal(read, text, types="x:category,y:number")


@pytest.mark.parametrize(
    ("cells", "word"),
    [
        (["0", "1", "2", "3+"] * 20, "`3+`"),
        ([*map(str, range(50)), "051"], "`051`"),
        (["15 März 2024", "1 Mai 2024"], "looks like dates"),
        (["Adelie", "ADELIE", "Gentoo"], "`ADELIE`, `Adelie`"),
    ],
)
def test_a_doubtful_category_comes_with_a_warning(read, cells, word):
    table = read(column(cells))
    assert (table.types["x"], word in table.warnings[0]) == ("category", True)


def test_serial_dates_are_pointed_out_and_read_on_request(read):
    text = "order_date,n\n45366.5,1\n45293,2\n"
    assert "types=order_date:datetime" in read(text).warnings[0]
    dates = read(text, types="order_date:datetime").column("order_date")
    assert dates.to_list() == [datetime(2024, 3, 15, 12), datetime(2024, 1, 2)]


def test_typed_columns_come_down_to_four_types(read):
    columns = {
        "small": pa.array([1, None], pa.uint8()),
        "money": [Decimal("0.10"), Decimal("2.30")],
        "day": [date(2024, 3, 15), None],
        "zoned": [datetime(2024, 3, 15, 10, tzinfo=timezone(timedelta(hours=2))), None],
        "wait": [timedelta(minutes=1), None],
        "code": pa.array(["2", "1"]).dictionary_encode(),
        "nothing": [None, None],
        "list": [[1], [2]],
    }
    expected = {"small": 1, "money": 0.1, "day": "2024-03-15", "zoned": "2024-03-15T08:00:00", "wait": 60}
    for table in [read(parquet(columns)), as_table(pa.table(columns).to_pandas())]:
        assert table.preview(1) == [expected | {"code": "2", "nothing": None}]
        assert "`list`" in table.warnings[0]


def test_pandas_columns_of_every_usual_kind():
    frame = pd.DataFrame(
        {
            0: pd.array([1, None], "Int64"),
            "mixed": [1.5, "2"],
            "text": ["a", np.nan],
            "flag": pd.array([True, None], "boolean"),
            "level": pd.Categorical(["z", None], ["z", "a"]),
            "at": [datetime(2024, 1, 1, tzinfo=UTC), pd.NaT],
        }
    )
    assert as_table(frame).frame.rows() == [
        (1, 1.5, "a", True, "z", datetime(2024, 1, 1)),
        (None, 2, None, None, None, None),
    ]


@pytest.mark.parametrize("data", [None, np.zeros(3), {"a": [1], "b": [1, 2]}, {"a": 1}, [], [1]])
def test_what_is_no_table_is_refused(refusal, data):
    assert refusal(as_table, data).startswith(("invalid_table", "invalid_rows", "empty_table"))
