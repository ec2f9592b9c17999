"""Comitia over HTTP with keys and metrics on, beside its peers, one process each. Needs wrk.

python -m benchmarks.serving [boosting] [mlserver] [forest] [contention] [jobs] [cancel] [start] [--seconds 3]
"""

import argparse
import io
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import joblib
import lightgbm
import numpy as np
import orjson
import polars as pl

import ensembles
from benchmarks import mlserver_peer
from benchmarks.load import KEY, Load, run_wrk
from benchmarks.server import Server, free_port, parsed, stop_process, temporary_server, wait_until_answering

ARROW = "application/vnd.apache.arrow.stream"
BOOSTING = {"method": "gradient_boosting", "n_estimators": 100, "max_leaf_nodes": 31, "early_stopping": False}
FOREST = {"method": "random_forest", "n_estimators": 100}
ENDLESS = {"method": "bagging", "n_estimators": 1000, "base": BOOSTING}


class Result(NamedTuple):
    work: str
    comitia: str
    beside: str
    ratio: str
    target: str


def make_table(rows: int, columns: int = 28) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(rows, columns)).round(4)
    score = matrix @ rng.normal(size=columns) + 3 * matrix[:, 0] * matrix[:, 1] + rng.normal(size=rows)
    frame = pl.from_numpy(matrix, [f"feature_{column}" for column in range(columns)], orient="row")
    return frame.with_columns(y=pl.Series((score > 0).astype(int)))


TABLE = make_table(20_000)
FEATURES = TABLE.drop("y")


def named(rows: int) -> bytes:
    return orjson.dumps({"rows": FEATURES.head(rows).to_dicts()})


def bare(rows: int) -> bytes:
    return orjson.dumps({"rows": FEATURES.head(rows).rows()})


def arrow(rows: int) -> bytes:
    buffer = io.BytesIO()
    FEATURES.head(rows).write_ipc_stream(buffer)
    return buffer.getvalue()


def serve_model(server: Server, learner: dict[str, object]) -> str:
    model = server.fit(TABLE, "y", learner=learner, validation="none")
    server.predict(model, FEATURES.head(1).to_dicts())
    return f"{server.url}/api/v1/models/{model}/predict"


@contextmanager
def serve_peer(model: object) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        path, port = Path(folder, "model"), free_port()
        joblib.dump(model, path)
        process = subprocess.Popen([sys.executable, "-m", "benchmarks.peer_server", path, str(port)])
        try:
            wait_until_answering(f"http://127.0.0.1:{port}/openapi.json", process)
            yield f"http://127.0.0.1:{port}/predict"
        finally:
            stop_process(process)


def throughput(work: str, ours: Load, peer: Load, target: str) -> Result:
    ratio = f"{ours.per_second / peer.per_second:.1f}×"
    return Result(f"{work}, requests/s", f"{ours.per_second:,.0f}", f"{peer.per_second:,.0f}", ratio, target)


def latency(work: str, ours: Load, beside: Load, target: str) -> Result:
    ratio = f"{ours.p99_ms / beside.p99_ms:.2f}×"
    return Result(f"{work}, p99 in ms", f"{ours.p99_ms:.2f}", f"{beside.p99_ms:.2f}", ratio, target)


def fit_lightgbm() -> lightgbm.Booster:
    data = lightgbm.Dataset(FEATURES.to_numpy(), TABLE["y"].to_numpy())
    return lightgbm.train({"objective": "binary", "num_leaves": 31, "verbose": -1}, data, 100)


def boosting(server: Server, seconds: int) -> Iterator[Result]:
    url = serve_model(server, BOOSTING)
    with serve_peer(fit_lightgbm()) as peer:
        ours, theirs = run_wrk(url, named(1), seconds), run_wrk(peer, bare(1), seconds)
        yield throughput("One row, beside LightGBM", ours, theirs, "≥ 2.5×")
        yield latency("One row, beside LightGBM", ours, theirs, "≤ 1×")
        theirs = run_wrk(peer, bare(1000), seconds)
        yield throughput("1,000 rows as JSON", run_wrk(url, named(1000), seconds), theirs, "≥ 3×")
        yield throughput("1,000 rows as Arrow", run_wrk(url, arrow(1000), seconds, ARROW), theirs, "≥ 10×")


def mlserver(server: Server, seconds: int) -> Iterator[Result]:
    url, body = serve_model(server, BOOSTING), mlserver_peer.request_body(FEATURES.head(1).to_numpy())
    with mlserver_peer.serve(fit_lightgbm(), batch_size=16) as peers:
        ours = run_wrk(url, named(1), seconds)
        theirs = max(run_wrk(peer, body, seconds) for peer in peers)
    yield throughput("One row, beside MLServer", ours, theirs, "≥ 4×")
    yield latency("One row, beside MLServer", ours, theirs, "≤ 1×")


