import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class ComitiaError(Exception):
    """The server's refusal, or a job's failure. `code` is stable, and `status` is the HTTP status if any."""

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail, status)
        self.code = code
        self.detail = detail
        self.status = status

    def __str__(self) -> str:
        return self.detail


class Unreachable(ComitiaError):
    """No answer came."""


class ComitiaWarning(UserWarning):
    """A remark of the server's, such as on rows that it skipped or categories that a model never saw."""


def warn(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        warnings.warn(message, ComitiaWarning, stacklevel=3)


@contextmanager
def engine_refusals() -> Iterator[None]:
    """Where the engine runs on this machine, it refuses as the server would."""
    from pydantic import ValidationError

    from ensembles import InputError

    try:
        yield
    except InputError as error:
        raise ComitiaError(error.code, error.message) from None
    except ValidationError as error:
        faults = (f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}." for fault in error.errors())
        raise ComitiaError("invalid_request", " ".join(faults)) from None
