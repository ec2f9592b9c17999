"""Answers as files."""

import io

import polars as pl

from ensembles.errors import InputError

MEDIA_TYPES = {
    "text/csv": "csv",
    "application/vnd.apache.arrow.stream": "arrow_stream",
    "application/vnd.apache.arrow.file": "arrow_file",
    "application/vnd.apache.parquet": "parquet",
    "application/x-parquet": "parquet",
}
"""What `write_frame` writes."""

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_SIGNED_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def write_frame(frame: pl.DataFrame, media_type: str) -> bytes:
    buffer = io.BytesIO()
    match MEDIA_TYPES.get(media_type):
        case "csv":
            _write_csv(frame, buffer)
        case "arrow_stream":
            frame.write_ipc_stream(buffer, compat_level=pl.CompatLevel.oldest())
        case "arrow_file":
            frame.write_ipc(buffer, compat_level=pl.CompatLevel.oldest())
        case "parquet":
            frame.write_parquet(buffer, compression="snappy")
        case _:
            raise InputError("not_acceptable", f"Answers come as JSON or as {', '.join(MEDIA_TYPES)}.")
    return buffer.getvalue()


def _write_csv(frame: pl.DataFrame, buffer: io.BytesIO) -> None:
    """Semicolons and tabs get quotes too, or a spreadsheet that splits at them could find a formula."""
    header = pl.DataFrame([_inert(pl.Series(frame.columns, dtype=pl.String))]).transpose()
    plain_names = not any(mark in name for name in frame.columns for mark in ";\t")
    header.write_csv(buffer, include_header=False, quote_style="necessary" if plain_names else "always")
    columns = [_inert(column.alias(str(position))) for position, column in enumerate(frame)]
    plain = not any(column.dtype == pl.String and column.str.contains("[;\t]").any() for column in columns)
    pl.DataFrame(columns).write_csv(
        buffer, include_header=False, quote_style="necessary" if plain else "non_numeric"
    )


def _inert(column: pl.Series) -> pl.Series:
    """A leading apostrophe keeps text from running as a spreadsheet formula."""
    if column.dtype.is_nested():
        encoded = column.to_frame("v").select(pl.struct("v").struct.json_encode()).to_series()
        return encoded.str.strip_prefix('{"v":').str.strip_suffix("}").alias(column.name)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(risky, text).alias(column.name) if risky.any() else text
