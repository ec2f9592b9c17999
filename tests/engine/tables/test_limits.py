import gzip
import io
import json

import openpyxl
import pytest

from ensembles.errors import TooLargeError
from ensembles.tables import LIMITS, Limits, parse_json, read_table
from tests.forms import FORMS

TABLE = {"a": list(range(50)), "b": list(range(50)), "c": ["x"] * 50}


@pytest.mark.parametrize("form", ["csv", "gzip", "json", "jsonl", "parquet", "arrow_stream", "xlsx"])
def test_every_format_keeps_to_the_limits(refusal, form):
    content = FORMS[form](TABLE)
    assert read_table(content, limits=Limits(rows=51, columns=3)).n_rows == 50
    assert refusal(read_table, content, limits=Limits(rows=40)).startswith("too_many_rows")
    assert refusal(read_table, content, limits=Limits(columns=2)).startswith("too_many_columns")
    assert refusal(read_table, content, limits=Limits(cells=100)).startswith("too_many_cells")
    with pytest.raises(TooLargeError):
        read_table(content, limits=Limits(bytes=len(content) - 1))


@pytest.mark.parametrize(
    ("content", "limits"),
    [
        (gzip.compress(b"a,b\n" + b"1,2\n" * 100_000), Limits(bytes=10_000)),
        (gzip.compress(b"a,b\n" + b"1,2\n" * 100_000), Limits(free_bytes=10_000)),
        (FORMS["parquet"]({"a": ["x" * 1000] * 1000}), Limits(bytes=100_000)),
        (FORMS["xlsx"]({"a": range(2000)}), Limits(document_bytes=50_000)),
        (b"a,b\n1," + b"2" * 2000, Limits(line_bytes=1000)),
    ],
    ids=["gzip", "expansion", "parquet", "xlsx", "line"],
)
def test_bytes_are_counted_after_unpacking(content, limits):
    assert len(content) < limits.bytes
    with pytest.raises(TooLargeError):
        read_table(content, limits=limits)


def test_a_few_scattered_values_do_not_become_a_vast_table(refusal):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1000000"] = "x"
    book.save(file)
    assert refusal(read_table, file.getvalue()).startswith("too_many_cells")
    rows = [{f"key{row}": 1} for row in range(5000)]
    assert refusal(read_table, json.dumps(rows).encode()).startswith("too_many_cells")


def test_nesting_is_counted_outside_strings(refusal):
    def nested(depth):
        return b"[" * depth + b"]" * depth

    assert parse_json(nested(LIMITS.nesting)) == json.loads(nested(LIMITS.nesting))
    for depth in [LIMITS.nesting + 1, 100_000]:
        assert refusal(parse_json, nested(depth)).startswith("too_deep")
    rows = b'{"rows": [' + b'{"a": 1},' * 1000 + b'{"a": %s}]}'
    assert len(parse_json(rows % nested(LIMITS.nesting - 3))["rows"]) == 1001
    assert refusal(parse_json, rows % nested(LIMITS.nesting - 2)).startswith("too_deep")
    text = '\\"' + "[" * 500
    assert parse_json(json.dumps([text, text]).encode()) == [text, text]


@pytest.mark.parametrize("content", [b"", b"{", b'"\xff"', b'[NaN, "\\ud800"]', b"[1,]"])
def test_bad_json_is_refused(refusal, content):
    assert refusal(parse_json, content).startswith(("invalid_json", "invalid_encoding"))
