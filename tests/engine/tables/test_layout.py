"""Finding the table in a file."""

import json
from datetime import date
from unittest.mock import patch

import pytest

from ensembles.tables.formats import blocks, body
from tests.forms import workbook, zipped

CLEAN = [{"tree": "ash", "height": 1.5}, {"tree": "elm", "height": 20.0}, {"tree": "oak", "height": 3.25}]
BODY = "ash,1.5\nelm,20\noak,3.25\n"


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        ("tree,height\r\r\nash,1.5\r\r\nelm,20\r\r\noak,3.25", None),
        ("\n\ntree,height\nash,1.5\n\n  \nelm,20\r\noak,3.25\n\n\n", None),
        (' tree , height \n "ash" , 1.5\nelm\xa0, 20 \noak,3.25\n', None),
        ("tree,height,\nash,1.5,\nelm,20\noak,3.25,,\n", None),
        (",tree,,height\n,ash,,1.5\n,elm,,20\n,oak,,3.25\n", None),
        ('"tree" "height"\n"ash" 1.5\n"elm" 20\n"oak" 3.25\n', None),
        ("tree;height\nash;1,5\nelm;20\noak;3,25\n", None),
        ("Trees of 2024,\n,\ntree,height\n" + BODY, "Trees of 2024"),
        ("# made by hand, in May, by us\n# version 2\ntree,height\n" + BODY, "2 lines above"),
        ("Exported:,2024-05-01\nBy:,the office\n\ntree,height\n" + BODY, "2 lines above"),
        ("Our trees, May, final\n\ntree,height\n" + BODY, "Our trees"),
        ("tree,height\n,(m)\n" + BODY, "units"),
        ("tree,height\n----,------\n" + BODY, "underlines"),
        (" tree | height\n------+-------\n" + BODY.replace(",", " | "), "underlines"),
        ("|tree|height|\n|:--|--:|\n|ash|1.5|\n|elm|20|\n|oak|3.25|\n", "underlines"),
        ("tree;height\nash;1,5\nelm;20\noak;3,25\nSumme;24,75\n", "totals"),
        ("tree,height\n" + BODY + ",\n,\n", "2 rows without any value"),
        ("tree,height\n" + BODY + "Total,24.75\n", "totals"),
        ("tree,height\n" + BODY + "\nSource: survey,\n* estimated,\n", "2 lines of notes"),
        ("tree,height\n" + BODY + "(3 rows)\n", "(3 rows)"),
        ("```csv\ntree,height\n" + BODY + "```\n", "```"),
    ],
)
def test_an_untidy_file_gives_the_clean_table_and_says_what_was_skipped(read, text, remark):
    table = read(text)
    assert table.preview() == CLEAN
    assert remark in " ".join(table.warnings) if remark else not table.warnings


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("firm,price\nShell,3\nBP,4\nTotal,5\n", ["Total", 5]),
        ("firm;price\nShell;1,5\nBP;1,4\nTotal;1,7\n", ["Total", 1.7]),
        ("firm,price\nShell,$3\nBP,$4\nTotal,$5\n", ["Total", 5]),
        ("name,age\nAnn Lee,3\nBo Chen,4\nCy Twombly,\n", ["Cy Twombly", None]),
        ('size,n\n5" disk,1\n3" disk,2\n', ['3" disk', 2]),
        ("colour,n\nred,1\n#fff,\n", ["#fff", None]),
        ("a,,c\nu,v,w\nx,y,z\n", ["x", "y", "z"]),
        ("x\n1\n\n3\n\n", [3]),
        ('x\n1\n""\n', [None]),
        ("a,b\n,\n", [None, None]),
    ],
)
def test_no_row_of_values_vanishes(read, text, last):
    table = read(text)
    assert list(table.frame.row(-1)) == last
    assert table.n_rows == text.rstrip().count("\n")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,b\n1,2\n3,4,5\n", ["ragged_row", "line 3"]),
        ("x,y\n1,5,a\n2,5,b\n", ["ragged_row", "line 2"]),
        ("a,b\n1,2\n3,4\n\nc,d,e\n1,2,3\n", ["ragged_row", "line 5"]),
        ('a,b\n"x\ny",2\n3\n4,5\n', ["ragged_row", "line 4"]),
        ("a,b\n" + "1,2\n" * 500 + "3", ["ragged_row", "line 502"]),
        ('a,b\n1,2\n"x,3\n"y",4\n', ["unclosed_quote", "line 3"]),
        ('a,b\n1,2\n3,"x', ["unclosed_quote", "line 3"]),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ["no_header", "header_line=0"]),
        ("39,State-gov,Bachelors,Male\n50,Private,Masters,Male\n", ["no_header"]),
        ("a,b\n", ["empty_table"]),
        (" \n", ["empty_table"]),
        ("a,b\n1,2\n3,Köln\n".encode("cp1252"), ["invalid_encoding", "line 3", "encoding=windows-1252"]),
        (("a,b\r" + "1,é\r" * 9000).encode() + b"1,\xe9", ["invalid_encoding", "line 9002"]),
        ("a,b\n1,2\n".encode("utf-16-le"), ["encoding=utf-16-le"]),
        ("<!DOCTYPE html><p>Sign in</p>", ["unsupported_format", "HTML"]),
        (b"%PDF-1.7", ["unsupported_format", "PDF"]),
        (zipped(a="x\n1", b="x\n2"), ["unsupported_format", "`a`, `b`"]),
        ('[{"a": 1},\n{"a": 2,}]', ["invalid_json", "line 2"]),
        ('{"a": 1}\n\n{"a": 2}\n{"a": }\n', ["invalid_json", "line 4"]),
        ('// rows\n[{"a": 1}]', ["invalid_json", "line 1"]),
        ("[[1, 2], [3, 4]]", ["invalid_rows", "Row 1"]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_broken_file_is_refused_with_its_cause(read, refusal, text, words):
    message = refusal(read, text)
    assert all(word in message for word in words), message


def test_options_settle_what_the_file_leaves_open(read):
    assert read("5.1,x\n4.9,y\n", header_line=0).preview(1) == [{"column_1": 5.1, "column_2": "x"}]
    assert read("a,b\nc,d\n1,2\n", header_line=2).preview() == [{"c": 1, "d": 2}]
    assert read("a:b\n1:2\n", separator=":").preview() == [{"a": 1, "b": 2}]
    assert read("a\nKöln\n".encode("cp1252"), encoding="windows-1252").preview() == [{"a": "Köln"}]


@pytest.mark.parametrize("header", ["0,1,2", "country,2019,2020", "[kg],[m],*", "a b,a_b,A B"])
def test_names_survive(read, header):
    assert read(f"{header}\n5,6,7\n8,9,10\n").names == header.split(",")


def test_repeated_and_absent_names_are_replaced_and_reported(read):
    table = read(",x,x,x_2\n0,1,2,3\n")
    assert table.preview() == [{"column_1": 0, "x": 1, "x_2_": 2, "x_2": 3}]
    assert "Duplicate column names: `x`" in table.warnings[0]
    assert read('"a","b"\n"1",5,6\n"2",7,8\n').names == ["column_1", "a", "b"]


@pytest.mark.parametrize(("late", "value"), [("2.7", 2.7), ("007", "007"), ("NA", None), (" 5 ", 5)])
def test_a_late_cell_decides_the_type_as_an_early_one_would(read, late, value):
    with patch.object(blocks, "BLOCK_SIZE", 500), patch.object(body, "_MANY_CELLS", 0):
        table = read("x,y,z\n" + "".join(f"{row},no,{row}\n" for row in range(1_000)) + f"{late},yes,0\n")
    assert table.column("x")[-1] == value
    assert float(table.column("x")[999]) == 999
    assert table.frame.select("y", "z").tail(2).rows() == [(False, 999), (True, 0)]


def test_json_tables_come_in_the_shapes_that_pandas_and_apis_write(read):
    columns = {name: [row[name] for row in CLEAN] for name in CLEAN[0]}
    for document in [
        {"count": 3, "rows": CLEAN},
        columns,
        dict(enumerate(CLEAN)),
        {name: dict(enumerate(values)) for name, values in columns.items()},
        {"columns": list(columns), "index": [0, 1, 2], "data": [list(row.values()) for row in CLEAN]},
    ]:
        assert read(json.dumps(document, indent=2)).preview() == CLEAN
    table = read('[{"a": NaN, "tags": [1]}, {"a": -Infinity, "b": 1}]')
    assert table.preview() == [{"a": None, "b": None}, {"a": "-Infinity", "b": 1}]
    assert "`tags`" in table.warnings[0]


def test_a_workbook_gives_its_first_table_or_the_named_sheet(read, refusal):
    rows = [["Trees"], [], [None, "tree", "height"], *([None, *row.values()] for row in CLEAN)]
    other = [["code", "day", "x"], ["007", date(2024, 3, 15), 1.234], [7, "15.03.2024", "2,5"]]
    content = workbook(cover=[["Read me"]], trees=[*rows, [None, "Total", 24.75]], other=other)
    table = read(content)
    assert (table.preview(), table.reading.sheet, table.reading.header_line) == (CLEAN, "trees", 3)
    assert read(content, sheet="other").preview() == [
        {"code": "007", "day": "2024-03-15", "x": 1.234},
        {"code": "7", "day": "2024-03-15", "x": 2.5},
    ]
    assert "`cover`, `trees`, `other`" in refusal(read, content, sheet="Sheet1")


def test_a_backslash_escapes_a_quote_only_where_the_line_needs_it(read):
    lines = [r'"say \"yes, please\"",1', r'"12\"",2', r'"C:\data\",3']
    table = read("\n".join(["text,n", *lines]))
    assert table.column("text").to_list() == ['say "yes, please"', '12"', "C:\\data\\"]
