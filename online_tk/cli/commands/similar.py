"""Find similar examples: among the files themselves, in another corpus, or among those that a model
holds. Each line has a similarity, an example's id and its neighbour's id, label and text.

examples:
  online-tk similar new.html --against pages/
  online-tk similar new.html --model pages.otk
  online-tk similar src/ --functions --duplicates
  online-tk similar pages/ --odd
"""

from __future__ import annotations

import argparse
import functools
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from online_tk.cli.display import terminal
from online_tk.cli.options import inputs
from online_tk.cli.options import model as models
from online_tk.cli.options.flags import Flags
from online_tk.engines.base import nearest
from online_tk.io.folders import files_of
from online_tk.kernels.base import Kernel
from online_tk.learners.similar import Collection
from online_tk.recipes import building, preparing
from online_tk.recipes.job import Job
from online_tk.recipes.recipe import KERNEL, Recipe
from online_tk.streaming.batches import Batch, usable
from online_tk.streaming.rejects import Rejects
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError
from online_tk.utils.text import printable

USAGE = "%(prog)s [FILE...] [--against FILE | --duplicates] [options]"

_NEIGHBORS = 5
_ODD = 10
_THRESHOLD = 0.8
_PLACE = re.compile(r":\d+(:.*)?$")  # What follows the path in the id of a record or a function.


class Entry(NamedTuple):
    """What is shown of an example."""

    id: Any
    label: Any
    text: str | None


def add_options(parser: argparse.ArgumentParser) -> None:
    add = Flags(parser)
    add.files("examples or folders (default: standard input)")
    either = add.one_of()
    either("--against FILE...", "search this file or folder (default: the other examples)")
    either("--model FILE", "search the examples that this model holds")
    either("--duplicates", "list the pairs that are nearly the same")
    either("--odd", "list the examples that are least like any other")
    add("-n/--top N", f"how many (default: {_NEIGHBORS} neighbours, {_ODD} odd ones, all pairs)")
    add("--threshold X", f"the least similarity to list (default: {_THRESHOLD} for --duplicates)")
    add("--keep-boilerplate", "also list as duplicates texts that share only a header or footer")
    add("--json", "print JSON Lines")
    models.add_kernel_options(parser, "the cosine of features, weighted by their rarity")
    inputs.add_options(parser)
    models.add_preparing_options(parser)


def run(args: argparse.Namespace) -> None:
    paths = args.files or ["-"]
    if args.odd and args.threshold is not None:
        raise InputError("--threshold does not apply to --odd: --top says how many to list")
    recipe = models.recipe_of(args)
    with inputs.reading(args, [*paths, *(args.against or [])]) as rejects:
        if args.model is not None:
            _search_model(args, Job.load(recipe, args.model), paths, rejects)
            return
        kernel = building.new_kernel(recipe) if recipe.first_given([*KERNEL, "encoder"]) else None
        collection, entries = _collect(recipe, args.against or paths, kernel, rejects)
        if args.odd:
            _list_odd(args, collection, entries)
        elif args.duplicates:
            _list_duplicates(args, collection, entries, is_code=_is_code(recipe, paths))
        elif args.against:
            batches = preparing.batches(recipe, paths, kernel)
            for entry, row in _each(batches, collection.similarities, rejects):
                _list_nearest(args, entry, row, entries)
        elif len(entries) == 1:
            raise InputError("there is only one example: --against or --model says where to search")
        else:
            for number, entry in enumerate(entries):
                _list_nearest(args, entry, collection.to_others(number), entries)


def _each(
    batches: Iterable[Batch], use: Callable[[Any], Any], rejects: Rejects
) -> Iterator[tuple[Entry, Any]]:
    """Each example's entry, with what `use` makes of it. One with no id is named by its place."""
    for batch, record, result in usable(batches, lambda record: use(record.x), rejects):
        id = f"{batch.name}:{record.line}" if record.id is None else record.id
        yield Entry(id, record.y, (record.x or {}).get("text")), result
        sys.stdout.flush()


