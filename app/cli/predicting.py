import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from .display import note, print_json, print_table
from .options import File, Read, Url, connect, given, pairs

_SHOWN_ROWS = 20


def predict(
    model: Annotated[str, typer.Argument(help="name, name:3, name@alias, or a model's file.")],
    file: File,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", help="A .csv, .parquet, .arrow, .json or .jsonl file, or - for CSV."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option("--keep", "-k", metavar="COLUMN", help="A column to carry through, or '*' for all."),
    ] = None,
    aggregation: Annotated[Literal["average", "vote"] | None, typer.Option(help="Of the members.")] = None,
    interval: Annotated[
        float | None, typer.Option(help="Such as 0.9: add intervals, or sets of classes.")
    ] = None,
    members: Annotated[bool, typer.Option("--members", help="Add each member's own answer.")] = False,
    read: Read = None,
    url: Url = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON: the rows, or a summary.")] = False,
) -> None:
    """Score a file of any size. With no output, a terminal gets the first rows and a pipe all, as CSV."""
    from ..client.files import STANDARD_OUTPUT
    from ..client.offline import OfflineScorer
    from ..client.scoring import score_file

    if interval is not None and not 0 < interval < 1:
        raise typer.BadParameter("It must be between 0 and 1.", param_hint="--interval")
    options = given(aggregation=aggregation, interval=interval, members=members or None)
    if "/" in model or (model.endswith(".comitia") and Path(model).is_file()):
        into = partial(score_file, OfflineScorer(model, options))
    else:
        into = partial(connect(url).model(model).predict_file, **options)
    score = partial(into, file, keep=keep or (), reading=pairs(read), progress=True)
    if output not in (None, STANDARD_OUTPUT):
        scored = score(output)
        if as_json:
            print_json(scored._asdict() | {"output": output})
    elif as_json or output or not sys.stdout.isatty():
        scored = score(STANDARD_OUTPUT, suffix=".json" if as_json else ".csv")
    else:
        with tempfile.TemporaryDirectory() as folder:
            scored = score(whole := Path(folder, "answers.parquet"))
            _show_first_rows(whole, scored.rows)
    note(f"Scored {scored.rows:,} row{'s' * (scored.rows != 1)} with {scored.model}.")


def _show_first_rows(path: Path, n_rows: int) -> None:
    import polars as pl

    first = pl.read_parquet(path, n_rows=_SHOWN_ROWS)
    print_table(first.columns, first.rows())
    if n_rows > _SHOWN_ROWS:
        note(f"These are the first {_SHOWN_ROWS}. Give --output, or a pipe, for all of them.")
