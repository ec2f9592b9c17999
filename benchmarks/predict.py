"""Batch prediction beside the peers, on 100,000 rows and equal threads. Cells are milliseconds (test loss).

python -m benchmarks.predict

Each library predicts with a model of its own making, of the same size, from the array that suits it best.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

import ensembles
from benchmarks import peers
from benchmarks.problems import Problem, load, synthetic
from benchmarks.reporting import figure, geometric_mean, header, row, timed
from ensembles.tables import as_table

_ROWS = 100_000
_SYMMETRIC = ensembles.GradientBoosting(n_estimators=300, max_depth=6)

Predict = Callable[[], np.ndarray]


class Batch:
    """A problem as plain numbers with no gaps, which every peer can take, and its test rows resampled."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.targets = problem, problem.targets(problem.train)
        self.train, test = (np.nan_to_num(matrix, nan=-1) for matrix in problem.as_numbers())
        self.rows = np.vstack([test, np.random.default_rng(0).choice(test, _ROWS - len(test))])
        self.singles = self.rows.astype(np.float32)

    def loss(self, outputs: np.ndarray) -> float:
        outputs = np.reshape(outputs, (_ROWS, -1))[: len(self.problem.test)]
        needs_first_class = self.problem.has_classes and outputs.shape[1] == 1
        return self.problem.loss(np.hstack([1 - outputs, outputs]) if needs_first_class else outputs)

    def fitted(self, model: Any) -> Any:
        return model.fit(self.train.astype(np.float32), self.targets)


def comitia(batch: Batch, learner: ensembles.Learner) -> Predict:
    table = as_table(batch.train).with_column("y", batch.targets)
    predictor = ensembles.train(
        table, target="y", task=batch.problem.task, learner=learner, validation="none"
    )
    return lambda: predictor.predict(batch.rows).outputs


def boosting_peers(batch: Batch) -> dict[str, Predict]:
    import daal4py

    has_classes = batch.problem.has_classes
    booster = batch.fitted(peers.xgboost_model(has_classes)).get_booster()
    light = batch.fitted(peers.lightgbm_model(has_classes))
    converted = daal4py.mb.convert_model(light)
    return {
        "YDF": _ydf(batch),
        "oneDAL": lambda: peers.outputs(converted, batch.problem, batch.singles),
        "XGBoost": lambda: booster.inplace_predict(batch.singles),
        "ONNX Runtime": _onnx(batch, light),
    }


def symmetric_peers(batch: Batch) -> dict[str, Predict]:
    import catboost

    kind = catboost.CatBoostClassifier if batch.problem.has_classes else catboost.CatBoostRegressor
    quiet = {"verbose": False, "allow_writing_files": False}
    model = batch.fitted(
        kind(iterations=300, depth=6, learning_rate=0.1, thread_count=peers.THREADS, **quiet)
    )
    by_column = np.asfortranarray(batch.singles)
    return {"CatBoost": lambda: peers.outputs(model, batch.problem, by_column)}


def forest_peers(batch: Batch) -> dict[str, Predict]:
    from sklearnex import ensemble as intel

    plain = batch.fitted(peers.forest_model(batch.problem.has_classes))
    fast = batch.fitted(peers.forest_model(batch.problem.has_classes, intel))
    return {
        "scikit-learn": lambda: peers.outputs(plain, batch.problem, batch.singles),
        "intelex": lambda: peers.outputs(fast, batch.problem, batch.singles),
    }


def _ydf(batch: Batch) -> Predict:
    import ydf

    def by_name(matrix: np.ndarray) -> dict[str, np.ndarray]:
        return {f"x{at}": np.ascontiguousarray(column, np.float32) for at, column in enumerate(matrix.T)}

    model = ydf.GradientBoostedTreesLearner(
        label="y",
        task=ydf.Task.CLASSIFICATION if batch.problem.has_classes else ydf.Task.REGRESSION,
        num_trees=100,
        growing_strategy="BEST_FIRST_GLOBAL",
        max_num_nodes=31,
        max_depth=-1,
        validation_ratio=0.0,
        early_stopping="NONE",
        discretize_numerical_columns=True,
        num_threads=peers.THREADS,
    ).train({**by_name(batch.train), "y": batch.targets}, verbose=0)
    columns = by_name(batch.rows)
    return lambda: model.predict(columns, num_threads=peers.THREADS)


def _onnx(batch: Batch, light: Any) -> Predict:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxmltools
    import onnxruntime
    from onnxmltools.convert.common.data_types import FloatTensorType

    onnxruntime.disable_telemetry_events()
    inputs = [("x", FloatTensorType([None, batch.rows.shape[1]]))]
    graph = onnxmltools.convert_lightgbm(light, initial_types=inputs, zipmap=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = peers.THREADS, 3
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda: session.run(None, {"x": batch.singles})[-1]


def compare(
    title: str,
    batches: list[Batch],
    learner: ensembles.Learner,
    make_peers: Callable[[Batch], dict[str, Predict]],
) -> None:
    ratios: list[float] = []
    for batch in batches:
        contestants = {"Comitia": comitia(batch, learner), **make_peers(batch)}
        if not ratios:
            header(title, *contestants, "Against the fastest")
        runs = [timed(predict, repeats=5, enough_seconds=0.5) for predict in contestants.values()]
        ratios.append(min(seconds for seconds, _ in runs[1:]) / runs[0][0])
        cells = [f"{figure(1000 * seconds)} ({figure(batch.loss(outputs), 4)})" for seconds, outputs in runs]
        row(batch.problem.name, *cells, f"{ratios[-1]:.1f}×")
    row("Geometric mean", *[""] * len(contestants), f"{geometric_mean(ratios):.1f}×")


def main() -> None:
    problems = [load("hpc_jobs"), load("mlc_churn"), load("diamonds"), synthetic("synthetic", 20_000, 28, 2)]
    batches = [Batch(problem) for problem in problems]
    compare("Predict boosting, 100 × 31 leaves", batches, peers.BOOSTING, boosting_peers)
    compare("Predict symmetric, 300 × depth 6", batches, _SYMMETRIC, symmetric_peers)
    compare("Predict forest, 100 deep trees", batches, peers.FOREST, forest_peers)


if __name__ == "__main__":
    main()