def _collect(
    recipe: Recipe, paths: Sequence[str], kernel: Kernel | None, rejects: Rejects
) -> tuple[Collection, list[Entry]]:
    collection = Collection(kernel, recipe.fields())
    entries: list[Entry] = []
    with terminal.progress("reading", lambda: f"{len(entries):,} examples") as update:
        for entry, _ in _each(preparing.batches(recipe, paths, kernel), collection.add, rejects):
            entries.append(entry)
            update(None)
    if not entries:
        raise InputError(f"there is no example in {', '.join(paths)}")
    return collection, entries


def _search_model(args: argparse.Namespace, job: Job, paths: list[str], rejects: Rejects) -> None:
    search = functools.partial(job.model.neighbors_one, n=args.top or _NEIGHBORS)
    for entry, found in _each(job.batches(paths, labelled=False), search, rejects):
        _show(args, entry, [(n.similarity, Entry(n.id, n.label, n.text)) for n in found])


def _list_nearest(
    args: argparse.Namespace, entry: Entry, row: Floats, entries: list[Entry]
) -> None:
    """An example whose file is also in the corpus is not its own neighbour."""
    n = args.top or _NEIGHBORS
    found = [(float(row[place]), entries[place]) for place in nearest(row, n + 1)]
    if args.against and os.path.exists(_PLACE.sub("", str(entry.id))):
        own = os.path.abspath(str(entry.id))
        found = [pair for pair in found if os.path.abspath(str(pair[1].id)) != own]
    _show(args, entry, found[:n])


def _show(args: argparse.Namespace, entry: Entry, found: list[tuple[float, Entry]]) -> None:
    found = [pair for pair in found if args.threshold is None or pair[0] >= args.threshold - 1e-6]
    if args.json:
        neighbors = [{"similarity": round(s, 6), **other._asdict()} for s, other in found]
        print(terminal.json_line({"id": entry.id, "neighbors": neighbors}))
        return
    for similarity, other in found:
        print(_line(similarity, entry.id, *other))


def _is_code(recipe: Recipe, paths: Sequence[str]) -> bool:
    parsers = (file.options.documents for file in files_of(paths, recipe.format, recipe.options()))
    return any(parser is not None and parser.format in ("python", "code") for parser in parsers)


def _list_duplicates(
    args: argparse.Namespace, collection: Collection, entries: list[Entry], *, is_code: bool
) -> None:
    threshold = _THRESHOLD if args.threshold is None else args.threshold
    alike = sorted(collection.duplicates(threshold), key=lambda pair: -round(pair[2], 6))
    # Code that was copied and then changed in one place is what a search of code is for.
    pairs = alike if is_code or args.keep_boilerplate else collection.without_boilerplate(alike)
    for one, other, similarity in pairs[: args.top]:
        ids = [entries[one].id, entries[other].id]
        fields = {"similarity": round(similarity, 6), "ids": ids}
        print(terminal.json_line(fields) if args.json else _line(similarity, *ids))
    if len(pairs) < len(alike):
        left_out = terminal.counted(len(alike) - len(pairs), "pair")
        terminal.say(
            f"left out {left_out} with only a header or footer in common: see --keep-boilerplate"
        )
    elif not pairs:
        terminal.say(f"no two examples have a similarity of {threshold}: see --threshold")


def _list_odd(args: argparse.Namespace, collection: Collection, entries: list[Entry]) -> None:
    scores = collection.oddness()
    for place in np.argsort(-scores, kind="stable")[: args.top or _ODD]:
        fields = {"score": round(float(scores[place]), 6), **entries[place]._asdict()}
        print(terminal.json_line(fields) if args.json else _line(scores[place], *entries[place]))


def _line(number: float, *cells: Any) -> str:
    texts = ["" if cell is None else printable(cell) for cell in cells]
    if len(texts) > 2:  # The last is a text, which may be a whole file.
        texts[-1] = texts[-1][:200]
    return "\t".join([f"{number:.3f}", *texts]).rstrip("\t")
