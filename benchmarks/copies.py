"""How often an edited copy of a function finds its original first.

The collection is every function of eight standard-library packages. The copies are of those with at
least three statements, since an edit leaves nothing of a shorter one.
"""

from __future__ import annotations

import ast
import copy
import random
from collections.abc import Callable

import online_tk as tk
from benchmarks.harness import header, row, size
from online_tk.datasets.functions import PACKAGES, sources_of
from online_tk.learners.similar import Collection
from online_tk.trees.sources import python

COPIES = 500
Edit = Callable[[python.Function, random.Random], None]


def variables(function: python.Function) -> list[str]:
    """The arguments and the names that are assigned to."""
    names = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
    for node in ast.walk(function):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return sorted(names - {"self", "cls"})


def rename(function: python.Function, names: list[str]) -> None:
    new = {name: f"v{number}" for number, name in enumerate(names)}
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            node.arg = new.get(node.arg, node.arg)
        elif isinstance(node, ast.Name):
            node.id = new.get(node.id, node.id)


def rename_one(function: python.Function, rng: random.Random) -> None:
    names = variables(function)
    rename(function, rng.sample(names, min(1, len(names))))


def rename_function(function: python.Function, rng: random.Random) -> None:
    function.name = "copied"


def insert(function: python.Function, rng: random.Random) -> None:
    statement = ast.parse("log.debug('got here', extra)").body[0]
    function.body.insert(rng.randrange(len(function.body) + 1), statement)


def delete(function: python.Function, rng: random.Random) -> None:
    """Remove one simple statement, at any depth."""
    places = [
        (node.body, i)
        for node in ast.walk(function)
        if isinstance(getattr(node, "body", None), list)
        for i, statement in enumerate(node.body)
        if not hasattr(statement, "body")
    ]
    if places:
        body, i = rng.choice(places)
        body[i : i + 1] = [] if len(body) > 1 else [ast.Pass()]


def swap(function: python.Function, rng: random.Random) -> None:
    i = rng.randrange(max(len(function.body) - 1, 1))
    function.body[i : i + 2] = function.body[i : i + 2][::-1]


def lightly(function: python.Function, rng: random.Random) -> None:
    for edit in rng.sample([rename_one, rename_function, insert, delete, swap], 2):
        edit(function, rng)


def disguised(function: python.Function, rng: random.Random) -> None:
    if ast.get_docstring(function) is not None:
        del function.body[0]
    rename(function, variables(function))
    rename_function(function, rng)
    lightly(function, rng)


def tree_of(function: python.Function) -> tk.Tree:
    return tk.Tree.from_python(ast.unparse(function)).children[0]


def originals() -> None:
    functions = [
        function
        for package in size(PACKAGES, ["json"])
        for path in sources_of(package)
        for function in python.functions(python.load(path.read_bytes()))
    ]
    trees = [tree_of(function) for function in functions]
    long_enough = [
        number
        for number, function in enumerate(functions)
        if sum(isinstance(node, ast.stmt) for node in ast.walk(function))
        >= 4 + (ast.get_docstring(function) is not None)
    ]
    rng = random.Random(0)
    chosen = rng.sample(long_enough, min(COPIES, len(long_enough)))
    copies: dict[Edit, list[tk.Tree]] = {lightly: [], disguised: []}
    for edit, edited in copies.items():
        for number in chosen:
            edit(function := copy.deepcopy(functions[number]), rng)
            edited.append(tree_of(function))

    def bag(tree: tk.Tree) -> dict[str, float]:
        return {f"leaf {leaf}": 1.0 for leaf in tree.leaves()}

    methods = {
        "The default": (None, lambda tree: tree),
        "`--kernel ptk`": (tk.kernels.PTK(), lambda tree: tree),
        "`--kernel sst`": (tk.kernels.SST(), lambda tree: tree),
        "Cosine of the sets of leaves": (None, bag),
    }
    header(f"{len(chosen)} copies among {len(trees):,} functions", "Lightly edited", "Disguised")
    for name, (kernel, view) in methods.items():
        collection = Collection(kernel)
        for tree in trees:
            collection.add(view(tree))
        found = []
        for edited in copies.values():
            first = [collection.similarities(view(tree)).argmax() for tree in edited]
            # Some functions are written twice, and either is the original.
            right = sum(trees[i] == trees[j] for i, j in zip(first, chosen, strict=True))
            found.append(100 * right / len(chosen))
        row(name, *found)


TABLES = [originals]
