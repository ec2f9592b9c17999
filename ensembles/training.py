"""From a table to a predictor."""

import math
import time
from typing import Any

from ensembles.analysis.record import Record
from ensembles.analysis.scored import Scored
from ensembles.analysis.threshold import best_threshold
from ensembles.context import Context, Monitor, available_cores
from ensembles.dataset import Dataset
from ensembles.fitting import one_blas_thread, prepare_as
from ensembles.learner import Fit, HeldOut
from ensembles.predictor import Predictor
from ensembles.specification import TrainingSpec, plan
from ensembles.splits import choice_folds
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
    prepared = prepare_as(spec, table)
    dataset = prepared.data
    seconds = spec.time_limit or math.inf
    context = Context(
        spec.seed, threads or available_cores(), monitor or Monitor(), started + seconds, allowance=seconds
    )
    context.report(0.0)
    with one_blas_thread():
        if spec.validation == "none":
            fit = Fit(learner.fit(dataset, context), None)
        else:
            fit = learner.fit_validated(dataset, context, spec.held_out_by.splits(dataset, context))
        threshold = _threshold(spec, dataset, fit.held_out)
        record, metrics = Record.of(table, spec, dataset), {}
        if fit.held_out:
            scored = _scored(spec, dataset, fit.held_out, threshold)
            record = record.validated(dataset, fit.held_out.rows, scored, learner.work(dataset.shape))
            metrics = _metrics(fit.held_out.method, scored, dataset)
    if context.monitor.ran_out_of_time:
        context.warn(
            f"Training reached its time limit of {spec.time_limit:g} s and kept the best model so far, "
            "so another run may give another model."
        )
    context.monitor.advance(1.0)
    return Predictor(
        inputs=prepared.schema,
        target=prepared.target,
        learner=learner,
        model=fit.model,
        threshold=threshold,
        metrics=metrics,
        record=record,
        warnings=(*prepared.warnings, *sorted(context.monitor.warnings)),
    )


def _threshold(spec: TrainingSpec, data: Dataset, held_out: HeldOut | None) -> float | None:
    if not isinstance(spec.threshold, str):
        return spec.threshold
    if held_out is None:
        return None
    rows = held_out.rows
    return best_threshold(spec.threshold, data.target[rows], held_out.outputs[:, 1], data.weights[rows])


def _scored(spec: TrainingSpec, data: Dataset, held_out: HeldOut, threshold: float | None) -> Scored:
    rows, outputs = held_out.rows, held_out.outputs
    chosen = outputs.argmax(axis=1) if threshold is None else outputs[:, 1] >= threshold
    if isinstance(spec.threshold, str):
        for test in choice_folds(len(rows), None if data.groups is None else data.groups[rows]):
            others = rows[~test]
            cut = best_threshold(spec.threshold, data.target[others], outputs[~test, 1], data.weights[others])
            chosen[test] = outputs[test, 1] >= cut
    return Scored(
        task=data.task, target=data.target[rows], outputs=outputs, weights=data.weights[rows], chosen=chosen
    )


def _metrics(method: str, scored: Scored, data: Dataset) -> dict[str, Any]:
    return {
        "validation": method,
        "rows": len(scored),
        "coverage": len(scored) / data.n_rows,
        **scored.metrics(),
    }
