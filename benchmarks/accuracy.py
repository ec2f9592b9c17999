"""Default settings over HTTP beside default CatBoost: test loss as a ratio to CatBoost's, and fit time.

python -m benchmarks.accuracy [development | unseen | TABLE ...]

Comitia's time runs from submitting the job to its model being served. CatBoost's is its `fit` alone.
"""

import argparse
import statistics
from dataclasses import replace
from typing import NamedTuple

import catboost
import numpy as np
import polars as pl

from benchmarks.problems import DEVELOPMENT, UNSEEN, Problem, load
from benchmarks.reporting import figure, header, row, timed
from benchmarks.server import Server, parsed, temporary_server
from ensembles import available_cores

# One split of a small table is mostly noise.
_SMALL_TABLE, _SPLITS = 1_000, 5


class Score(NamedTuple):
    loss: float
    seconds: float


def comitia(server: Server, problem: Problem, learner: dict[str, object] | None, **fields: object) -> Score:
    dataset = server.upload(problem.train)["id"]
    seconds, job = timed(
        lambda: server.train(dataset, problem.target, task=problem.task, learner=learner, **fields), 1
    )
    rows = problem.test.drop(problem.target).write_csv()
    answer = parsed(
        server.http.post(
            f"/models/{job['model']}/predict", content=rows, headers={"Content-Type": "text/csv"}
        )
    )
    server.http.delete(f"/models/{job['model']}").raise_for_status()
    if not problem.has_classes:
        return Score(problem.loss(np.array(answer["predictions"])), seconds)
    order = [answer["classes"].index(label) for label in problem.classes]
    return Score(problem.loss(np.array(answer["probabilities"])[:, order]), seconds)


def default_catboost(problem: Problem, calendar: bool) -> Score:
    train, test = problem.for_peers(calendar)
    categories = list(train.select_dtypes("category"))
    train, test = (
        part.astype(dict.fromkeys(categories, object)).fillna(dict.fromkeys(categories, ""))
        for part in (train, test)
    )
    kind = catboost.CatBoostClassifier if problem.has_classes else catboost.CatBoostRegressor
    model = kind(thread_count=available_cores(), random_seed=0, verbose=False, allow_writing_files=False)
    seconds, _ = timed(lambda: model.fit(train, problem.targets(problem.train), cat_features=categories), 1)
    return Score(
        problem.loss(model.predict_proba(test) if problem.has_classes else model.predict(test)), seconds
    )


def contest(server: Server, problem: Problem) -> dict[str, Score]:
    scores = {
        "auto": comitia(server, problem, None),
        "boosting": comitia(server, problem, {"method": "gradient_boosting"}),
        "catboost": default_catboost(problem, calendar=False),
    }
    has_dates = pl.Date in problem.table.dtypes
    return scores | {
        "calendar": default_catboost(problem, calendar=True) if has_dates else scores["catboost"]
    }


def compare(server: Server, names: list[str]) -> None:
    header(
        "Table",
        "Rows",
        "CatBoost's loss",
        "`auto`",
        "Boosting",
        "CatBoost + calendar",
        "`auto` s",
        "Boosting s",
        "CatBoost s",
    )
    results = []
    for problem in map(load, names):
        n_splits = _SPLITS if problem.name in UNSEEN and len(problem.table) < _SMALL_TABLE else 1
        splits = [contest(server, replace(problem, seed=seed)) for seed in range(n_splits)]
        scores = {name: Score(*np.mean([split[name] for split in splits], axis=0)) for name in splits[0]}
        ratios = [scores[name].loss / scores["catboost"].loss for name in ("auto", "boosting", "calendar")]
        times = [scores[name].seconds for name in ("auto", "boosting", "catboost")]
        results.append((*ratios, *times))
        row(
            problem.name,
            f"{len(problem.table):,}",
            figure(scores["catboost"].loss, 4),
            *(f"{ratio:.3f}" for ratio in ratios),
            *map(figure, times),
        )
    columns = list(zip(*results, strict=True))
    row(
        "Median, total",
        "",
        "",
        *(f"{statistics.median(one):.3f}" for one in columns[:3]),
        *(figure(sum(one)) for one in columns[3:]),
    )
    row(
        "Better than CatBoost",
        "",
        "",
        *(f"{sum(ratio < 1 for ratio in one)} of {len(one)}" for one in columns[:2]),
        *[""] * 4,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["development", "unseen"])
    chosen, sets = parser.parse_args().tables, {"development": list(DEVELOPMENT), "unseen": list(UNSEEN)}
    groups = [sets[name] for name in chosen if name in sets] or [chosen]
    with temporary_server() as server:
        comitia(server, load("penguins"), {"method": "tree"})  # Waits for the worker to be warm.
        for names in groups:
            compare(server, names)


if __name__ == "__main__":
    main()
