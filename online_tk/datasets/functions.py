"""The syntax trees of the functions in Python's standard library."""

from __future__ import annotations

import ast
import random
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

from river.datasets import base

from online_tk.errors import InputError, brief, check_count, check_number
from online_tk.trees import Tree, syntax
from online_tk.trees.tree import unchecked_tree

# Large packages that every distribution ships as source.
_PACKAGES = (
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
_Function = ast.FunctionDef | ast.AsyncFunctionDef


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
        packages: Iterable[str] = _PACKAGES,
        *,
        names: bool = True,
        max_nodes: int = 500,
        shuffle: bool = True,
        seed: int | None = 0,
    ) -> None:
        if isinstance(packages, str) or not isinstance(packages, Iterable):
            raise InputError(f"packages must be a list of names, not {brief(packages)}")
        self.packages = tuple(packages)
        self.names = names
        self.max_nodes = check_count("max_nodes", max_nodes)
        check_number("max_nodes", max_nodes, at_most=syntax.MAX_CHILDREN)
        self.shuffle = shuffle
        self.seed = None if seed is None else check_count("seed", seed, at_least=0)
        if not self.packages:
            raise InputError("packages must name at least one package")

        sources = {name: _sources(name) for name in map(_checked, self.packages)}
        self.classes = tuple(sources)
        self._examples = [
            (tree, package)
            for package, paths in sources.items()
            for path in paths
            for function in _functions(ast.parse(path.read_bytes(), path))
            if (tree := _convert(function, names, self.max_nodes)) is not None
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


def _checked(package: object) -> str:
    if not isinstance(package, str) or package not in sys.stdlib_module_names:
        raise InputError(f"{brief(package)} is not a package of the standard library")
    return package


def _sources(package: str) -> list[Path]:
    root = Path(sysconfig.get_path("stdlib"))
    paths = [
        path
        for path in (*root.glob(f"{package}.py"), *root.glob(f"{package}/**/*.py"))
        if _TEST_FOLDERS.isdisjoint(path.relative_to(root).parts)
    ]
    if not paths:
        raise InputError(f"this Python has no source files for {brief(package)}")
    return sorted(paths, key=lambda path: path.parts)


def _functions(module: ast.Module) -> Iterator[_Function]:
    """The functions in source order. One that is inside another stays a part of it."""
    waiting: list[ast.AST] = [module]
    while waiting:
        node = waiting.pop()
        if isinstance(node, _Function):
            yield node
        elif not isinstance(node, ast.expr):
            waiting += reversed(list(ast.iter_child_nodes(node)))


def _convert(function: _Function, names: bool, max_nodes: int) -> Tree | None:
    """The function's tree, or None if it has more than `max_nodes` nodes."""
    labels: list[str] = []
    arities: list[int] = []
    waiting: list[ast.AST | str] = [function]
    while waiting and len(labels) < max_nodes:
        node = waiting.pop()
        children = [] if isinstance(node, str) else _children(node, names)
        # Python puts identifiers in form NFKC, so they are already in the form that a Tree needs.
        labels.append(node if isinstance(node, str) else type(node).__name__)
        arities.append(len(children))
        waiting += reversed(children)
    return None if waiting else unchecked_tree(map(sys.intern, labels), arities)


def _children(node: ast.AST, names: bool) -> list[ast.AST | str]:
    if isinstance(node, ast.Constant):
        return [type(node.value).__name__]
    children: list[ast.AST | str] = []
    for _, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else (value,):
            if isinstance(child, str):
                if names and child:
                    children.append(child)
            elif isinstance(child, ast.AST) and not _is_clutter(child):
                children.append(child)
    return children


def _is_clutter(node: ast.AST) -> bool:
    """Whether this is a docstring, or a mark of loading or storing, which its place implies."""
    return isinstance(node, ast.expr_context) or (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and isinstance(node.value.value, str)
    )
