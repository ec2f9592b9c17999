"""How a fit scales: time and peak memory against rows beside LightGBM, and time against threads.

python -m benchmarks.scaling [rows] [threads]

Each fit runs in a process of its own. Memory is that process's peak beyond what it held before the fit.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import ensembles
from benchmarks import peers
from benchmarks.problems import synthetic_arrays
from benchmarks.reporting import figure, header, row, timed
from ensembles.tables import as_table


def _megabytes(field: str) -> float:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1000


def _fit(learner: ensembles.Learner | None, n_rows: int, threads: int) -> tuple[float, float]:
    """With no learner, LightGBM's."""
    matrix, target = synthetic_arrays(n_rows, 28, 2)

    def fit(rows: slice) -> object:
        if learner is None:
            return peers.lightgbm_model(has_classes=True).fit(matrix[rows], target[rows])
        table = as_table(matrix[rows]).with_column("y", target[rows])
        return ensembles.train(table, target="y", learner=learner, validation="none", threads=threads)

    fit(slice(1000))
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _megabytes("VmRSS")
    seconds, _ = timed(lambda: fit(slice(None)), repeats=1)
    return seconds, _megabytes("VmHWM") - before


def apart(
    learner: ensembles.Learner | None, n_rows: int, threads: int = peers.THREADS
) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_fit, learner, n_rows, threads).result()


def by_rows() -> None:
    header("Rows × 28", "Comitia s", "LightGBM s", "Comitia MB", "LightGBM MB")
    for n_rows in (1_000_000, 10_000_000):
        ours, theirs = apart(peers.BOOSTING, n_rows), apart(None, n_rows)
        row(f"{n_rows:,}", *map(figure, (ours[0], theirs[0], ours[1], theirs[1])))


def by_threads() -> None:
    counts = sorted({1, 2, peers.THREADS, 4 * peers.THREADS})
    header("Seconds on threads", *map(str, counts), "Gain from the second")
    for learner, n_rows in ((peers.BOOSTING, 500_000), (peers.FOREST, 50_000)):
        times = [min(apart(learner, n_rows, threads)[0] for _ in range(3)) for threads in counts]
        row(f"`{learner.method}`, {n_rows:,} rows", *map(figure, times), f"{times[0] / times[1]:.2f}×")


def main() -> None:
    parts = {"rows": by_rows, "threads": by_threads}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
