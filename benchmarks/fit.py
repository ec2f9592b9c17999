"""Fit time beside the peers, with 100 trees of equal size and equal threads. Cells are seconds (test loss).

python -m benchmarks.fit [boosting] [forest] [--tables TABLE ...]

Every library starts from a typed table in memory. "HTTP" runs from submitting a job to a served model.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np

import ensembles
from benchmarks import peers
from benchmarks.accuracy import Score, comitia
from benchmarks.problems import DEVELOPMENT, SYNTHETIC, Problem, load, synthetic
from benchmarks.reporting import figure, geometric_mean, header, row, timed
from benchmarks.server import Server, temporary_server
from ensembles.tables import as_table

# scikit-learn's histogram boosting refuses categories with more levels.
_MAX_LEVELS = 255


def library(problem: Problem, learner: ensembles.Learner) -> Score:
    table = as_table(problem.train)
    fields = {"target": problem.target, "task": problem.task, "learner": learner, "validation": "none"}
    seconds, predictor = timed(lambda: ensembles.train(table, **fields))
    answer = predictor.predict(problem.test)
    order = [answer.classes.index(label) for label in problem.classes] or [0]
    return Score(problem.loss(answer.outputs[:, order]), seconds)


def peer(problem: Problem, model: Any, train: Any, test: Any) -> Score:
    targets = problem.targets(problem.train)
    seconds, _ = timed(lambda: model.fit(train, targets))
    return Score(problem.loss(peers.outputs(model, problem, test)), seconds)


def boosting_peers(problem: Problem) -> dict[str, Score]:
    frames = problem.for_peers()
    many = [
        name
        for name in frames[0].select_dtypes("category")
        if len(frames[0][name].cat.categories) > _MAX_LEVELS
    ]
    coded = [frame.assign(**{name: frame[name].cat.codes for name in many}) for frame in frames]
    return {
        "LightGBM": peer(problem, peers.lightgbm_model(problem.has_classes), *frames),
        "XGBoost": peer(problem, peers.xgboost_model(problem.has_classes), *frames),
        "scikit-learn": peer(problem, peers.histogram_model(problem.has_classes), *coded),
    }


def forest_peers(problem: Problem) -> dict[str, Score]:
    from sklearnex import ensemble as intel

    matrices = [matrix.astype(np.float32) for matrix in problem.as_numbers()]
    # With a missing value, scikit-learn-intelex would hand the fit back to scikit-learn.
    filled = [np.nan_to_num(matrix, nan=-1) for matrix in matrices]
    return {
        "scikit-learn": peer(problem, peers.forest_model(problem.has_classes), *matrices),
        "intelex": peer(problem, peers.forest_model(problem.has_classes, intel), *filled),
    }


def compare(
    server: Server,
    problems: list[Problem],
    learner: ensembles.Learner,
    run_peers: Callable[[Problem], dict[str, Score]],
) -> None:
    results = {}
    for problem in problems:
        ours, theirs = library(problem, learner), run_peers(problem)
        http = comitia(server, problem, learner.model_dump(mode="json"), validation="none")
        if not results:
            header(f"Fit `{learner.method}`", "Comitia", "HTTP", *theirs, "Against the fastest")
        results[problem.name] = ours, theirs
        cells = [f"{figure(score.seconds)} ({figure(score.loss, 4)})" for score in (ours, *theirs.values())]
        fastest = min(score.seconds for score in theirs.values())
        row(problem.name, cells[0], figure(http.seconds), *cells[1:], f"{fastest / ours.seconds:.1f}×")
    for title, group in (("real", DEVELOPMENT), ("synthetic", SYNTHETIC)):
        if chosen := [results[name] for name in results if name in group]:
            summarise(f"Geometric mean, {title}", chosen)


def summarise(title: str, results: list[tuple[Score, dict[str, Score]]]) -> None:
    """Under each peer: how many times as fast Comitia is (its loss as a share of the peer's)."""
    cells = []
    for name in results[0][1]:
        speed = geometric_mean(theirs[name].seconds / ours.seconds for ours, theirs in results)
        cells.append(
            f"{speed:.1f}× ({geometric_mean(ours.loss / theirs[name].loss for ours, theirs in results):.3f})"
        )
    best = geometric_mean(
        min(score.seconds for score in theirs.values()) / ours.seconds for ours, theirs in results
    )
    row(title, "", "", *cells, f"{best:.1f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["boosting", "forest"])
    parser.add_argument("--tables", nargs="+", default=[*DEVELOPMENT, *SYNTHETIC])
    arguments = parser.parse_args()
    problems = [load(name) for name in arguments.tables]
    ensembles.warm_up()
    with temporary_server() as server:
        comitia(server, load("penguins"), {"method": "tree"})  # Waits for the worker to be warm.
        if "boosting" in arguments.methods:
            compare(server, problems, peers.BOOSTING, boosting_peers)
        if "forest" in arguments.methods:
            compare(server, [_for_forests(problem) for problem in problems], peers.FOREST, forest_peers)


def _for_forests(problem: Problem) -> Problem:
    """A tenth of the synthetic rows, since scikit-learn's forest would take minutes on all."""
    if problem.name not in SYNTHETIC:
        return problem
    n_rows, n_columns, n_classes = SYNTHETIC[problem.name]
    return synthetic(problem.name, n_rows // 10, n_columns, n_classes)


if __name__ == "__main__":
    main()
