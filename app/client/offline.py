"""Training and scoring on this machine, for the command line when there is no server."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

import ensembles
from ensembles.tables import Cells, ReadOptions, read_table

from .errors import engine_refusals, warn
from .files import written_whole
from .progress import progress_bar
from .sources import Reading


def train_offline(source: Path, output: Path, reading: Reading, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Save the model, and give those fields of a served one that it has too."""
    with engine_refusals(), written_whole(output) as file, progress_bar(True) as show:
        spec = ensembles.TrainingSpec.model_validate(fields)
        table = read_table(source, ReadOptions.model_validate(reading))
        predictor = ensembles.train(
            table, spec, monitor=ensembles.Monitor(lambda share: show("Training", share))
        )
        file.write(predictor.to_bytes())
    warn([*table.warnings, *predictor.warnings])
    return {
        "model": str(output),
        "task": predictor.task,
        "learner": predictor.learner.model_dump(mode="json", exclude_none=True),
        "metrics": predictor.metrics,
    }


class OfflineScorer:
    def __init__(self, model: str, options: Mapping[str, Any]) -> None:
        self.model = model
        self._options = options
        with engine_refusals():
            self._predictor = ensembles.Predictor.load(model)

    def number_columns(self) -> list[str]:
        return [column.name for column in self._predictor.inputs.columns if column.type == "number"]

    def score(self, cells: Cells) -> tuple[pl.DataFrame, list[str]]:
        with engine_refusals():
            prediction = self._predictor.predict(cells, **self._options)
        return prediction.to_frame(), prediction.warnings
