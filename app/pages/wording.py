"""Numbers, names and times as a page shows them."""

import json
from datetime import datetime
from typing import Any

from ..database import now

_WORDS = {
    "roc_auc": "ROC AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "mse": "mean squared error",
    "r2": "R²",
    "f1": "F1",
    "brier": "Brier score",
    "bic": "BIC",
    "adaboost": "AdaBoost",
    "g_prior": "Zellner's g-prior",
}
_UNITS_OF_TIME = (("d", 86_400), ("h", 3600), ("min", 60))


def words(name: str) -> str:
    return _WORDS.get(name, name.replace("_", " "))


def number(value: object, digits: int = 3) -> str:
    """Anything else, such as the null that JSON holds for an infinity, is a dash."""
    if not isinstance(value, int | float):
        return "–"
    text = f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e12 else f"{value:.{digits}g}"
    return text.replace("-", "−")


def label(value: object) -> str:
    """A class or a cell, as JSON spells it."""
    return value if isinstance(value, str) else json.dumps(value)


def ago(moment: datetime) -> str:
    seconds = (now() - moment).total_seconds()
    spans = (f"{seconds // length:.0f} {unit} ago" for unit, length in _UNITS_OF_TIME if seconds >= length)
    return next(spans, "just now")


def headline(metrics: dict[str, Any]) -> list[tuple[str, Any]]:
    shown = ("accuracy", "log_loss", "r2", "rmse", "log_density")
    return [(name, metrics[name]) for name in shown if name in metrics]
