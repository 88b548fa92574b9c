"""The rules of the package's layout, read from its source. Each check lists its offenders."""

import ast
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

PACKAGES = ["utils", "jit", "trees", "dag", "features", "kernels", "fragments", "engines"]
PACKAGES += ["training", "learners", "io", "streaming", "datasets"]
LAYERS = [*PACKAGES, "sklearn", "dask", "recipes", "__init__", "cli", "__main__"]
# River's own hooks, which any estimator may override or call.
RIVER = {"_get_params", "_mutable_attributes", "_multiclass", "_supervised", "_more_tags"}
RIVER |= {"_unit_test_params", "_unit_test_skips", "_raw_memory_usage", "_repr_html_"}
NAMED_TUPLE = {"_replace", "_asdict", "_fields", "_make"}


def read(root):
    """The syntax tree of each file under a package's folder, by its module's name."""
    sources = {}
    for path in sorted(Path(root).rglob("*.py")):
        parts = path.relative_to(Path(root).parent).with_suffix("").parts
        sources[".".join(parts).removesuffix(".__init__")] = ast.parse(path.read_bytes())
    return sources


def package(module):
    return [*module.split("."), "__init__"][1]


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in RIVER | NAMED_TUPLE


def called(node):
    """The name of the function that a node calls, if it is a call."""
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else None


@cache
def imports(tree):
    """The (local name, full name) of all that a file imports of ours, at any depth."""
    found = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found += [(alias.asname or alias.name, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"a relative import: {ast.unparse(node)}"
            found += [(a.asname or a.name, f"{node.module}.{a.name}") for a in node.names]
        elif called(node) == "import_module" and isinstance(node.args[0], ast.Constant):
            found.append((None, node.args[0].value))
    return [(local, name) for local, name in found if name.partition(".")[0] == "online_tk"]


def module_of(name, sources):
    while name not in sources and "." in name:
        name = name.rpartition(".")[0]
    return name


def imported_modules(sources):
    return {
        module: sorted({module_of(name, sources) for _, name in imports(tree)} - {module})
        for module, tree in sources.items()
    }


def upward_imports(sources):
    """Imports of a later layer, and those of the DAG by a learner."""
    return [
        f"{module} imports {other}"
        for module, others in imported_modules(sources).items()
        for other in others
        if LAYERS.index(package(other)) > LAYERS.index(package(module))
        or (package(module), package(other)) == ("learners", "dag")
    ]


def cycles(sources):
    """Files that import each other, inside functions and under TYPE_CHECKING too."""
    graph = imported_modules(sources)
    found = []
    while True:
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            found.append(" imports ".join(cycle))
            graph[cycle[0]].remove(cycle[1])
        else:
            return found


def attributes(tree):
    """The (object as text, name) of each private attribute that is used, by getattr too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and is_private(node.attr):
            yield ast.unparse(node.value), node.attr
        elif called(node) in ("getattr", "setattr", "hasattr", "__setattr__"):
            name = node.args[1] if len(node.args) > 1 else None
            if isinstance(name, ast.Constant) and is_private(name.value):
                yield ast.unparse(node.args[0]), name.value


def private_uses(sources):
    """Private names of another object or file. Only the files in jit/ may use another library's."""
    found = set()
    for module, tree in sources.items():
        for _, name in imports(tree):
            if any(map(is_private, name.split("."))):
                found.add(f"{module} imports {name}")
        for holder, name in attributes(tree):
            if holder not in ("self", "cls", "super()") and package(module) != "jit":
                found.add(f"{module} uses {holder}.{name}")
    return sorted(found)
