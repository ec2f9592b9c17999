"""The one list of learners. An ensemble's `base` and `members` are typed `AnyLearner`, so methods nest."""

from typing import TYPE_CHECKING, Annotated, Union

from pydantic import Field

from ensembles.learner import Learner

LEARNERS: tuple[type[Learner], ...] = ()

if TYPE_CHECKING:
    AnyLearner = Learner
else:
    AnyLearner = Annotated[Union[LEARNERS], Field(discriminator="method")]  # noqa: UP007

for _learner in LEARNERS:
    _learner.model_rebuild()
