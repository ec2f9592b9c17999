"""Warnings and refusals go to standard error as sentences, with an exit code that a script can act on."""

import signal
import warnings
from collections.abc import Callable
from functools import wraps
from typing import NoReturn

import typer

from .display import note

REFUSED, MISUSED, UNREACHABLE = 1, 2, 3

_NO_SERVER = (
    "Start one with `comitia serve`, or name another with --url or COMITIA_URL. "
    "`comitia train --offline` and `comitia predict MODEL.comitia` need no server."
)


def fail(message: str, code: int) -> NoReturn:
    note(f"Error: {message}")
    raise typer.Exit(code)


def reporting_failures(command: Callable[..., None]) -> Callable[..., None]:
    """For a command that is a client."""

    @wraps(command)
    def run(**arguments: object) -> None:
        from ..client import ComitiaError, ComitiaWarning, Unreachable

        # As with Ctrl-C, a job is cancelled and a draft of the output is removed.
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with warnings.catch_warnings(action="default", category=ComitiaWarning):
                warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
                command(**arguments)
        except Unreachable as error:
            fail(f"{error} {_NO_SERVER}", UNREACHABLE)
        except BrokenPipeError:
            raise
        except ComitiaError as error:
            fail(f"{error}{' The command line sends COMITIA_API_KEY.' * (error.status == 401)}", REFUSED)
        except OSError as error:
            fail(str(error), REFUSED)
        finally:
            signal.signal(signal.SIGTERM, previous)

    return run
