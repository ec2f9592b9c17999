import numpy as np
import polars as pl
import pytest

from ensembles import train


@pytest.fixture(scope="session")
def make_table():
    """Every type of column, missing values, and noise that grows with `spread`. Three targets."""

    def make(n_rows, seed=0):
        rng = np.random.default_rng(seed)
        x, spread, shop = rng.normal(size=n_rows), rng.random(n_rows), rng.integers(25, size=n_rows)
        day = np.datetime64("2024-01-01") + rng.integers(300, size=n_rows)
        signal = 2 * x + (shop % 3) * (x > 0) + 2 * np.is_busday(day)
        y = signal + rng.normal(size=n_rows) * (0.2 + 3 * spread)
        return pl.DataFrame(
            {
                "x": np.where(rng.random(n_rows) < 0.05, np.nan, x),
                "spread": spread,
                "shop": [f"shop {number}" for number in shop],
                "day": day,
                "value": y,
                "two": np.where(y > 2, "high", "low"),
                "three": np.array(["a", "b", "c"])[np.digitize(y, [0.5, 3.5])],
            }
        )

    return make


@pytest.fixture(scope="session")
def fit():
    def fit(table, target, learner, **fields):
        others = [name for name in ("value", "two", "three") if name != target]
        task = None if target else "density"
        return train(table, target=target, task=task, ignore=others, learner=learner, threads=1, **fields)

    return fit
