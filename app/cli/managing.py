from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .display import cell, moment, print_json, print_table, say
from .options import AsJson, Reference, Url, connect

if TYPE_CHECKING:
    from ..client import ModelInfo

_MAIN_METRICS = ("accuracy", "rmse", "log_density")


def models(
    name: Annotated[str | None, typer.Argument(help="Only the versions of this name.")] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List every version of the models, newest first."""
    found = connect(url).models(name)
    if as_json:
        return print_json(found)
    rows = (
        [
            *(one["model"], _aliases(one), one["target"], one["learner"]["method"]),
            *(_main_metric(one["metrics"]), moment(one["created_at"])),
        ]
        for one in found
    )
    return print_table(["model", "aliases", "target", "method", "held out", "created"], rows)


def show(model: Reference, url: Url = None, as_json: AsJson = False) -> None:
    """Show a model's target, learner, metrics and columns."""
    info = connect(url).model(model).describe()
    if as_json:
        return print_json(info)
    facts: dict[str, object] = {"aliases": _aliases(info), "task": info["task"], "target": info["target"]}
    facts |= {"classes": info["classes"], "learner": info["learner"], **info["metrics"]}
    print_table(["model", info["model"]], [fact for fact in facts.items() if fact[1] not in (None, [])])
    say("")
    columns = ([one["name"], one["type"], info["example"].get(one["name"])] for one in info["columns"])
    return print_table(["column", "type", "example"], columns)


def promote(
    model: Reference,
    alias: Annotated[str, typer.Argument(help="It moves with no failed request.")] = "production",
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Point an alias at a version."""
    promoted = connect(url).model(model).promote(alias)
    info = promoted.describe()
    return print_json(info) if as_json else say(f"{promoted.reference} is now {info['model']}.")


def download(
    model: Reference,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The default is NAME-3.comitia.")
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Save a model as one file."""
    client = connect(url)
    version = client.model(model).describe()["model"]
    path = client.model(version).download(output or Path(f"{version.replace(':', '-')}.comitia").name)
    return (
        print_json({"model": version, "output": str(path)}) if as_json else say(f"Saved {version} as {path}.")
    )


def upload(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A model's file.")],
    name: Annotated[str | None, typer.Option(help="The model becomes this name's newest version.")] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Serve a model's file."""
    model = connect(url).upload_model(file, name)
    return print_json(model.describe()) if as_json else say(f"Serving {model.reference}.")


def delete(
    reference: Annotated[str, typer.Argument(help="name:3 for a version, or name@alias for only the alias.")],
    dataset: Annotated[bool, typer.Option("--dataset", help="The reference is a dataset's id.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Delete a version, an alias or a dataset."""
    if dataset:
        connect(url).delete_dataset(reference)
    else:
        connect(url).model(reference).delete()
    return print_json({"deleted": reference}) if as_json else say(f"Deleted {reference}.")


def datasets(url: Url = None, as_json: AsJson = False) -> None:
    """List the stored tables, newest first."""
    found = connect(url).datasets()
    if as_json:
        return print_json(list(map(asdict, found)))
    rows = ([one.id, one.name, one.rows, len(one.columns), moment(one.created_at)] for one in found)
    return print_table(["dataset", "name", "rows", "columns", "created"], rows)


def _aliases(info: "ModelInfo") -> list[str]:
    return [alias for alias, version in info["aliases"].items() if version == info["version"]]


def _main_metric(metrics: Mapping[str, object]) -> str | None:
    return next((f"{name} {cell(metrics[name])}" for name in _MAIN_METRICS if name in metrics), None)
