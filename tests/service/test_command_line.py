import csv
import io
import json
from decimal import Decimal

import polars as pl
import pytest
from typer.testing import CliRunner

from benchmarks.server import free_port
from comitia.cli import main
from ensembles.tables.formats import blocks
from tests.conftest import APPLES

N = 400
DAYS = [f"{at % 28 + 1:02}.0{at % 3 + 1}.2024" for at in range(N)]
GERMAN = "Umsätze im Frühjahr\n\nid;notiz;preis;tag;y\n" + "".join(
    f'{at:05};"zwei\nZeilen";1.{at:03},5;{day};{at}\n' for at, day in enumerate(DAYS)
)


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COMITIA_URL", server.url)
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 5000)

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture(scope="module")
def german(server):
    return server.fit(GERMAN, "y", ignore=["id"], learner={"method": "tree"})


def test_a_models_life(run, name):
    trained = run("train", APPLES, "-t", "variety", "--name", name, "--method", "tree", "-p", "max_depth=2")
    assert f"Trained {name}:1" in trained.stdout
    assert "accuracy" in trained.stdout
    assert json.loads(run("show", name, "--json").stdout)["learner"]["max_depth"] == 2
    run("promote", f"{name}:1", "live")
    assert run("models", name).stdout.splitlines()[2].split()[:4] == [f"{name}:1", "live", "variety", "tree"]
    assert "alias 'live'" in run("delete", f"{name}:1", code=1).stderr
    run("delete", f"{name}@live")
    run("delete", f"{name}:1")
    assert json.loads(run("models", name, "--json").stdout) == []


@pytest.mark.parametrize("suffix", ["csv", "parquet", "arrow", "json", "jsonl"])
def test_a_file_is_scored_in_batches_as_the_server_would_score_it_whole(run, http, german, tmp_path, suffix):
    content = GERMAN.replace(",5;", ";").encode("windows-1252")
    (tmp_path / "new.csv").write_bytes(content)
    expected = http.post(f"/models/{german}/predict?encoding=windows-1252", content=content).json()
    result = run(
        "predict", german, "new.csv", "-o", f"out.{suffix}", "-k", "id", "-r", "encoding=windows-1252"
    )
    read = {"parquet": pl.read_parquet, "arrow": pl.read_ipc, "json": pl.read_json, "jsonl": pl.read_ndjson}
    answer = read.get(suffix, lambda path: pl.read_csv(path, schema_overrides={"id": pl.String}))(
        f"out.{suffix}"
    )
    assert answer["prediction"].to_list() == expected["predictions"]
    assert answer["id"].to_list() == [f"{at:05}" for at in range(N)]
    assert "Skipped 1 line above" in result.stderr


def test_a_separator_hints_at_the_numbers_as_it_does_on_the_server(run, forest, tmp_path):
    (tmp_path / "new.csv").write_text("orchard;colour;weight_g;sugar_brix;russet\nvalley;red;1.234;14;no\n")
    assert "decimal mark" in run("predict", forest, "new.csv", code=1).stderr
    assert len(run("predict", forest, "new.csv", "-r", "decimal=.").stdout.splitlines()) == 2


def test_a_date_order_that_only_the_last_batch_proves_holds_for_all(run, server, tmp_path):
    model = server.fit(
        {"day": ["2024-01-04", "2024-02-01"] * 10, "y": [1, 2] * 10}, "y", learner={"method": "tree"}
    )
    early = "id,day\n" + "1,01/02/2024\n" * 1000
    (tmp_path / "new.csv").write_text(early + "1,13/02/2024\n")
    assert {row["prediction"] for row in json.loads(run("predict", model, "new.csv", "--json").stdout)} == {2}
    (tmp_path / "new.csv").write_text(early)
    assert "date_order" in run("predict", model, "new.csv", code=1).stderr


def test_a_late_fault_names_the_files_line_and_leaves_no_output(run, german, tmp_path):
    (tmp_path / "new.csv").write_text(GERMAN.replace("1.390,5", "4.5.1"), encoding="utf-8")
    (tmp_path / "out.csv").write_text("earlier")
    assert (
        "`4.5.1` in row 391 (line 784)" in run("predict", german, "new.csv", "-o", "out.csv", code=1).stderr
    )
    assert run("predict", german, "new.csv", code=1).stdout == ""
    assert "replace the input" in run("predict", german, "new.csv", "-o", "./new.csv", code=1).stderr
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"new.csv", "out.csv"}


