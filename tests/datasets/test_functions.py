import itertools
import sysconfig
from collections import Counter

import pytest

from online_tk import InputError, Tree
from online_tk.datasets import PythonFunctions


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Stand a folder in for the standard library, and return a way to fill it."""
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))

    def write(name, source):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source, encoding="latin-1")

    return write


def texts(*args, **options):
    return [str(x["tree"]) for x, _ in PythonFunctions(*args, shuffle=False, **options)]


def test_the_real_library_comes_mixed_and_within_the_limit():
    functions = PythonFunctions()
    examples = list(functions)
    labels = [y for _, y in examples]
    assert len(examples) == functions.n_samples > 3000
    assert min(Counter(labels)[package] for package in functions.classes) > 100
    assert max(len(x["tree"]) for x, _ in examples) <= 500
    assert all(Tree.parse(str(x["tree"])) == x["tree"] for x, _ in examples[:500])
    assert sum(a == b for a, b in itertools.pairwise(labels)) < 0.25 * len(labels)
    assert list(functions) == examples


def test_the_order_is_seeded_or_that_of_the_source():
    packages = ["json", "heapq"]
    ordered = [(x["tree"], y) for x, y in PythonFunctions(packages, shuffle=False)]
    mixed = [(x["tree"], y) for x, y in PythonFunctions(packages, seed=1)]
    assert [label for label, _ in itertools.groupby(y for _, y in ordered)] == packages
    assert Counter(mixed) == Counter(ordered)
    assert list(PythonFunctions(packages, seed=1)) != list(PythonFunctions(packages, seed=2))


def test_the_shape_of_a_tree(library):
    library("json.py", '# coding: latin-1\ndef f(é):\n    "Of json."\n    return é.real + 1\n')
    assert texts(["json"]) == [
        "(FunctionDef f (arguments (arg é))"
        " (Return (BinOp (Attribute (Name é) real) Add (Constant int))))"
    ]
    assert texts(["json"], names=False) == [
        "(FunctionDef (arguments arg) (Return (BinOp (Attribute Name) Add (Constant int))))"
    ]
    assert (len(texts(["json"], max_nodes=14)), len(texts(["json"], max_nodes=13))) == (1, 0)


def test_methods_count_but_inner_functions_and_tests_do_not(library):
    library(
        "json/a.py", "class A:\n def m(self):\n  def inner(): pass\nif 1:\n async def n(): pass"
    )
    library("json/b/c.py", "def o(): pass")
    library("json/test/test_a.py", "def test(): pass")
    assert [text.split()[1] for text in texts(["json"])] == ["m", "n", "o"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"packages": "json"}, "list of names"),
        ({"packages": []}, "at least one"),
        ({"packages": ["numpy"]}, "not a package of the standard library"),
        ({"packages": ["sys"]}, "no source files"),
        ({"max_nodes": 10**6}, "max_nodes"),
    ],
)
def test_bad_parameters_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        PythonFunctions(**options)
