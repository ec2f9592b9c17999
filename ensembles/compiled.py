"""The compile policy for every hot loop.

Kernels release the GIL and run on our own threads: numba's `parallel=True` aborts on concurrent calls.
They check no bounds and take NaN seriously, so `fastmath` is limited to reordering.
"""

import hashlib
import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.core import caching
from platformdirs import user_cache_path

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: _Function) -> _Function:
    """A loop that Python calls. It is compiled once per machine and kept on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _KernelCache(function)
    return cast(_Function, dispatcher)


def step(function: _Function) -> _Function:
    """A part of a kernel, which only compiled code can call.

    It allocates nothing, and so it can skip the atomic reference counting of its arrays.
    """
    return cast(_Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, _nrt=False)(function))


def inline(function: _Function) -> _Function:
    """A step that is merged into its callers, so that their constants and registers carry over."""
    options = {**_OPTIONS, "forceinline": True}
    return cast(_Function, numba.njit(**options, no_cpython_wrapper=True, _nrt=False)(function))


def vector_step(function: _Function) -> _Function:
    """A step whose floating-point sums may be reordered, so that they vectorise."""
    options = {**_OPTIONS, "fastmath": _REORDERING}
    return cast(_Function, numba.njit(**options, no_cpython_wrapper=True, _nrt=False)(function))


def cache_folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("comitia"))


@cache
def _fingerprint(package: Path) -> str:
    """numba watches only a kernel's own file, though it compiles in what the kernel calls.

    So a kernel calls steps from its own package alone, and all compiled sources there make up the key.
    """
    sources = [path.read_bytes() for path in sorted(package.glob("*.py"))]
    digest = hashlib.sha256(Path(__file__).read_bytes() + str(numba.config.BOUNDSCHECK).encode())
    for source in sources:
        if b"ensembles.compiled" in source or b"numba" in source:
            digest.update(source)
    return f"{package.name}-{digest.hexdigest()[:16]}"


class _Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
    def get_cache_path(self) -> str:
        return str(cache_folder() / _fingerprint(Path(self._py_file).parent))

    @classmethod
    def from_function(cls, function: Callable[..., Any], _: str) -> "_Locator":
        # The base class insists on a writable folder, which reading a ready cache does not need.
        return cls(function, inspect.getfile(function))


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Storage

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Without a place to write, the next process compiles again; that is slower, but right.
        with suppress(OSError):
            Path(self.cache_path).mkdir(parents=True, exist_ok=True)
            with FileLock(Path(self.cache_path) / "lock"):
                super().save_overload(signature, compiled)
