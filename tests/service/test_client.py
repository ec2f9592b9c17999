import subprocess
import sys
from datetime import date

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import comitia
from benchmarks.server import free_port
from comitia import ComitiaError, ComitiaWarning
from comitia.client import chunks, connection
from ensembles import Predictor, Tree
from ensembles.sklearn import RandomForestClassifier, load
from tests.conftest import APPLES

pytestmark = pytest.mark.filterwarnings("ignore::comitia.ComitiaWarning")

TABLE = pd.read_csv(APPLES)


@pytest.fixture
def client(server):
    with comitia.Client(server.url) as client:
        yield client


@pytest.fixture
def relay(client, monkeypatch):
    """Gives a function that puts `handler(request, forward)` between the client and the server."""
    pauses, http = [], client._connection._http
    monkeypatch.setattr(connection.time, "sleep", pauses.append)

    def install(handler):
        forward = http._transport.handle_request
        transport = httpx.MockTransport(lambda request: handler(request, forward))
        monkeypatch.setattr(http, "_transport_for_url", lambda url: transport)
        return pauses

    return install


def test_importing_the_client_loads_neither_the_server_nor_the_engine(server, forest):
    script = f"""
import sys, comitia, polars
comitia.Client({server.url!r}).model({forest!r}).predict(polars.read_csv({str(APPLES)!r}))
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numba", "ensembles", "fastapi", "sqlalchemy"} & set(loaded.split())


def test_each_kind_of_table_gets_the_routes_answer_in_its_own_kind(server, client, forest):
    model, shuffled = client.model(forest), TABLE.sample(frac=1, random_state=0)
    rows = pl.DataFrame(shuffled).to_dicts()
    expected = server.predict(forest, rows, aggregation="vote")
    assert model.predict(rows, aggregation="vote") == expected
    assert model.predict(shuffled.to_dict("records"), aggregation="vote") == expected
    for data in (shuffled, pl.DataFrame(shuffled), pa.table(shuffled)):
        answer = model.predict(data, aggregation="vote")
        assert type(answer) is type(data)
        assert np.asarray(answer["prediction"]).tolist() == expected["predictions"]
        assert np.asarray(answer["probability_Amber"]).tolist() == [
            row[0] for row in expected["probabilities"]
        ]
    assert model.predict(shuffled).index.equals(shuffled.index)
    assert model.predict(APPLES).equals(model.predict(pl.DataFrame(TABLE)))
    assert model.predict(TABLE[:0]).shape == (0, 4)


@pytest.mark.parametrize("labels", [(False, True), (-1, 7), ("01", "1")], ids=str)
def test_labels_keep_their_types(client, labels):
    days = [date(2024, 1, 1), date(2024, 6, 1)]
    table = pd.DataFrame({"day": days * 10, "mixed": [1, "a", None, 2.5] * 5, "y": list(labels) * 10})
    model = client.train(table, "y", learner=Tree())
    assert repr(model.predict(table)["prediction"].tolist()) == repr(list(labels) * 10)
    assert model.predict([{"day": pd.Timestamp(days[1]), "mixed": np.str_("a")}])["predictions"] == [
        labels[1]
    ]


def test_all_chunks_come_from_one_version_and_an_error_names_the_frames_row(client, relay, name, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 200)
    x = np.arange(100.0)
    first, second = (
        client.train({"x": x, "y": x + gap}, "y", name=name, learner="tree") for gap in (0, 1000)
    )
    live = first.promote("live")
    paths = []

    def move_the_alias(request, forward):
        paths.append(request.url.path)
        response = forward(request)
        if len(paths) == 1:
            with comitia.Client(client._connection.url) as other:
                other.model(second.reference).promote("live")
        return response

    relay(move_the_alias)
    assert live.predict({"x": x})["prediction"].to_list() == x.tolist()
    assert len(paths) > 3
    with pytest.raises(ComitiaError, match=r"`4\.5\.1 in row 1` in row 91,") as raised:
        live.predict({"x": ["1"] * 90 + ["4.5.1 in row 1"]})
    assert (raised.value.code, raised.value.status) == ("invalid_cell", 422)


def test_chunks_shrink_to_the_servers_limit(client, relay, forest):
    expected = client.model(forest).predict(TABLE)
    too_large = httpx.Response(413, json={"code": "body_too_large", "detail": "Too large."})
    relay(lambda request, forward: too_large if len(request.content) > 4000 else forward(request))
    assert client.model(forest).predict(TABLE).equals(expected)


def test_a_submission_whose_answer_is_lost_makes_one_job(client, relay, name):
    faults = ["lost", "busy", "gateway"]

    def unreliable(request, forward):
        fault = faults.pop(0) if faults and request.url.path.endswith("/jobs") else None
        if fault == "busy":
            return httpx.Response(
                429, headers={"Retry-After": "7"}, json={"code": "queue_full", "detail": ""}
            )
        response = forward(request)
        if fault:
            response.read()
        if fault == "lost":
            raise httpx.ReadError("reset")
        return httpx.Response(502) if fault else response

    pauses = relay(unreliable)
    assert client.train(APPLES, "variety", name=name, learner="tree").reference == f"{name}:1"
    assert [job["name"] for job in client.jobs()].count(name) == 1
    assert [pause > 7 for pause in pauses] == [False, True, False]


def test_an_upload_whose_answer_is_lost_is_not_repeated(client, relay, forest, name, tmp_path):
    path = client.model(forest).download(tmp_path / "model")

    def lose(request, forward):
        response = forward(request)
        if request.method == "POST":
            response.read()
            raise httpx.ReadError("reset")
        return response

    relay(lose)
    with pytest.raises(comitia.Unreachable):
        client.upload_model(path, name)
    assert len(client.models(name)) == 1


def test_settings_come_from_the_environment_and_an_absent_server_is_named(monkeypatch):
    monkeypatch.setenv("COMITIA_URL", url := f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("COMITIA_API_KEY", "secret\n")
    client = comitia.Client()
    assert client._connection._http.headers["authorization"] == "Bearer secret"
    with pytest.raises(comitia.Unreachable, match=url):
        client.models()


def test_refusals_and_warnings_are_the_servers(client, forest, apple, name):
    with pytest.raises(ComitiaError, match="Did you mean `variety`"):
        client.train(APPLES, "varietty")
    with pytest.raises(ComitiaError, match="no name"):
        client.model("../jobs").describe()
    with pytest.warns(ComitiaWarning, match="teal"):
        client.model(forest).predict(pd.DataFrame([apple | {"colour": "teal"}]))


def test_a_model_answers_alike_in_a_notebook_on_the_server_and_offline(client, tmp_path):
    inputs = TABLE.drop(columns="variety")
    fitted = RandomForestClassifier(n_estimators=5).fit(inputs, TABLE["variety"])
    served = client.upload_model(fitted)
    answer = served.predict(inputs)
    assert (answer["prediction"] == fitted.predict(inputs)).all()
    path = served.download(tmp_path / "model.comitia")
    for probabilities in (
        answer.filter(like="probability_").to_numpy(),
        Predictor.load(path).predict(inputs).probabilities,
        load(path).predict_proba(TABLE),
    ):
        assert (probabilities == fitted.predict_proba(inputs)).all()


def test_an_evaluation_is_the_routes_and_leaves_no_dataset(http, client, forest, apples):
    expected = http.post(f"/models/{forest}/evaluate", json={"dataset": apples}).json()
    assert client.model(forest).evaluate(client.dataset(apples)) == expected
    own = client.model(forest).evaluate(TABLE)
    assert own["metrics"] == expected["metrics"]
    assert http.get(f"/datasets/{own['dataset']}").status_code == 404
