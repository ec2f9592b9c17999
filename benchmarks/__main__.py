"""Every benchmark in turn, as Markdown: `python -m benchmarks`. Run nothing else meanwhile."""

import platform
import subprocess
import sys

from ensembles import available_cores

PARTS = (
    *("accuracy", "fit", "predict", "scaling", "serving", "matrix", "methods"),
    *("explain shap", "interfaces", "upload"),
)


def main() -> None:
    print(f"{platform.platform()}, Python {platform.python_version()}, {available_cores()} cores")
    for part in PARTS:
        print(f"\n## python -m benchmarks.{part}\n", flush=True)
        # A process each, so that one peer's idle threads and memory do not weigh on the next part.
        subprocess.run([sys.executable, "-m", *f"benchmarks.{part}".split()], check=True)


if __name__ == "__main__":
    main()