def test_json_rows_and_typed_ids(run, forest, apple, tmp_path):
    rows = [apple | {"tags": ["a"], "note": "extra"}, apple, {**apple, "colour": None}]
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert len(json.loads(run("predict", forest, "new.jsonl", "--json").stdout)) == 3
    del rows[2]["colour"]
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert "`colour` is absent from row 3 (line 3)" in run("predict", forest, "new.jsonl", code=1).stderr
    pl.DataFrame([apple | {"id": Decimal(10**30 + 1), "key": b"\xff"}]).write_parquet("new.parquet")
    assert f"\n{10**30 + 1},ff," in run("predict", forest, "new.parquet", "-k", "id", "-k", "key").stdout


def test_users_text_stays_text(run, tmp_path):
    column, label = "[bold]x\x1b[2J:smile:x", "=1+1"
    pl.DataFrame({column: ["@a", "b"] * 10, "y": [label, "[/]"] * 10}).write_csv(tmp_path / "odd.csv")
    model = json.loads(run("train", "odd.csv", "-t", "y", "--method", "tree", "--json").stdout)["model"]
    for command in (["show", model], ["explain", model, "odd.csv"]):
        assert r"[bold]x\x1b[2J:smile:x" in run(*command).stdout
    rows = list(csv.reader(io.StringIO(run("predict", model, "odd.csv", "-k", "*").stdout)))
    assert rows[1][:3] == ["'@a", "'=1+1", "'=1+1"]


def test_without_a_server_it_says_so_and_works_offline(run, monkeypatch, server):
    training = ("train", APPLES, "-t", "variety", "--method", "random_forest", "-p", "n_estimators=5")
    served = run("predict", json.loads(run(*training, "--json").stdout)["model"], APPLES).stdout
    monkeypatch.setenv("COMITIA_URL", f"http://127.0.0.1:{free_port()}")
    assert "comitia serve" in run(*training, code=3).stderr
    run(*training, "--offline", "-o", "own.comitia")
    assert run("predict", "own.comitia", APPLES).stdout == served
    assert (
        "`learner.random_forest.depth`"
        in run(*training, "-p", "depth=2", "--offline", "-o", "x", code=1).stderr
    )


def test_misuse_is_told_apart_from_a_refusal(run, forest):
    run("train", APPLES, code=2)
    run("train", "absent.csv", "-t", "y", code=2)
    run("predict", forest, APPLES, "-r", "encoding", code=2)
    assert "no model" in run("predict", "absent", APPLES, code=1).stderr
    assert "no column `serial`" in run("predict", forest, APPLES, "-k", "serial", code=1).stderr


@pytest.mark.parametrize("offline", [False, True])
def test_a_decimal_mark_that_only_the_last_batch_proves_holds_for_all(run, tmp_path, offline):
    (tmp_path / "old.csv").write_text("price,y\n" + "1,1\n1000,2\n" * 10)
    model, where = ("m.comitia", ["--offline", "-o"]) if offline else ("marks", ["--name"])
    run("train", "old.csv", "-t", "y", "--method", "tree", *where, model)

    def predict(last, code=0):
        (tmp_path / "new.csv").write_text("version\tPrice\n" + "2.5\t1.234\n" * 1000 + last)
        return run("predict", model, "new.csv", "--json", code=code)

    assert json.loads(predict("2.5\t0,5\n").stdout)[0]["prediction"] == 2
    assert json.loads(predict("2,5\t0.5\n").stdout)[0]["prediction"] == 1
    assert "`1.234` in row 1 (line 2)" in predict("1\t0.5\n1\t0,5\n", code=1).stderr


def test_a_late_cell_does_not_overrule_the_training_files_mark(run, german, tmp_path):
    rows = "a;1.234;15.03.2024\n" * 1000 + "a;2.5;15.03.2024\n"
    (tmp_path / "new.csv").write_text("notiz;preis;tag\n" + rows)
    assert "`1.234` in row 1 (line 2)" in run("predict", german, "new.csv", code=1).stderr
