"""The examples in docs/, for tests to run."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def examples(page, language):
    found = re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL
    )
    assert found
    return found
