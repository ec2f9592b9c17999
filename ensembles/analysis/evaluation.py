"""Metrics with their uncertainty, and whether two models differ by more than that."""

from collections import defaultdict
from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ensembles.analysis.scored import Scored
from ensembles.arrays import Floats, Integers
from ensembles.dataset import Task

CONFIDENCE = 0.95
_RESAMPLES = 500
_RESAMPLED_OUTPUTS = 20_000
_MIN_RESAMPLED_ROWS = 2000
# With fewer, the bootstrap finds differences that are not there.
_MIN_ROWS_TO_TELL = 20

_LOSSES = frozenset({"log_loss", "brier", "rmse", "mae"})
_MAIN_METRIC = {Task.CLASSIFICATION: "log_loss", Task.REGRESSION: "rmse", Task.DENSITY: "log_density"}

Verdict = Literal["better", "worse", "unclear"]


class Finding(BaseModel):
    """Part of an answer about a model. Its fields' docstrings are their descriptions in OpenAPI."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Evaluation(Finding):
    metrics: dict[str, str | int | float]
    intervals: dict[str, tuple[float, float]]
    """Each metric's bootstrap confidence interval."""
    confidence: float = CONFIDENCE
    baseline: dict[str, float]
    """The metrics of always predicting the training data's mean, or its shares of the classes."""
    warnings: list[str] = Field(default_factory=list)


class Difference(Finding):
    value: float
    other: float
    difference: float
    """The value less the other model's."""
    interval: tuple[float, float]
    verdict: Verdict
    """`unclear` if the interval holds zero."""


class Comparison(Finding):
    verdict: Verdict
    """By log loss, RMSE or log density, as the task has it."""
    summary: str
    rows: int
    confidence: float = CONFIDENCE
    metrics: dict[str, Difference]
    warnings: list[str]


def evaluate(scored: Scored, baseline: Floats | None, warnings: list[str]) -> Evaluation:
    metrics = scored.metrics()
    if len(scored) < _MIN_ROWS_TO_TELL:
        warnings = [*warnings, f"With under {_MIN_ROWS_TO_TELL} rows, the intervals are too narrow."]
    return Evaluation(
        metrics={"rows": len(scored), **metrics},
        intervals=confidence_intervals(scored, metrics, len(scored)),
        baseline={} if baseline is None else scored.always(baseline).metrics(),
        warnings=warnings,
    )


def confidence_intervals(
    sample: Scored, metrics: dict[str, float], n_rows: int
) -> dict[str, tuple[float, float]]:
    """For metrics that were measured on `n_rows`, of which this may be only a sample."""
    return _bootstrap(lambda rows: sample.take(rows).metrics(), sample, metrics, n_rows)


def compare(one: Scored, other: Scored, warnings: list[str]) -> Comparison:
    """Both are resampled on the same rows, so the rows' own luck cancels."""

    def subtract(first: dict[str, float], second: dict[str, float]) -> dict[str, float]:
        return {name: value - second[name] for name, value in first.items() if name in second}

    ours, theirs = one.metrics(), other.metrics()
    gaps = subtract(ours, theirs)
    intervals = _bootstrap(
        lambda rows: subtract(one.take(rows).metrics(), other.take(rows).metrics()), one, gaps, len(one)
    )
    metrics = {
        name: Difference(
            value=ours[name],
            other=theirs[name],
            difference=gaps[name],
            interval=interval,
            verdict=_verdict(name, interval) if len(one) >= _MIN_ROWS_TO_TELL else "unclear",
        )
        for name, interval in intervals.items()
    }
    main = metrics.get(name := _MAIN_METRIC[one.task])
    return Comparison(
        verdict=main.verdict if main else "unclear",
        summary=_summary(name, main, len(one)),
        rows=len(one),
        metrics=metrics,
        warnings=warnings,
    )


def _verdict(metric: str, interval: tuple[float, float]) -> Verdict:
    if interval[0] <= 0 <= interval[1]:
        return "unclear"
    return "better" if (interval[1] < 0) == (metric in _LOSSES) else "worse"


def _summary(metric: str, found: Difference | None, n_rows: int) -> str:
    if found is None or n_rows < _MIN_ROWS_TO_TELL:
        return f"Telling the models apart takes at least {_MIN_ROWS_TO_TELL} rows, and a finite {metric}."
    figures = f"{metric} {found.value:.4g} against {found.other:.4g} on {n_rows:,} rows"
    if found.verdict == "unclear":
        return f"The difference could be noise: {figures}."
    return f"This model is {found.verdict} than the other by more than noise: {figures}."


def _bootstrap(
    statistics: Callable[[Integers], dict[str, float]], sample: Scored, values: dict[str, float], n_rows: int
) -> dict[str, tuple[float, float]]:
    """Percentile intervals. Large tables get smaller resamples, whose spread is then scaled down."""
    rng, everything = np.random.default_rng(0), np.arange(len(sample))
    size = min(len(sample), max(_RESAMPLED_OUTPUTS // max(sample.outputs.shape[1], 2), _MIN_RESAMPLED_ROWS))
    draws: dict[str, list[float]] = defaultdict(list)
    for _ in range(_RESAMPLES):
        for name, value in statistics(rng.integers(len(sample), size=size)).items():
            draws[name].append(value)
    intervals, tail = {}, (1 - CONFIDENCE) / 2
    for name, centre in statistics(everything).items():
        if name in values and draws[name]:
            spread = (np.quantile(draws[name], [tail, 1 - tail]) - centre) * np.sqrt(size / n_rows)
            intervals[name] = (values[name] + float(spread[0]), values[name] + float(spread[1]))
    return intervals
