"""From a table to a predictor."""

import math
import time
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ensembles.analysis.metrics import measure
from ensembles.analysis.threshold import best_threshold
from ensembles.context import Context, Monitor, available_cores
from ensembles.dataset import Dataset
from ensembles.learner import Fit, HeldOut
from ensembles.predictor import Predictor
from ensembles.preparation import prepare
from ensembles.specification import TrainingSpec, plan
from ensembles.tables import as_table


def train(
    data: Any,
    spec: TrainingSpec | None = None,
    *,
    threads: int | None = None,
    monitor: Monitor | None = None,
    **fields: Any,
) -> Predictor:
    """Train on a table, a path or a DataFrame, as `spec` says, or the same fields given as keywords."""
    started = time.monotonic()
    spec = TrainingSpec.model_validate({**dict(spec or ()), **fields})
    table = as_table(data)
    learner = plan(table, spec).learner
    prepared = prepare(table, spec, spec.held_out_by.group, spec.held_out_by.time)
    dataset = replace(prepared.data, labels=prepared.target.labels)
    context = Context(
        spec.seed, threads or available_cores(), monitor or Monitor(), started + (spec.time_limit or math.inf)
    )
    context.report(0.0)
    # BLAS would sum in another order for another number of threads.
    with _thread_pools().limit(limits=1, user_api="blas"):
        if spec.validation == "none":
            fit = Fit(learner.fit(dataset, context), None)
        else:
            fit = learner.fit_validated(dataset, context, spec.held_out_by.splits(dataset, context.rng()))
    if context.monitor.ran_out_of_time:
        context.warn(
            f"Training reached its time limit of {spec.time_limit:g} s and kept the best model so far, "
            "so another run may give another model."
        )
    threshold = _threshold(spec, dataset, fit.held_out)
    context.monitor.advance(1.0)
    return Predictor(
        inputs=prepared.schema,
        target=prepared.target,
        learner=learner,
        model=fit.model,
        threshold=threshold,
        metrics=_held_out_metrics(dataset, fit.held_out, threshold),
        warnings=(*prepared.warnings, *sorted(context.monitor.warnings)),
    )


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def _threshold(spec: TrainingSpec, data: Dataset, held_out: HeldOut | None) -> float | None:
    if not isinstance(spec.threshold, str):
        return spec.threshold
    if held_out is None:
        return None
    rows = held_out.rows
    return best_threshold(spec.threshold, data.target[rows], held_out.outputs[:, 1], data.weights[rows])


def _held_out_metrics(data: Dataset, held_out: HeldOut | None, threshold: float | None) -> dict[str, Any]:
    if held_out is None:
        return {}
    rows = held_out.rows
    chosen = None if threshold is None else (held_out.outputs[:, 1] >= threshold).astype(np.int64)
    return {
        "validation": held_out.method,
        "rows": len(rows),
        "coverage": len(rows) / data.n_rows,
        **measure(data.task, data.target[rows], held_out.outputs, data.weights[rows], chosen),
    }
