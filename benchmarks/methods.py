"""Each method beside its scikit-learn counterpart: `python -m benchmarks.methods [WORD ...]`.

Both start from the same matrix and may use every core. Words pick the rows whose names contain them.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn import datasets, ensemble, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import ensembles as ours
from ensembles import Task
from ensembles.analysis.metrics import measure
from ensembles.arrays import Floats
from ensembles.context import Context
from ensembles.dataset import Dataset, Inputs
from ensembles.model import Density, Model

TEST_ROWS = 10_000

_Result = TypeVar("_Result")


class Case(NamedTuple):
    name: str
    problem: str
    n_rows: int
    learner: ours.Learner
    peer: Any
    metric: str
    goal: int | None = 1
    """The least speed-up that is wanted at equal loss."""


@cache
def problem(name: str, n_rows: int) -> tuple[Task, Floats, Floats]:
    rng = np.random.default_rng(0)
    if name == "friedman":
        matrix, target = datasets.make_friedman1(n_rows, noise=1, random_state=0)
        return Task.REGRESSION, matrix, target
    if name == "regimes":
        matrix = rng.normal(size=(n_rows, 10))
        lines = matrix @ rng.normal(size=(10, 2))
        return Task.REGRESSION, matrix, np.where(matrix[:, 0] > 0, *lines.T) + 0.3 * rng.normal(size=n_rows)
    if name == "clusters":
        groups, shapes = rng.integers(5, size=n_rows), rng.normal(size=(5, 10, 10)) / 3 + np.eye(10)
        noise = np.einsum("nij,nj->ni", shapes[groups], rng.normal(size=(n_rows, 10)))
        return Task.DENSITY, 2 * rng.normal(size=(5, 10))[groups] + noise, np.zeros(n_rows)
    n_classes = int(name.split()[0])
    matrix, classes = datasets.make_classification(
        n_rows, 20, n_informative=10, n_classes=n_classes, random_state=0
    )
    return Task.CLASSIFICATION, matrix, classes.astype(float)


def cases() -> list[Case]:
    def scaled(estimator: Any) -> Any:
        return make_pipeline(StandardScaler(), estimator)

    net = {"hidden_layer_sizes": (128, 64), "early_stopping": True, "random_state": 0}
    # Left alone, our net trains for longer than theirs and ends far lower, so this one stops about level.
    short = ours.NeuralNet(max_iter=20)
    members = (ours.Linear(), ours.RandomForest(n_estimators=50))
    peers = [
        ("linear", scaled(linear_model.LogisticRegression())),
        ("forest", ensemble.RandomForestClassifier(50, n_jobs=-1, random_state=0)),
    ]
    bagged_nets = ensemble.BaggingClassifier(scaled(MLPClassifier(**net)), 6, n_jobs=-1, random_state=0)
    return [
        Case("tree", "2 classes", 50_000, ours.Tree(), DecisionTreeClassifier(random_state=0), "accuracy"),
        Case("linear, ridge", "friedman", 200_000, ours.Linear(), scaled(linear_model.RidgeCV()), "rmse"),
        Case("linear, logistic", "2 classes", 200_000, ours.Linear(), peers[0][1], "log_loss"),
        Case("linear, multinomial", "5 classes", 100_000, ours.Linear(), peers[0][1], "log_loss"),
        Case("neural_net, 20 epochs", "5 classes", 10_000, short, scaled(MLPClassifier(**net)), "log_loss"),
        Case(
            "neural_net, defaults",
            "5 classes",
            10_000,
            ours.NeuralNet(),
            scaled(MLPClassifier(**net)),
            "log_loss",
            None,
        ),
        Case(
            "bagging, 6 nets of 20 epochs",
            "5 classes",
            10_000,
            ours.Bagging(base=short, n_estimators=6),
            bagged_nets,
            "log_loss",
            2,
        ),
        Case(
            "committee, average",
            "2 classes",
            10_000,
            ours.Committee(members=members),
            ensemble.VotingClassifier(peers, voting="soft"),
            "log_loss",
        ),
        Case(
            "committee, stacking",
            "2 classes",
            4000,
            ours.Committee(members=members, stacking=True),
            ensemble.StackingClassifier(peers),
            "accuracy",
        ),
        Case(
            "adaboost, 100 stumps",
            "2 classes",
            20_000,
            ours.AdaBoost(n_estimators=100),
            ensemble.AdaBoostClassifier(n_estimators=100, random_state=0),
            "accuracy",
            10,
        ),
        Case(
            "adaboost, SAMME",
            "5 classes",
            20_000,
            ours.AdaBoost(),
            ensemble.AdaBoostClassifier(random_state=0),
            "accuracy",
            10,
        ),
        Case(
            "adaboost, R2",
            "friedman",
            20_000,
            ours.AdaBoost(),
            ensemble.AdaBoostRegressor(random_state=0),
            "rmse",
            10,
        ),
        Case(
            "mixture, full",
            "clusters",
            100_000,
            ours.Mixture(n_components=5),
            GaussianMixture(5, random_state=0),
            "log_density",
            2,
        ),
        Case(
            "mixture, diag",
            "clusters",
            100_000,
            ours.Mixture(n_components=5, covariance_type="diag"),
            GaussianMixture(5, covariance_type="diag", random_state=0),
            "log_density",
            2,
        ),
        # scikit-learn has none of these three, so they meet what its users would take instead.
        Case("growing_net", "friedman", 10_000, ours.GrowingNet(), scaled(MLPRegressor(**net)), "rmse"),
        Case(
            "mixture_of_experts",
            "regimes",
            10_000,
            ours.MixtureOfExperts(),
            scaled(MLPRegressor(**net)),
            "rmse",
        ),
        Case(
            "model_averaging",
            "friedman",
            40_000,
            ours.ModelAveraging(),
            scaled(linear_model.ARDRegression()),
            "rmse",
        ),
    ]


def timed(work: Callable[[], _Result]) -> tuple[float, _Result]:
    """The best of up to five runs, as many as begin within a second."""
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < 1:
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def compare(case: Case) -> str:
    task, matrix, target = problem(case.problem, case.n_rows + TEST_ROWS)
    train, test = slice(case.n_rows), matrix[case.n_rows :]
    n_classes = int(target.max()) + 1 if task is Task.CLASSIFICATION else 0

    def fit() -> Model:
        data = Dataset(Inputs(matrix[train]), task, target[train], np.ones(case.n_rows), n_classes)
        return case.learner.fit(data, Context())

    # As `train` does.
    with threadpool_limits(1, "blas"):
        our_seconds, model = timed(fit)
    peer_seconds, peer = timed(lambda: case.peer.fit(matrix[train], target[train]))
    if isinstance(model, Density):
        outputs = model.log_density(test)[:, None], peer.score_samples(test)[:, None]
    else:
        outputs = model.predict(test), peer.predict_proba(test) if n_classes else peer.predict(test)[:, None]
    our_score, peer_score = (
        measure(task, target[case.n_rows :], each, np.ones(TEST_ROWS))[case.metric] for each in outputs
    )
    goal = f"{case.goal}×" if case.goal else "–"
    return (
        f"| {case.name} | {case.n_rows:,} × {matrix.shape[1]} | {case.metric} "
        f"| {our_score:.4g} | {peer_score:.4g} "
        f"| {our_seconds:.3f} | {peer_seconds:.3f} | {peer_seconds / our_seconds:.1f}× | {goal} |"
    )


def main(words: list[str]) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    ours.warm_up()
    print(
        "| Method | Table | Metric | Comitia | scikit-learn | Comitia, s | scikit-learn, s | Speed | Goal |"
    )
    print("| --- " * 9 + "|")
    for case in cases():
        if not words or any(word in case.name for word in words):
            print(compare(case), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
