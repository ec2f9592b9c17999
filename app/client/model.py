from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

import httpx

from .connection import Connection
from .errors import warn
from .files import written_whole
from .resources import ModelInfo
from .sources import Reading, body_of, borrowed, regular_file

if TYPE_CHECKING:
    import polars as pl

    from .scoring import Scored

_Frame = TypeVar("_Frame")
_Path = str | PathLike[str]


@dataclass(frozen=True)
class Model:
    """A served model. Each call is answered by one version, even while an alias moves."""

    _connection: Connection = field(repr=False)
    reference: str

    def describe(self) -> ModelInfo:
        return cast(ModelInfo, self._connection.call("GET", "models", self.reference))

    @property
    def metrics(self) -> dict[str, Any]:
        """Measured on rows that were held out in training."""
        return self.describe()["metrics"]

    @overload
    def predict(self, data: list[dict[str, Any]], **options: Any) -> dict[str, Any]: ...
    @overload
    def predict(self, data: _Path | dict[str, Any], **options: Any) -> "pl.DataFrame": ...
    @overload
    def predict(self, data: _Frame, **options: Any) -> _Frame: ...
    def predict(self, data: Any, *, reading: Reading | None = None, **options: Any) -> Any:
        """A table for a table or a path, and the server's JSON answer for a list of rows.

        `options` are `aggregation`, `members` and `interval`.
        """
        if isinstance(data, list):
            return self._ask("predict", body={"rows": data, **options}, query=reading)
        from . import frames
        from .chunks import Chunks

        chunks = Chunks(self._connection, self.reference, {**(reading or {}), **options})
        is_file = isinstance(data, str | PathLike)
        answer = chunks.send(regular_file(data)) if is_file else chunks.predict(frames.to_arrow(data))
        warn(chunks.warnings)
        return frames.like(data, answer)

    def predict_file(
        self,
        source: _Path,
        output: _Path,
        *,
        keep: Sequence[str] = (),
        reading: Reading | None = None,
        progress: bool = True,
        suffix: str | None = None,
        **options: Any,
    ) -> "Scored":
        """Score a file of any size into another, in the format of its name's suffix, or of `suffix`.

        `keep` names columns to carry through. This alone loads the engine, for its reader.
        """
        from .scoring import ServedScorer, score_file

        scorer = ServedScorer(self._connection, self.reference, options)
        return score_file(scorer, source, output, keep, reading, progress, suffix)

    def explain(self, data: Any, *, reading: Reading | None = None, **options: Any) -> dict[str, Any]:
        """Each column's contribution to each row's prediction."""
        return self._ask("explain", body=body_of(data), query={**(reading or {}), **options})

    def evaluate(self, data: Any, *, reading: Reading | None = None) -> dict[str, Any]:
        """`metrics` on labelled data, with confidence `intervals`, and a constant's as the `baseline`."""
        with borrowed(self._connection, data, reading) as dataset:
            return self._ask("evaluate", body={"dataset": dataset})

    def compare(self, other: "Model | str", data: Any, *, reading: Reading | None = None) -> dict[str, Any]:
        """Whether this model is better than the other on labelled data, by more than noise."""
        reference = other if isinstance(other, str) else other.reference
        with borrowed(self._connection, data, reading) as dataset:
            return self._ask("compare", body={"dataset": dataset, "other": reference})

    def report(self, data: Any = None, *, reading: Reading | None = None) -> dict[str, Any]:
        """Diagnostics, from labelled data or else from the training table."""
        return cast(dict[str, Any], self._report("json", data, reading).json())

    def save_report(self, path: _Path, data: Any = None, *, reading: Reading | None = None) -> None:
        """The same, as a page with plots."""
        with written_whole(path) as file:
            file.write(self._report("html", data, reading).content)

    def promote(self, alias: str = "production") -> "Model":
        """Point the alias at this version, and give the model that follows the alias."""
        info = self.describe()
        self._connection.send(
            "PUT", "models", info["name"], "aliases", alias, body={"version": info["version"]}
        )
        return Model(self._connection, f"{info['name']}@{alias}")

    def download(self, path: _Path) -> Path:
        """The model's file, for `ensembles.Predictor.load`, `ensembles.sklearn.load` or another server."""
        with written_whole(path) as file:
            file.write(self._connection.send("GET", "models", self.reference, "file").content)
        return Path(path)

    def delete(self) -> None:
        """`name:3` deletes that version, and `name@alias` only the alias."""
        name, _, alias = self.reference.partition("@")
        self._connection.send("DELETE", "models", *([name, "aliases", alias] if alias else [self.reference]))

    def _ask(self, route: str, **request: Any) -> dict[str, Any]:
        answer = self._connection.call("POST", "models", self.reference, route, repeatable=True, **request)
        warn(answer["warnings"])
        return cast(dict[str, Any], answer)

    def _report(self, form: str, data: Any, reading: Reading | None) -> httpx.Response:
        with nullcontext() if data is None else borrowed(self._connection, data, reading) as dataset:
            query = {"dataset": dataset, "format": form}
            return self._connection.send("GET", "models", self.reference, "report", query=query)
