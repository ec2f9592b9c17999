import asyncio
import io
import json
from collections import Counter

import polars as pl
import pytest

from comitia.errors import NotAcceptable
from comitia.models.cache import Served, open_model
from comitia.predictions.gathering import Gatherer
from comitia.web.negotiation import negotiate
from ensembles import InputError

ARROW = "application/vnd.apache.arrow.stream"
PARQUET = "application/vnd.apache.parquet"


@pytest.fixture(scope="module")
def frame(apples_csv):
    return pl.read_csv(apples_csv)


@pytest.fixture(scope="module")
def path(forest):
    return f"/models/{forest}/predict"


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def test_the_answer_has_the_documented_shape(server, forest, apple):
    answer = server.predict(forest, [apple])
    (probabilities,) = answer.pop("probabilities")
    classes = ["Amber", "Crimson", "Meadow"]
    assert answer == {"model": forest, "predictions": ["Crimson"], "classes": classes, "warnings": []}
    assert sum(probabilities) == pytest.approx(1)


@pytest.mark.parametrize("rows", [1, 150])
@pytest.mark.parametrize(
    "writer", ["write_csv", "write_json", "write_ndjson", "write_parquet", "write_ipc_stream"]
)
def test_every_body_format_gives_the_same_answer(server, http, forest, path, frame, writer, rows):
    frame = frame.head(rows).select(reversed(frame.columns))
    body = written(getattr(frame, writer))
    assert http.post(path, content=body).json() == server.predict(forest, frame.to_dicts())
    voted = http.post(path, files={"file": body}, params={"aggregation": "vote"})
    assert voted.json() == server.predict(forest, frame.to_dicts(), aggregation="vote")


def test_json_columns_give_the_same_answer_as_rows(server, http, forest, path, frame):
    frame = frame.head(3)
    for body in (frame.to_dict(as_series=False), {"columns": frame.columns, "data": frame.rows()}):
        assert http.post(path, json=body).json() == server.predict(forest, frame.to_dicts())


@pytest.mark.parametrize("params", [{}, {"aggregation": "average"}])
@pytest.mark.parametrize(
    ("accept", "read"), [("text/csv", pl.read_csv), (ARROW, pl.read_ipc_stream), (PARQUET, pl.read_parquet)]
)
def test_accept_picks_the_format_of_the_answer(server, http, forest, path, apple, accept, read, params):
    rows = [apple, {**apple, "colour": "blå"}]
    expected = server.predict(forest, rows)
    response = http.post(path, json={"rows": rows}, headers={"Accept": accept}, params=params)
    assert response.headers["content-type"].startswith(accept)
    assert read(response.content)["prediction"].to_list() == expected["predictions"]
    assert response.headers["comitia-model"] == forest
    assert json.loads(response.headers["comitia-warnings"]) == expected["warnings"] != []


def test_a_vote_counts_the_members(server, forest, frame):
    answer = server.predict(forest, frame.to_dicts(), aggregation="vote", members=True)
    for members, shares in zip(answer["members"], answer["probabilities"], strict=True):
        assert shares == pytest.approx([Counter(members)[label] / 15 for label in answer["classes"]])


def test_requests_that_share_a_call_get_their_own_answers(http, forest, frame, apple):
    predictor = open_model(http.get(f"/models/{forest}/file").content)
    served, gatherer = Served(forest, predictor, 0, 0, 0), Gatherer()
    requests = [frame[:1].to_dicts(), [], [{**apple, "colour": "blue"}], frame[1:9].to_dicts()]

    async def ask_together():
        calls = (gatherer.predict(served, rows) for rows in [[{}], *requests])
        return await asyncio.gather(*calls, return_exceptions=True)

    refusal, *answers = asyncio.run(ask_together())
    assert isinstance(refusal, InputError)
    for rows, answer in zip(requests, answers, strict=True):
        alone = predictor.predict(rows)
        assert (answer.predictions, answer.warnings) == (alone.predictions, alone.warnings)
        assert answer.probabilities.tolist() == alone.probabilities.tolist()


def test_a_bare_nan_is_a_missing_value(server, http, forest, path, apple):
    body = json.dumps({"rows": [{**apple, "sugar_brix": float("nan")}]})
    assert http.post(path, content=body).json() == server.predict(forest, [{**apple, "sugar_brix": None}])


def test_no_rows_get_no_predictions(server, forest):
    assert server.predict(forest, [])["predictions"] == []


@pytest.mark.parametrize("params", [{}, {"members": False}], ids=["shortcut", "route"])
def test_bad_requests_name_their_cause(http, path, apple, refused, params):
    for request, words in [
        ({"json": {"rows": [apple, {**apple, "weight_g": "4.5.1"}]}}, ["weight_g", "4.5.1"]),
        ({"json": {"rows": [{"colour": "red"}]}}, ["orchard"]),
        ({"json": {"row": [apple]}}, ["`rows`"]),
        ({"json": {"rows": [[1, 2]]}}, ["`rows`", "objects"]),
        ({"json": {"rows": [apple], "aggregation": "median"}}, ["`aggregation`", "median"]),
        ({"json": {"rows": [apple], "member": True}}, ["`member`"]),
        ({"content": b'{"rows": [{'}, ["JSON"]),
        ({"content": b""}, ["empty"]),
    ]:
        refused(http.post(path, params=params, **request), 422, *words)
    refused(http.post(path, params=params, json={"rows": [apple]}, headers={"Accept": "text/html"}), 406)
    refused(http.get(path), 405)


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        (b"", "application/json"),
        (b"text/html,*/*;q=0.8", "application/json"),
        (b"*/*, TEXT/CSV", "text/csv"),
        (b"application/json;q=0.2, text/*;q=0.5", "text/csv"),
        (b"application/json;q=0, */*", "text/csv"),
    ],
)
def test_negotiation(accept, chosen):
    assert negotiate(accept, ("application/json", "text/csv")) == chosen


def test_negotiation_refuses_what_has_no_quality():
    with pytest.raises(NotAcceptable):
        negotiate(b"text/csv;q=0, text/html;q=x", ("text/csv",))


def test_reading_options_apply_to_json_rows(server, http):
    table = {"price": [1, 1000, 1, 1000] * 10, "day": ["2024-01-02"] * 20 + ["2024-02-01"] * 20}
    model = server.fit(table | {"y": [1, 2] * 10 + [3, 4] * 10}, "y", learner={"method": "tree"})
    rows = [{"price": price, "day": "01/02/2024"} for price in ("1.234", "1,234", 1.234)]
    answer = http.post(f"/models/{model}/predict?decimal=,&date_order=dmy", json={"rows": rows})
    assert answer.json()["predictions"] == [4, 3, 3]
