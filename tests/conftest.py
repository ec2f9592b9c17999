"""Fixtures for tests over HTTP. The server is shared, so tests name their models with `name`."""

import secrets
import time
from pathlib import Path

import numpy as np
import pytest

from benchmarks.backends import running_backends
from benchmarks.server import Server, parsed

APPLES = Path(__file__).parents[1] / "examples" / "apples.csv"


def pytest_addoption(parser):
    parser.addoption("--postgres-s3", action="store_true", help="Run every server on real PostgreSQL and S3.")


@pytest.fixture(scope="session")
def backends():
    with running_backends() as running:
        yield running


@pytest.fixture(scope="session", autouse=True)
def _choose_backends(request):
    if request.config.getoption("postgres_s3"):
        Server.backends = request.getfixturevalue("backends")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A real `comitia serve` with one worker: `.upload`, `.train`, `.fit`, `.predict`, and `.http`."""
    with Server(tmp_path_factory.mktemp("server"), threads=2) as running:
        yield running


@pytest.fixture(scope="session")
def http(server):
    return server.http


@pytest.fixture
def name():
    return f"test-{secrets.token_hex(4)}"


@pytest.fixture(scope="session")
def apples_csv():
    return APPLES.read_bytes()


@pytest.fixture(scope="session")
def apples(server, apples_csv):
    """The id of the example table."""
    return server.upload(apples_csv)["id"]


@pytest.fixture(scope="session")
def apple():
    return {"orchard": "hillside", "colour": "red", "weight_g": 182, "sugar_brix": 14.1, "russet": False}


@pytest.fixture(scope="session")
def forest(server, apples):
    """The reference of a forest of 15 trees that predicts `variety`."""
    return server.train(apples, "variety", learner={"method": "random_forest", "n_estimators": 15})["model"]


@pytest.fixture(scope="session")
def refused():
    """Checks that a response is a problem of this status, with these words in its detail; gives its code."""

    def check(response, status, *words):
        assert response.status_code == status, response.text
        assert response.headers["content-type"] == "application/problem+json"
        problem = response.json()
        assert problem["status"] == status
        for word in words:
            assert word in problem["detail"]
        return problem["code"]

    return check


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
