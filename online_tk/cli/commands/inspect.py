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
from online_tk.cli.options import model as models
from online_tk.cli.options import values as flags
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
from online_tk.fragments.factors import has_fragments
from online_tk.kernels.expression import kernel_text
from online_tk.kernels.views import trees_in
from online_tk.learners import FragmentClassifier
from online_tk.recipes.building import kernel_name, name_of
from online_tk.recipes.job import Job
from online_tk.recipes.recipe import flag
from online_tk.trees.drawing.dag import MAX_TREES
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError
from online_tk.utils.text import printable

USAGE = "%(prog)s FILE [options]"

_TOP = 10
_IN_A_ROW = 5


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="the saved model")
    add("--model", metavar="FILE", help="the same, as the other commands spell it")
    add(
        "--label", metavar="LABEL", help="list what speaks for and against this label, with weights"
    )
    add(
        "--top",
        type=flags.count_from_zero,
        metavar="N",
        help=f"do so for every label, with N on each side (default: {_TOP})",
    )
    models.add_moved_options(add)
    page.add_options(parser, "print one JSON object")


def run(args: argparse.Namespace) -> None:
    if (args.file is None) == (args.model is None):
        raise InputError("name one saved model, as in: online-tk inspect questions.otk")
    path = args.model if args.file is None else args.file
    page.check_page(args, [path])
    job = Job.load(models.recipe_of(args), path)
    model = job.model
    top = _TOP if args.top is None else args.top
    label = summary.label_named(model, args.label)
    values = {
        "learner": name_of(model),
        "kernel": kernel_name(model),
        "settings": _settings(model),
        "examples": model.summary().seen,
        "drift_alarms": getattr(model, "drift_alarms", 0),
        **_sizes(model),
        "file_bytes": os.path.getsize(path),
        "classes": _classes(model),
        "top_fragments": _top_fragments(model, label, top),
    }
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


def _settings(model: Any) -> dict[str, Any]:
    plain = (type(None), bool, int, float, str, dict)
    return {
        name: value if isinstance(value, plain) else " ".join(repr(value).split())
        for name, value in model.arguments().items()
        if name not in ("kernel", "fragments")
    }


def _sizes(model: Any) -> dict[str, Any]:
    if isinstance(model, FragmentClassifier):
        return {
            "fragments": sum(map(len, model.features.space.fragments)),
            "memory_bytes": model.nbytes,
        }
    blended = {"weights": model.weights} if hasattr(model, "weights") else {}
    if (member := model.machine) is None:
        return blended | {"memory_bytes": model.summary().nbytes}
    support = model.support
    tree_nodes = sum(map(len, trees_in(tuple(member.supports.views))))
    return blended | {
        "supports": len(support),
        "tree_nodes": tree_nodes,
        "dag_nodes": support.n_nodes,
        "compaction": tree_nodes / support.n_nodes if support.n_nodes else None,
        "memory_bytes": model.summary().nbytes,
    }


def _classes(model: Any) -> list[dict[str, Any]]:
    rows = []
    for output, label in enumerate(getattr(model, "classes", [])):
        rows.append({"label": label, "examples": model.summary().classes[label]})
        if member := model.machine:
            rows[-1]["supports"] = int((member.supports.used.owners == output).sum())
    return rows


def _top_fragments(model: Any, only: Any, n: int) -> list[dict[str, Any]] | None:
    """An entry for each label and each term that has fragments; None if no term has."""
    if model.reader.reads_content:
        return _top_features(model, only, n) if hasattr(model, "top_fragments") else None
    summands = model.summary().kernel.summands()
    terms = [position for position, (_, kernel) in enumerate(summands) if has_fragments(kernel)]
    if not terms:
        return None
    entries = []
    for label in model.coding.labels if only is None else [only]:
        for term in terms:
            entry = {"label": label, "term": term, "kernel": kernel_text(summands[term][1])}
            for side, sign in (("for", 1.0), ("against", -1.0)):
                pairs = model.top_fragments(label, n, against=sign < 0, term=term)
                entry[side] = _fragment_values([p for p in pairs if sign * p[1] > 0])
            entries.append(entry)
    return entries


def _fragment_values(pairs: list[tuple[Any, float]]) -> list[dict[str, Any]]:
    return [{"fragment": str(fragment), "weight": weight} for fragment, weight in pairs]


def _top_features(model: Any, only: Any, n: int) -> list[dict[str, Any]]:
    """The same for a table."""
    entries = []
    for label in model.coding.labels if only is None else [only]:
        entry = {"label": label, "term": 0, "kernel": kernel_name(model)}
        for side in ("for", "against"):
            pairs = model.top_fragments(label, n, against=side == "against")
            entry[side] = _fragment_values(pairs)
        entries.append(entry)
    return entries


def _blocks(job: Job, values: dict[str, Any], *, weights: bool) -> Iterator[Block]:
    model = job.model
    yield Rows(["model", summary.described(model)], list(_facts(job, values)), 0)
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
    if (member := model.machine) and values["dag_nodes"] and values["supports"] <= MAX_TREES:
        yield Heading("The trees that it keeps, with each shared part stored once")
        yield Dag(*named_trees(member.supports))


def _facts(job: Job, values: dict[str, Any]) -> Iterator[list[str]]:
    yield ["learned", terminal.counted(values["examples"], "example")]
    if asked := _flags(job):
        yield ["made with", shlex.join(asked)]
    parameters = inspect.signature(type(job.model)).parameters
    for name, value in values["settings"].items():
        if name not in job.recipe.arguments and value != parameters[name].default:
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
        if name in ("view", "labels"):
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