def forest(server: Server, seconds: int) -> Iterator[Result]:
    from sklearn.ensemble import RandomForestClassifier

    url = serve_model(server, FOREST)
    model = RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(FEATURES.to_numpy(), TABLE["y"])
    # For one row, scikit-learn is faster without threads.
    with serve_peer(model.set_params(n_jobs=1)) as peer:
        ours, theirs = run_wrk(url, named(1), seconds), run_wrk(peer, bare(1), seconds)
    yield throughput("One row of a deep forest, beside scikit-learn", ours, theirs, "≥ 30×")


def contention(server: Server, seconds: int) -> Iterator[Result]:
    url = serve_model(server, BOOSTING)
    idle = run_wrk(url, named(1), seconds)
    request = {"dataset": server.upload(TABLE)["id"], "target": "y", "learner": ENDLESS}
    job = parsed(server.http.post("/jobs", json=request, params={"wait": 1}))
    with ThreadPoolExecutor() as pool:
        batches = pool.submit(run_wrk, url, named(1000), seconds, connections=1)
        busy = run_wrk(url, named(1), seconds)
        batches.result()
    # This is refused if the job has ended, so it also shows that it ran throughout.
    parsed(server.http.post(f"/jobs/{job['id']}/cancel"))
    yield latency("One row under a batch client and a job, beside idle", busy, idle, "≤ 5×")


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(repeats))


def job_overhead(server: Server, rows: int) -> Result:
    frame = make_table(rows)
    table, dataset, row = (
        ensembles.tables.as_table(frame),
        server.upload(frame)["id"],
        frame.head(1).to_dicts(),
    )
    library = median_seconds(lambda: ensembles.train(table, target="y", learner=BOOSTING), 3)
    served = median_seconds(
        lambda: server.predict(server.train(dataset, "y", learner=BOOSTING)["model"], row), 3
    )
    return Result(
        f"A job on {rows:,} rows to its first answer, beside the library's fit, in ms",
        f"{served * 1e3:,.0f}",
        f"{library * 1e3:,.0f}",
        f"{(served - library) * 1e3:+,.0f} ms",
        f"≤ +{100 + library * 100:,.0f} ms",
    )


def jobs(server: Server, _: int) -> Iterator[Result]:
    for rows in (1000, 100_000):
        yield job_overhead(server, rows)


def cancel(server: Server, _: int) -> Iterator[Result]:
    """Both jobs are for one lane, so the second starts only when the first has made way."""
    request = {"dataset": server.upload(TABLE)["id"], "target": "y", "learner": ENDLESS}
    first, second = (parsed(server.http.post("/jobs", json=request, params={"wait": 1})) for _ in range(2))

    def make_way() -> None:
        parsed(server.http.post(f"/jobs/{first['id']}/cancel"))
        while parsed(server.http.get(f"/jobs/{second['id']}"))["status"] == "queued":
            time.sleep(0.02)

    seconds = median_seconds(make_way, 1)
    parsed(server.http.post(f"/jobs/{second['id']}/cancel"))
    yield Result("From a cancel to the next job's start, in s", f"{seconds:.1f}", "", "", "≤ 1")


def start(server: Server, _: int) -> Iterator[Result]:
    # As after an ordinary installation, Python may keep its bytecode.
    server.environment.pop("PYTHONDONTWRITEBYTECODE", None)
    times = []
    for _ in range(3):
        server.stop()
        times.append(median_seconds(server.start, 1))
    yield Result(
        "Start to ready with compiled kernels, in s", f"{statistics.median(times):.1f}", "", "", "≤ 3"
    )
    server.stop()
    with tempfile.TemporaryDirectory() as empty:
        server.environment["NUMBA_CACHE_DIR"] = empty
        yield Result(
            "The first start, which compiles them, in s",
            f"{median_seconds(server.start, 1):.0f}",
            "",
            "",
            "≤ 60",
        )


PARTS = {part.__name__: part for part in (boosting, mlserver, forest, contention, jobs, cancel, start)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=f"some of {', '.join(PARTS)}")
    parser.add_argument("--seconds", type=int, default=3, help="of load for each figure")
    arguments = parser.parse_args()
    parts = [PARTS[name] for name in arguments.parts or PARTS]
    with temporary_server(api_keys=KEY) as server:
        print("| Work | Comitia | Beside | Ratio | Target |\n| --- | ---: | ---: | ---: | ---: |")
        for part in parts:
            server.http.headers["Authorization"] = f"Bearer {KEY}"
            for result in part(server, arguments.seconds):
                print("|", " | ".join(result), "|", flush=True)


if __name__ == "__main__":
    main()
