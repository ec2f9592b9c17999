"""The number columns that a mixture models, in units that keep its arithmetic well scaled."""

from typing import Self

import numpy as np
from pydantic import model_validator

from ensembles.arrays import Floats, IntegerVector, Vector
from ensembles.context import Context
from ensembles.dataset import Dataset
from ensembles.dense.scaling import FAR, LARGEST, summarise
from ensembles.errors import InputError
from ensembles.stored import Stored

_SMALLEST_DEVIATION = 3e-5


class Space(Stored):
    columns: IntegerVector
    origins: Vector
    units: Vector

    @model_validator(mode="after")
    def _check_units(self) -> Self:
        fits = len(self.columns) == len(self.origins) == len(self.units)
        if not (fits and np.all(self.units > 0) and np.isfinite([self.origins, self.units]).all()):
            raise ValueError("each column needs a finite origin and a positive unit")
        return self

    @classmethod
    def of(cls, data: Dataset, one_unit: bool, context: Context) -> tuple[Self, Floats, Floats]:
        """The space, the training points in it, and the least deviation that each column can show."""
        columns = np.flatnonzero([feature.kind == "number" for feature in data.features])
        if not len(columns):
            raise no_numbers()
        if others := list(dict.fromkeys(f.column for f in data.features if f.kind != "number")):
            listed = ", ".join(map(repr, others[:10])) + (" and more" if len(others) > 10 else "")
            context.warn(f"A mixture models the number columns only, so it leaves out {listed}.")

        summary = summarise(data.matrix, columns, data.weights)
        # Quartiles, because a heavy tail makes the standard deviation far wider than any component.
        lower, origins, upper = summary.quantiles(np.array([0.25, 0.5, 0.75]))
        units = np.maximum(upper / 2 - lower / 2, summary.spread / FAR * 1e3)
        units = np.where(upper > lower, units, summary.spread)
        if one_unit:
            units[:] = units.max()
        space = cls(columns=columns, origins=origins, units=np.where(units > 0, units, 1.0))

        points = data.matrix.take(data.active, axis=0).take(columns, axis=1)
        points = space._scaled(np.clip(points, summary.low, summary.high, out=points))
        # Values rounded to a grid hide a uniform error of one step, whose variance is step² / 12.
        gaps = np.diff(space._scaled(np.clip(summary.sample, summary.low, summary.high)), axis=0)
        steps = np.where(gaps > 0, gaps, np.inf).min(axis=0, initial=np.inf)
        return space, points, np.maximum(np.nan_to_num(steps, posinf=0) / np.sqrt(12), _SMALLEST_DEVIATION)

    def standardise(self, matrix: Floats) -> Floats:
        return self._scaled(matrix.take(self.columns, axis=1))

    def restore(self, points: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip((points * (self.units / 2) + self.origins / 2) * 2, -LARGEST, LARGEST)

    def log_units(self, points: Floats) -> Floats:
        """What each point's log density loses on the way back to the columns' own units."""
        return ~np.isnan(points) @ np.log(self.units)

    def _scaled(self, values: Floats) -> Floats:
        """In place."""
        with np.errstate(over="ignore"):
            values /= 2
            values -= self.origins / 2
            values /= self.units / 2
        return np.clip(values, -FAR, FAR, out=values)


def no_numbers() -> InputError:
    return InputError(
        "no_number_columns",
        "A mixture models number columns, and the inputs have none. Check the columns' types, and `ignore`.",
    )
