import time

import numpy as np
import pytest

from benchmarks.server import parsed


@pytest.fixture(scope="session")
def eventually():
    def wait_for(condition):
        deadline = time.monotonic() + 90
        while not (result := condition()):
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.02)
        return result

    return wait_for


@pytest.fixture(scope="session")
def start_long_job(eventually):
    """Gives a running job that goes on until it is stopped, or its time limit ends it with a model."""

    def start(server, **fields):
        columns = np.random.default_rng(0).random((4, 5000))
        dataset = server.upload(dict(zip("abcy", columns, strict=True)))["id"]
        boosting = {"method": "gradient_boosting", "n_estimators": 1000, "early_stopping": False}
        learner = {"method": "bagging", "n_estimators": 1000, "base": boosting}
        request = {"dataset": dataset, "target": "y", "learner": learner, "validation": "none", **fields}
        job = parsed(server.http.post("/jobs", json=request))
        eventually(lambda: server.http.get(f"/jobs/{job['id']}").json()["status"] != "queued")
        return job

    return start
