"""What the services refuse. The engine's own refusals are its `InputError`."""

from typing import ClassVar


class ServiceError(Exception):
    """`code` is stable, and `detail` names the cause and what to do."""

    status: ClassVar[int] = 500
    headers: ClassVar[dict[str, str]] = {}

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail


class Unauthorized(ServiceError):
    status = 401
    headers: ClassVar = {"WWW-Authenticate": "Bearer"}


class Forbidden(ServiceError):
    status = 403


class NotFound(ServiceError):
    status = 404


class NotAcceptable(ServiceError):
    status = 406


class Conflict(ServiceError):
    status = 409


class TooLarge(ServiceError):
    status = 413


class Invalid(ServiceError):
    status = 422


class TooManyRequests(ServiceError):
    status = 429
    headers: ClassVar = {"Retry-After": "5"}


class Unavailable(ServiceError):
    status = 503
    headers: ClassVar = {"Retry-After": "1"}


class StorageFull(ServiceError):
    status = 507


def as_storage_full(error: Exception) -> StorageFull | None:
    """By its words: obstore, polars and PostgreSQL pass on the system's message, and not its number."""
    cause = str(getattr(error, "orig", error))
    if any(words in cause for words in ("No space left on device", "quota exceeded", "disk is full")):
        return StorageFull("storage_full", "The disk is full. Delete datasets or models, or add space.")
    return None
