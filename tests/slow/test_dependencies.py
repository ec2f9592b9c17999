import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.manual import ROOT

# pydantic pins the first itself, and the files of the second are served without importing it.
UNLISTED, UNIMPORTED = {"pydantic-core"}, {"fastapi-swagger"}


def canonical(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_the_dependencies_are_what_the_source_imports():
    modules = set()
    for path in (
        path for folder in ("app", "ensembles", "migrations") for path in (ROOT / folder).rglob("*.py")
    ):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    foreign = {module.partition(".")[0] for module in modules} - {
        *sys.stdlib_module_names,
        "comitia",
        "ensembles",
    }
    distributions = packages_distributions()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = map(canonical, [*project["dependencies"], *project["optional-dependencies"]["sklearn"]])
    assert {canonical(distributions[module][0]) for module in foreign} - UNLISTED == set(
        declared
    ) - UNIMPORTED
