"""Fixtures for tests over HTTP. The server is shared, so tests name their models with `name`."""

import secrets
from pathlib import Path

import pytest

from benchmarks.server import Server

APPLES = Path(__file__).parents[1] / "examples" / "apples.csv"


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
