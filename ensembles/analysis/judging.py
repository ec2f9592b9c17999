"""Setting a predictor's answers beside a table's own labels."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ensembles.analysis import evaluation
from ensembles.analysis.record import fingerprint
from ensembles.analysis.scored import Scored, outputs_of
from ensembles.arrays import Floats
from ensembles.dataset import Task
from ensembles.errors import InputError
from ensembles.tables import Table

if TYPE_CHECKING:
    from ensembles.predictor import Predictor


class Judged(NamedTuple):
    matrix: Floats
    scored: Scored
    warnings: list[str]


def score(predictor: "Predictor", table: Table, threads: int | None = None, who: str = "The model") -> Judged:
    """On the rows that have a target, all of equal weight."""
    matrix, warnings = predictor.inputs.encode(table)
    target = predictor.target.encode(table)
    rows = np.flatnonzero(np.isfinite(target))
    if not len(rows):
        raise InputError(
            "no_labelled_rows", f"No row has a value in {predictor.target.name!r} to compare with."
        )
    if len(rows) < len(target):
        warnings.append(
            f"Left out {len(target) - len(rows):,} of {len(target):,} rows, which have no target."
        )
    if fingerprint(table) == predictor.record.fingerprint:
        warnings.append(f"{who} has learnt from this very table, so these metrics flatter it. Use new rows.")
    matrix = matrix[rows]
    if predictor.task is Task.DENSITY:
        outputs, chosen = outputs_of(predictor.model, matrix), None
    else:
        outputs, chosen = predictor.answer(matrix, threads=threads)
    scored = Scored(
        task=predictor.task,
        target=target[rows],
        outputs=outputs,
        weights=np.ones(len(rows)),
        chosen=np.zeros(len(rows), np.int64) if chosen is None else chosen,
    )
    return Judged(matrix, scored, warnings)


def compare(one: "Predictor", other: "Predictor", table: Table, threads: int | None) -> evaluation.Comparison:
    if _subject(one) != _subject(other):
        raise InputError(
            "incomparable_models",
            f"One model is a {_subject(one)} and the other a {_subject(other)}. They need one target.",
        )
    ours, theirs = score(one, table, threads, "This model"), score(other, table, threads, "The other model")
    if len(ours.scored) != len(theirs.scored):
        raise InputError(
            "incomparable_models", "Some rows have a class that only one of the models knows. Leave them out."
        )
    return evaluation.compare(
        ours.scored, theirs.scored, list(dict.fromkeys(ours.warnings + theirs.warnings))
    )


def _subject(predictor: "Predictor") -> str:
    """Densities over different columns are in different units."""
    numbers = sorted(column.name for column in predictor.inputs.columns if column.type == "number")
    return f"{predictor.task} of {predictor.target.name or numbers!r}"
