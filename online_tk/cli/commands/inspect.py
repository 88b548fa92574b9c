"""Describe a saved model: what it is, what it has learned, its size, and the words and pieces of
tree that speak most for each class.

examples:
  online-tk inspect questions.otk
  online-tk inspect questions.otk --label NUM --top 30
  online-tk inspect questions.otk --html questions.html
"""

from __future__ import annotations

import argparse
import inspect
import os
import shlex
from collections.abc import Iterator
from typing import Any

from online_tk.cli.display import page, summary, terminal
from online_tk.cli.options import inputs
from online_tk.cli.options import model as models
from online_tk.cli.options.flags import Flags, count_from_zero
from online_tk.engines.machine.support_set import named_trees
from online_tk.fragments.display import (
    Block,
    Dag,
    Heading,
    Note,
    Rows,
    blocks_html,
    number,
    spelled,
)
from online_tk.recipes.describing import description
from online_tk.recipes.job import Job
from online_tk.recipes.recipe import flag
from online_tk.trees.drawing import MAX_TREES
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError
from online_tk.utils.text import printable

USAGE = "%(prog)s FILE [options]"

_TOP = 10
_IN_A_ROW = 5


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="the saved model")
    add = Flags(parser)
    add("--model FILE", "the same, as the other commands spell it")
    add("--label LABEL", "list what speaks for and against this label, with weights")
    add("--top N", f"the same for every label, N a side (default: {_TOP})", type=count_from_zero)
    models.add_moved_options(add)
    page.add_options(parser, "print one JSON object")


def run(args: argparse.Namespace) -> None:
    if (args.file is None) == (args.model is None):
        raise InputError("name one saved model, as in: online-tk inspect questions.otk")
    path = args.model if args.file is None else args.file
    if args.html not in (None, "-"):
        inputs.check_apart("--html", args.html, [path])
        inputs.check_free("--html", args.html, args.overwrite)
    job = Job.load(models.recipe_of(args), path)
    top = _TOP if args.top is None else args.top
    label = summary.label_named(job.model, args.label)
    values = description(job.model, label, top) | {"file_bytes": os.path.getsize(path)}
    if args.json:
        print(terminal.json_line(values))
    elif args.html:
        page.write_page(args.html, path, [blocks_html([*_blocks(job, values, weights=True)])])
    else:
        weights = label is not None or args.top is not None or not values["classes"]
        page.show([Heading(path), *_blocks(job, values, weights=weights)])
        print(f"\nnext  {printable(summary.command(_next_words(path, values, weights)))}")


def _next_words(path: str, values: dict[str, Any], has_shown_weights: bool) -> list[str]:
    if not values["examples"]:
        return ["learn", "FILE", "--model", path, "--resume"]
    if values["top_fragments"] and not has_shown_weights:
        return ["inspect", path, f"--label={values['classes'][0]['label']}"]
    return ["explain", "FILE", "--model", path, "--first", "3"]


def _blocks(job: Job, values: dict[str, Any], *, weights: bool) -> Iterator[Block]:
    model = job.model
    yield Rows(["model", summary.described(model.summary())], list(_facts(job, values)), 0)
    entries = values["top_fragments"] or []
    if values["classes"]:
        speaking = {} if weights else _speaking(entries)
        rows = [
            [f"{row['examples']:,.0f}", str(row["label"]), speaking.get(row["label"], "")]
            for row in values["classes"]
        ]
        yield Rows(["examples", "class", "what speaks for it" if speaking else ""], rows)
    if values["top_fragments"] is None:
        yield Note("This model has no fragments to list; online-tk explain works with it.")
    for entry in entries if weights else ():
        if sides := [side for side in ("for", "against") if entry[side]]:
            title = "Words and fragments" + f" of {entry['label']}" * (entry["label"] is not None)
            title += f", under {entry['kernel']}" * (entry["kernel"] != values["kernel"])
            yield Heading(title)
        for side in sides:
            rows = [[number(pair["weight"]), _spelled(pair)] for pair in entry[side]]
            yield Rows(["weight", side], rows)
    if values["dag_nodes"] and values["supports"] <= MAX_TREES:
        yield Heading("The trees that it keeps, with each shared part stored once")
        yield Dag(*named_trees(model.machine.supports))


def _facts(job: Job, values: dict[str, Any]) -> Iterator[list[str]]:
    noun = "group" if values["learner"] == "ranker" else "example"
    yield ["learned", terminal.counted(values["examples"], noun)]
    if asked := _flags(job):
        yield ["made with", shlex.join(asked)]
    said = ["fields"] if job.recipe.fields() else []
    parameters = inspect.signature(type(job.model)).parameters
    for name, value in values["settings"].items():
        if name not in (*job.recipe.arguments, *said) and value != parameters[name].default:
            yield [name.replace("_", " "), str(value)]
    if "fragments" in values:
        yield ["fragments", f"{values['fragments']:,}"]
    if values.get("compaction"):
        stored = f"stored as {values['dag_nodes']:,} by sharing their equal parts"
        yield ["trees kept", f"{values['supports']:,}, of {values['tree_nodes']:,} nodes, {stored}"]
    memory, file = (_bytes(values[f"{name}_bytes"]) for name in ("memory", "file"))
    yield ["size", f"{memory} in memory, and {file} on disk"]


def _flags(job: Job) -> list[str]:
    """The flags that the model remembers."""
    saved = {name: value for name, value in job.recipe.saved().items() if value is not None}
    words = []
    for name, value in (saved.pop("arguments") | saved).items():
        if name in ("view", "labels", "pair"):
            value = ",".join(value)
        for one in value if isinstance(value, tuple) else [value]:
            words.append(flag(name, one))
            if not isinstance(one, bool):
                words.append("none" if one is None else str(one))
    return words


def _bytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:,.1f} kB"


def _speaking(entries: list[dict[str, Any]]) -> dict[Any, str]:
    """For each label, its few heaviest fragments under any term."""
    pairs: dict[Any, list[dict[str, Any]]] = {}
    for entry in entries:
        pairs.setdefault(entry["label"], []).extend(entry["for"])
    return {
        label: ", ".join(map(_spelled, sorted(own, key=lambda p: -p["weight"])[:_IN_A_ROW]))
        for label, own in pairs.items()
    }


def _spelled(pair: dict[str, Any]) -> str:
    fragment = Tree.parse(pair["fragment"])
    return fragment.label if len(fragment) == 1 else spelled(fragment)
