"""From a table and the roles of its columns to what a learner sees."""

from ensembles.preparation.encoding import Prepared, prepare
from ensembles.preparation.roles import Inspection, Roles, inspect

__all__ = ["Inspection", "Prepared", "Roles", "inspect", "prepare"]
