"""The one place where input is read: files, frames and JSON become tables, and answers become files."""

from ensembles.tables.answers import MEDIA_TYPES, write_frame
from ensembles.tables.cells import Cells, Reading
from ensembles.tables.evidence import first_two_way, proven_date_order, proven_marks
from ensembles.tables.formats.memory import cells_of_rows
from ensembles.tables.formats.records import parse_json
from ensembles.tables.limits import LIMITS, Limits
from ensembles.tables.options import ColumnType, ReadOptions
from ensembles.tables.reading import as_cells, as_table, read_batches, read_cells, read_table
from ensembles.tables.table import ColumnSummary, Table

__all__ = [
    "LIMITS",
    "MEDIA_TYPES",
    "Cells",
    "ColumnSummary",
    "ColumnType",
    "Limits",
    "ReadOptions",
    "Reading",
    "Table",
    "as_cells",
    "as_table",
    "cells_of_rows",
    "first_two_way",
    "parse_json",
    "proven_date_order",
    "proven_marks",
    "read_batches",
    "read_cells",
    "read_table",
    "write_frame",
]
