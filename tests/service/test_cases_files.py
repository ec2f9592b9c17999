"""Files and requests as people send them, over HTTP. None of this depends on the method."""

import gzip
import io
import json
from datetime import datetime

import polars as pl
import pytest

from tests.forms import FORMS, delimited

TREE = {"method": "tree"}
TABLE = {
    "mass, kg": [1234.5, 0.25, None, -17.75] * 5,
    "size[0]": [1200, 3, 45000, None] * 5,
    "größe": ["NA", "Köln", "Rome, IT", None] * 5,
    "a b": [True, False, None, True] * 5,
    "a_b": [datetime(2024, 3, 15, 9, 30), datetime(2024, 1, 2), None, datetime(2023, 12, 30)] * 5,
    "y": [10.5, 20.5, 30.5, 40.5] * 5,
}


@pytest.fixture(scope="module")
def clean(server):
    return server.upload(FORMS["csv"](TABLE))


@pytest.fixture(scope="module")
def path(server, clean):
    return f"/models/{server.train(clean['id'], 'y', learner=TREE)['model']}/predict"


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table_and_the_same_answers(server, http, clean, path, form):
    dataset = server.upload(FORMS[form](TABLE))
    assert [column["name"] for column in dataset["columns"]] == list(TABLE)
    assert dataset["columns"] == clean["columns"]
    previews = [http.get(f"/datasets/{one['id']}/preview").json() for one in (dataset, clean)]
    assert previews[0] == previews[1]
    answer = http.post(path, content=FORMS[form](dict(reversed(TABLE.items()))))
    assert answer.json()["predictions"] == pytest.approx(TABLE["y"])


def test_the_answer_says_what_was_inferred_and_skipped(server):
    dataset = server.upload("Sales;;\n;;\nday;sum;sum\n15 Mar 2024;1.234,5;1\n16.03.2024;2;3\n")
    assert dataset["rows"] == 2
    assert [column["type"] for column in dataset["columns"]] == ["datetime", "number", "number"]
    assert dataset["reading"].items() >= {"separator": ";", "decimal": ",", "header_line": 3}.items()
    assert "`Sales`" in dataset["warnings"][0]
    assert "Duplicate column names: `sum`" in dataset["warnings"][1]


@pytest.mark.parametrize(
    ("content", "words", "options"),
    [
        (b"day,y\n01/02/2024,1\n", ["01/02/2024", "date_order"], {"date_order": "dmy"}),
        (b"x;y\n1.234;1\n", ["1.234", "decimal"], {"decimal": ","}),
        (b"x,y\nK\xf6ln,1\n", ["line 2", "encoding=windows-1252"], {"encoding": "windows-1252"}),
        (b"x,y\n1,1\n2,1\n3,1\n4..5,1\n", ["line 5", "4..5", "types=x:number"], {"types": "x:number"}),
        (b"5.1,3.5\n4.9,3.0\n", ["header_line=0"], {"header_line": 0}),
    ],
)
def test_a_two_way_file_names_the_option_that_settles_it(http, refused, content, words, options):
    refused(http.post("/datasets", content=content), 422, *words)
    assert http.post("/datasets", content=content, params=options).status_code == 201


@pytest.mark.parametrize("form", ["json", "xlsx"])
def test_codes_keep_their_zeros(server, form):
    (column,) = server.upload(FORMS[form]({"x": ["007", "07", "7"]}))["columns"]
    assert (column["type"], column["distinct"]) == ("category", 3)


def test_a_late_surprise_is_kept_or_named(server, http, refused):
    start = "x,y\n" + "2,0\n3,0\n" * 25_000
    dataset = server.upload(start + "2.7,9\n")
    assert (dataset["rows"], dataset["columns"][0]["distinct"]) == (50_001, 3)
    model = server.train(dataset["id"], "y", task="regression", learner=TREE, validation="none")["model"]
    assert server.predict(model, [{"x": 2.7}, {"x": 3}])["predictions"] == pytest.approx([9, 0])
    refused(http.post("/datasets", content=start + "2,0,1\n"), 422, "line 50002")


def test_an_unnamed_index_is_not_asked_for(server):
    model = server.fit(
        ",x,y\n" + "".join(f"{row},{row % 2},{row % 2}\n" for row in range(20)), "y", learner=TREE
    )
    assert server.predict(model, [{"x": 1}])["predictions"] == [1]


def test_a_bad_cell_is_named_in_every_form(http, refused, path):
    columns = {name: values[:2] for name, values in TABLE.items()} | {"size[0]": ["1", "4.5.1"]}
    words = ["row 2", "size[0]", "4.5.1", "number"]
    for form in ["csv", "jsonl", "parquet"]:
        refused(http.post(path, content=FORMS[form](columns)), 422, *words)
    refused(http.post(path, json={"rows": json.loads(FORMS["json"](columns))}), 422, *words)


def test_labels_do_not_become_formulas_in_a_csv_answer(server, http):
    model = server.fit({"x": [0, 1] * 10, "y": ["=1+1", "-1"] * 10}, "y", learner=TREE)
    answer = http.post(f"/models/{model}/predict", content=b"x\n0\n1\n", headers={"Accept": "text/csv"})
    frame = pl.read_csv(io.BytesIO(answer.content), infer_schema=False)
    assert frame["prediction"].to_list() == ["'=1+1", "-1"]
    assert not any(name.startswith(tuple("=+-@")) for name in frame.columns)


def test_the_job_warns_of_what_ruins_a_model(server):
    labels = ["a", "b"] * 49 + ["a", "c"]
    columns = {"id": range(100), "same": [1] * 100, "leak": [f"{label}!" for label in labels], "y": labels}
    warnings = server.train(server.upload(columns)["id"], "y", learner=TREE)["warnings"]
    for kind, name in [("an id", "`id`"), ("Constant", "`same`"), ("away", "`leak`"), ("rare", "`c`")]:
        assert any(kind in warning and name in warning for warning in warnings), warnings


def test_input_past_a_limit_is_refused(server, http, refused, path):
    bomb = gzip.compress(b"1,2\n" * (1 << 18)) * 200
    refused(http.post("/datasets", content=bomb), 413, "limit")
    wide = delimited({f"c{column}": [1] for column in range(20_001)})
    refused(http.post("/datasets", content=wide), 422, "20,000")
    deep = b'{"rows": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    for route in ["/datasets", path]:
        refused(http.post(route, content=deep, headers={"Content-Type": "application/json"}), 422, "nested")
    dataset = server.upload({"x": range(1001), "y": [f"c{row}" for row in range(1001)]})
    refused(http.post("/jobs", json={"dataset": dataset["id"], "target": "y"}), 422, "1,000")
