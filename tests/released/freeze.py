"""Freeze a data folder, with one model per method, that every later release must open.

python tests/released/freeze.py

Run it once for each new model format or migration. Never rewrite a folder that was released.
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
sys.path.insert(0, str(ROOT))

from benchmarks.server import Server, parsed  # noqa: E402
from ensembles import LEARNERS  # noqa: E402
from ensembles.archive import FORMAT_VERSION  # noqa: E402

# Small, since the files are kept for good.
SMALL = {
    "auto": {"max_prediction_microseconds": 0.5},
    "bagging": {"n_estimators": 2, "base": {"method": "linear"}},
    "random_forest": {"n_estimators": 5},
    "committee": {"members": [{"method": "linear"}, {"method": "tree"}]},
    "adaboost": {"n_estimators": 5},
    "gradient_boosting": {"n_estimators": 5, "max_depth": 3},
    "neural_net": {"hidden_layer_sizes": [8]},
}


def fill(server):
    dataset = server.upload(ROOT / "examples" / "apples.csv", name="apples")["id"]
    rows = parsed(server.http.get(f"/datasets/{dataset}/preview"))["rows"][:3]
    answers = {}
    for kind in LEARNERS:
        example = kind.model_config["json_schema_extra"]["examples"][0]
        method = example["method"]
        target = None if kind.tasks == {"density"} else "variety"
        model = server.train(dataset, target, name=method, learner=example | SMALL.get(method, {}))["model"]
        answers[model] = server.predict(model, rows)
    regression = server.train(dataset, "weight_g", name="weights", learner={"method": "linear"})["model"]
    intervals = server.predict(regression, rows, interval=0.9)["intervals"]
    parsed(server.http.put("/models/auto/aliases/production", json={"version": 1}))
    return {"dataset": dataset, "rows": rows, "answers": answers, "intervals": intervals}


def main():
    folder = HERE / f"format_{FORMAT_VERSION}"
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        with Server(Path(scratch)) as server:
            expected = fill(server)
        shutil.copytree(Path(scratch, "blobs"), folder / "data" / "blobs")
        database = Path(scratch, "comitia.sqlite")
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("VACUUM INTO ?", [str(folder / "data" / database.name)])
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
