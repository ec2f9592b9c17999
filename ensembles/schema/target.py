"""What a model predicts."""

from functools import cached_property

import numpy as np

from ensembles.arrays import Floats
from ensembles.dataset import UNSEEN, Task
from ensembles.errors import InputError
from ensembles.model import Label
from ensembles.schema.columns import NumberColumn
from ensembles.schema.levels import Levels
from ensembles.schema.request import Conventions, Request
from ensembles.stored import Stored
from ensembles.tables import Cells
from ensembles.tables.messages import listed
from ensembles.tables.names import find_columns
from ensembles.tables.notation.words import BOOLEAN_WORDS, as_text, column_as_text, is_missing


class Target(Stored):
    name: str | None
    """None for a density."""
    task: Task
    labels: tuple[Label, ...] = ()
    """The classes as they were written, in the order of their values."""

    def encode(self, table: Cells) -> Floats:
        """Each row's value or the position of its class, and NaN where it is missing."""
        if self.name is None:
            return np.zeros(table.n_rows)
        (name,) = find_columns([self.name], table.names, "missing_column", "The table")
        request = Request(table, Conventions(), [name])
        if self.task is Task.REGRESSION:
            return NumberColumn(name=name).encode(request.column(name, "number"), request)[0]
        column = request.column(name, "category")
        classes = request.positions(column, self._positions)
        unknown = np.flatnonzero(classes == UNSEEN)
        if len(unknown):
            if len(written := (~is_missing(column_as_text(column.gather(unknown)))).arg_true()):
                raise InputError(
                    "unknown_label",
                    f"{table.describe(column, int(unknown[written[0]]))}, which is none of the model's "
                    f"classes: {listed(self.labels, 12)}. Leave such rows out.",
                )
            classes[unknown] = np.nan
        return classes

    @cached_property
    def _positions(self) -> Levels:
        texts = [as_text(label) or "" for label in self.labels]
        positions = Levels(texts)
        # A table holds `Y` and `N` as booleans, and other tools write those as 1 and 0.
        truths = [BOOLEAN_WORDS.get(text.lower(), {"0": False, "1": True}.get(text)) for text in texts]
        if truths == [False, True]:
            positions.update({"false": 0.0, "0": 0.0, "true": 1.0, "1": 1.0})
        return positions
