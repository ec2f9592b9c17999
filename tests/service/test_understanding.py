import csv
import io
import json
from html.parser import HTMLParser

import pytest

from benchmarks.server import parsed
from tests.service.test_documentation import run_commands

ATTACK = "<script>alert(1)</script>"
HTML = {"Accept": "text/html,*/*;q=0.8"}
FOREST = {"method": "random_forest", "n_estimators": 15}


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200, response.text
        assert "default-src 'none'" in response.headers["content-security-policy"]
        self.tags, self.text = [], ""
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def halves(server, apples_csv):
    header, *lines = apples_csv.decode().splitlines(keepends=True)
    return [server.upload(header + "".join(lines[start::2]))["id"] for start in (0, 1)]


def test_intervals_and_sets_come_in_json_and_in_files(server, http, apples, forest, apple, refused):
    answer = server.predict(forest, [apple], interval=0.9)
    assert answer["predictions"][0] in answer["sets"][0]
    weights = server.train(apples, "weight_g", learner=FOREST)["model"]
    rows = [{**apple, "variety": "Crimson"}]
    ((low, high),) = server.predict(weights, rows, interval=0.9)["intervals"]
    table = http.post(f"/models/{weights}/predict?interval=0.9", json=rows, headers={"Accept": "text/csv"})
    (row,) = csv.DictReader(io.StringIO(table.text))
    assert float(row["interval_low"]) == low < float(row["prediction"]) < high == float(row["interval_high"])
    refused(http.post(f"/models/{forest}/predict", json={"rows": [apple], "interval": 90}), 422, "interval")


def test_an_explanation_adds_up_for_json_and_for_a_file(http, forest, apple, apples_csv, refused):
    route = f"/models/{forest}/explain"
    answer = parsed(http.post(route, json={"rows": [apple]}))
    assert (answer["model"], answer["method"], answer["scale"]) == (forest, "exact", "probability")
    by_class = zip(answer["base_value"], answer["contributions"][0], strict=True)
    assert [base + sum(parts.values()) for base, parts in by_class] == pytest.approx(
        answer["probabilities"][0]
    )
    assert answer["contributions"][0][0].keys() == apple.keys()
    assert len(parsed(http.post(route, content=apples_csv))["contributions"]) == 150
    assert parsed(http.post(route, json={"rows": []}))["contributions"] == []
    refused(http.post(route, json={"rows": [apple], "members": True}), 422, "members")


def test_evaluate_and_compare(server, http, halves, name):
    seen, unseen = halves
    server.train(seen, "variety", name=name, learner={"method": "tree", "max_depth": 1})
    server.train(seen, "variety", name=name, learner={"method": "linear"})
    found = parsed(http.post(f"/models/{name}/evaluate", json={"dataset": unseen}))
    low, high = found["intervals"]["accuracy"]
    assert found["baseline"]["accuracy"] < low < found["metrics"]["accuracy"] <= high
    compared = parsed(http.post(f"/models/{name}/compare", json={"dataset": unseen, "other": f"{name}:1"}))
    assert (compared["model"], compared["other"], compared["verdict"]) == (f"{name}:2", f"{name}:1", "better")


def test_a_report_says_which_rows_it_used_and_lasts_as_long_as_its_model(server, http, apples_csv, halves):
    dataset = server.upload(apples_csv)["id"]
    early, late = (server.train(dataset, "variety", learner=FOREST)["model"] for _ in range(2))
    report = parsed(http.get(f"/models/{early}/report"))
    assert (report["basis"]["source"], report["dataset"]) == ("training_table", dataset)
    assert sum(map(sum, report["confusion_matrix"]["counts"])) == report["metrics"]["rows"]
    assert parsed(http.get(f"/models/{early}/report?dataset={halves[1]}"))["basis"]["source"] == "new_table"

    http.delete(f"/datasets/{dataset}")
    assert parsed(http.get(f"/models/{early}/report")) == report
    bare = parsed(http.get(f"/models/{late}/report"))
    assert (bare["basis"]["source"], bare["importance"]) == ("model", None)
    assert "Confusion matrix" in Page(http.get(f"/models/{late}/report?format=html")).text

    kept = server.stored("reports")
    assert early in {json.loads(bytes(server.blobs.get(key).bytes()))["model"] for key in kept}
    http.delete(f"/models/{early}")
    assert len(kept - server.stored("reports")) == 1


def test_the_manuals_examples_run(server):
    *_, evaluation, _, report, explanation, answer = map(
        json.loads, run_commands("docs/understanding.md", server)
    )
    assert "flatter" in evaluation["warnings"][0]
    assert (report["members"]["count"], explanation["method"], len(answer["sets"])) == (100, "exact", 150)


MIXTURES = [{"method": "mixture", "n_components": count} for count in (1, 2)]


@pytest.mark.parametrize(
    ("target", "learner", "heading"),
    [
        ("variety", None, "The methods that were tried"),
        ("russet", {"method": "tree"}, "Rules"),
        ("weight_g", {"method": "gradient_boosting", "n_estimators": 9}, "Error against size"),
        ("weight_g", {"method": "model_averaging"}, "Inclusion probabilities"),
        (None, MIXTURES[1], "Components"),
        (None, {"method": "model_averaging", "members": MIXTURES}, "Posterior probability"),
    ],
)
def test_the_page_shows_what_the_method_found(server, http, apples, target, learner, heading):
    job = server.train(apples, target, learner=learner, task=None if target else "density", time_limit=2)
    page = Page(http.get(f"/models/{job['model']}/report", headers=HTML))
    assert heading in page.text
    assert "svg" in page.tags


def test_markup_in_names_and_labels_shows_as_text(server, http):
    table = {
        ATTACK: [ATTACK, "b", "c"] * 20,
        "day": ["2024-03-15", "2024-09-01"] * 30,
        f"{ATTACK}!": [ATTACK, "x"] * 30,
    }
    model = server.train(server.upload(table, name=ATTACK)["id"], f"{ATTACK}!", learner={"method": "linear"})[
        "model"
    ]
    overview, report = (
        Page(http.get(f"{server.url}/")),
        Page(http.get(f"/models/{model}/report", headers=HTML)),
    )
    assert (overview.tags.count("script"), report.tags.count("script")) == (1, 0)
    assert model in overview.text
    assert overview.text.count(ATTACK) >= 3
    assert report.text.count(ATTACK) >= 6
