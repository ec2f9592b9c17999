from pathlib import Path
from typing import Annotated, Any

import typer

from .display import moment, note, print_json, print_table, say
from .options import AsJson, File, Read, Url, connect, given, json_or_word, pairs


def train(
    file: File,
    target: Annotated[str | None, typer.Option("--target", "-t", help="The column to predict.")] = None,
    name: Annotated[str | None, typer.Option(help="The model becomes this name's newest version.")] = None,
    method: Annotated[str | None, typer.Option(help="Such as random_forest, or a learner in JSON.")] = None,
    parameter: Annotated[
        list[str] | None,
        typer.Option("--parameter", "-p", metavar="KEY=VALUE", help="The method's, such as max_depth=6."),
    ] = None,
    task: Annotated[str | None, typer.Option(help="classification, regression or density.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out.")] = None,
    weight: Annotated[str | None, typer.Option(metavar="COLUMN", help="Relative row weights.")] = None,
    validation: Annotated[str, typer.Option(help="""auto, none, or JSON such as '{"folds": 5}'.""")] = "auto",
    threshold: Annotated[str | None, typer.Option(help="For two classes: a probability or a metric.")] = None,
    time_limit: Annotated[float | None, typer.Option(help="Seconds.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same model.")] = 0,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also save the model's file.")] = None,
    wait: Annotated[bool, typer.Option(help="Without waiting, this prints the job's id.")] = True,
    offline: Annotated[bool, typer.Option("--offline", help="Train here, with no server.")] = False,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Train a model on a file. Ctrl-C cancels the job."""
    if target is None and task != "density":
        raise typer.BadParameter("Name the column to predict, or give --task density.", param_hint="--target")
    if (offline and not output) or (output and not wait):
        raise typer.BadParameter("--offline needs it, and --no-wait cannot have it.", param_hint="--output")
    fields = given(target=target, task=task, ignore=ignore, weight=weight, time_limit=time_limit, seed=seed)
    fields |= given(validation=json_or_word(validation), threshold=threshold and json_or_word(threshold))
    fields |= given(learner=_learner(method, pairs(parameter)))
    info: Any
    if output and offline:
        from ..client.offline import train_offline

        info = train_offline(file, output, pairs(read), fields)
    elif wait:
        model = connect(url).train(file, name=name, reading=pairs(read), **fields)
        info = model.describe()
        if output:
            note(f"Saved {model.reference} as {model.download(output)}.")
    else:
        job = connect(url).submit(file, name=name, reading=pairs(read), **fields)
        return print_json(job) if as_json else say(job["id"])
    if as_json:
        return print_json(info)
    say(f"Trained {info['model']}: {info['task']} by {info['learner']['method']}.")
    return print_table(["held out", "value"], info["metrics"].items()) if info["metrics"] else None


def jobs(
    status: Annotated[
        str | None, typer.Option(help="queued, running, succeeded, failed or cancelled.")
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the jobs, newest first."""
    found = connect(url).jobs(status)
    if as_json:
        return print_json(found)
    rows = (
        [
            *(job["id"], job["status"], f"{job['progress']:.0%}", moment(job["created_at"])),
            job["error"]["detail"] if job["error"] else job["model"],
        ]
        for job in found
    )
    return print_table(["job", "status", "progress", "created", "result"], rows)


def cancel(
    job: Annotated[str, typer.Argument(help="Its id.")], url: Url = None, as_json: AsJson = False
) -> None:
    """Stop a job. It publishes no model."""
    cancelled = connect(url).cancel(job)
    return print_json(cancelled) if as_json else say(f"Cancelled job {job}.")


def _learner(method: str | None, parameters: dict[str, str]) -> dict[str, Any] | None:
    if method is None and not parameters:
        return None
    learner = json_or_word(method or "auto")
    values = {name: json_or_word(text) for name, text in parameters.items()}
    return (learner if isinstance(learner, dict) else {"method": learner}) | values
