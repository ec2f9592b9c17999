"""A report's JSON as a page."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any

import orjson
from starlette.responses import Response

from .charts import Bar, Bars, Chart, Series
from .rendering import render
from .wording import label, number, words

_Json = dict[str, Any]

_MOST_SERIES = 6
_MOST_BARS = 15
_DIAGONAL = Series([0, 1], [0, 1], "guide")
_EPOCH = datetime(1970, 1, 1)


def report_page(content: bytes) -> Response:
    report = orjson.loads(content)
    return render(
        "report.html",
        report=report,
        quality=list(_quality(report)),
        importance=report["importance"] and _importance(report["importance"]),
        dependence=[_dependence(one, report) for one in report["partial_dependence"]],
        sizes=list(_sizes(report)),
        findings=list(_findings(report)),
    )


def _quality(report: _Json) -> Iterator[Chart]:
    if curves := report["roc"]:
        hardest = sorted(curves, key=lambda one: one["auc"])[:_MOST_SERIES]
        lines = [
            Series(
                one["false_positive_rate"],
                one["true_positive_rate"],
                name=f"{label(one['label'])}: {number(one['auc'])}",
            )
            for one in curves
            if one in hardest
        ]
        caption = f"The {len(lines)} hardest classes." if len(lines) < len(curves) else ""
        yield Chart.of(
            "ROC, with its area", "false positive rate", "true positive rate", [_DIAGONAL, *lines], caption
        )
    if bins := report["calibration"]:
        subject = "the likeliest class" if bins["label"] is None else label(bins["label"])
        line = Series(bins["predicted"], bins["observed"], "marked")
        caption = f"For {subject}. On the dashed line, a probability means what it says."
        yield Chart.of("Calibration", "predicted probability", "observed share", [_DIAGONAL, line], caption)
    if residuals := report["residuals"]:
        predicted, actual = residuals["predicted"], residuals["actual"]
        ends = [min(actual), max(actual)]
        cloud = [Series(predicted, actual, "cloud"), Series(ends, ends, "guide")]
        yield Chart.of("Actual against predicted", "predicted", "actual", cloud)
        errors = [
            None if guess is None else truth - guess for guess, truth in zip(predicted, actual, strict=True)
        ]
        cloud = [Series(predicted, errors, "cloud"), Series(ends, [0, 0], "guide")]
        yield Chart.of("Residuals", "predicted", "actual − predicted", cloud)
        yield _histogram("Spread of the residuals", "actual − predicted", residuals["histogram"])
    if densities := report["log_density"]:
        yield _histogram("Log density of the rows", "log density (anomalies lie to the left)", densities)


def _histogram(title: str, x_title: str, histogram: _Json) -> Chart:
    return Chart.of(
        title, x_title, "rows", [Series(histogram["edges"], [*histogram["counts"], 0], "columns")]
    )


def _importance(importance: _Json) -> Bars:
    columns = importance["columns"]
    bars = [Bar(one["column"], one["importance"], one["standard_error"]) for one in columns[:_MOST_BARS]]
    rest = f" The JSON has all {len(columns):,} columns." if len(columns) > len(bars) else ""
    caption = (
        f"The rise in {words(importance['metric'])}, from {number(importance['loss'])}, when a column is "
        f"shuffled. Lines are one standard error each way.{rest}"
    )
    return Bars("Permutation importance", bars, caption)


def _dependence(dependence: _Json, report: _Json) -> Chart | Bars:
    title, values, classes = dependence["column"], dependence["values"], report["classes"] or []
    outputs = list(zip(*dependence["outputs"], strict=True))
    # Of two classes, one says it all. Of many, those that the column moves most are shown.
    shown = [1] if len(classes) == 2 else sorted(range(len(outputs)), key=lambda k: -_range(outputs[k]))
    subject = "probability" if classes else "log density" if report["target"] is None else "prediction"
    if dependence["type"] in ("category", "boolean"):
        of_class = f" of {label(classes[shown[0]])}" if classes else ""
        return Bars(title, list(map(Bar, map(label, values), outputs[shown[0]])), f"Mean {subject}{of_class}")
    is_date = dependence["type"] == "datetime"
    xs = [(datetime.fromisoformat(value) - _EPOCH).total_seconds() for value in values] if is_date else values
    lines = [
        Series(xs, outputs[k], name=label(classes[k]) if classes else "")
        for k in sorted(shown[:_MOST_SERIES])
    ]
    return Chart.of(title, "", f"mean {subject}", lines, write_x=_date_writer(xs) if is_date else None)


def _range(values: tuple[float | None, ...]) -> float:
    known = [value for value in values if value is not None] or [0.0]
    return max(known) - min(known)


def _date_writer(seconds: list[float]) -> Callable[[float], str]:
    first, last = min(seconds), max(seconds)
    form = "%Y-%m" if last - first > 3e7 else "%m-%d" if last - first > 4e5 else "%d %H:%M"
    return lambda value: (_EPOCH + timedelta(seconds=min(max(value, first), last))).strftime(form)


def _sizes(report: _Json) -> Iterator[Chart]:
    if curve := report["ensemble_size"]:
        line = Series(curve["sizes"], curve["errors"], "marked")
        advice = "" if report["members"] else curve["advice"]
        yield Chart.of(
            "Error against size", "the first so many members", words(curve["metric"]), [line], advice
        )
    if members := report["members"]:
        sizes, count = members["sizes"], members["count"]
        lines = [
            Series([1, sizes[-1]], [members["c"]] * 2, "guide"),
            Series(sizes, members["expected_errors"], name="v/k + (k − 1)c/k"),
            Series([count], [members["expected_errors"][sizes.index(count)]], "marked", f"{count} members"),
        ]
        yield Chart.of("Expected error of an equal average", "members, k", words(members["metric"]), lines)


def _findings(report: _Json) -> Iterator[Bars]:
    details = report["details"]
    for key, title in (("posterior", "Posterior probability of each model"), ("weights", "Members' weights")):
        if key in details:
            yield _largest(
                title, dict(zip(_member_names(report, len(details[key])), details[key], strict=True))
            )
    for key, title in (
        ("inclusion_probabilities", "Inclusion probabilities"),
        ("coefficients", "Coefficients, in the columns' own units"),
    ):
        if key in details:
            yield _largest(
                title,
                {name: value for name, value in details[key].items() if not name.endswith("(intercept)")},
            )


def _member_names(report: _Json, count: int) -> list[str]:
    if "leaderboard" in report["details"]:
        kinds = report["details"]["members"]
    else:
        kinds = [_describe(member) for member in report["learner"].get("members", ())]
    return [f"{at + 1}. {kinds[at] if at < len(kinds) else 'member'}" for at in range(count)]


def _describe(learner: _Json) -> str:
    traits = [learner.get("family"), learner.get("n_components"), *learner.get("columns", ())]
    named = ", ".join(str(trait) for trait in traits if trait)
    return words(learner["method"]) + (f" ({named})" if named else "")


def _largest(title: str, values: dict[str, float | None]) -> Bars:
    kept = set(sorted(values, key=lambda name: -abs(values[name] or 0))[:_MOST_BARS])
    caption = f"The {len(kept)} largest of {len(values):,}." if len(kept) < len(values) else ""
    return Bars(title, [Bar(name, value) for name, value in values.items() if name in kept], caption)
