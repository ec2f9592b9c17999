import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ensembles import LEARNERS

ROOT = Path(__file__).parents[2]


def run_commands(page, server):
    """The output of each curl command on the page."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    script = "".join(block for block in blocks if "curl" in block).replace(
        "http://127.0.0.1:8000", server.url
    )
    preamble = (
        f"API={server.url}/api/v1\n" + 'curl() { command curl -sSf --noproxy "*" "$@"; printf "\\0"; }\n'
    )
    done = subprocess.run(["sh", "-ec", preamble + script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split("\0")[:-1]


@pytest.fixture(scope="module")
def document(server):
    return server.http.get(f"{server.url}/openapi.json").json()


def test_the_readme_goes_from_a_file_to_a_prediction(server):
    dataset, job, answer = map(json.loads, run_commands("README.md", server))
    assert (dataset["rows"], job["status"], answer["predictions"]) == (150, "succeeded", ["Crimson"])


def test_the_reference_examples_run(server):
    *_, table = run_commands("docs/api.md", server)
    assert len(table.splitlines()) == 151


def test_every_parameter_is_described(document):
    for learner in LEARNERS:
        properties = document["components"]["schemas"][learner.__name__]["properties"]
        assert {name for name, field in properties.items() if not field.get("description")} <= {"method"}


def test_every_method_has_an_example_that_is_accepted(server, http, document, apples):
    examples = document["paths"]["/api/v1/jobs"]["post"]["requestBody"]["content"]["application/json"][
        "examples"
    ]
    assert len(examples) == len(LEARNERS) + 1
    for example in examples.values():
        response = http.post("/jobs", json={**example["value"], "dataset": apples, "name": None})
        assert response.status_code == 202, response.text
        http.post(f"/jobs/{response.json()['id']}/cancel")


def test_help_loads_neither_the_server_nor_the_engine():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "comitia", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "serve" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "fastapi", "sqlalchemy", "pydantic"}
