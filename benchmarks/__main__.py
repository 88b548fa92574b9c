"""Print a benchmark's tables as Markdown. ONLINE_TK_DATA names the folder of public corpora.

A benchmark is a module of this package with `TABLES`, a list of functions that each print one.
It may also have `add_options(parser)`, whose values it finds in `harness.options`.
"""

from __future__ import annotations

import argparse
import importlib
import pkgutil
from pathlib import Path
from types import ModuleType

import benchmarks
from benchmarks import harness


def found() -> dict[str, ModuleType]:
    names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    modules = {n: importlib.import_module(f"benchmarks.{n}") for n in names if n != "__main__"}
    return {name: module for name, module in modules.items() if hasattr(module, "TABLES")}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="name", metavar="NAME")
    for name, module in (modules := found()).items():
        own = commands.add_parser(
            name,
            help=module.__doc__.splitlines()[0].replace("%", "%%"),
            description=module.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        names = ", ".join(table.__name__ for table in module.TABLES)
        own.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {names}; by default all")
        own.add_argument("--tiny", action="store_true", help="a few examples, to see that it runs")
        own.add_argument("--results", type=Path, help="keep accuracies here, and reuse them")
        own.add_argument("--cache", type=Path, default=Path(".cache"), help="keep parses here")
        if hasattr(module, "add_options"):
            module.add_options(own)
    args = parser.parse_args(argv)
    if args.name is None:
        parser.print_help()
        return
    tables = {table.__name__: table for table in modules[args.name].TABLES}
    if unknown := set(args.tables) - tables.keys():
        parser.error(f"{args.name} has no table {min(unknown)!r}: choose from {', '.join(tables)}")
    vars(harness.options).update(vars(args))
    for name in args.tables or tables:
        tables[name]()


if __name__ == "__main__":
    main()
