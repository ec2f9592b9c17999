"""What can be checked of `make up` without a container engine."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_compose_file_needs_secrets_that_make_writes_once(tmp_path):
    for name in ("Makefile", "docker-compose.yml"):
        shutil.copy(ROOT / name, tmp_path)
    assert "run make up" in run(tmp_path, "docker-compose", "config").stderr

    first, second = (run(tmp_path, "make", "up", "COMPOSE=true").stdout for _ in range(2))
    secrets = dict(line.split("=") for line in (tmp_path / ".env").read_text().splitlines())
    assert first == second and f"API key: {secrets['COMITIA_API_KEYS']}" in first
    assert len(set(secrets.values())) == 3 and {len(secret) for secret in secrets.values()} == {48}
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600

    services = json.loads(run(tmp_path, "docker-compose", "config", "--format", "json").stdout)["services"]
    ports = [(name, port["host_ip"]) for name, item in services.items() for port in item.get("ports", ())]
    assert ports == [("api", "127.0.0.1")]
    assert secrets["POSTGRES_PASSWORD"] in services["worker"]["environment"]["COMITIA_DATABASE_URL"]
    assert secrets["COMITIA_API_KEYS"] not in str(services["worker"])
