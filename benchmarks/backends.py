"""A real PostgreSQL and a real S3 server (SeaweedFS) on loopback, for tests and benchmarks.

They need Debian's `postgresql` or `initdb` on the PATH, and `weed` on the PATH or in .tools/bin.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psycopg
from obstore.exceptions import BaseError
from obstore.store import S3Store

_TOOLS = Path(__file__).parents[1] / ".tools" / "bin"
_BUCKET = "comitia"


class _Daemon:
    """Can be stopped and started again, on the same ports and data."""

    command: list[str]
    process: subprocess.Popen[bytes]

    def __init__(self, folder: Path, user: str | None = None) -> None:
        self.folder, self.user, self.environment = folder, user, {"PATH": os.defpath, "HOME": str(folder)}
        folder.mkdir()
        if user:
            shutil.chown(folder, user)

    def start(self) -> None:
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, user=self.user, cwd=self.folder, stdout=log, stderr=log
            )
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError, BaseError, OSError):
                return self.probe()
            time.sleep(0.1)
        self.crash()
        raise RuntimeError(f"{self.command[0]} did not start:\n{(self.folder / 'log').read_text()[-3000:]}")

    def probe(self) -> None:
        raise NotImplementedError

    def crash(self) -> None:
        self.process.kill()
        self.process.wait()


class Postgres(_Daemon):
    def __init__(self, folder: Path) -> None:
        # It refuses to run as root.
        super().__init__(folder, "nobody" if os.geteuid() == 0 else None)
        programs = _find("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)).parent
        (port,), password = _free_ports(1), secrets.token_hex(16)
        self.url = f"postgresql://comitia:{password}@127.0.0.1:{port}"
        (folder / "password").write_text(password)
        options = ["--username=comitia", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
        subprocess.run(
            [programs / "initdb", *options, "--no-locale", "--no-sync", "data"],
            user=self.user,
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        self.command = [
            str(programs / "postgres"),
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-k",
            "",
        ]
        self.command += ["-c", "max_connections=300"]

    def probe(self) -> None:
        self.query("SELECT 1")

    def crash(self) -> None:
        """Its immediate shutdown, after which it must recover from its log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def query(self, statement: str) -> list[tuple[object, ...]]:
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            cursor = connection.execute(statement.encode())
            return cursor.fetchall() if cursor.description else []


class S3(_Daemon):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        ports = [
            f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        self._ports = dict(zip(ports, _free_ports(len(ports)), strict=True))
        options = {
            **self._ports,
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 64,
            "volume.minFreeSpace": "200MiB",
            "filer.localSocket": folder / "filer.sock",
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
            "s3.iam": "false",
        }
        self.command = [str(_find("weed", _TOOLS)), "server", "-s3"]
        self.command += [f"-{name}={value}" for name, value in options.items()]
        keys = {"AWS_ACCESS_KEY_ID": secrets.token_hex(8), "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16)}
        self.environment |= keys
        self.variables = {
            **keys,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._ports['s3.port']}",
            "AWS_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
        }

    def store(self, url: str = f"s3://{_BUCKET}") -> S3Store:
        config = {name.lower(): value for name, value in self.variables.items() if name != "AWS_ALLOW_HTTP"}
        return S3Store.from_url(
            url, config=config, client_options={"allow_http": True}, retry_config={"max_retries": 0}
        )

    def probe(self) -> None:
        # To SeaweedFS a bucket is a folder of its filer, and an administrator's first put makes it.
        self.store().put("probe", b"x" * 4096)


@dataclass
class Backends:
    postgres: Postgres
    s3: S3
    _names: dict[Path, str] = field(default_factory=dict)

    def variables(self, data_dir: Path) -> dict[str, str]:
        """A server's environment. Servers with one data folder get one database and one folder of blobs."""
        if data_dir not in self._names:
            self._names[data_dir] = f"comitia_{len(self._names)}"
            self.postgres.query(f"CREATE DATABASE {self._names[data_dir]}")
        return {
            **self.s3.variables,
            "COMITIA_DATABASE_URL": f"{self.postgres.url}/{self._names[data_dir]}",
            "COMITIA_BLOB_URL": f"s3://{_BUCKET}/{self._names[data_dir]}",
        }


@contextmanager
def running_backends() -> Iterator[Backends]:
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        folder.chmod(0o711)
        backends = Backends(Postgres(folder / "postgres"), S3(folder / "s3"))
        for daemon in (backends.postgres, backends.s3):
            daemon.start()
            stack.callback(daemon.crash)
        yield backends


def _find(program: str, *folders: Path) -> Path:
    found = shutil.which(program, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if found is None:
        raise RuntimeError(f"`{program}` is not installed; .ci/run shows where to get it.")
    return Path(found).resolve()


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]
