"""`read_batches` gives what `read_cells` does, wherever the batches happen to end."""

import gzip
import io
from decimal import Decimal
from unittest.mock import patch

import polars as pl
import pytest

from ensembles.tables import ReadOptions, read_batches, read_cells
from ensembles.tables.formats import blocks, columnar, records
from tests.forms import FORMS, delimited

N = 700
COLUMNS = {"id": [f"{at:05}" for at in range(N)], "note": ["two\nlines", 'a "b"', None, "Total"] * (N // 4)}
ROWS = "".join(f"{at};{at},5\n" for at in range(N))
FILES = {
    **{form: FORMS[form](COLUMNS) for form in ("csv", "old_mac", "excel_unicode", "parquet", "jsonl")},
    "quoted line ends": delimited(COLUMNS, line_end="\r\n").encode(),
    "title and notes": f"Sales of May\n\nid;price\n{ROWS};\n{ROWS}\nSource: the shop's own books\n".encode(),
    "utf-16": f"größe;preis\n{ROWS}".encode("utf-16"),
    "gzip": gzip.compress(f"id;price\n{ROWS}".encode()),
    "a late value without a name": ("a;b;;\n" + ROWS.replace("\n", ";;\n") + "1;2;;late\n").encode(),
    "one column with gaps": ("x\n" + "1\n2\n\n3\n\n\n4\n" * N + "\n\n").encode(),
    "no rows": b"a,b\n",
    "json lines with gaps": pl.DataFrame(COLUMNS).write_ndjson().replace("\n", "\n\n").encode(),
}


@pytest.fixture(autouse=True)
def _small_batches():
    with (
        patch.object(blocks, "BLOCK_SIZE", 2000),
        patch.object(records, "_BATCH_CHARACTERS", 2000),
        patch.multiple(columnar, _BATCH_ROWS=100, _BATCH_BYTES=2000),
    ):
        yield


@pytest.mark.parametrize("form", FILES)
def test_batches_add_up_to_the_whole(form):
    whole, batches = read_cells(FILES[form]), list(read_batches(FILES[form]))
    assert len(batches) > 1 or form == "no rows"
    assert pl.concat([batch.frame for batch in batches]).equals(whole.frame)
    places = [batch.place(row) for batch in batches for row in range(batch.n_rows)]
    assert places == list(map(whole.place, range(whole.n_rows)))
    assert {warning for batch in batches for warning in batch.warnings} == set(whole.warnings)
    assert all(batch.reading == whole.reading for batch in batches)


def test_a_late_fault_names_its_line(refusal):
    content = f"id;price\n{ROWS}1;2;3\n{ROWS}".encode()
    assert f"line {N + 2}" in refusal(list, read_batches(content))


def test_typed_columns_stay_as_they_are_stored():
    ids = pl.Series("Id", [Decimal(10**30 + 1)], pl.Decimal(38, 0))
    ids.to_frame().write_parquet(file := io.BytesIO())
    (batch,) = read_batches(file.getvalue(), ReadOptions())
    assert batch.as_written(["id"])[0].equals(ids, check_dtypes=True)
