"""The default learner: a committee of the other methods, chosen and weighted on held-out predictions."""

import math
import time
import timeit
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field

from ensembles.context import Context
from ensembles.dataset import Dataset, Shape
from ensembles.errors import InputError
from ensembles.learner import Fit, HeldOut, Learner, StoredLearner, shared
from ensembles.methods.bagging import Bagging
from ensembles.methods.gradient_boosting import GradientBoosting
from ensembles.model import Committee, Model
from ensembles.selection.blend import METRICS, Blender, Metric
from ensembles.selection.portfolio import Candidate, Portfolio, choose_portfolio, usual_budget
from ensembles.selection.selection import CalibratedSelection, Selection, Standing
from ensembles.splits import Split
from ensembles.stored import OneOf

_ROWS_TO_TIME = 256
# A model of all rows is somewhat larger than a split's.
_GROWTH = 1.25


class Auto(Learner):
    """Tries boosted trees, neural nets, a forest and a linear model, and keeps the best blend of them."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "auto"}]})

    method: Literal["auto"] = "auto"
    metric: Metric | None = None
    """What the blend should be best at. By default `log_loss` for classes and `rmse` for regression."""
    max_prediction_microseconds: float | None = Field(None, gt=0, le=1e6)
    """A cap on the counted work to predict one row of a batch, on one core."""

    def fit(self, data: Dataset, context: Context) -> Model:
        return self.fit_validated(data, context).model

    def fit_validated(self, data: Dataset, context: Context, splits: Sequence[Split] | None = None) -> Fit:
        max_cost = 1000 * (self.max_prediction_microseconds or math.inf)
        metric = self.metric or METRICS[data.task][0]
        portfolio = choose_portfolio(
            data, list(splits or ()), context.allowance, max_cost, metric == "mae", context.rng()
        )
        if not portfolio.splits:
            context.warn("No rows could be held out to compare methods, so the model is boosted trees alone.")
            return Fit(GradientBoosting().fit(data, context), None)

        share = len(portfolio.splits) / (len(portfolio.splits) + 1.5)
        entries = _try_all(portfolio, data, context.part(0, share, share))
        method, rows, _ = entries[0].held_out
        costs = np.array([entry.cost for entry in entries])
        if costs.min() > max_cost:
            raise InputError(
                "prediction_cost_too_low",
                f"The cheapest model of this table needs {costs.min() / 1000:.2g} microseconds a row. "
                "Raise `max_prediction_microseconds`, or ignore some columns.",
            )
        outputs = np.stack([entry.held_out.outputs for entry in entries], axis=1)
        blender = Blender(data.task, metric, outputs, data.target[rows], data.weights[rows], costs, max_cost)
        weights, sharpness = blender.blend()
        held_out = HeldOut(
            method, rows, blender.out_of_fold(None if data.groups is None else data.groups[rows])
        )

        standings = list(zip(entries, weights.tolist(), strict=True))
        fields: dict[str, Any] = {
            "metric": metric,
            "leaderboard": tuple(entry.standing(weight, blender) for entry, weight in standings),
            "weights": weights[weights > 0],
            "members": _finish(
                [entry for entry, weight in standings if weight], data, context.part(1, 1 - share)
            ),
        }
        model = Selection(**fields) if sharpness == 1 else CalibratedSelection(**fields, sharpness=sharpness)
        return Fit(model, held_out)

    def check(self, shape: Shape) -> None:
        super().check(shape)
        fitting = [name for name in METRICS[shape.task] if name != "roc_auc" or shape.n_outputs == 2]
        if self.metric and self.metric not in fitting:
            raise InputError(
                "invalid_parameter",
                f"`metric` cannot be {self.metric} for this target. Choose from {', '.join(fitting)}.",
            )

    def work(self, shape: Shape) -> float:
        return min(usual_budget(shape), 5 * GradientBoosting().work(shape))


class _Entry(NamedTuple):
    name: str
    held_out: HeldOut
    final: StoredLearner
    ready: tuple[OneOf[Model], ...]
    """The model, if the trial has left one that can serve."""
    cost: float
    fit_seconds: float
    predict_seconds: float

    def standing(self, weight: float, blender: Blender) -> Standing:
        return Standing(
            name=self.name,
            learner=self.final.model_dump(mode="json", exclude_none=True),
            score=blender.score(self.held_out.outputs),
            weight=weight,
            fit_seconds=round(self.fit_seconds, 3),
            predict_microseconds=round(1e6 * self.predict_seconds, 3),
            counted_microseconds=round(self.cost / 1000, 3),
        )


def _try_all(portfolio: Portfolio, data: Dataset, context: Context) -> list[_Entry]:
    splits, sample = portfolio.splits, data.matrix[:_ROWS_TO_TIME]
    # Between them, the folds' models have learnt from every row, unless a time order kept the latest back.
    folds_cover_all = len(splits) > 1 and data.times is None

    def try_out(candidate: Candidate, part: Context) -> _Entry:
        serves_folds, started = candidate.copies > 0 and folds_cover_all, time.perf_counter()
        trial = candidate.learner.try_out(data, splits, part, keep=len(splits) if serves_folds else 1)
        fit_seconds = time.perf_counter() - started
        model = Committee(members=tuple(trial.models), weights=np.ones(len(trial.models)))
        size = 1 if serves_folds else candidate.copies or _GROWTH
        final = trial.final
        if not serves_folds and candidate.copies > 1:
            final = Bagging(base=final, n_estimators=candidate.copies, bootstrap=False)
        per_row = min(timeit.repeat(lambda: model.predict(sample), number=1, repeat=2)) / len(sample)
        return _Entry(
            candidate.name,
            trial.held_out,
            final,
            (model,) if serves_folds else (),
            size * model.cost(),
            fit_seconds,
            size * per_row,
        )

    costs = [candidate.learner.work(data.shape) for candidate in portfolio.candidates]
    sharing = shared(_Entry, len(splits) * sum(costs), data)
    return context.map(try_out, portfolio.candidates, costs, optional=True, sharing=sharing)


def _finish(entries: Sequence[_Entry], data: Dataset, context: Context) -> tuple[Model, ...]:
    costs = [1.0 if entry.ready else entry.final.work(data.shape) for entry in entries]

    def finish(entry: _Entry, part: Context) -> Model:
        return entry.ready[0] if entry.ready else entry.final.fit(data, part)

    return tuple(context.map(finish, entries, costs, sharing=shared(OneOf[Model], sum(costs), data)))
