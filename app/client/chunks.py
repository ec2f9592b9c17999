"""A table of any size, answered piece by piece by one version of a model."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from . import frames
from .connection import Connection
from .errors import ComitiaError

_CHUNK_BYTES, _CHUNK_ROWS = 16 << 20, 100_000
_TOO_MUCH = ("too_many_cells", "answer_too_large")
# The last, since a message may quote the caller's values before it.
_ROW = re.compile(r"(?<= in )row (\d+)(?!.* in row \d)", re.DOTALL)


@dataclass
class Chunks:
    connection: Connection
    model: str
    """Whatever reference is given, the first answer replaces it with its own version."""
    options: Mapping[str, object]
    warnings: list[str] = field(default_factory=list)
    _most_rows: int = _CHUNK_ROWS

    def predict(
        self, table: pa.Table, place: Callable[[int], str] = lambda row: f"row {row + 1}"
    ) -> pa.Table:
        """`place` says where the caller finds a row of this table, for an error to name."""
        answers: list[pa.Table] = []
        start, fitting = 0, _CHUNK_BYTES * len(table) // (table.get_total_buffer_size() + 1) + 1
        while start < len(table) or not answers:
            chunk = table.slice(start, min(fitting, self._most_rows))
            try:
                answers.append(self.send(frames.encode(chunk)))
                start += len(chunk)
            except ComitiaError as error:
                if len(chunk) > 1 and (error.status == 413 or error.code in _TOO_MUCH):
                    self._most_rows = len(chunk) // 2
                    continue
                if found := _ROW.search(error.detail):
                    detail = _replaced(found, place(start + int(found[1]) - 1))
                    raise ComitiaError(error.code, detail, error.status) from None
                raise
        return pa.concat_tables(answers)

    def send(self, body: bytes | Path) -> pa.Table:
        response = self.connection.send(
            *("POST", "models", self.model, "predict"),
            body=body,
            query=self.options,
            headers={"Accept": frames.ARROW},
            repeatable=True,
        )
        self.model = response.headers["comitia-model"]
        self.warnings += json.loads(response.headers["comitia-warnings"])
        return frames.decode(response.content)


def _replaced(found: re.Match[str], text: str) -> str:
    return found.string[: found.start()] + text + found.string[found.end() :]
