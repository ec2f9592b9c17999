"""MLServer with its LightGBM runtime, tuned for one process, from `make benchmark-env`'s second venv."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import lightgbm
import numpy as np

from benchmarks.server import free_port, stop_process, wait_until_answering

PROGRAM = Path(__file__).parents[1] / ".venv-mlserver" / "bin" / "mlserver"

# By default it listens on every address, logs each request, and sends it to another process and back.
_SETTINGS = {
    "host": "127.0.0.1",
    "debug": False,
    "parallel_workers": 0,
    "metrics_endpoint": None,
    "tracing_server": None,
    "gzip_enabled": False,
}


def request_body(matrix: np.ndarray) -> bytes:
    tensor = {"name": "rows", "shape": matrix.shape, "datatype": "FP64", "data": matrix.ravel().tolist()}
    return json.dumps({"inputs": [tensor]}).encode()


@contextmanager
def serve(booster: lightgbm.Booster, batch_size: int) -> Iterator[list[str]]:
    """Gives two URLs of the model: without adaptive batching, and with it."""
    variants = {"plain": {}, "batched": {"max_batch_size": batch_size, "max_batch_time": 0.001}}
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        settings = {**_SETTINGS, "http_port": port, "grpc_port": free_port()}
        Path(folder, "settings.json").write_text(json.dumps(settings))
        for name, batching in variants.items():
            Path(folder, name).mkdir()
            booster.save_model(Path(folder, name, "model.bst"))
            model = {"name": name, "implementation": "mlserver_lightgbm.LightGBMModel", **batching}
            Path(folder, name, "model-settings.json").write_text(json.dumps(model))
        environment = {**os.environ, "OMP_NUM_THREADS": "1"}
        command = [PROGRAM, "start", folder]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        try:
            models = [f"http://127.0.0.1:{port}/v2/models/{name}" for name in variants]
            for url in models:
                wait_until_answering(f"{url}/ready", process)
            yield [f"{url}/infer" for url in models]
        finally:
            stop_process(process)
