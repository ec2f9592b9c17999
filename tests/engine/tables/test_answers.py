import csv
import io

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ensembles.tables import write_frame

COLUMNS = {"prediction": ["=1+1", "-1", "@a", "plain", "a;=1"], "+p": [-0.5, 1e-300, 0.1, None, 2.0]}


@pytest.mark.parametrize(
    ("media_type", "reader"),
    [
        ("application/vnd.apache.parquet", pq.read_table),
        ("application/vnd.apache.arrow.stream", lambda file: pa.ipc.open_stream(file).read_all()),
        ("application/vnd.apache.arrow.file", lambda file: pa.ipc.open_file(file).read_all()),
    ],
)
def test_typed_answers_hold_the_values_as_they_are(media_type, reader):
    assert reader(io.BytesIO(write_frame(pl.DataFrame(COLUMNS), media_type))).to_pydict() == COLUMNS


def test_no_text_in_a_csv_answer_starts_a_formula_and_numbers_stay_numbers():
    frame = pl.DataFrame(COLUMNS | {"members": [["=a", "b"]] * 5})
    text = write_frame(frame, "text/csv").decode()
    header, *rows = csv.reader(io.StringIO(text))
    assert header == ["prediction", "'+p", "members"]
    assert [row[0] for row in rows] == ["'=1+1", "-1", "'@a", "plain", "a;=1"]
    assert [float(row[1]) if row[1] else None for row in rows] == COLUMNS["+p"]
    assert rows[0][2] == '["=a","b"]'
    assert '"a;=1"' in text
