"""What kind of file this is, by its first bytes. A name or a media type is too often wrong."""

import bz2
import errno
import gzip
import io
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, BinaryIO, cast

from ensembles.errors import InputError
from ensembles.tables.limits import MIB, Limits
from ensembles.tables.messages import listed
from ensembles.tables.options import Format

ARROW_FILE = b"ARROW1"
_ZIP = b"PK\x03\x04"
_FORMATS: dict[bytes, Format] = {
    b"PAR1\x15": "parquet",
    ARROW_FILE + b"\0\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    _ZIP: "xlsx",
}
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "a workbook in the old xls format, or one with a password",
    b"%PDF-": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"SQLite format 3\0": "an SQLite database",
    b"\x93NUMPY": "a NumPy array",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"7z\xbc\xaf": "a 7z archive",
}
_ADVICE = "Send CSV (gzipped if you like), Parquet, Arrow, xlsx, JSON or JSON Lines."
_JSON_START = re.compile(r'\[\s*(?:[{\[\]]|$)|\{\s*(?:["}\']|$)|\[[^\]\n]*(?:\]\s*$|\n)')
ZIP_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def first_bytes(file: BinaryIO) -> bytes:
    file.seek(0)
    start = file.read(16)
    file.seek(0)
    return start


def detect_format(file: BinaryIO) -> Format | None:
    """None for text."""
    start = first_bytes(file)
    for signature, what in _FOREIGN.items():
        if start.startswith(signature):
            raise InputError("unsupported_format", f"The file is {what}. {_ADVICE}")
    return next((form for signature, form in _FORMATS.items() if start.startswith(signature)), None)


def looks_like_json(start: str) -> bool:
    """A CSV header may begin with a bracket too, as in `[kg],[m]`. JSON under a comment is still JSON."""
    return _JSON_START.match(re.sub(r"^((//|#|```).*\s+)+", "", start)) is not None


def check_is_text_table(start: str) -> None:
    if re.match(r"(?i)<(!doctype|html|\?xml|table)", start):
        raise InputError("unsupported_format", f"The file is an HTML or XML page. {_ADVICE}")
    if "\0" in start.partition("\n")[0]:
        raise InputError(
            "unsupported_format",
            "Line 1 holds NUL bytes, so the file is binary, or UTF-16 without a byte-order mark. "
            f"For the latter, give `encoding=utf-16-le`. {_ADVICE}",
        )


@contextmanager
def unpacked(file: BinaryIO, limits: Limits) -> Iterator[tuple[BinaryIO, str | None]]:
    """The file's content, and the name of the compression that it was under."""
    size = file.seek(0, io.SEEK_END)
    limits.check_bytes(size)
    start = first_bytes(file)
    name = next((name for name, (signature, _) in _COMPRESSIONS.items() if re.match(signature, start)), None)
    if name is None:
        yield file, None
        return
    with tempfile.TemporaryFile() as content:
        try:
            stream = _COMPRESSIONS[name][1](file)
            while stream is not None and (piece := stream.read(MIB)):
                limits.check_unpacked(content.tell() + len(piece), size)
                content.write(piece)
        except InputError:
            raise
        except ZIP_DAMAGE as error:
            # An error number means that our disk failed, and not the file.
            if getattr(error, "errno", None) not in (None, errno.EINVAL):
                raise
            raise InputError(
                "invalid_file", f"The {name} file is damaged or cut short ({error}). Send it again."
            ) from error
        yield (file, None) if stream is None else (cast(BinaryIO, content), name)


def _only_member(file: BinaryIO) -> IO[bytes] | None:
    """None for a workbook, which is a zip file too."""
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
    if "xl/workbook.xml" in names:
        return None
    if {"[Content_Types].xml", "mimetype"} & set(names):
        raise InputError("unsupported_format", f"The file is an office document, but not xlsx. {_ADVICE}")
    if len(names) != 1:
        raise InputError(
            "unsupported_format", f"The zip file holds {listed(names) or 'nothing'}. Send one table."
        )
    return archive.open(names[0])


_COMPRESSIONS: dict[str, tuple[bytes, Callable[[BinaryIO], IO[bytes] | io.BufferedIOBase | None]]] = {
    "gzip": (b"\x1f\x8b", lambda file: gzip.GzipFile(fileobj=file, mode="rb")),
    "bzip2": (b"BZh[1-9]1AY&SY", bz2.BZ2File),
    "xz": (b"\xfd7zXZ", lzma.LZMAFile),
    "zip": (_ZIP, _only_member),
}
