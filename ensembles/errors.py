"""What the engine refuses, and why."""


class InputError(ValueError):
    """The caller can fix this: `code` is stable, and the message names the cause and what to do."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class TooLargeError(InputError):
    """The input holds more bytes than a stated limit allows."""


class Cancelled(Exception):
    """The caller asked for the fit to stop."""
