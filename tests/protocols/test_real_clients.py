"""tritonclient, kserve and MLflow get the answers of the service's own route. `make test-protocols`"""

import json
import os
import subprocess
from pathlib import Path

import polars as pl
import pytest

from tests.conftest import APPLES
from tests.manual import ROOT, examples

# MLflow reports its use unless it is told not to.
ENVIRONMENT = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "no_proxy": "*"}
TABLE = pl.read_csv(APPLES).with_columns(pl.col("orchard").replace("valley", "vallée 潮"))
TREES = {"method": "random_forest", "n_estimators": 10}


def run(*arguments, given=""):
    command = [ROOT / ".venv-protocols/bin/python", *arguments]
    done = subprocess.run(command, input=given, env=os.environ | ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def models(server):
    """Labels of text, booleans and whole numbers, a regression and a density."""
    table = TABLE.with_columns(size=pl.col("weight_g").fill_null(0) // 100 * 7)
    dataset = server.upload(table)["id"]
    supervised = [("variety", None), ("russet", None), ("size", "classification"), ("weight_g", None)]
    jobs = [
        server.train(dataset, target, task=task, learner=TREES, ignore=[] if target == "size" else ["size"])
        for target, task in supervised
    ]
    return [job["model"] for job in (*jobs, server.train(dataset, None, task="density", ignore=["size"]))]


@pytest.mark.parametrize(
    "caller", ["triton-binary", "triton-json", "triton-gzip", "kserve-binary", "kserve-json", "mlflow"]
)
@pytest.mark.parametrize("n_rows", [3, 150])
def test_the_same_answers(server, models, caller, n_rows):
    rows = TABLE.head(n_rows).to_dicts()
    rows[1] |= {"colour": None, "sugar_brix": None}
    printed = run(Path(__file__).with_name("callers.py"), caller, server.url, *models, given=json.dumps(rows))
    for model, answers in zip(models, json.loads(printed), strict=True):
        own = server.predict(model, rows)
        assert "no column `orchard`" in answers.pop("refusal")
        assert repr(answers.pop("predict")) == repr(own["predictions"])
        others = {"predict_proba": own.get("probabilities"), "log_density": own.get("log_density")}
        if caller != "mlflow":
            assert answers == {name: values for name, values in others.items() if values}


def test_the_manuals_examples(server, apples):
    server.train(apples, "variety", name="apples", learner=TREES)
    for example in examples("protocols.md", "python"):
        assert "Crimson" in run("-c", example.replace("8000", server.url.rpartition(":")[2]))
