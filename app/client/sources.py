"""Whatever a caller gives as data, on its way to the server."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from .connection import Connection
from .errors import warn
from .resources import Dataset

Reading = Mapping[str, object]
"""Options that override how a file is read, such as `{"decimal": ",", "types": {"zip": "category"}}`."""


def body_of(data: Any) -> bytes | Path | dict[str, object]:
    if isinstance(data, str | PathLike):
        return regular_file(data)
    if isinstance(data, bytes):
        return data
    if isinstance(data, list):
        return {"rows": data}
    from . import frames

    return frames.encode(frames.to_arrow(data))


def regular_file(path: str | PathLike[str]) -> Path:
    """A pipe has no length to declare, and cannot be read again for a retry."""
    file = Path(path).expanduser()
    file.stat()
    if not file.is_file():
        raise OSError(f"{file} is not a regular file. Save the table as one first.")
    return file


def upload(connection: Connection, data: Any, name: str | None, reading: Reading | None) -> Dataset:
    body = body_of(data)
    if name is None and isinstance(body, Path):
        name = "".join(filter(str.isprintable, Path(body.name.removesuffix(".gz")).stem)) or None
    dataset = Dataset.of(
        connection.call("POST", "datasets", body=body, query={**(reading or {}), "name": name})
    )
    warn(dataset.warnings)
    return dataset


@contextmanager
def borrowed(connection: Connection, data: Any, reading: Reading | None) -> Iterator[str]:
    """The id of a dataset. One that is uploaded for this takes no other's name, and is deleted afterwards."""
    if isinstance(data, Dataset):
        yield data.id
        return
    dataset = upload(connection, data, f"temporary-{secrets.token_hex(4)}", reading)
    try:
        yield dataset.id
    finally:
        connection.abandon("DELETE", "datasets", dataset.id)
