"""The model file: a zip of a JSON manifest and `.npy` arrays, each under the zip's own checksum."""

import io
import json
import math
import zipfile
import zlib
from tokenize import TokenError
from typing import Any, TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic import ValidationError

from ensembles.errors import InputError
from ensembles.stored import Stored

FORMAT_VERSION = 1
_FORMAT_NAME = "comitia-model"
_MANIFEST = "manifest.json"

_Root = TypeVar("_Root", bound=Stored)


def pack(root: Stored) -> bytes:
    """Equal objects give equal bytes."""
    arrays: list[NDArray[Any]] = []
    content = root.model_dump(mode="json", context=arrays)
    manifest = {"format": _FORMAT_NAME, "version": FORMAT_VERSION, "arrays": len(arrays), "content": content}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
        for position, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{position}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)
    return buffer.getvalue()


def unpack(content: bytes, root: type[_Root]) -> _Root:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # Members are stored as they are, so a file never grows in memory beyond its own size.
            if sum(member.file_size for member in archive.infolist()) > len(content):
                raise ValueError("it is compressed")
            manifest = json.loads(archive.read(_MANIFEST))
            _check_version(manifest)
            arrays = [_read_array(archive.read(f"{position}.npy")) for position in range(manifest["arrays"])]
        return root.model_validate(manifest["content"], context=arrays)
    except InputError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        raise invalid_file(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except _DAMAGE as error:
        raise invalid_file(str(error)) from error


# What zipfile, json, numpy and a validator that indexes its arrays raise on damaged input.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(SyntaxError, TokenError, LookupError, ArithmeticError, TypeError, ValueError),
)


def invalid_file(cause: str) -> InputError:
    return InputError(
        "invalid_model_file",
        f"This is not a whole Comitia model file ({cause}). Download or save the model again.",
    )


def _check_version(manifest: dict[str, Any]) -> None:
    if manifest["format"] != _FORMAT_NAME:
        raise ValueError("its manifest names another format")
    if manifest["version"] != FORMAT_VERSION:
        raise InputError(
            "unsupported_model_version",
            f"The model file has format version {manifest['version']}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade Comitia to open it.",
        )


def _read_array(member: bytes) -> NDArray[Any]:
    """Unlike `numpy.load`, this allocates nothing on the word of the header."""
    stream = io.BytesIO(member)
    npy.read_magic(stream)
    shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
    if fortran_order or dtype.kind not in "biuf":
        raise ValueError("an array holds something other than rows of numbers")
    return np.frombuffer(member, dtype, math.prod(shape), stream.tell()).reshape(shape).copy()
