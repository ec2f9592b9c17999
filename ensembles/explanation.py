"""Why a model gave its answers, in the user's own columns and labels."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ensembles.analysis.attribution.explainer import Explainer, Scale
from ensembles.analysis.columns import Columns
from ensembles.arrays import Floats
from ensembles.context import map_threads, row_blocks
from ensembles.dataset import Label
from ensembles.errors import InputError
from ensembles.prediction import Prediction

if TYPE_CHECKING:
    from ensembles.predictor import Predictor

MAX_CONTRIBUTIONS = 2_000_000
MAX_CORE_SECONDS = 120

_BLOCK_ROWS = 64


@dataclass(slots=True)
class Explanation:
    method: Literal["exact", "sampled"]
    scale: Scale
    columns: list[str]
    classes: tuple[Label, ...]
    """Empty unless there is an output for each class."""
    base_value: Floats
    """[outputs]"""
    contributions: Floats
    """[rows, columns, outputs]. With the base value, a row's add up to its prediction, on the `scale`."""
    prediction: Prediction

    def to_dict(self) -> dict[str, Any]:
        """JSON values and C-contiguous arrays. Without classes, the level of the outputs is left out."""
        maps = [
            [dict(zip(self.columns, output, strict=True)) for output in row]
            for row in self.contributions.transpose(0, 2, 1).tolist()
        ]
        return {
            "method": self.method,
            "scale": self.scale,
            "base_value": self.base_value.tolist() if self.classes else self.base_value.item(),
            "contributions": maps if self.classes else [row[0] for row in maps],
            **self.prediction.to_dict(),
        }


def explain(predictor: "Predictor", rows: Any, as_predicted: bool, threads: int) -> Explanation:
    matrix, warnings = predictor.inputs.encode(rows)
    columns = Columns.of(predictor.inputs.features)
    explainer = Explainer(predictor.model, columns, predictor.record.background, as_predicted)
    shape = (len(columns.names), len(explainer.base))
    most = max(int(min(MAX_CONTRIBUTIONS / math.prod(shape), MAX_CORE_SECONDS * 1e9 / explainer.cost)), 1)
    if len(matrix) > most:
        raise InputError(
            "too_many_rows",
            f"This model explains {most:,} rows at once, and there are {len(matrix):,}. "
            "Send the rows in several requests.",
        )
    contributions = np.empty((len(matrix), *shape))

    def fill(block: slice) -> None:
        contributions[block] = explainer.contributions(matrix[block])

    map_threads(fill, row_blocks(len(matrix), _BLOCK_ROWS), threads)
    outputs, chosen = predictor.answer(matrix, threads=threads)
    return Explanation(
        method="exact" if explainer.is_exact else "sampled",
        scale=explainer.scale,
        columns=columns.names,
        classes=predictor.target.labels,
        base_value=explainer.base,
        contributions=contributions,
        prediction=Prediction(
            outputs, predictor.labels, chosen, None, predictor.model.extras(matrix), warnings
        ),
    )
