"""What a caller may say about a file, in place of what would be inferred."""

from typing import Any, Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field, field_validator

Format = Literal["csv", "parquet", "arrow", "xlsx", "json", "jsonl"]
ColumnType = Literal["number", "category", "boolean", "datetime"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "pipe": "|"}


class ReadOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    format: Format | None = None
    """Left out, the file's first bytes tell. `csv` covers every separator."""
    separator: str | None = None
    """One character, or `tab`, `comma`, `semicolon`, `space` or `pipe`."""
    decimal: DecimalMark | None = None
    """The decimal mark, which settles numbers such as `1.234` and `1,234`."""
    encoding: str | None = None
    """Such as `windows-1252`. Left out, it is what a byte-order mark says, or else UTF-8."""
    date_order: DateOrder | None = None
    """The order of day, month and year, which settles dates such as `01/02/2024`."""
    sheet: str | None = None
    """The name of a workbook's sheet. Left out, it is the first one that holds a table."""
    header_line: int | None = Field(default=None, ge=0, le=10_000)
    """The line that holds the column names, counted from 1; 0 if there is none."""
    types: dict[str, ColumnType] = Field(default_factory=dict)
    """Column types, as `zip:category,price:number` or as a JSON object."""

    @field_validator("separator")
    @classmethod
    def _check_separator(cls, separator: str | None) -> str | None:
        if separator is not None:
            separator = _SEPARATOR_NAMES.get(separator, separator)
            if (
                len(separator) != 1
                or not separator.isascii()
                or separator.isalnum()
                or separator in '"\r\n\0'
            ):
                raise ValueError("expected one punctuation mark, `tab` or `space`")
        return separator

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        if encoding is not None:
            try:
                b"    ".decode(encoding, "ignore")
            except (LookupError, ValueError):
                raise ValueError("expected the name of an encoding, such as `windows-1252`") from None
        return encoding

    @field_validator("types", mode="before")
    @classmethod
    def _parse_types(cls, types: Any) -> Any:
        if not isinstance(types, str):
            return {} if types is None else types
        if types.lstrip().startswith("{"):
            return orjson.loads(types)
        pairs = (pair.rpartition(":") for pair in types.split(",") if pair.strip())
        return {name.strip(): kind.strip() for name, _, kind in pairs}


NO_OPTIONS = ReadOptions()
