"""Draws docs/performance.svg from the tables in docs/performance.md: `python -m benchmarks.plot`."""

from itertools import groupby
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.reporting import geometric_mean

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def speed_ups() -> dict[str, list[float]]:
    """By the title of each table whose last column is the ratio to the fastest peer."""
    found = {}
    for is_table, lines in groupby(PAGE.read_text().splitlines(), lambda line: line.startswith("|")):
        rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]
        if is_table and rows[0][-1] == "Against the fastest":
            cases = [row for row in rows[2:] if not row[0].startswith("Geometric mean")]
            found[rows[0][0].replace("`", "")] = [float(row[-1].rstrip("×")) for row in cases]
    return found


def main() -> None:
    ratios = speed_ups()
    figure = Figure(figsize=(8, 0.5 * len(ratios) + 1.1), layout="constrained")
    axes = figure.subplots()
    for height, values in enumerate(ratios.values()):
        axes.scatter(values, [height] * len(values), color="#2b6cb0", alpha=0.5, linewidths=0)
        axes.scatter(geometric_mean(values), height, color="#1a202c", marker="|", s=350)
    axes.axvline(1, color="#a0aec0", linewidth=1)
    axes.set(xscale="log", xlabel="Times as fast as the fastest peer (a dot per table; bar: geometric mean)")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20], [f"{tick:g}×" for tick in ticks])
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.set_ylim(len(ratios) - 0.5, -0.5)
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "comitia"}):
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
