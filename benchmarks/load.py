"""HTTP load from wrk."""

import secrets
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

KEY = secrets.token_hex(24)
"""Sent with every request. A server without keys ignores it."""

_SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("body", "rb"):read("*a")
wrk.headers["Content-Type"] = "%s"
wrk.headers["Authorization"] = "Bearer %s"
wrk.headers["Accept"] = wrk.headers["Content-Type"]
function done(summary, latency)
    local errors = summary.errors
    local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
    print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, failed)
end
"""


class Load(NamedTuple):
    per_second: float
    p99_ms: float


def run_wrk(
    url: str, body: bytes, seconds: int, media_type: str = "application/json", connections: int = 16
) -> Load:
    """POST one body again and again. Any failed request is an error."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body").write_bytes(body)
        Path(folder, "post.lua").write_text(_SCRIPT % (media_type, KEY))
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "-s", "post.lua", url]
        output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    per_second, p99_ms, failed = map(float, output.splitlines()[-1].split())
    if failed:
        raise RuntimeError(f"{failed:.0f} requests to {url} failed")
    return Load(per_second, p99_ms)
