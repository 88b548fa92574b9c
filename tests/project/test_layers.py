"""Imports run one way."""

import ast
from pathlib import Path

import pytest

import online_tk

ROOT = Path(online_tk.__file__).parent
BASICS = [
    "errors",
    "checks",
    "text",
    "arrays",
    "bare",
    "bare",
    "helpers",
    "compiled",
    "threads",
    "atomic",
    "compression",
    "lines",
]
PACKAGES = ["trees", "dag", "kernels", "machine", "fragments", "training", "learners", "io"]
PACKAGES += ["streaming", "datasets"]
LAYERS = [*BASICS, *PACKAGES, "sklearn", "dask", "__init__", "cli", "__main__"]


def layer(module):
    """`from online_tk import x` counts as x's layer, or as the top package's for a public name."""
    name = [*module.split("."), "__init__"][1]
    return LAYERS.index(name if name in LAYERS else "__init__")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}: a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("name", sorted(p.stem for p in ROOT.iterdir() if p.suffix in ("", ".py")))
def test_a_package_imports_only_from_those_before_it(name):
    for path in [*ROOT.glob(f"{name}.py"), *ROOT.glob(f"{name}/**/*.py")]:
        for module in imports(path):
            if module.partition(".")[0] == "online_tk":
                assert layer(module) <= LAYERS.index(name), f"{path} imports {module}"
                assert name != "learners" or not module.startswith("online_tk.dag"), path
