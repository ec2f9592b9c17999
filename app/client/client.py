import os
import secrets
from collections.abc import Mapping
from os import PathLike
from typing import Any, Protocol, Self, cast

from . import sources
from .connection import Connection
from .errors import ComitiaError, warn
from .model import Model
from .progress import progress_bar
from .resources import Dataset, Job, ModelInfo
from .sources import Reading

DEFAULT_URL = "http://127.0.0.1:8000"


class Exportable(Protocol):
    """The engine's `Predictor`, or one of its scikit-learn estimators."""

    def to_bytes(self) -> bytes: ...


class Client:
    """`url` and `api_key` default to `COMITIA_URL` and `COMITIA_API_KEY`.

    One request may take `timeout` seconds. One that is safe to repeat is repeated for `patience` seconds.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, timeout: float = 600, patience: float = 60
    ) -> None:
        url = url or os.environ.get("COMITIA_URL") or DEFAULT_URL
        self._connection = Connection(url, api_key or os.environ.get("COMITIA_API_KEY"), timeout, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def train(
        self,
        data: Any,
        target: str | None = None,
        *,
        reading: Reading | None = None,
        progress: bool = True,
        **fields: Any,
    ) -> Model:
        """`submit` and then `wait`. Interrupting it cancels the job."""
        job = self.submit(data, target, reading=reading, **fields)
        try:
            return self.wait(job["id"], progress=progress)
        except KeyboardInterrupt:
            self._connection.abandon("POST", "jobs", job["id"], "cancel")
            raise

    def submit(
        self, data: Any, target: str | None = None, *, reading: Reading | None = None, **fields: Any
    ) -> Job:
        """Start training on a path, a table in memory or a `Dataset`.

        `fields` are a job's: `name`, `learner`, `task`, `ignore`, `weight`, `seed`, `time_limit`,
        `validation` and `threshold`. A `learner` is a method's name, a dict, or one of the engine's learners.
        """
        if isinstance(fields.get("learner"), str):
            fields["learner"] = {"method": fields["learner"]}
        dataset = data if isinstance(data, Dataset) else self.upload(data, reading=reading)
        request: Mapping[str, object] = {"dataset": dataset.id, "target": target, **fields}
        key = {"Idempotency-Key": secrets.token_hex(16)}
        try:
            return cast(
                Job, self._connection.call("POST", "jobs", body=request, headers=key, repeatable=True)
            )
        except ComitiaError:
            if dataset is not data:
                self._connection.abandon("DELETE", "datasets", dataset.id)
            raise

    def wait(self, job: str, *, progress: bool = True) -> Model:
        """The model of the job with this id. A job that fails or is cancelled raises `ComitiaError`."""
        with progress_bar(progress) as show:
            while (state := self.job(job, wait=0.25 if progress else 20))["status"] in ("queued", "running"):
                show(
                    "Training" if state["status"] == "running" else "Waiting for a worker", state["progress"]
                )
        if state["model"] is None:
            raise ComitiaError(
                **state["error"] or {"code": "cancelled", "detail": f"Job {job} was cancelled."}
            )
        warn(state["warnings"])
        return self.model(state["model"])

    def job(self, job: str, wait: float = 0) -> Job:
        return cast(Job, self._connection.call("GET", "jobs", job, query={"wait": wait}))

    def jobs(self, status: str | None = None) -> list[Job]:
        return list(self._connection.pages("jobs", status=status))

    def cancel(self, job: str) -> Job:
        return cast(Job, self._connection.call("POST", "jobs", job, "cancel", repeatable=True))

    def upload(self, data: Any, name: str | None = None, *, reading: Reading | None = None) -> Dataset:
        return sources.upload(self._connection, data, name, reading)

    def dataset(self, reference: str) -> Dataset:
        """By its id, or by its name for the newest upload of that name."""
        return Dataset.of(self._connection.call("GET", "datasets", reference))

    def datasets(self) -> list[Dataset]:
        return list(map(Dataset.of, self._connection.pages("datasets")))

    def delete_dataset(self, dataset: str) -> None:
        """By its id."""
        self._connection.send("DELETE", "datasets", dataset)

    def model(self, reference: str) -> Model:
        """`name` follows the newest version, `name@alias` follows the alias, and `name:3` stays."""
        return Model(self._connection, reference)

    def models(self, name: str | None = None) -> list[ModelInfo]:
        """One for each version, newest first."""
        return list(self._connection.pages("models", name=name))

    def upload_model(self, model: Exportable | str | PathLike[str], name: str | None = None) -> Model:
        """Serve a model file, a `Predictor` or a fitted estimator of `ensembles.sklearn`."""
        body = sources.regular_file(model) if isinstance(model, str | PathLike) else model.to_bytes()
        return self.model(self._connection.call("POST", "models", body=body, query={"name": name})["model"])
