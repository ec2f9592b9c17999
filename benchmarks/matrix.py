"""Each method and task through each interface, in milliseconds: `python -m benchmarks.matrix [METHOD ...]`.

A fit is the method's example from Swagger UI with the default validation. HTTP starts from a stored dataset,
the client from a frame, and the command line from a CSV file. A prediction is for the table's test rows.
"""

import io
import json
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import comitia
import ensembles
from benchmarks.interfaces import poster, run_command
from benchmarks.problems import Problem, load
from benchmarks.reporting import figure, header, row, timed
from benchmarks.server import Server, temporary_server
from benchmarks.serving import ARROW
from ensembles import Task

# The task's name, its table, and the metric that stands beside the times.
CASES = (
    ("two classes", Task.CLASSIFICATION, "mlc_churn", "log_loss"),
    ("four classes", Task.CLASSIFICATION, "hpc_jobs", "log_loss"),
    ("regression", Task.REGRESSION, "computers", "rmse"),
    ("density", Task.DENSITY, "concrete", "log_density"),
)
INTERFACES = ("library", "HTTP", "client", "command")


def fit_seconds(
    server: Server, problem: Problem, fields: dict[str, Any], file: Path
) -> tuple[ensembles.Predictor, list[float]]:
    """Leaves the model on the server under the problem's name."""
    table, client = ensembles.tables.as_table(problem.train), comitia.Client(server.url)
    dataset = server.upload(problem.train)["id"]
    problem.train.write_csv(file)
    options = ["--task", fields["task"], "--method", json.dumps(fields["learner"]), "--url", server.url]
    if fields["target"]:
        options += ["--target", fields["target"]]
    seconds, predictor = timed(lambda: ensembles.train(table, **fields))
    return predictor, [
        seconds,
        timed(lambda: server.train(dataset, name=problem.name, **fields))[0],
        timed(lambda: client.train(problem.train, **fields))[0],
        run_command("train", file, *options)[0],
    ]


def prediction_seconds(
    server: Server, problem: Problem, predictor: ensembles.Predictor, file: Path
) -> list[float]:
    rows, served = problem.test, comitia.Client(server.url).model(problem.name)
    rows.write_csv(file)
    rows.write_ipc_stream(stream := io.BytesIO())
    post = poster(server.http, f"/models/{problem.name}/predict", stream.getvalue(), accept=ARROW)
    calls = (lambda: predictor.predict(rows), post, lambda: served.predict(rows))
    command = ("predict", problem.name, file, "--output", file.with_name("answers.csv"), "--url", server.url)
    return [*(timed(call, repeats=5)[0] for call in calls), run_command(*command)[0]]


def main() -> None:
    warnings.simplefilter("ignore", comitia.ComitiaWarning)
    ensembles.warm_up()
    problems = {table: load(table) for _, _, table, _ in CASES}
    with temporary_server(log_level="warning") as server, tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows.csv")
        titles = [f"{work}, {interface}" for work in ("Fit", "Predict") for interface in INTERFACES]
        header("Method", "Task", "Test score", *titles)
        for kind in ensembles.LEARNERS:
            learner = kind.model_config["json_schema_extra"]["examples"][0]
            if sys.argv[1:] and learner["method"] not in sys.argv[1:]:
                continue
            for title, task, table, metric in (case for case in CASES if case[1] in kind.tasks):
                problem = problems[table]
                target = None if task is Task.DENSITY else problem.target
                fields = {"target": target, "task": task, "learner": learner}
                try:
                    predictor, fits = fit_seconds(server, problem, fields, file)
                except ensembles.InputError:
                    continue  # The example's members are not for this task.
                seconds = fits + prediction_seconds(server, problem, predictor, file)
                score = figure(predictor.evaluate(problem.test)[metric], 4)
                row(f"`{learner['method']}`", title, score, *(figure(1000 * one, 2) for one in seconds))


if __name__ == "__main__":
    main()
