"""Imports run one way, and each object keeps its private names to itself."""

import ast
from pathlib import Path

import pytest

import online_tk
from tests.project import layers


@pytest.fixture(scope="module")
def sources():
    return layers.read(Path(online_tk.__file__).parent)


def test_a_package_imports_only_from_those_before_it(sources):
    assert layers.upward_imports(sources) == []


def test_no_files_import_each_other(sources):
    assert layers.cycles(sources) == []


def test_no_object_uses_the_private_names_of_another(sources):
    assert layers.private_uses(sources) == []


def made_up(**files):
    """Sources in which `trees_a` is the file online_tk/trees/a.py."""
    sources = {"online_tk": ast.parse("")}
    for name, text in files.items():
        sources["online_tk." + name.replace("_", ".")] = ast.parse(text)
    return sources


@pytest.mark.parametrize(
    "line",
    [
        "import online_tk.io.b",
        "from online_tk.io import b",
        "from online_tk import read",
        "def later():\n    from online_tk.io.b import thing",
    ],
)
def test_an_upward_import_is_found(line):
    assert len(layers.upward_imports(made_up(trees_a=line, io_b=""))) == 1
    assert layers.upward_imports(made_up(cli_a=line, io_b="")) == []


def test_a_learner_may_not_import_the_dag():
    sources = made_up(learners_a="import online_tk.dag.b", dag_b="")
    assert layers.upward_imports(sources) == ["online_tk.learners.a imports online_tk.dag.b"]


@pytest.mark.parametrize(
    "line",
    [
        "from online_tk.io import a",
        "def later():\n    from online_tk.io.a import thing",
        "if TYPE_CHECKING:\n    from online_tk.io.a import Thing",
        "importlib.import_module('online_tk.io.a')",
    ],
)
def test_a_cycle_is_found(line):
    chain = {"io_a": "import online_tk.io.b", "io_b": "import online_tk.io.c"}
    (cycle,) = layers.cycles(made_up(**chain, io_c=line))
    assert set(cycle.split(" imports ")) == {f"online_tk.io.{name}" for name in "abc"}
    assert layers.cycles(made_up(**chain, io_c="", io_d=line)) == []


@pytest.mark.parametrize(
    "text",
    [
        "from online_tk.trees.a import _LIMIT",
        "from online_tk.trees import a\nLIMIT = a._LIMIT",
        "def size(tree): return tree._size",
        "def empty(tree): tree._size = 0",
        "def size(tree): return getattr(tree, '_size')",
        "def size(self): return self.tree._size",
    ],
)
def test_a_private_name_is_found(text):
    assert len(layers.private_uses(made_up(trees_b=text))) == 1
    assert layers.private_uses(made_up(trees_b="def size(self): return self._size")) == []
