"""Commands that run on the service's own machine, with its `COMITIA_*` settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import ServiceError
from .display import say
from .failures import MISUSED, fail

if TYPE_CHECKING:
    from ..settings import Settings


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8000,
    workers: Annotated[int, typer.Option(min=0, help="Training workers; 0 for an API-only node.")] = 1,
    processes: Annotated[int, typer.Option(min=1, help="API processes that share the port.")] = 1,
) -> None:
    """Start the API and its training workers."""
    from ..launch import serve

    with _settings() as settings:
        serve(settings, host, port, workers, processes)


def worker() -> None:
    """Start one training worker, with no API."""
    from ..names import new_id
    from ..worker.process import run

    with _settings() as settings:
        run(settings, new_id())


def backup(file: Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")]) -> None:
    """Save the datasets, jobs and models as one file."""
    from ..backup import back_up

    with _settings() as settings:
        say(back_up(settings, file))


def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A backup.")]) -> None:
    """Fill an empty store from a backup."""
    from ..backup import restore

    with _settings() as settings:
        say(restore(settings, file))


@contextmanager
def _settings() -> Iterator["Settings"]:
    """A fault in them, or a refusal to go on with them, ends the command."""
    from pydantic import ValidationError

    from ..settings import Settings

    try:
        settings = Settings()
    except ValidationError as error:
        faults = (f"COMITIA_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors())
        fail(" ".join(faults), MISUSED)
    try:
        yield settings
    except ServiceError as error:
        fail(error.detail, MISUSED)
