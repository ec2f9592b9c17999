"""The one list of learners. An ensemble's `base` and `members` are typed `AnyLearner`, so methods nest."""

from typing import TYPE_CHECKING, Annotated, Union

from pydantic import Field

from ensembles.learner import Learner
from ensembles.methods.adaboost import AdaBoost
from ensembles.methods.auto import Auto
from ensembles.methods.bagging import Bagging
from ensembles.methods.committee import Committee
from ensembles.methods.gradient_boosting import GradientBoosting
from ensembles.methods.growing_net import GrowingNet
from ensembles.methods.linear import Linear
from ensembles.methods.mixture import Mixture
from ensembles.methods.mixture_of_experts import MixtureOfExperts
from ensembles.methods.model_averaging import ModelAveraging
from ensembles.methods.neural_net import NeuralNet
from ensembles.methods.random_forest import RandomForest
from ensembles.methods.tree import Tree

LEARNERS: tuple[type[Learner], ...] = (
    Auto,
    Tree,
    Linear,
    NeuralNet,
    Bagging,
    RandomForest,
    Committee,
    AdaBoost,
    GradientBoosting,
    GrowingNet,
    MixtureOfExperts,
    Mixture,
    ModelAveraging,
)

if TYPE_CHECKING:
    AnyLearner = Learner
else:
    AnyLearner = Annotated[Union[LEARNERS], Field(discriminator="method")]  # noqa: UP007

for _learner in LEARNERS:
    _learner.model_rebuild()
