"""All that can be said of a model, and from which rows."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import ValidationError

from ensembles.analysis import plots
from ensembles.analysis.columns import Columns
from ensembles.analysis.diversity import Members, SizeCurve, members_of, size_curve
from ensembles.analysis.effects import (
    Dependence,
    Importance,
    most_swaying,
    partial_dependence,
    permutation_importance,
)
from ensembles.analysis.evaluation import Evaluation, Finding, confidence_intervals, evaluate
from ensembles.analysis.exams import MAX_TEST_ROWS, Exam, count_rows, twin_exams, twin_learner
from ensembles.analysis.judging import score
from ensembles.analysis.record import fingerprint
from ensembles.analysis.scored import Scored
from ensembles.context import Context
from ensembles.dataset import Label, Task
from ensembles.errors import InputError
from ensembles.fitting import one_blas_thread, prepare_as
from ensembles.specification import plan
from ensembles.tables import Table

if TYPE_CHECKING:
    from ensembles.predictor import Predictor

_DEPENDENCE_COLUMNS = 6


class Basis(Finding):
    """Which rows the report rests on."""

    source: Literal["training_table", "new_table", "model"]
    quality: str
    """For the metrics and the plots of predictions against the truth."""
    effects: str
    """For importance, partial dependence and the members."""


class Report(Evaluation):
    task: Task
    target: str | None
    classes: list[Label] | None
    learner: dict[str, Any]
    basis: Basis
    confusion_matrix: plots.Confusion | None = None
    roc: list[plots.Roc] | None = None
    calibration: plots.Calibration | None = None
    residuals: plots.Residuals | None = None
    log_density: plots.Histogram | None = None
    importance: Importance | None = None
    partial_dependence: list[Dependence]
    ensemble_size: SizeCurve | None = None
    members: Members | None = None
    details: dict[str, Any]
    """What the method found, such as a mixture's components or the posterior of a Bayesian average."""


def make_report(predictor: "Predictor", table: Table | None, threads: int) -> Report:
    source: Literal["training_table", "new_table", "model"]
    with np.errstate(all="ignore"), one_blas_thread():
        if table is None or fingerprint(table) == predictor.record.fingerprint:
            source = "model" if table is None else "training_table"
            scored = predictor.record.held_out
            evaluation, quality = _from_validation(predictor)
            exams, effects = _from_twins(predictor, table, threads)
        else:
            source, (matrix, scored, warnings) = "new_table", score(predictor, table, threads)
            evaluation = evaluate(scored, predictor.record.baseline, warnings)
            whole = Exam(predictor.model, predictor.task, matrix, scored.target, scored.weights)
            exams = [whole.thinned(MAX_TEST_ROWS)]
            quality = f"The model's answers for the {len(scored):,} labelled rows of the given table."
            effects = f"The model itself, on up to {count_rows(exams):,} rows of the given table."
        return Report(
            **dict(evaluation) | {"warnings": [*predictor.warnings, *evaluation.warnings]},
            task=predictor.task,
            target=predictor.target.name,
            classes=list(predictor.target.labels) or None,
            learner=predictor.learner.model_dump(mode="json", exclude_none=True),
            basis=Basis(source=source, quality=quality, effects=effects),
            **(_plots(scored, predictor.labels) if scored else {}),
            **_effects(predictor, exams),
            details=predictor.details(),
        )


def _from_validation(predictor: "Predictor") -> tuple[Evaluation, str]:
    record, metrics = predictor.record, predictor.metrics
    if record.held_out is None:
        absent = (
            "No rows were held out in training, so there are no metrics. Give a table of new labelled rows."
        )
        return Evaluation(metrics={}, intervals={}, baseline={}), absent
    sample, n_rows = record.held_out, max(int(metrics.get("rows", 0)), len(record.held_out))
    values = {name: value for name, value in metrics.items() if isinstance(value, float)}
    evaluation = Evaluation(
        metrics=metrics,
        intervals=confidence_intervals(sample, values, n_rows),
        baseline={} if record.baseline is None else sample.always(record.baseline).metrics(),
    )
    route = str(metrics.get("validation")).replace("_", " ")
    sampled = f" The baseline and the plots use {len(sample):,} of them." if len(sample) < n_rows else ""
    return evaluation, f"Predictions for {n_rows:,} rows that were held out in training ({route}).{sampled}"


def _from_twins(predictor: "Predictor", table: Table | None, threads: int) -> tuple[list[Exam], str]:
    made_up = "Partial dependence uses rows made up from each column's quantiles."
    if table is None:
        return [], f"Importance and the members' errors need a table of labelled rows. {made_up}"
    spec = predictor.record.spec
    context = Context(spec.seed, threads)
    try:
        learner = twin_learner(predictor.learner, predictor.model)
        plan(table, spec.model_copy(update={"learner": learner}))
        prepared = prepare_as(spec, table)
        if prepared.schema.features != predictor.inputs.features:
            raise InputError("table_changed", "This table begins like the training table, but differs later.")
        exams, n_learnt = twin_exams(learner, prepared.data, context)
    except (InputError, ValidationError) as error:
        return [], f"The learner could not be fitted again on part of its table. {error} {made_up}"
    if not exams:
        return [], f"The table has too few rows, groups or times to hold some out. {made_up}"
    hurried = ", and cut short by a time limit" if context.monitor.ran_out_of_time else ""
    return exams, (
        f"The model has learnt from every row, so importance and the members' errors come from the same "
        f"learner, fitted again on {n_learnt:,} rows{hurried}, and judged on others: up to "
        f"{count_rows(exams):,} in all. Partial dependence is that of the model itself."
    )


def _plots(scored: Scored, labels: tuple[Label, ...]) -> dict[str, Any]:
    if scored.task is Task.REGRESSION:
        return {"residuals": plots.residuals(scored)}
    if scored.task is Task.DENSITY:
        return {"log_density": plots.histogram(scored.outputs[:, 0])}
    return {
        "confusion_matrix": plots.confusion(scored, labels),
        "roc": plots.roc_curves(scored, labels),
        "calibration": plots.calibration(scored, labels),
    }


def _effects(predictor: "Predictor", exams: list[Exam]) -> dict[str, Any]:
    model, columns = predictor.model, Columns.of(predictor.inputs.features)
    found: dict[str, Any] = {}
    if exams:
        importance = permutation_importance(exams, columns)
        matrix = np.concatenate([exam.matrix for exam in exams])
        ranked = [one.column for one in importance.columns]
        found = {
            "importance": importance,
            "ensemble_size": size_curve(exams),
            "members": members_of(exams, model),
        }
    else:
        matrix = predictor.record.background
        ranked = most_swaying(model, matrix, columns)
    dependence = partial_dependence(model, predictor.inputs, matrix, ranked[:_DEPENDENCE_COLUMNS])
    return found | {"partial_dependence": dependence}
