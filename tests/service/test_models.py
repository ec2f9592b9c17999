import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.server import parsed
from ensembles import Predictor


@pytest.fixture(scope="module")
def model_file(http, forest):
    return http.get(f"/models/{forest}/file").content


@pytest.fixture
def add_version(http, model_file, name):
    return lambda: parsed(http.post("/models", content=model_file, params={"name": name}))["version"]


def test_a_model_describes_itself(server, http, forest, apple):
    model = http.get(f"/models/{forest}").json()
    assert (model["model"], model["versions"], model["aliases"]) == (forest, [1], {})
    assert (model["target"], model["classes"]) == ("variety", ["Amber", "Crimson", "Meadow"])
    assert [column["name"] for column in model["columns"]] == list(apple)
    assert model["learner"].items() >= {"method": "random_forest", "n_estimators": 15}.items()
    assert model["metrics"]["accuracy"] > 0.8
    assert server.predict(forest, [model["example"]])["warnings"] == []
    assert http.get("/models", params={"name": model["name"]}).json() == {"items": [model], "total": 1}


def test_a_downloaded_model_answers_alike_offline_and_uploaded(server, http, forest, model_file, apple):
    served = server.predict(forest, [apple])["probabilities"]
    assert Predictor.from_bytes(model_file).predict([apple]).probabilities.tolist() == served
    uploaded = http.post("/models", files={"file": model_file})
    assert uploaded.status_code == 201
    assert server.predict(uploaded.json()["model"], [apple])["probabilities"] == served


def test_a_file_that_is_no_model_is_refused(http, model_file, name, refused):
    for content in (b"", pickle.dumps([1]), model_file[:-40]):
        assert (
            refused(http.post("/models", content=content, params={"name": name}), 422) == "invalid_model_file"
        )
    refused(http.get(f"/models/{name}"), 404)


def test_references_follow_changes_at_once(server, http, name, add_version, apple, refused):
    def version_of(reference):
        return int(server.predict(reference, [apple])["model"].removeprefix(f"{name}:"))

    assert add_version() == version_of(name) == 1
    assert add_version() == version_of(name) == 2
    for version in (1, 2):
        assert http.put(f"/models/{name}/aliases/live", json={"version": version}).status_code == 200
        assert version_of(f"{name}@live") == version_of(f"{name}:{version}") == version
    assert http.get(f"/models/{name}:1").json()["aliases"] == {"live": 2}

    assert refused(http.delete(f"/models/{name}:2"), 409, "'live'") == "model_in_use"
    assert refused(http.delete(f"/models/{name}"), 422, f"{name}:2") == "version_required"
    assert http.delete(f"/models/{name}/aliases/live").status_code == 204
    assert http.delete(f"/models/{name}:2").status_code == 204
    for gone in (f"{name}:2", f"{name}@live"):
        refused(http.post(f"/models/{gone}/predict", json={"rows": [apple]}), 404, gone)
    assert version_of(name) == 1


def test_a_version_number_is_never_used_twice(http, name, add_version):
    with ThreadPoolExecutor(3) as pool:
        versions = sorted(pool.map(lambda _: add_version(), range(3)))
    assert versions == [1, 2, 3]
    for version in versions:
        assert http.delete(f"/models/{name}:{version}").status_code == 204
    assert add_version() == 4


def test_each_answer_comes_from_the_version_it_names_while_an_alias_moves(server, http, name):
    for level in (10.0, 20.0):
        table = {"x": range(20), "y": [level + row / 100 for row in range(20)]}
        server.fit(table, "y", name=name, learner={"method": "tree"})
    rows = [{"x": row} for row in range(2000)]
    expected = {f"{name}:{version}": server.predict(f"{name}:{version}", rows) for version in (1, 2)}
    http.put(f"/models/{name}/aliases/live", json={"version": 1})
    done = threading.Event()

    def ask():
        while not done.is_set():
            answer = server.predict(f"{name}@live", rows)
            assert answer == expected[answer["model"]]

    with ThreadPoolExecutor(2) as pool:
        clients = [pool.submit(ask) for _ in range(2)]
        moves = [http.put(f"/models/{name}/aliases/live", json={"version": 1 + n % 2}) for n in range(20)]
        done.set()
    assert [client.result() for client in clients] == [None, None]
    assert {move.status_code for move in moves} == {200}


def test_a_damaged_file_harms_only_its_own_model(server, http, forest, name, add_version, apple, refused):
    before = server.stored("models")
    add_version()
    (blob,) = server.stored("models") - before
    server.blobs.put(blob, server.blobs.get_range(blob, start=0, end=100))
    assert refused(http.post(f"/models/{name}/predict", json={"rows": [apple]}), 500, name) == "damaged_model"
    assert server.predict(forest, [apple])["predictions"] == ["Crimson"]
    assert http.delete(f"/models/{name}:1").status_code == 204
    assert blob not in server.stored("models")


def test_evaluate_scores_a_labelled_dataset(server, http, forest, apple, refused):
    rows = {column: [value] * 4 for column, value in apple.items()}
    labelled = server.upload({**rows, "variety": ["Crimson", "Crimson", "Crimson", "Amber"]})["id"]
    evaluation = parsed(http.post(f"/models/{forest}/evaluate", json={"dataset": labelled}))
    assert evaluation["metrics"]["accuracy"] == 0.75
    refused(
        http.post(f"/models/{forest}/evaluate", json={"dataset": server.upload(rows)["id"]}), 422, "variety"
    )


@pytest.mark.parametrize("reference", ["none", "a:0", "a:1:2", "a@", f"a:{10**30}", "a%00"])
def test_unknown_references_are_not_found(http, refused, reference):
    assert refused(http.get(f"/models/{reference}"), 404) == "model_not_found"
