"""From a request's body to rows and options. The content decides, since clients label it carelessly."""

import re
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from ensembles import InputError
from ensembles.tables import Cells, Limits, ReadOptions, cells_of_rows, parse_json, read_cells

from ..errors import Invalid

Rows = list[dict[str, Any]] | Cells

_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_OBJECT_PER_LINE = re.compile(rb"\}[ \t]*[\r\n]\s*\{")


def read_request(
    body: bytes, query: ReadOptions, known: type[BaseModel], limits: Limits
) -> tuple[Rows, dict[str, Any]]:
    """The rows, and those of the `known` options that the caller has set, in the query or in the body."""
    options = {name: getattr(query, name) for name in query.model_fields_set if name in known.model_fields}
    envelope = _parse_envelope(body)
    if envelope is None:
        return read_cells(body, query, limits), options
    rows = envelope.pop("rows", None)
    if type(rows) is not list or not {dict}.issuperset(map(type, rows)):
        raise Invalid("invalid_request", '`rows` must be a list of objects: {"rows": [{"column": "value"}]}.')
    if envelope:
        options |= known.model_validate(envelope).model_dump(exclude_unset=True)
    if rows and (query.decimal or query.date_order):
        return replace(cells_of_rows(rows, "json", limits), options=query), options
    return rows, options


def _parse_envelope(body: bytes) -> dict[str, Any] | None:
    """The object around `rows`, or None if the body is a table in an upload format."""
    if not _OBJECT.match(body):
        return None
    try:
        document: dict[str, Any] = parse_json(body)
    except InputError:
        if _OBJECT_PER_LINE.search(body):
            return None
        raise
    return document if type(document.get("rows")) in (list, dict) or not _is_table(document) else None


def _is_table(document: dict[str, Any]) -> bool:
    """Plain values are JSON Lines of one row, and lists of cells are columns. Else `rows` was misnamed."""
    lists = [value for value in document.values() if type(value) is list]
    return len(lists) in (0, len(document)) and not any(cells and type(cells[0]) is dict for cells in lists)
