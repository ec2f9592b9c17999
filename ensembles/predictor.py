"""A trained model with all that it needs to answer: its input schema, its labels and its record."""

from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ensembles import archive
from ensembles.analysis import evaluation
from ensembles.analysis.evaluation import Comparison, Evaluation
from ensembles.analysis.judging import compare, score
from ensembles.analysis.record import Record
from ensembles.analysis.report import Report, make_report
from ensembles.arrays import Floats
from ensembles.context import available_cores, map_threads, row_blocks
from ensembles.dataset import Label, Task
from ensembles.errors import InputError
from ensembles.explanation import Explanation, explain
from ensembles.methods.catalog import AnyLearner
from ensembles.model import Aggregation, Answer, Density, Model, Names
from ensembles.prediction import Prediction
from ensembles.schema import Schema, Target
from ensembles.stored import OneOf, Stored
from ensembles.tables import as_table

MAX_ANSWER_VALUES = 200_000_000

# A block's bins and sums stay in the processor's cache while every tree passes over them.
_BLOCK_ROWS = 8_000
# With less to do, a thread costs more than it saves.
_MIN_NANOSECONDS_PER_THREAD = 2e6


class Predictor(Stored):
    inputs: Schema
    target: Target
    learner: AnyLearner
    model: OneOf[Model]
    threshold: float | None = Field(ge=0, le=1)
    """For two classes: the probability from which the second is predicted."""
    metrics: dict[str, str | int | float]
    """On held-out rows; empty without validation."""
    record: Record
    warnings: tuple[str, ...]

    @property
    def task(self) -> Task:
        return self.target.task

    @cached_property
    def labels(self) -> tuple[Label, ...]:
        if self.task is Task.DENSITY:
            return tuple(range(self.model.predict(self._blank_rows()).shape[1]))
        return self.target.labels

    def details(self) -> dict[str, Any]:
        details = self.model.details(Names(self.inputs.features, self.labels))
        return details if self.threshold is None else {**details, "threshold": self.threshold}

    def predict(
        self,
        rows: Any,
        aggregation: Aggregation | None = None,
        members: bool = False,
        threads: int | None = None,
        interval: float | None = None,
    ) -> Prediction:
        """Answer for a list of dicts, a DataFrame or a file's cells. Columns are matched by name.

        `interval`, such as 0.9, adds intervals or sets of classes that hold the truth for that share of rows.
        """
        matrix, warnings = self.inputs.encode(rows)
        outputs, chosen = answer = self.answer(matrix, aggregation, threads)
        member_outputs = self._member_outputs(matrix) if members else None
        prediction = Prediction(
            outputs, self.labels, chosen, member_outputs, self.model.extras(matrix), list(warnings)
        )
        if interval is not None:
            is_usual = aggregation in (None, self.model.default_aggregation)
            usual = answer if is_usual else self.answer(matrix, threads=threads)
            prediction.intervals, prediction.in_set = self.record.cover(interval, matrix, usual, answer)
        return prediction

    def answer(
        self, matrix: Floats, aggregation: Aggregation | None = None, threads: int | None = None
    ) -> Answer:
        """For encoded rows. For classes, the winners are always filled in."""
        aggregation = aggregation or self.model.default_aggregation
        worthwhile_threads = int(len(matrix) * self._row_cost / _MIN_NANOSECONDS_PER_THREAD)
        if worthwhile_threads < 2 and len(matrix) <= _BLOCK_ROWS:
            return self._answer_block(matrix, aggregation)
        _refuse_huge_answer(len(matrix) * len(self.labels))
        threads = max(min(threads or available_cores(), worthwhile_threads), 1)
        blocks = row_blocks(len(matrix), min(_BLOCK_ROWS, -(-len(matrix) // threads)))
        answers = map_threads(lambda block: self._answer_block(matrix[block], aggregation), blocks, threads)
        winners = [answer.winners for answer in answers if answer.winners is not None]
        return Answer(
            np.concatenate([answer.outputs for answer in answers]),
            np.concatenate(winners) if winners else None,
        )

    def explain(self, rows: Any, as_predicted: bool = False, threads: int | None = None) -> Explanation:
        """Each column's contribution to each row's prediction.

        Where the model is exact on another scale, such as log odds, `as_predicted` samples its own instead.
        """
        return explain(self, rows, as_predicted, threads or available_cores())

    def evaluate(self, data: Any) -> dict[str, float]:
        """Metrics on the rows of a table that have a target."""
        scored = score(self, as_table(data)).scored
        return {"rows": len(scored), **scored.metrics()}

    def assess(self, data: Any, threads: int | None = None) -> Evaluation:
        """The same metrics with their confidence intervals, beside those of a constant."""
        _, scored, warnings = score(self, as_table(data), threads)
        return evaluation.evaluate(scored, self.record.baseline, warnings)

    def compare(self, other: "Predictor", data: Any, threads: int | None = None) -> Comparison:
        """Whether this model is better than the other on a table, by more than noise."""
        return compare(self, other, as_table(data), threads)

    def report(self, data: Any = None, threads: int | None = None) -> Report:
        """Diagnostics. Importance needs `data`: new labelled rows or, more slowly, the training table."""
        return make_report(self, None if data is None else as_table(data), threads or available_cores())

    def to_bytes(self) -> bytes:
        return archive.pack(self)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Each part has checked itself by now; a trial answer shows whether the parts fit together."""
        predictor = archive.unpack(content, cls)
        try:
            outputs = predictor.answer(predictor._blank_rows()).outputs
            predictor.model.extras(predictor._blank_rows())
            predictor.details()
            predictor.record.check(predictor.target, predictor.inputs.features)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise archive.invalid_file(f"it cannot predict: {error}") from error
        is_density = isinstance(predictor.model, Density)
        if outputs.shape != (2, len(predictor.labels) or 1) or is_density != (predictor.task is Task.DENSITY):
            raise archive.invalid_file("its outputs do not match its target")
        return predictor

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        return cls.from_bytes(Path(path).read_bytes())

    @cached_property
    def _row_cost(self) -> float:
        return self.model.cost()

    def _answer_block(self, matrix: Floats, aggregation: Aggregation) -> Answer:
        outputs, winners = self.model.aggregate(matrix, aggregation)
        if self.threshold is not None and aggregation == self.model.default_aggregation:
            winners = (outputs[:, 1] >= self.threshold).astype(np.int64)
        elif winners is None and self.labels:
            winners = outputs.argmax(axis=1)
        return Answer(np.ascontiguousarray(outputs), winners)

    def _member_outputs(self, matrix: Floats) -> NDArray[Any]:
        _, n_members, n_outputs = self.model.member_outputs(self._blank_rows()).shape
        _refuse_huge_answer(len(matrix) * n_members)
        own = np.empty((len(matrix), n_members), np.int64 if self.labels else np.float64)
        for block in row_blocks(len(matrix), max(2_000_000 // (n_members * n_outputs), 1)):
            outputs = self.model.member_outputs(matrix[block])
            own[block] = outputs.argmax(axis=2) if self.labels else outputs[:, :, 0]
        return own

    def _blank_rows(self) -> Floats:
        return np.repeat([[0.0], [np.nan]], len(self.inputs.features), axis=1)


def _refuse_huge_answer(n_values: int) -> None:
    if n_values > MAX_ANSWER_VALUES:
        raise InputError(
            "answer_too_large",
            f"The answer would hold {n_values:,} values, and the limit is {MAX_ANSWER_VALUES:,}. "
            "Send the rows in several requests.",
        )
