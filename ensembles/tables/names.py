"""Column names: kept as they were written, and found again."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import polars as pl

from ensembles.errors import InputError
from ensembles.tables.messages import listed, quoted
from ensembles.tables.notation.words import tidy

_SHIELD = "\u200b"


def shielded(column: pl.Series) -> pl.Series:
    """polars takes a name like `^a$` for a pattern, even in a series' own methods, so work under another."""
    name = column.name
    return column.alias(name + _SHIELD) if name.startswith("^") and name.endswith("$") else column


def name_of(column: pl.Series) -> str:
    return column.name.removesuffix(_SHIELD)


def frame_of(columns: Iterable[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([one.alias(name_of(one)) if one.name.endswith(_SHIELD) else one for one in columns])


def array_names(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]


def unique_names(written: Sequence[str], warnings: list[str]) -> list[str]:
    """Names stay as they are, but for stray spaces. An empty or repeated one gets a name of its own."""
    given = [tidy(name) for name in written]
    taken, copies = set(given), dict.fromkeys(given, 0)
    names, repeats = [], {}
    for position, name in enumerate(given, 1):
        copies[name] += 1
        fresh = name
        if not name or copies[name] > 1:
            fresh = f"{name}_{copies[name]}" if name else f"column_{position}"
            while fresh in taken:
                fresh += "_"
            taken.add(fresh)
            if name:
                repeats[fresh] = name
        names.append(fresh)
    if repeats:
        warnings.append(
            f"Duplicate column names: {listed(list(dict.fromkeys(repeats.values())))}. "
            f"The later ones are called {listed(list(repeats))}."
        )
    return names


def find_columns(wanted: Sequence[str], present: Iterable[str], code: str, where: str) -> list[str]:
    """Each wanted name as it is spelt here: exactly, or else alone in differing by case and stray spaces."""
    names = dict.fromkeys(present)
    if all(name in names for name in wanted):
        return list(wanted)
    spare = names.keys() - set(wanted)
    alike: dict[str, list[str]] = {}
    for name in spare:
        alike.setdefault(tidy(name).casefold(), []).append(name)
    found = [[name] if name in names else alike.pop(tidy(name).casefold(), []) for name in wanted]
    absent = [name for name, matches in zip(wanted, found, strict=True) if len(matches) != 1]
    if absent:
        close = get_close_matches(absent[0][:100], [name[:100] for name in spare], 1)
        hint = (
            f"Did you mean {quoted(close[0])}?" if close else f"It has {listed(list(names), 12) or 'none'}."
        )
        raise InputError(code, f"{where} has no column {listed(absent, 12)}. {hint}")
    return [matches[0] for matches in found]
