"""Trees and boosting runs that are not yet a model, as a journal keeps them."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, GetPydanticSchema

from ensembles.arrays import IntegerVector, Layout, Matrix
from ensembles.stored import Stored
from ensembles.trees.grove import Trees
from ensembles.trees.types import Indices, Singles, Words

_Arrays = tuple[
    IntegerVector,
    Annotated[Words, Layout(np.uint64, 1)],
    Annotated[Singles, Layout(np.float32, 1)],
    Annotated[Indices, Layout(np.uint32, 1)],
    Matrix,
]
SavedTrees = Annotated[
    Trees,
    GetPydanticSchema(lambda _, schema_of: schema_of(Annotated[_Arrays, AfterValidator(Trees._make)])),
]


class SavedBooster(Stored):
    n_rounds: int
    harvests: list[SavedTrees]
    scores: Annotated[Singles, Layout(np.float32, 2)]
