"""Tables in memory travel as Arrow, and answers come back in the caller's own kind of table."""

import sys
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pyarrow import ipc

ARROW = "application/vnd.apache.arrow.stream"


def to_arrow(data: Any) -> pa.Table:
    if _is_a(data, "pandas", "DataFrame"):
        return pa.table([_column(column) for _, column in data.items()], list(map(str, data.columns)))
    if _is_a(data, "polars", "LazyFrame"):
        return to_arrow(data.collect())
    if _is_a(data, "polars", "DataFrame"):
        # A slice of the newer kind of text column would still be sent with the text of every row.
        return data.to_arrow(compat_level=sys.modules["polars"].CompatLevel.oldest())
    if _is_a(data, "numpy", "ndarray") and data.ndim == 2:
        return to_arrow({f"x{position}": column for position, column in enumerate(data.T)})
    if isinstance(data, Mapping):
        return pa.table(list(map(_column, data.values())), list(map(str, data)))
    if hasattr(data, "__arrow_c_stream__"):
        return pa.table(data)
    raise TypeError(
        "Expected a path, a data frame, a dict of columns, a list of rows or a 2-D array, "
        f"not {type(data).__name__}."
    )


def like(data: Any, answer: pa.Table) -> Any:
    """pandas for pandas, with its index; Arrow for Arrow; and polars for all else."""
    if _is_a(data, "pandas", "DataFrame"):
        return answer.to_pandas().set_axis(data.index)
    if isinstance(data, pa.Table):
        return answer
    import polars as pl

    return pl.DataFrame(answer)


def encode(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def decode(content: bytes) -> pa.Table:
    return ipc.open_stream(content).read_all()


def _is_a(data: object, module: str, name: str) -> bool:
    """Without importing a library that the caller does not use."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _column(values: Any) -> pa.Array:
    """A mixture of kinds becomes text, which the server reads as it would a CSV file's."""
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise TypeError("A dict must hold a list for each column. For one row, send a list of one dict.")
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if _is_missing(value) else str(value) for value in values], pa.large_string())


def _is_missing(value: object) -> bool:
    try:
        return not pa.scalar(value, from_pandas=True).is_valid
    except (pa.ArrowException, OverflowError):
        return False
