"""Requests that arrive in one turn of the event loop share one call of their model. None waits for company.

For a single row, the calls around a model cost many times what the model does. Each request is still encoded
alone, and a row's outputs do not depend on other rows, so no answer changes.
"""

import asyncio
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensembles import InputError, Prediction, Predictor

from ..models.cache import Served


class Gatherer:
    def __init__(self) -> None:
        self._open: dict[str, _Round] = {}

    async def predict(self, served: Served, rows: list[dict[str, Any]]) -> Prediction:
        matrix, warnings = served.predictor.inputs.encode(rows)
        current = self._open.get(served.reference)
        if current is None:
            current = self._open[served.reference] = _Round(served.predictor)
        own = current.join(matrix)
        try:
            await asyncio.sleep(0)
        finally:
            if self._open.get(served.reference) is current:
                del self._open[served.reference]
        whole = current.prediction
        if whole is None:
            return served.predictor.predict(rows, threads=1)
        chosen = None if whole.chosen is None else whole.chosen[own]
        extras = {name: values[own] for name, values in whole.extras.items()}
        return Prediction(whole.outputs[own], whole.classes, chosen, None, extras, list(warnings))


class _Round:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._matrices: list[NDArray[np.float64]] = []
        self._n_rows = 0

    def join(self, matrix: NDArray[np.float64]) -> slice:
        start, self._n_rows = self._n_rows, self._n_rows + len(matrix)
        self._matrices.append(matrix)
        return slice(start, self._n_rows)

    @cached_property
    def prediction(self) -> Prediction | None:
        """None if the model refuses some row, which must not fail the other requests."""
        predictor, matrix = self._predictor, np.concatenate(self._matrices)
        try:
            outputs, chosen = predictor.answer(matrix, threads=1)
            return Prediction(outputs, predictor.labels, chosen, None, predictor.model.extras(matrix), [])
        except InputError:
            return None
