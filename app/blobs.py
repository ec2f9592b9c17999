"""Tables and model files, in a folder or a bucket. A blob is written once, before the row that names it."""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from .errors import ServiceError, Unavailable, as_storage_full
from .settings import Settings

_ABANDONED_SECONDS = 24 * 3600

logger = logging.getLogger(__name__)


class Blobs:
    """A store that fails raises `Unavailable` or `StorageFull`."""

    def __init__(self, settings: Settings) -> None:
        self._store = _open(settings.blob_url or (settings.data_dir / "blobs").as_uri())
        self._folder = self._store.prefix if isinstance(self._store, LocalStore) else None
        self._scratch = settings.data_dir / "scratch"
        self._scratch.mkdir(parents=True, exist_ok=True)

    def put(self, key: str, content: bytes | Path, durable: bool = True) -> None:
        """Once this returns, a `durable` blob survives a power cut."""
        with _explaining_failure():
            self._store.put(key, content)
            # obstore renames a local file into place, but does not flush it.
            if durable and self._folder and os.name == "posix":
                for part in (Path(key), *Path(key).parents):
                    descriptor = os.open(self._folder / part, os.O_RDONLY)
                    try:
                        os.fsync(descriptor)
                    finally:
                        os.close(descriptor)

    def get(self, key: str) -> bytes:
        """Raises `FileNotFoundError` for a key that is not there."""
        with _explaining_failure(unless=FileNotFoundError):
            return self._store.get(key).bytes().to_bytes()

    def source(self, key: str) -> Path | bytes:
        """For a reader that takes either, which spares a copy of a local file."""
        return self._folder / key if self._folder else self.get(key)

    def listing(self, folder: str) -> list[tuple[str, datetime]]:
        """Each key below the folder, and when it was stored."""
        with _explaining_failure():
            return [(blob["path"], blob["last_modified"]) for blob in self._store.list(folder).collect()]

    def check(self) -> None:
        """Unlike a `get`, a listing tells a missing bucket from a missing key."""
        self.listing("absent")

    def discard(self, *keys: str) -> None:
        """No row names the blobs any more, so a failure costs only space."""
        try:
            with suppress(FileNotFoundError):
                self._store.delete(keys)
        except (BaseError, OSError) as error:
            logger.warning("Could not delete the blob %s: %s", keys[0], error)

    def discard_folder(self, folder: str) -> None:
        if self._folder:
            shutil.rmtree(self._folder / folder, ignore_errors=True)
        else:
            with suppress(ServiceError):
                self.discard(*(key for key, _ in self.listing(folder)))

    def sweep_unfinished(self, folder: str, cutoff: datetime) -> None:
        """A local put that was killed leaves a file named `key#1`, which no listing shows."""
        for path in (self._folder / folder).rglob("*#*") if self._folder else ():
            with suppress(OSError):
                if path.stat().st_mtime < cutoff.timestamp():
                    path.unlink()

    @contextmanager
    def discarding_on_error(self, key: str) -> Iterator[None]:
        try:
            yield
        except Exception:
            self.discard(key)
            raise

    @contextmanager
    def scratch_file(self) -> Iterator[Path]:
        """A path in the data folder, because the system's temporary folder may be in memory."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield Path(folder) / "content"

    def sweep_scratch(self) -> None:
        """Remove what killed processes left behind."""
        for path in sorted(self._scratch.rglob("*"), reverse=True):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.rmdir() if path.is_dir() else path.unlink()


def _open(url: str) -> LocalStore | S3Store:
    if url.startswith("file:"):
        return LocalStore.from_url(url, mkdir=True)
    # By default a whole download must end within 30 s, and a store that is down is tried for three minutes.
    return S3Store.from_url(
        url,
        client_options={
            "timeout": "1h",
            "read_timeout": "20s",
            "connect_timeout": "3s",
            # These options replace those that obstore would read from the environment.
            "allow_http": os.environ.get("AWS_ALLOW_HTTP", "").lower() in ("true", "1"),
        },
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
    )


@contextmanager
def _explaining_failure(unless: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    try:
        yield
    except unless:
        raise
    except (BaseError, OSError) as error:
        logger.warning("The blob store failed: %s", str(error).partition("\n")[0])
        detail = "The blob store is not available. Try again shortly; the log has the cause."
        raise as_storage_full(error) or Unavailable("storage_unavailable", detail) from error
