"""Random forest: bagged trees that draw their candidate columns afresh at every split."""

from collections.abc import Sequence
from typing import Literal

from pydantic import ConfigDict, Field

from ensembles.context import Context
from ensembles.dataset import Dataset, Shape, Task
from ensembles.learner import Fit
from ensembles.methods.bagging import Bagging
from ensembles.methods.tree import CartParameters, Tree
from ensembles.model import Model
from ensembles.splits import Split


class RandomForest(CartParameters):
    """Deep trees on bootstrap samples, each split chosen among a few random columns."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"method": "random_forest", "n_estimators": 300}]}
    )

    method: Literal["random_forest"] = "random_forest"
    n_estimators: int = Field(100, ge=1, le=10_000)
    """How many trees."""
    bootstrap: bool = True
    """Without it, every tree sees all rows, as is usual with `splitter: random`."""

    def fit(self, data: Dataset, context: Context) -> Model:
        return self._as_bagging(data.task).fit(data, context)

    def fit_validated(self, data: Dataset, context: Context, splits: Sequence[Split] | None = None) -> Fit:
        return self._as_bagging(data.task).fit_validated(data, context, splits)

    def check(self, shape: Shape) -> None:
        super().check(shape)
        self._as_bagging(shape.task).check(shape)

    def work(self, shape: Shape) -> float:
        return self._as_bagging(shape.task).work(shape)

    def _as_bagging(self, task: Task) -> Bagging:
        tree = self.model_dump(exclude={"method", "n_estimators", "bootstrap"})
        if self.max_features is None and self.feature_fraction is None:
            tree |= {"max_features": "sqrt"} if task is Task.CLASSIFICATION else {"feature_fraction": 1 / 3}
        return Bagging(base=Tree(**tree), n_estimators=self.n_estimators, bootstrap=self.bootstrap)
