"""One large forest on one worker and on two, or the load that workers put on PostgreSQL.

python -m benchmarks.scale_out forest [--postgres-s3] [--repeats 3]
python -m benchmarks.scale_out load [--workers 2]
"""

import argparse
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

import numpy as np
import psutil

from benchmarks.backends import Backends, running_backends
from benchmarks.server import Server, parsed, temporary_server

ROWS, COLUMNS, TREES = 100_000, 28, 400
FOREST = {"method": "random_forest", "n_estimators": TREES}
LOAD_SECONDS = 10


def make_table() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(COLUMNS, ROWS)).round(3)
    score = x[0] * x[1] + np.sin(2 * x[2]) + x[3:10].sum(axis=0) / 3 + rng.normal(size=ROWS) / 2
    return {**{f"x{index}": column for index, column in enumerate(x)}, "y": score > 0}


def forest(repeats: int) -> None:
    """From submission to the published model, out-of-bag scores included. The best of the repeats."""
    table, seconds, files = make_table(), {1: [], 2: []}, set()
    with ExitStack() as stack:
        servers = {
            workers: stack.enter_context(temporary_server(workers, threads=1, log_level="warning"))
            for workers in seconds
        }
        datasets = {workers: server.upload(table)["id"] for workers, server in servers.items()}
        for _ in range(repeats):
            for workers, server in servers.items():
                started = time.perf_counter()
                model = server.train(datasets[workers], "y", learner=FOREST)["model"]
                seconds[workers].append(time.perf_counter() - started)
                files.add(server.http.get(f"/models/{model}/file").content)
    one, two = min(seconds[1]), min(seconds[2])
    print(f"one worker {one:.2f} s, two workers {two:.2f} s: {one / two:.2f}x; same file: {len(files) == 1}")


def load(backends: Backends, n_workers: int) -> None:
    postgres = psutil.Process(backends.postgres.process.pid)

    def counters() -> np.ndarray:
        statement = """
            SELECT sum(xact_commit + xact_rollback), pg_current_wal_lsn() - '0/0'
            FROM pg_stat_database WHERE datname LIKE 'comitia%'
        """
        ((transactions, wal_bytes),) = backends.postgres.query(statement)
        cpu = 0.0
        # The parent comes last, since it takes over the time of each child that ends.
        for process in (*postgres.children(), postgres):
            with suppress(psutil.NoSuchProcess):
                cpu += sum(process.cpu_times()[:4])
        return np.array([float(transactions), float(wal_bytes) / 1000, 1000 * cpu, time.monotonic()])

    def measure(title: str, action: Callable[[], object]) -> None:
        before = counters()
        action()
        transactions, wal, cpu, seconds = counters() - before
        ((connections,),) = backends.postgres.query(
            "SELECT count(*) FROM pg_stat_activity WHERE datname LIKE 'comitia%'"
        )
        print(
            f"{title}: {seconds:.1f} s, {transactions:.0f} transactions, {wal:.0f} kB of WAL, "
            f"{cpu:.0f} ms of CPU, {connections} connections"
        )

    with temporary_server(n_workers, threads=1, log_level="warning") as server:
        large, small = (
            server.upload(make_table())["id"],
            server.upload({"x": range(99), "y": range(99)})["id"],
        )
        print(f"One API process and {n_workers} workers")
        # PostgreSQL counts an idle connection's transactions up to ten seconds late.
        time.sleep(LOAD_SECONDS)
        measure("idle", lambda: time.sleep(LOAD_SECONDS))

        def short_jobs() -> None:
            for _ in range(50):
                server.train(small, "y", learner={"method": "tree"})
            time.sleep(LOAD_SECONDS)

        measure(f"50 short jobs, then idle for {LOAD_SECONDS} s", short_jobs)
        request = {"dataset": large, "target": "y", "learner": FOREST | {"n_estimators": 4000}}
        job = parsed(server.http.post("/jobs", json=request))
        time.sleep(LOAD_SECONDS / 2)
        measure("sharing a forest", lambda: time.sleep(LOAD_SECONDS))
        server.http.post(f"/jobs/{job['id']}/cancel")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["forest", "load"])
    parser.add_argument("--postgres-s3", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with ExitStack() as stack:
        if options.postgres_s3 or options.what == "load":
            Server.backends = stack.enter_context(running_backends())
        load(Server.backends, options.workers) if options.what == "load" else forest(options.repeats)


if __name__ == "__main__":
    main()
