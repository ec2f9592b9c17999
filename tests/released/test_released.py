"""What users stored with a released version opens whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.server import Server, parsed
from ensembles import Predictor


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("format_*")), ids=lambda path: path.name)
def test_a_released_data_folder_still_serves_and_trains(folder, tmp_path):
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    shutil.copytree(folder / "data", tmp_path / "data")
    with Server(tmp_path / "data") as server:
        for model, then in expected["answers"].items():
            served = server.predict(model, expected["rows"])
            file = server.http.get(f"/models/{model}/file").content
            offline = Predictor.from_bytes(file).predict(expected["rows"])
            assert served["predictions"] == offline.predictions == then["predictions"]
            # Another processor may round a sum differently.
            np.testing.assert_allclose(served["probabilities"], then["probabilities"], atol=1e-5)
        assert server.predict("auto@production", expected["rows"])["model"] == "auto:1"
        intervals = server.predict("weights", expected["rows"], interval=0.9)["intervals"]
        np.testing.assert_allclose(intervals, expected["intervals"], rtol=1e-5)
        jobs = parsed(server.http.get("/jobs"))["items"]
        assert {job["model"] for job in jobs} == {*expected["answers"], "weights:1"}
        job = server.train(expected["dataset"], "variety", name="tree", learner={"method": "tree"})
        assert job["model"] == "tree:2"
