"""The syntax trees of the functions in Python's standard library."""

from __future__ import annotations

import random
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

from river.datasets import base

from online_tk.trees import Tree, syntax
from online_tk.trees.sources import python
from online_tk.trees.tree import unchecked_tree
from online_tk.utils.errors import InputError, brief, check_count, check_list

# Large packages that every distribution ships as source.
PACKAGES = (
    "asyncio",
    "email",
    "http",
    "importlib",
    "logging",
    "multiprocessing",
    "unittest",
    "xml",
)
_TEST_FOLDERS = {"test", "tests", "idle_test"}


class PythonFunctions(base.Dataset):
    """The functions and methods of Python's standard library, labelled by package.

    This is real data that needs no download: it is read from the running interpreter, so it
    differs a little between Python versions. Each example is `({"tree": tree}, package)`. Nodes
    are named after the classes of the `ast` module, identifiers are leaves, and a constant
    shows only its type. Docstrings and tests are left out.

    Parameters
    ----------
    packages
        Packages or modules of the standard library. They are the classes.
    names
        Whether to keep the identifiers. Without them only structure is left.
    max_nodes
        Functions with larger trees are left out.
    shuffle
        If false, the functions come package by package in source order. Classes then arrive one
        after another, and the last label gives the next away.
    seed
        Chooses the order.

    Examples
    --------
    >>> functions = PythonFunctions(["json", "bisect"], shuffle=False)
    >>> x, y = next(iter(functions))
    >>> y, x["tree"].label, x["tree"].leaves()[:3]
    ('json', 'FunctionDef', ['dump', 'obj', 'fp'])
    """

    def __init__(
        self,
        packages: Iterable[str] = PACKAGES,
        *,
        names: bool = True,
        max_nodes: int = 500,
        shuffle: bool = True,
        seed: int | None = 0,
    ) -> None:
        self.packages = tuple(check_list("packages", packages, "names"))
        self.names = names
        self.max_nodes = check_count("max_nodes", max_nodes, at_most=syntax.MAX_CHILDREN)
        self.shuffle = shuffle
        self.seed = None if seed is None else check_count("seed", seed, at_least=0)
        if not self.packages:
            raise InputError("packages must name at least one package")

        sources = dict(zip(self.packages, map(sources_of, self.packages), strict=True))
        self.classes = tuple(sources)
        options = {"identifiers": names, "values": False, "text": False}
        self._examples = [
            (tree, package)
            for package, paths in sources.items()
            for path in paths
            for function in python.functions(python.load(path.read_bytes()))
            if len(tree := unchecked_tree(*python.convert(function, **options))) <= self.max_nodes
        ]
        super().__init__(
            task=base.MULTI_CLF,
            n_features=1,
            n_samples=len(self._examples),
            n_classes=len(self.classes),
        )

    def __iter__(self) -> Iterator[tuple[dict[str, Tree], str]]:
        examples = self._examples
        if self.shuffle:
            draw = random.Random(self.seed).random
            examples = sorted(examples, key=lambda _: draw())
        return (({"tree": tree}, package) for tree, package in examples)


def sources_of(package: str) -> list[Path]:
    if not isinstance(package, str) or package not in sys.stdlib_module_names:
        raise InputError(f"{brief(package)} is not a package of the standard library")
    root = Path(sysconfig.get_path("stdlib"))
    paths = [
        path
        for path in (*root.glob(f"{package}.py"), *root.glob(f"{package}/**/*.py"))
        if _TEST_FOLDERS.isdisjoint(path.relative_to(root).parts)
    ]
    if not paths:
        raise InputError(f"this Python has no source files for {brief(package)}")
    return sorted(paths, key=lambda path: path.parts)
