"""A CSV upload over HTTP beside `polars.read_csv` and `write_parquet`, with the service's peak memory.

python -m benchmarks.upload [MEGABYTES ...] [--repeats 3]
"""

import argparse
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.server import Server, temporary_server

MEGABYTE = 1_000_000
_ROWS_PER_PART = 50_000


def make_rows(rng: np.random.Generator, first: int) -> pl.DataFrame:
    """Sixteen columns: an id, measurements with gaps, counts, categories, a boolean and a date."""
    size = _ROWS_PER_PART
    measurements = rng.normal(100, 50, (8, size)).round(4)
    measurements[:2][rng.random((2, size)) < 0.05] = np.nan
    columns = {
        "id": np.arange(first, first + size),
        **{f"measurement_{at}": values for at, values in enumerate(measurements)},
        "visits": rng.poisson(4, size),
        "income": rng.integers(200_000, size=size),
        "region": rng.choice(["north", "south", "east", "west"], size),
        "town": np.char.add("town ", rng.integers(3_000, size=size).astype(str)),
        "member": rng.random(size) < 0.3,
        "day": np.datetime64("2020-01-01") + rng.integers(1_500, size=size),
        "outcome": rng.choice(["kept", "lost"], size),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def write_table(path: Path, size: int) -> int:
    """Gives the number of rows."""
    rng, n_rows = np.random.default_rng(0), 0
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(make_rows(rng, n_rows).write_csv(include_header=not n_rows).encode())
            n_rows += _ROWS_PER_PART
    return n_rows


def resident_bytes(server: Server) -> int:
    total = 0
    for process in [psutil.Process(server.process.pid), *server.descendants()]:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


@contextmanager
def watching_memory(server: Server) -> Iterator[list[int]]:
    """Samples of all of the service's processes together, the first from before the work."""
    samples, done = [resident_bytes(server)], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            samples.append(resident_bytes(server))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


def fastest(work: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def measure(folder: Path, megabytes: int, repeats: int) -> str:
    path = folder / "table.csv"
    n_rows = write_table(path, megabytes * MEGABYTE)
    size = path.stat().st_size
    peer = fastest(lambda: pl.read_csv(path).write_parquet(folder / "table.parquet"), repeats)
    with temporary_server(workers=0) as server:
        # Large files are read in a process of their own, which this one starts.
        write_table(folder / "first.csv", 3 * MEGABYTE)
        server.upload(folder / "first.csv")
        with watching_memory(server) as samples:
            assert server.upload(path)["rows"] == n_rows
        ours = fastest(partial(server.upload, path), repeats)
    idle, peak = samples[0], max(samples)
    return (
        f"| {size / MEGABYTE:,.0f} MB | {ours:.2f} s | {peer:.2f} s | {ours / peer:.2f}× "
        f"| {idle / MEGABYTE:,.0f} MB | {peak / MEGABYTE:,.0f} MB | {(peak - idle) / size:.2f}× |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", nargs="*", type=int, default=[100, 1000])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(
        "| File | Upload | polars | Ratio | Idle memory | Peak memory | Growth / file |\n"
        + "| --- " * 7
        + "|"
    )
    for megabytes in arguments.megabytes:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(Path(folder), megabytes, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
