from pathlib import Path
from typing import Annotated, Any

import typer

from .display import cell, print_json, print_table, say, span
from .options import AsJson, File, Read, Reference, Url, connect, pairs


def evaluate(
    model: Reference, file: File, read: Read = None, url: Url = None, as_json: AsJson = False
) -> None:
    """Measure a model on a file that holds the target too."""
    evaluation = connect(url).model(model).evaluate(file, reading=pairs(read))
    return print_json(evaluation) if as_json else _print_metrics(evaluation)


def compare(
    model: Reference,
    other: Annotated[str, typer.Argument(help="Another model of the same target.")],
    file: File,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Tell whether a model is better than another on a file, by more than noise."""
    comparison = connect(url).model(model).compare(other, file, reading=pairs(read))
    if as_json:
        return print_json(comparison)
    say(comparison["summary"])
    titles = ["metric", comparison["model"], comparison["other"], "difference", _level(comparison), "verdict"]
    rows = (
        [name, one["value"], one["other"], one["difference"], span(one["interval"]), one["verdict"]]
        for name, one in comparison["metrics"].items()
    )
    return print_table(titles, rows)


def explain(
    model: Reference,
    file: File,
    top: Annotated[int, typer.Option(min=1, help="How many columns to show for each row.")] = 5,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show the columns that moved each row's prediction most."""
    answer = connect(url).model(model).explain(file, reading=pairs(read))
    if as_json:
        return print_json(answer)
    rows = []
    for number, (prediction, own) in enumerate(
        zip(answer["predictions"], answer["contributions"], strict=True), 1
    ):
        shares = own[answer["classes"].index(prediction)] if isinstance(own, list) else own
        largest = sorted(shares.items(), key=lambda item: -abs(item[1]))[:top]
        rows.append(
            [number, prediction, [f"{name} {'+' * (share >= 0)}{cell(share)}" for name, share in largest]]
        )
    return print_table(["row", "prediction", f"contributions ({answer['scale']})"], rows)


def report(
    model: Reference,
    file: Annotated[
        Path | None,
        typer.Argument(exists=True, dir_okay=False, help="Labelled rows. The default is the training table."),
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save a page with plots.")] = None,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show how good a model is and what drives it."""
    served = connect(url).model(model)
    if output:
        served.save_report(output, file, reading=pairs(read))
        if not as_json:
            return say(f"Saved the report as {output}.")
    found = served.report(file, reading=pairs(read))
    if as_json:
        return print_json(found)
    _print_metrics(found)
    if importance := found["importance"]:
        say("")
        rows = ([one["column"], one["importance"], one["standard_error"]] for one in importance["columns"])
        print_table(["column", f"rise in {importance['metric']} when shuffled", "standard error"], rows)
    return None


def _print_metrics(evaluation: dict[str, Any]) -> None:
    intervals, baseline = evaluation["intervals"], evaluation["baseline"]
    rows = (
        [name, value, span(intervals.get(name)), baseline.get(name)]
        for name, value in evaluation["metrics"].items()
    )
    print_table(["metric", evaluation["model"], _level(evaluation), "a constant"], rows)


def _level(answer: dict[str, Any]) -> str:
    return f"{answer['confidence']:.0%} interval"
