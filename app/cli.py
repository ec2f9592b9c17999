"""The command line. Each command imports what it needs, so that `--help` is instant."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from .settings import Settings

main = typer.Typer(
    help="Upload a table, train an ensemble, serve its predictions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@main.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8000,
    workers: Annotated[int, typer.Option(min=0, help="Training workers; 0 for an API-only node.")] = 1,
    processes: Annotated[int, typer.Option(min=1, help="API processes that share the port.")] = 1,
) -> None:
    """Start the API and its training workers."""
    from .errors import ServiceError
    from .launch import serve

    try:
        serve(_load_settings(), host, port, workers, processes)
    except ServiceError as error:
        typer.echo(error.detail, err=True)
        raise typer.Exit(2) from None


@main.command()
def worker() -> None:
    """Start one training worker, with no API."""
    from .names import new_id
    from .worker.process import run

    run(_load_settings(), new_id())


def _load_settings() -> "Settings":
    from pydantic import ValidationError

    from .settings import Settings

    try:
        return Settings()
    except ValidationError as error:
        for fault in error.errors():
            typer.echo(f"COMITIA_{str(fault['loc'][0]).upper()}: {fault['msg']}", err=True)
        raise typer.Exit(2) from None
