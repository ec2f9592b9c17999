"""Bytes to text, with no guessing."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

from ensembles.errors import InputError
from ensembles.tables.formats.detection import first_bytes

_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@contextmanager
def decoded(file: BinaryIO, encoding: str | None) -> Iterator[tuple[TextIO, str]]:
    """The text with its line ends as they are, and its encoding: a mark's, the given one, or UTF-8."""
    start = first_bytes(file)
    encoding = next((name for mark, name in _MARKS.items() if start.startswith(mark)), encoding or "utf-8")
    name = encoding.removesuffix("-sig")
    text = io.TextIOWrapper(file, encoding, newline="")
    try:
        yield text, name
    except UnicodeError as error:
        raise InputError(
            "invalid_encoding",
            f"The file is not valid {name} on line {_failing_line(file, encoding, error)}. Save it as UTF-8, "
            "or name its encoding: for a file from Excel in Western Europe or the Americas, that is "
            "`encoding=windows-1252`.",
        ) from error
    finally:
        text.detach()


def _failing_line(file: BinaryIO, encoding: str, error: UnicodeError) -> int:
    if not isinstance(error, UnicodeDecodeError):
        return 1
    # The decoder stopped inside the bytes that it had read last.
    left = file.tell() - len(error.object) + error.start
    file.seek(0)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("ignore"), translate=True)
    line = 1
    while left > 0 and (piece := file.read(min(left, 1 << 20))):
        left -= len(piece)
        line += decoder.decode(piece, final=left <= 0).count("\n")
    return line
