"""A real `comitia serve` on loopback, and the few calls that benchmarks and tests make of it."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Self

import httpx
import polars as pl
import psutil
from obstore.store import LocalStore, S3Store

from benchmarks.backends import Backends

COMITIA = (sys.executable, "-m", "comitia")

TableLike = bytes | str | Path | pl.DataFrame | Mapping[str, Sequence[Any]]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until_answering(url: str, process: subprocess.Popen[bytes], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    with httpx.Client(trust_env=False) as client:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(url).is_success:
                    return
            time.sleep(0.05)
    raise RuntimeError(f"{url} did not come up (exit code {process.poll()})")


def stop_process(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(30)
    finally:
        process.kill()


class Server:
    """`settings` are `COMITIA_*` variables without the prefix; the caller's own are not passed on.
    With `database_url=None, blob_url=None` it keeps to SQLite and a folder, whatever `backends` is.

    `http` is a client rooted at /api/v1. The helpers return parsed answers, and raise on any failure.
    """

    backends: ClassVar[Backends | None] = None
    """If set, every server runs on this PostgreSQL and S3."""

    def __init__(
        self, data_dir: Path, workers: int = 1, command: Sequence[str] = COMITIA, **settings: object
    ) -> None:
        port = free_port()
        self.data_dir = data_dir
        self.url = f"http://127.0.0.1:{port}"
        self.command = [*command, "serve", "--port", str(port), "--workers", str(workers)]
        self.environment = {
            **{
                name: value for name, value in os.environ.items() if not name.startswith(("COMITIA_", "AWS_"))
            },
            **(self.backends.variables(data_dir) if self.backends else {}),
            **{
                f"COMITIA_{name.upper()}": "" if value is None else str(value)
                for name, value in settings.items()
            },
            "COMITIA_DATA_DIR": str(data_dir),
        }

    def start(self) -> Self:
        """Also starts it again after `stop`, on the same port and data."""
        self.data_dir.mkdir(parents=True, exist_ok=True)
        self.http = httpx.Client(base_url=f"{self.url}/api/v1", timeout=660, trust_env=False)
        self.process = subprocess.Popen(self.command, env=self.environment, cwd=self.data_dir)
        try:
            wait_until_answering(f"{self.url}/health/ready", self.process)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self) -> None:
        self.http.close()
        stop_process(self.process)

    __enter__ = start

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start_worker(self) -> subprocess.Popen[bytes]:
        """A `comitia worker` with the same settings, which the caller stops."""
        return subprocess.Popen([*COMITIA, "worker"], env=self.environment, cwd=self.data_dir)

    def descendants(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children(recursive=True)

    def trainers(self) -> list[psutil.Process]:
        """They are the server's only grandchildren, and their parents are its workers."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                found += child.children()
        return found

    @property
    def blobs(self) -> LocalStore | S3Store:
        url = self.environment.get("COMITIA_BLOB_URL") or (self.data_dir / "blobs").as_uri()
        return (
            self.backends.s3.store(url)
            if self.backends and url.startswith("s3:")
            else LocalStore.from_url(url)
        )

    def stored(self, folder: str = "") -> set[str]:
        """The keys of the blobs below a folder, such as `models`."""
        return {blob["path"] for blob in self.blobs.list(folder).collect()}

    def upload(self, table: TableLike, **options: object) -> dict[str, Any]:
        """A file's bytes, text or path, or else columns, which are sent as CSV."""
        if isinstance(table, Path):
            with table.open("rb") as file:
                return parsed(self.http.post("/datasets", content=file, params=options))
        content = table if isinstance(table, bytes | str) else pl.DataFrame(table, strict=False).write_csv()
        return parsed(self.http.post("/datasets", content=content, params=options))

    def train(self, dataset: str, target: str | None, **fields: object) -> dict[str, Any]:
        """The job, once it has succeeded."""
        request = {"dataset": dataset, "target": target, **fields}
        job = parsed(self.http.post("/jobs", json=request, params={"wait": 600}))
        if job["status"] != "succeeded":
            raise RuntimeError(f"The job is {job['status']}: {job['error']}")
        return job

    def fit(self, table: TableLike, target: str | None, **fields: object) -> str:
        """Upload and train; returns the model's reference."""
        return self.train(self.upload(table)["id"], target, **fields)["model"]

    def predict(self, model: str, rows: Sequence[Mapping[str, Any]], **options: object) -> dict[str, Any]:
        return parsed(self.http.post(f"/models/{model}/predict", json={"rows": rows, **options}))


@contextmanager
def temporary_server(workers: int = 1, **settings: object) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder), workers, **settings) as server:
        yield server


def parsed(response: httpx.Response) -> dict[str, Any]:
    if not response.is_success:
        raise RuntimeError(f"{response.request.url} answered {response.status_code}: {response.text}")
    return response.json()
