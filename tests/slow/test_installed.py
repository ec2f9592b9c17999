"""The package does the main job with no checkout, and with only the dependencies that it declares."""

import shutil
import subprocess
import venv
from pathlib import Path

from benchmarks.server import Server

ROOT = Path(__file__).parents[2]


def test_a_wheel_serves_from_anywhere(tmp_path, apples_csv, apple):
    source, programs = tmp_path / "source", tmp_path / "venv" / "bin"
    # A copy, so that no earlier build can supply a file.
    left_out = shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info", "comitia-data")
    shutil.copytree(ROOT, source, ignore=left_out)
    venv.create(programs.parent, with_pip=True)
    pip = [programs / "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source], check=True)
    shutil.rmtree(source)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-compile", "-c", ROOT / "requirements/run.txt", wheel], check=True)

    with Server(tmp_path / "data", command=[programs / "comitia"]) as server:
        assert server.predict(server.fit(apples_csv, "variety"), [apple])["predictions"] == ["Crimson"]
        for path in ("docs", "openapi.json", "swagger/swagger-ui-bundle.js"):
            assert server.http.get(f"{server.url}/{path}").status_code == 200
