"""The protocols' messages, written by hand. tests/protocols sends them with the real clients."""

import gzip
import json
import struct

import numpy as np
import polars as pl
import pytest

from tests.conftest import APPLES
from tests.service.test_documentation import run_commands

FRAME = pl.read_csv(APPLES).drop("variety")
DATATYPES = {
    "orchard": "BYTES",
    "colour": "BYTES",
    "weight_g": "INT32",
    "sugar_brix": "FP64",
    "russet": "BOOL",
}
NUMBERS = np.random.default_rng(0).normal(size=(40, 2))


@pytest.fixture(scope="module")
def numeric(server):
    table = {"a": NUMBERS[:, 0], "b": NUMBERS[:, 1], "y": NUMBERS @ [1, 3]}
    model = server.fit(table, "y", learner={"method": "linear"})
    return model, server.predict(model, [{"a": a, "b": b} for a, b in NUMBERS.tolist()])["predictions"]


@pytest.fixture
def infer(server):
    return lambda model, **request: server.http.post(f"{server.url}/v2/models/{model}/infer", **request)


def columns(frame):
    return [
        {"name": one.name, "shape": [len(one)], "datatype": DATATYPES[one.name], "data": one.to_list()}
        for one in reversed(frame.get_columns())
    ]


def binary(header, content):
    header = json.dumps(header).encode()
    return {"content": header + content, "headers": {"Inference-Header-Content-Length": str(len(header))}}


@pytest.mark.parametrize("n_rows", [0, 1, 150])
def test_a_tensor_for_each_column(server, infer, forest, n_rows):
    frame = FRAME.head(n_rows)
    expected = server.predict(forest, frame.to_dicts(), aggregation="vote")
    request = {"id": "7", "inputs": columns(frame), "parameters": {"aggregation": "vote", "priority": 1}}
    answer = infer(forest.replace(":", "/versions/"), json=request).json()
    labels, probabilities = answer["outputs"]
    assert (answer["id"], f"{answer['model_name']}:{answer['model_version']}") == ("7", forest)
    assert (labels["shape"], labels["data"]) == ([n_rows, 1], expected["predictions"])
    assert np.reshape(probabilities["data"], probabilities["shape"]).tolist() == expected["probabilities"]


def test_one_tensor_in_json_or_binary(infer, numeric):
    model, expected = numeric
    tensor = {"name": "input-0", "shape": [40, 2], "datatype": "FP64"}
    for data in (NUMBERS.tolist(), NUMBERS.ravel().tolist()):
        body = gzip.compress(json.dumps({"inputs": [tensor | {"data": data}]}).encode())
        answer = infer(model, content=body, headers={"Content-Encoding": "gzip"})
        assert answer.json()["outputs"][0]["data"] == expected
    tensor["parameters"] = {"binary_data_size": NUMBERS.nbytes}
    answer = infer(
        model, **binary({"inputs": [tensor], "parameters": {"binary_data_output": True}}, NUMBERS.tobytes())
    )
    assert (
        np.frombuffer(answer.content[int(answer.headers["inference-header-content-length"]) :]).tolist()
        == expected
    )


@pytest.mark.parametrize(
    ("changes", "content", "words"),
    [
        ({"data": [1, 2, 3]}, b"", "its data has [3]"),
        ({"data": [[1], [2]]}, b"", "its data has [2, 1]"),
        ({"data": [1, "4.5.1"]}, b"", "`4.5.1` in row 1"),
        ({"data": [1, [2]]}, b"", "a list"),
        ({"data": [1, 2, 3], "shape": [1, 3]}, b"", "needs 2 in this order: 'a', 'b'"),
        ({"data": [1], "shape": [1], "name": "a"}, b"", "no column `b`"),
        ({"data": [], "shape": [2**31 - 1, 0]}, b"", "has 0 values"),
        ({"data": [1, 2], "datatype": "FP128"}, b"", "datatype"),
        ({}, b"", "needs a list"),
        ({"parameters": {"binary_data_size": 16}}, bytes(15), "needs 16 bytes"),
        ({"parameters": {"binary_data_size": 16}}, bytes(17), "add up to"),
        (
            {"parameters": {"binary_data_size": 5}, "datatype": "BYTES"},
            struct.pack("<Ic", 9, b"1"),
            "cut short",
        ),
        ({"parameters": {"binary_data_size": 5}, "datatype": "BYTES"}, struct.pack("<IB", 1, 255), "UTF-8"),
    ],
)
def test_a_bad_tensor_gets_the_protocols_error(infer, numeric, changes, content, words):
    tensor = {"name": "x", "shape": [1, 2], "datatype": "FP64"} | changes
    answer = infer(numeric[0], **binary({"inputs": [tensor]}, content))
    assert (answer.status_code, list(answer.json())) == (400, ["error"])
    assert words in answer.json()["error"]


