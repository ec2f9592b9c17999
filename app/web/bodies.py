"""Request bodies, raw or multipart, read within a limit that is checked before and while they arrive."""

import io
from collections.abc import AsyncIterator
from pathlib import PureWindowsPath
from typing import Any, BinaryIO

from anyio import to_thread
from pydantic import ByteSize
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive

from ..errors import Invalid, TooLarge

TEXT = {"schema": {"type": "string"}}
BINARY = {"schema": {"type": "string", "format": "binary"}}
_FORM = {"schema": {"type": "object", "properties": {"file": BINARY["schema"]}, "required": ["file"]}}
_FILE = {"multipart/form-data": _FORM, "application/octet-stream": BINARY}
TABLE_BODY: dict[str, Any] = {"required": True, "content": {"text/csv": TEXT, **_FILE}}
MODEL_BODY: dict[str, Any] = {"required": True, "content": _FILE}

_BLOCK_BYTES = 1 << 20


async def receive_raw(receive: Receive, declared: bytes | str | None, limit: int) -> bytes:
    _check_size(int(declared or 0), limit)
    chunks: list[bytes] = []
    size, more = 0, True
    while more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message.get("body", b""))
        _check_size(size := size + len(chunks[-1]), limit)
        more = message.get("more_body", False)
    return b"".join(chunks)


async def receive_bytes(request: Request, limit: int) -> bytes:
    sink = io.BytesIO()
    await receive_file(request, sink, limit)
    return sink.getvalue()


async def receive_file(request: Request, sink: BinaryIO, limit: int) -> str | None:
    """Write the form's `file`, or else the whole body, to `sink`. Returns the stem of the file's name."""
    _check_size(int(request.headers.get("content-length", 0)), limit)
    content_type, parameters = parse_options_header(request.headers.get("content-type"))
    if content_type.lower() != b"multipart/form-data":
        async for block in _blocks(request, limit):
            await to_thread.run_sync(sink.write, block)
        return None
    try:
        form = _Form(parameters.get(b"boundary", b""), sink)
        async for block in _blocks(request, limit):
            await to_thread.run_sync(form.parser.write, block)
    except FormParserError as error:
        raise _bad_form(f"The multipart body is malformed ({error}).") from None
    return form.finish()


async def _blocks(request: Request, limit: int) -> AsyncIterator[bytes]:
    """Large enough to be worth a thread, so that a slow disk never holds up the event loop."""
    chunks: list[bytes] = []
    size = passed_on = 0
    async for chunk in request.stream():
        _check_size(size := size + len(chunk), limit)
        chunks.append(chunk)
        if size - passed_on >= _BLOCK_BYTES:
            yield b"".join(chunks)
            chunks, passed_on = [], size
    yield b"".join(chunks)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        readable = ByteSize(limit).human_readable(separator=" ")
        raise TooLarge("body_too_large", f"The body is larger than this route's limit of {readable}.")


def _bad_form(cause: str) -> Invalid:
    return Invalid("invalid_form", f"{cause} Send one field, `file`, and put any options in the query.")


class _Form:
    """Streams a form's one file to its place. Starlette would spool it to the system's temporary folder."""

    def __init__(self, boundary: bytes, sink: BinaryIO) -> None:
        self._headers: list[tuple[bytearray, bytearray]] = []
        self._file_name: bytes | None = None
        self._is_complete = False
        self._sink = sink
        self.parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._headers.clear,
                "on_header_begin": lambda: self._headers.append((bytearray(), bytearray())),
                "on_header_field": lambda data, start, end: self._headers[-1][0].extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._headers[-1][1].extend(data[start:end]),
                "on_headers_finished": self._begin_file,
                "on_part_data": self._write,
                "on_end": lambda: setattr(self, "_is_complete", True),
            },
        )

    def finish(self) -> str:
        if self._file_name is None or not self._is_complete:
            raise _bad_form("The multipart body holds no whole file.")
        # Either kind of slash ends a folder's name in a Windows path.
        name = PureWindowsPath(self._file_name.decode(errors="replace").removesuffix(".gz")).stem
        return "".join(filter(str.isprintable, name))[:255]

    def _begin_file(self) -> None:
        headers = {bytes(name.lower()): bytes(value) for name, value in self._headers}
        _, parameters = parse_options_header(headers.get(b"content-disposition"))
        field = parameters.get(b"name", b"").decode(errors="replace")
        if field != "file" or self._file_name is not None:
            raise _bad_form(f"The form has a field too many: {field[:100]!r}.")
        self._file_name = parameters.get(b"filename", b"")

    def _write(self, data: bytes, start: int, end: int) -> None:
        self._sink.write(data[start:end])
