"""Output that appears whole or not at all."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import IO

STANDARD_OUTPUT = "-"


@contextmanager
def written_whole(destination: str | PathLike[str]) -> Iterator[IO[bytes]]:
    """If the block fails, whatever was at the destination stays."""
    path = Path(destination).expanduser()
    if destination == STANDARD_OUTPUT or (path.exists() and not path.is_file()):
        # A device or a pipe cannot be replaced.
        stream = nullcontext(sys.stdout.buffer) if destination == STANDARD_OUTPUT else path.open("wb")
        with stream as sink, tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            shutil.copyfileobj(spool, sink)
            sink.flush()
        return
    path = path.resolve()
    path.parent.stat()
    draft = path.with_name(f".comitia-{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
