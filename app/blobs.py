"""Tables and model files, in a folder or a bucket. A blob is written once, before the row that names it."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import LocalStore, from_url

from .settings import Settings

_ABANDONED_SECONDS = 24 * 3600

logger = logging.getLogger(__name__)


class Blobs:
    def __init__(self, settings: Settings) -> None:
        url = settings.blob_url or (settings.data_dir / "blobs").as_uri()
        self._store = from_url(url, mkdir=True) if url.startswith("file:") else from_url(url)
        self._folder = self._store.prefix if isinstance(self._store, LocalStore) else None
        self._scratch = settings.data_dir / "scratch"
        self._scratch.mkdir(parents=True, exist_ok=True)

    def put(self, key: str, content: bytes | Path) -> None:
        """Once this returns, the blob survives a power cut."""
        self._store.put(key, content)
        # obstore renames a local file into place, but does not flush it.
        if self._folder and os.name == "posix":
            for part in (Path(key), *Path(key).parents):
                descriptor = os.open(self._folder / part, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def get(self, key: str) -> bytes:
        """Raises `FileNotFoundError` for a key that is not there."""
        return self._store.get(key).bytes().to_bytes()

    def source(self, key: str) -> Path | bytes:
        """For a reader that takes either, which spares a copy of a local file."""
        return self._folder / key if self._folder else self.get(key)

    def discard(self, key: str) -> None:
        """No row names the blob any more, so a failure costs only space."""
        try:
            with suppress(FileNotFoundError):
                self._store.delete(key)
        except (BaseError, OSError) as error:
            logger.warning("Could not delete the blob %s: %s", key, error)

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
