"""What a model remembers of its table, and the one encoder that turns rows into its matrix."""

from ensembles.schema.columns import BooleanColumn, CategoryColumn, Column, DateColumn, NumberColumn
from ensembles.schema.inputs import Encoded, Schema
from ensembles.schema.target import Target

__all__ = [
    "BooleanColumn",
    "CategoryColumn",
    "Column",
    "DateColumn",
    "Encoded",
    "NumberColumn",
    "Schema",
    "Target",
]
