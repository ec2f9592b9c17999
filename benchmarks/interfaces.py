"""Each interface beside the service's own route, on one model and the same rows.

python -m benchmarks.interfaces [--seconds 1] [--rows 100000] [--file-rows 1000000]
"""

import argparse
import io
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx
import orjson
import polars as pl
import psutil

import comitia
from benchmarks.reporting import figure, header, row
from benchmarks.server import COMITIA, Server, temporary_server
from benchmarks.serving import ARROW, BOOSTING, make_table
from ensembles import sklearn

Call = Callable[[], object]


def milliseconds(ours: Call, beside: Call, seconds: float) -> tuple[float, float]:
    """The medians of calls that take turns, after one of each to warm up."""
    times: tuple[list[float], list[float]] = ([], [])
    deadline = time.perf_counter() + seconds
    while len(times[0]) < 4 or time.perf_counter() < deadline:
        for call, own in zip((ours, beside), times, strict=True):
            started = time.perf_counter()
            call()
            own.append(1e3 * (time.perf_counter() - started))
    return statistics.median(times[0][1:]), statistics.median(times[1][1:])


def poster(http: httpx.Client, url: str, body: bytes, **headers: str) -> Call:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda: http.post(url, content=body, headers=named).raise_for_status()


def pairs(
    server: Server, model: str, frame: pl.DataFrame, path: Path
) -> Iterator[tuple[str, Call, str, Call]]:
    """Bodies for the routes are made beforehand. The client's time includes its conversions."""
    http, own = server.http, f"/models/{model}/predict"
    infer = f"{server.url}/v2/models/{model}/infer"
    rows, matrix, pandas = frame.to_dicts(), frame.to_numpy(), frame.to_pandas()
    as_json = "JSON", poster(http, own, orjson.dumps({"rows": rows}))
    frame.write_ipc_stream(stream := io.BytesIO())
    as_arrow = "Arrow", poster(http, own, stream.getvalue(), accept=ARROW)

    tensor = {"name": "rows", "shape": matrix.shape, "datatype": "FP64"}
    body = orjson.dumps({"inputs": [tensor | {"data": matrix.ravel().tolist()}]})
    yield "Open Inference, JSON", poster(http, infer, body), *as_json
    tensor["parameters"] = {"binary_data_size": matrix.nbytes}
    start = orjson.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    binary = poster(http, infer, start + matrix.tobytes(), inference_header_content_length=str(len(start)))
    yield "Open Inference, binary", binary, *as_arrow
    body = orjson.dumps({"dataframe_split": {"columns": frame.columns, "data": frame.rows()}})
    yield "MLflow, `dataframe_split`", poster(http, f"/models/{model}/invocations", body), *as_json

    served = comitia.Client(server.url).model(model)
    yield "Client, list of rows", lambda: served.predict(rows), *as_json
    yield "Client, polars", lambda: served.predict(frame), *as_arrow
    yield "Client, pandas", lambda: served.predict(pandas), *as_arrow
    estimator = sklearn.load(served.download(path))
    yield "Estimator, pandas, no server", lambda: estimator.predict_proba(pandas), *as_arrow


def run_command(*arguments: object) -> tuple[float, float]:
    """Seconds, and the most memory in MiB. A child's own count would start from this process's size."""
    started, most = time.perf_counter(), 0
    command = psutil.Popen(
        [*COMITIA, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while command.poll() is None:
        most = max(most, command.memory_info().rss)
        time.sleep(0.01)
    if command.returncode:
        raise RuntimeError(f"comitia {arguments} ended with {command.returncode}")
    return time.perf_counter() - started, most / 2**20


def command_line(server: Server, model: str, frame: pl.DataFrame, folder: Path) -> None:
    frame.write_csv(source := folder / "rows.csv")
    seconds, memory = run_command("predict", model, source, "-o", folder / "out.csv", "--url", server.url)
    post = poster(server.http, f"/models/{model}/predict", source.read_bytes(), accept="text/csv")
    started = time.perf_counter()
    post()
    whole = time.perf_counter() - started
    size = source.stat().st_size / 1e6
    row(f"{len(frame):,}", f"{size:,.0f}", figure(seconds), figure(memory), figure(whole))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--file-rows", type=int, default=1_000_000)
    options = parser.parse_args()
    table = make_table(max(options.rows, options.file_rows, 20_000))
    features = table.drop("y")
    with temporary_server(max_prediction_bytes="4GiB") as server, tempfile.TemporaryDirectory() as folder:
        model = server.fit(table.head(20_000), "y", learner=BOOSTING, validation="none")
        header("Interface", "Rows", "ms", "Own route, ms", "Ratio")
        for n_rows in (1, options.rows):
            for name, ours, form, beside in pairs(
                server, model, features.head(n_rows), Path(folder, "model")
            ):
                own, other = milliseconds(ours, beside, options.seconds)
                row(name, f"{n_rows:,}", figure(own), f"{figure(other)} ({form})", figure(own / other, 2))
        header("Rows", "CSV, MB", "`comitia predict`, s", "Its memory, MiB", "Own route, whole file, s")
        for n_rows in (1, options.file_rows // 4, options.file_rows):
            command_line(server, model, features.head(n_rows), Path(folder))
    print(f"\n`comitia --help`: {run_command('--help')[0]:.2f} s")


if __name__ == "__main__":
    main()
