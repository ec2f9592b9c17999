"""Other projects' clients. This runs in .venv-protocols: callers.py CLIENT URL MODEL... < rows > answers"""

import asyncio
import json
import sys

import numpy as np
import pandas as pd

DTYPES = {"BYTES": object, "BOOL": bool, "FP64": np.float64}


def plain(name, array):
    values = array.tolist() if name == "predict_proba" else array.squeeze(axis=1).tolist()
    return [value.decode() if isinstance(value, bytes) else value for value in values]


def tensors(metadata, frame):
    """A column of text has no missing value but the empty one."""
    for column in metadata["inputs"]:
        values = frame[column["name"]].fillna("") if column["datatype"] == "BYTES" else frame[column["name"]]
        yield column["name"], column["datatype"], values.to_numpy(DTYPES[column["datatype"]]).reshape(-1, 1)


def refusal(call):
    try:
        call()
    except Exception as error:
        return str(error)
    return None


def triton(url, name, version, frame, binary, compression=None):
    import tritonclient.http as http

    client = http.InferenceServerClient(url.removeprefix("http://"))
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready(name, version)
    assert not client.is_model_ready("absent")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert {"name": name, "version": version, "state": "READY"} in client.get_model_repository_index()
    metadata = client.get_model_metadata(name, version)
    inputs = [
        http.InferInput(column, list(values.shape), datatype).set_data_from_numpy(values, binary)
        for column, datatype, values in tensors(metadata, frame)
    ]
    names = [output["name"] for output in metadata["outputs"]]
    outputs = None if binary else [http.InferRequestedOutput(one, binary_data=False) for one in names]
    result = client.infer(name, inputs, version, outputs, "7", request_compression_algorithm=compression)
    assert result.get_response()["id"] == "7"
    for output in metadata["outputs"]:
        assert result.get_output(output["name"])["datatype"] == output["datatype"]
    answers = {one: plain(one, result.as_numpy(one)) for one in names}
    return answers | {"refusal": refusal(lambda: client.infer(name, inputs[1:], version))}


def kserve(url, name, version, frame, binary):
    import httpx
    from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

    def request(columns):
        inputs = []
        for column, datatype, values in columns:
            inputs.append(InferInput(column, list(values.shape), datatype))
            inputs[-1].set_data_from_numpy(values, binary_data=binary)
        return InferRequest(name, inputs, parameters={"binary_data_output": binary})

    async def infer(columns):
        client = InferenceRESTClient(RESTConfig(protocol="v2"))
        assert await client.is_server_live(url) and await client.is_server_ready(url)
        assert await client.is_model_ready(url, name)
        return await client.infer(url, request(columns), name)

    columns = list(tensors(httpx.get(f"{url}/v2/models/{name}").json(), frame))
    answers = {
        output.name: plain(output.name, output.as_numpy()) for output in asyncio.run(infer(columns)).outputs
    }
    return answers | {"refusal": refusal(lambda: asyncio.run(infer(columns[1:])))}


def mlflow(url, name, version, frame):
    from mlflow.pyfunc.scoring_server.client import ScoringServerClient

    client = ScoringServerClient(*url.removeprefix("http://").split(":"))
    client.url_prefix += f"/api/v1/models/{name}:{version}"
    client.wait_server_ready()
    assert client.get_version()
    answers = {"predict": client.invoke(frame)["predictions"]}
    assert (
        client.invoke({column: frame[column].to_numpy() for column in frame})["predictions"]
        == answers["predict"]
    )
    return answers | {"refusal": refusal(lambda: client.invoke(frame.iloc[:, 1:]))}


CALLERS = {
    "triton-binary": lambda *call: triton(*call, binary=True),
    "triton-json": lambda *call: triton(*call, binary=False),
    "triton-gzip": lambda *call: triton(*call, binary=True, compression="gzip"),
    "kserve-binary": lambda *call: kserve(*call, binary=True),
    "kserve-json": lambda *call: kserve(*call, binary=False),
    "mlflow": mlflow,
}

if __name__ == "__main__":
    caller, url, *models = sys.argv[1:]
    frame = pd.DataFrame(json.load(sys.stdin)).fillna(np.nan)
    json.dump([CALLERS[caller](url, *model.split(":"), frame) for model in models], sys.stdout)
