"""The manual's examples for the client, the command line and scikit-learn, run as a reader would."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.server import Server
from tests.manual import ROOT, examples


@pytest.mark.parametrize(
    ("page", "language", "words"),
    [
        ("client.md", "python", "Crimson"),
        ("scikit-learn.md", "python", "Crimson"),
        ("command-line.md", "sh", "apples@production is now apples:2"),
    ],
)
def test_a_pages_examples(tmp_path, page, language, words):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    interpreter = [sys.executable, "-c"] if language == "python" else ["sh", "-ec"]
    with Server(tmp_path / "data") as server:
        programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            [*interpreter, "".join(examples(page, language))],
            cwd=tmp_path,
            env=os.environ | {"COMITIA_URL": server.url, "PATH": programs},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    assert words in done.stdout
