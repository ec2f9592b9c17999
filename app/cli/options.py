"""Arguments that several commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ..client import Client

Reference = Annotated[str, typer.Argument(metavar="MODEL", help="name, name:3 or name@alias.")]
File = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, help="CSV, Parquet, Arrow, xlsx, JSON or JSON Lines.")
]
Read = Annotated[
    list[str] | None,
    typer.Option(
        "--read",
        "-r",
        metavar="KEY=VALUE",
        help="How to read the file, such as encoding=windows-1252, date_order=dmy or types=zip:category.",
    ),
]
Url = Annotated[str | None, typer.Option(help="The server. The default is COMITIA_URL, or this machine's.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def connect(url: str | None) -> "Client":
    from ..client import Client

    return Client(url)


def pairs(texts: list[str] | None) -> dict[str, str]:
    for text in texts or ():
        if "=" not in text:
            raise typer.BadParameter(f"{text!r} must be written as KEY=VALUE.")
    return dict(text.split("=", 1) for text in texts or ())


def json_or_word(text: str) -> Any:
    """`300`, `true` and `{"folds": 5}` are JSON, and `gini` is a word."""
    try:
        return json.loads(text)
    except ValueError as error:
        if text.lstrip().startswith(("{", "[")):
            raise typer.BadParameter(f"{text!r} is not valid JSON: {error}.") from None
        return text


def given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