@pytest.mark.parametrize(
    "path", ["models/absent", "models/absent/versions/1/ready", "models/a/infer", "absent"]
)
def test_every_error_under_v2_has_the_protocols_shape(server, http, path):
    answer = http.get(f"{server.url}/v2/{path}")
    assert (answer.status_code in (404, 405), list(answer.json())) == (True, ["error"])


def test_every_body_of_mlflows(server, http, forest):
    rows = FRAME.to_dicts()
    rows[0] |= {"colour": float("nan"), "weight_g": float("nan")}
    frame = pl.DataFrame([rows[0] | {"colour": None, "weight_g": None}, *rows[1:]])
    split = {"columns": FRAME.columns[::-1], "data": [list(row.values())[::-1] for row in rows]}
    documents = [
        *({form: rows} for form in ("dataframe_records", "instances", "inputs")),
        {"dataframe_split": split},
        {"inputs": frame.to_dict(as_series=False)},
        {"instances": frame.rows()},
    ]
    expected = server.predict(forest, frame.to_dicts())
    for body in (*map(json.dumps, documents), frame.write_csv()):
        answer = http.post(f"/models/{forest}/invocations", content=body)
        assert answer.json() == {"predictions": expected["predictions"]}
        assert answer.headers["comitia-model"] == forest
    request = {"dataframe_split": split, "params": {"predict_method": "predict_proba"}}
    answer = http.post(f"/models/{forest}/invocations", content=json.dumps(request))
    assert answer.json() == {"predictions": expected["probabilities"]}


@pytest.mark.parametrize(
    "body",
    [
        *("", "{", '{"rows": []}', '{"inputs": 3}', '{"inputs": [[1]]}', '{"inputs": {"a": [1], "b": []}}'),
        *(
            '{"dataframe_split": []}',
            '{"dataframe_split": {"columns": ["a", "a", "b"], "data": [[1, 2, 3]]}}',
        ),
        *('{"inputs": [{"a": 1, "b": 2}, 3]}', '{"inputs": [[1, 2]], "params": {"aggregation": "mode"}}'),
    ],
)
def test_a_bad_invocation_gets_mlflows_error(http, numeric, body):
    answer = http.post(f"/models/{numeric[0]}/invocations", content=body)
    assert (answer.status_code, list(answer.json())) == (400, ["error_code", "message"])


def test_a_models_own_document_has_its_columns_and_an_example_that_runs(server, http, forest):
    schema = http.get(f"/models/{forest}/schema").json()
    assert schema["required"] == FRAME.columns
    document = http.get(f"/models/{forest}/openapi.json").json()
    assert document["components"]["schemas"]["Row"]["properties"] == schema["properties"]
    for path, operations in document["paths"].items():
        example = operations["post"]["requestBody"]["content"]["application/json"]["example"]
        assert http.post(server.url + path, json=example).json()["model"] == forest


def test_the_manuals_commands(server, apples):
    server.train(apples, "variety", name="apples", learner={"method": "random_forest", "n_estimators": 15})
    answer, schema = map(json.loads, run_commands("docs/protocols.md", server))
    assert (answer, schema["required"]) == ({"predictions": ["Crimson"]}, FRAME.columns)
