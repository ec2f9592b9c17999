"""The one list of learners. An ensemble's `base` and `members` are typed `AnyLearner`, so methods nest."""

from typing import TYPE_CHECKING, Annotated, Union

from pydantic import Field

from ensembles.learner import Learner
from ensembles.methods.bagging import Bagging
from ensembles.methods.gradient_boosting import GradientBoosting
from ensembles.methods.random_forest import RandomForest
from ensembles.methods.tree import Tree

LEARNERS: tuple[type[Learner], ...] = (
    Tree,
    Bagging,
    RandomForest,
    GradientBoosting,
)

if TYPE_CHECKING:
    AnyLearner = Learner
else:
    AnyLearner = Annotated[Union[LEARNERS], Field(discriminator="method")]  # noqa: UP007

for _learner in LEARNERS:
    _learner.model_rebuild()
