"""Explanations, intervals and what they cost: `python -m benchmarks.explain PART [TABLE ...]`.

shap      TreeSHAP beside LightGBM's `pred_contrib`, on models of equal size and one thread
coverage  90% intervals and sets on the test rows, for the default learner and a forest
cost      what the record for reports and intervals adds to training
"""

import sys
from collections.abc import Iterable
from typing import Any
from unittest.mock import patch

import lightgbm
import numpy as np

import ensembles
from benchmarks.problems import DEVELOPMENT, Problem, load
from benchmarks.reporting import figure, header, row, timed
from ensembles.analysis.record import Record
from ensembles.tables import as_table

LEVEL = 0.9
_ROWS_TO_JUDGE = 1000
_BATCH_ROWS = 256


def shap(names: Iterable[str]) -> bool:
    header(
        "Table",
        "Trees × leaves",
        "Leaves, ours / LightGBM",
        "µs a row, ours",
        "LightGBM",
        "Speed-up",
        "For one row",
    )
    speed_ups = []
    for problem in map(load, names or ("credit", "ames", "diamonds")):
        (train, test), targets = problem.as_numbers(), problem.targets(problem.train)
        table, batch = as_table(train).with_column("y", targets), test[:_BATCH_ROWS]
        for n_trees, n_leaves in ((100, 31), (100, 255)):
            size = {"n_estimators": n_trees, "learning_rate": 0.1}
            learner = ensembles.GradientBoosting(**size, max_leaf_nodes=n_leaves, min_samples_leaf=5)
            predictor = ensembles.train(
                table, target="y", task=problem.task, learner=learner, validation="none"
            )
            kind = lightgbm.LGBMClassifier if problem.has_classes else lightgbm.LGBMRegressor
            peer = (
                kind(**size, num_leaves=n_leaves, min_child_samples=5, verbose=-1)
                .fit(train, targets)
                .booster_
            )
            ours, theirs = _time_explanations(predictor, peer, batch)
            alone = _time_explanations(predictor, peer, batch[:1])
            grove = predictor.model.grove
            leaves = (
                (len(grove.nodes) + grove.n_trees) // 2,
                sum(t["num_leaves"] for t in peer.dump_model()["tree_info"]),
            )
            speed_ups.append(theirs / ours)
            row(
                *(problem.name, f"{n_trees} × {n_leaves}", "{:,} / {:,}".format(*leaves)),
                *(
                    figure(1e6 * ours / len(batch)),
                    figure(1e6 * theirs / len(batch)),
                    f"{theirs / ours:.1f}×",
                    f"{alone[1] / alone[0]:.1f}×",
                ),
            )
    return min(speed_ups) >= 2


def _time_explanations(predictor: ensembles.Predictor, peer: Any, batch: np.ndarray) -> tuple[float, float]:
    return (
        timed(lambda: predictor.explain(batch, threads=1))[0],
        timed(lambda: peer.predict(batch, pred_contrib=True, num_threads=1))[0],
    )


def coverage(names: Iterable[str]) -> bool:
    header("Table", "Test rows", "Default: covered", "Mean size", "Forest: covered", "Mean size")
    passes = True
    for problem in map(load, names or DEVELOPMENT):
        cells = []
        for learner in (None, ensembles.RandomForest()):
            covered, sizes = _cover(problem, _train(problem, learner))
            cells += [f"{covered:.1%}", figure(sizes.mean())]
            is_met = covered >= 0.87 and (sizes.min() > 0 if problem.has_classes else covered <= 0.94)
            passes &= is_met or len(problem.test) < _ROWS_TO_JUDGE
        row(problem.name, f"{len(problem.test):,}", *cells)
    return passes


def _cover(problem: Problem, predictor: ensembles.Predictor) -> tuple[float, np.ndarray]:
    """The share of rows whose truth is covered, and each row's width or number of classes."""
    answer, truth = predictor.predict(problem.test, interval=LEVEL), problem.test[problem.target]
    if problem.has_classes:
        hits = [label in labels for label, labels in zip(truth, answer.sets, strict=True)]
        return np.mean(hits), answer.in_set.sum(axis=1)
    low, high = answer.intervals.T
    return np.mean((low <= truth.to_numpy()) & (truth.to_numpy() <= high)), high - low


def cost(names: Iterable[str]) -> bool:
    learners = {"Linear": ensembles.Linear(), "Forest": ensembles.RandomForest(), "Default": None}
    header("Table", *(f"{name}: record / training, ms" for name in learners))
    shares = []
    for problem in map(load, names or ("penguins", "concrete", "credit", "hotel_rates")):
        times = [_time_record(problem, learner) for learner in learners.values()]
        shares += [record / rest for record, rest in times]
        row(problem.name, *(f"{1e3 * record:.1f} / {figure(1e3 * rest)}" for record, rest in times))
    return max(shares) <= 0.1


def _time_record(problem: Problem, learner: ensembles.Learner | None) -> tuple[float, float]:
    """The record is made again from the very arguments that training gave it."""
    with (
        patch.object(Record, "of", wraps=Record.of) as begin,
        patch.object(Record, "validated", autospec=True, side_effect=Record.validated) as finish,
    ):
        whole, _ = timed(lambda: _train(problem, learner))
    record, _ = timed(lambda: (Record.of(*begin.call_args.args), Record.validated(*finish.call_args.args)))
    return record, whole - record


def _train(problem: Problem, learner: ensembles.Learner | None) -> ensembles.Predictor:
    return ensembles.train(problem.train, target=problem.target, task=problem.task, learner=learner)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shap, coverage, cost)}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    ensembles.warm_up()
    sys.exit(0 if parts[sys.argv[1]](sys.argv[2:]) else "A target was missed.")
