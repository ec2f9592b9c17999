"""Which parts of a model can be shared out exactly, and on what scale.

Shapley values are linear in the model. So a weighted average is explained member by member, and only the
members that have no exact method are sampled.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Protocol

import numpy as np

from ensembles.analysis.attribution.sampling import SampledShares
from ensembles.analysis.attribution.trees import TreeShares
from ensembles.analysis.columns import Columns
from ensembles.analysis.scored import outputs_of
from ensembles.arrays import Floats
from ensembles.methods.adaboost import Boosted
from ensembles.methods.gradient_boosting import BoostedTrees
from ensembles.methods.linear import LinearModel
from ensembles.methods.tree import Forest, TreeModel
from ensembles.model import Committee, Density, Model

Scale = Literal["value", "probability", "log_odds", "logit", "log", "log_density"]

_SCALE_OF_LINK: dict[str, Scale] = {
    "logit": "log_odds",
    "half_logit": "log_odds",
    "softmax": "logit",
    "log": "log",
}


class Shares(Protocol):
    base: Floats
    """[outputs]: the function's value when no column is known."""
    cost: float
    """About the nanoseconds that one row of a batch takes."""

    def of(self, matrix: Floats) -> Floats:
        """[rows, columns, outputs]"""


class _Term(NamedTuple):
    factor: float | Floats
    shares: Shares


class Explainer:
    def __init__(self, model: Model, columns: Columns, background: Floats, as_predicted: bool) -> None:
        """`as_predicted` insists on the scale of the prediction, even where another one is exact."""
        self._columns = columns
        link = _link(model)
        scores = None if as_predicted or link == "identity" else self._of_scores(model)
        self.is_exact = True
        if scores:
            self.scale = _SCALE_OF_LINK[link]
            # One score stands for two classes, and the exponential loss learns half of their log odds.
            factor = {"logit": [-1.0, 1.0], "half_logit": [-2.0, 2.0]}.get(link, [1.0])
            self._terms = [_Term(np.array(factor), scores)]
        else:
            self._terms = self._of_outputs(model, background)
            plain: Scale = "log_density" if isinstance(model, Density) else "value"
            self.scale = "probability" if len(self._terms[0].shares.base) > 1 else plain
        self.base: Floats = np.sum([factor * shares.base for factor, shares in self._terms], axis=0)
        self.cost = sum(shares.cost for _, shares in self._terms)

    def contributions(self, matrix: Floats) -> Floats:
        """[rows, columns, outputs]"""
        total = np.zeros((len(matrix), len(self._columns.names), len(self.base)))
        with np.errstate(all="ignore"):
            for factor, shares in self._terms:
                total += factor * shares.of(matrix)
        return total

    def _of_outputs(self, model: Model, background: Floats) -> list[_Term]:
        terms, others = [], []
        for weight, part in _addends(model, 1.0):
            if _link(part) == "identity" and (shares := self._of_scores(part)):
                terms.append(_Term(weight, shares))
            else:
                others.append((weight, part))
        if not others:
            return terms

        def remainder(matrix: Floats) -> Floats:
            return sum((weight * outputs_of(part, matrix) for weight, part in others), np.zeros(1))

        self.is_exact = False
        cost = sum(part.cost() for _, part in others)
        return [*terms, _Term(1.0, SampledShares(remainder, cost, background, self._columns.of_feature))]

    def _of_scores(self, model: Model) -> Shares | None:
        """Of what the model adds up before its link, if that can be done exactly."""
        if isinstance(model, LinearModel):
            return _LinearShares(model, self._columns)
        if not isinstance(model, TreeModel | Forest | BoostedTrees):
            return None
        weights = model.shares if isinstance(model, Forest) else np.ones(model.grove.n_trees)
        shares = TreeShares(model.grove, weights, self._columns.of_feature)
        if isinstance(model, BoostedTrees):
            shares.base += model.start
        return shares if shares.block_rows else None


class _LinearShares:
    def __init__(self, model: LinearModel, columns: Columns) -> None:
        self._model, self._columns = model, columns
        self.base = model.terms(np.zeros((1, len(columns.of_feature))))[0]
        self.cost = 20 * model.cost() * model.link.n_scores

    def of(self, matrix: Floats) -> Floats:
        return np.add.reduceat(self._model.terms(matrix)[1], self._columns.first_features, axis=1)


def _link(model: Model) -> str:
    if isinstance(model, BoostedTrees):
        return model.link
    if isinstance(model, LinearModel) and model.link.n_classes:
        return "logit" if model.link.n_scores == 1 else "softmax"
    return "identity"


def _addends(model: Model, weight: float) -> Iterator[tuple[float, Model]]:
    """Models whose weighted sum is this one."""
    if isinstance(model, Committee) and _is_plain_average(type(model)):
        for share, member in zip(model.shares.tolist(), model.members, strict=True):
            if share:
                yield from _addends(member, weight * share)
    elif isinstance(model, Boosted) and model.n_classes and model.ballots:
        yield weight, model.ballots
    else:
        yield weight, model


def _is_plain_average(kind: type[Committee]) -> bool:
    return kind.average is Committee.average and kind.predict is Committee.predict
