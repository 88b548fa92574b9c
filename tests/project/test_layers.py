"""Imports run one way, and each package keeps its private names to itself."""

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


def test_no_package_uses_the_private_names_of_another(sources):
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


OWNER = """
_LIMIT = 1
class Base:
    def __init__(self):
        self._size = 0
    def _grow(self): ...
class Tree(Base): ...
"""
HEIR = "from online_tk.trees import Tree\nclass Heir(Tree):\n    "


@pytest.mark.parametrize(
    "text",
    [
        "from online_tk.trees.a import _LIMIT",
        "from online_tk.trees import a\n_LIMIT = a._LIMIT",
        "def size(tree): return tree._size",
        "def empty(tree): tree._size = 0",
        "def size(tree): return getattr(tree, '_size')",
        HEIR + "def size(self): return self._size",
        HEIR + "def empty(self): self._size = 0",
        HEIR + "def grow(self): super()._grow()",
        HEIR + "def _grow(self): ...",
    ],
)
def test_a_private_name_is_found(text):
    owner = {"trees": "from online_tk.trees.a import Tree", "trees_a": OWNER}
    assert len(layers.private_uses(made_up(**owner, io_b=text))) == 1
    assert layers.private_uses(made_up(**owner, trees_b=text)) == []


def test_a_package_may_reuse_a_name_and_call_those_of_other_libraries():
    text = "class Own:\n    def __init__(self, parser): self._size = parser._actions"
    assert layers.private_uses(made_up(trees_a=OWNER, io_b=text)) == []
