"""Describe a saved model: its settings, its classes, its size, how much the DAG saves, and the
fragments that weigh most for each class.

examples:
  online-tk inspect questions.otk
  online-tk inspect questions.otk --label NUM --top 30
  online-tk inspect questions.otk --html questions.html
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from typing import Any

from online_tk.cli.display import showing, terminal
from online_tk.cli.options import model as models
from online_tk.cli.options import values as flags
from online_tk.engines.machine.pictures import named_trees, trees_in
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
from online_tk.fragments.features import space_of
from online_tk.kernels.expression import kernel_text
from online_tk.learners import FragmentClassifier
from online_tk.learners.base import (
    arguments_of,
    examples_seen,
    labels_of,
)
from online_tk.learners.classifier import class_counts
from online_tk.learners.kernel_learner import kernel_of, machine_of
from online_tk.learners.recommended import kernel_member, memory_of, reads_content
from online_tk.recipes.building import kernel_name, name_of
from online_tk.recipes.job import Job
from online_tk.trees.drawing.dag import MAX_TREES
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError

USAGE = "%(prog)s FILE [options]"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="the saved model")
    add("--model", metavar="FILE", help="the same, as the other commands spell it")
    add("--label", metavar="LABEL", help="list the fragments of this label only")
    add(
        "--top",
        type=flags.count_from_zero,
        default=10,
        metavar="N",
        help="how many fragments to list for each label (default: 10)",
    )
    models.add_moved_options(add)
    showing.add_options(parser, "print one JSON object")


def run(args: argparse.Namespace) -> None:
    if (args.file is None) == (args.model is None):
        raise InputError("name one saved model, as in: online-tk inspect questions.otk")
    path = args.model if args.file is None else args.file
    showing.check_page(args, [path])
    model = Job.load(models.recipe_of(args), path).model
    label = showing.label_named(model, args.label)
    values = {
        "learner": name_of(model),
        "kernel": kernel_name(model),
        "settings": _settings(model),
        "examples": examples_seen(model),
        "drift_alarms": getattr(model, "drift_alarms", 0),
        **_sizes(model),
        "file_bytes": os.path.getsize(path),
        "classes": _classes(model),
        "top_fragments": _top_fragments(model, label, args.top),
    }
    if args.json:
        print(terminal.json_line(values))
    elif args.html:
        showing.write_page(args.html, path, [blocks_html(list(_blocks(model, values)))])
    else:
        showing.show([Heading(path), *_blocks(model, values)])


def _settings(model: Any) -> dict[str, Any]:
    plain = (type(None), bool, int, float, str, dict)
    return {
        name: value if isinstance(value, plain) else " ".join(repr(value).split())
        for name, value in arguments_of(model).items()
        if name not in ("kernel", "fragments")
    }


def _sizes(model: Any) -> dict[str, Any]:
    if isinstance(model, FragmentClassifier):
        return {
            "fragments": sum(map(len, space_of(model.features).fragments)),
            "memory_bytes": model.nbytes,
        }
    blended = {"weights": model.weights} if hasattr(model, "weights") else {}
    if (member := kernel_member(model)) is None:
        return blended | {"memory_bytes": memory_of(model)}
    support = member.support
    with machine_of(member) as machine:
        tree_nodes = sum(map(len, trees_in(tuple(machine.supports.views))))
    return blended | {
        "supports": len(support),
        "tree_nodes": tree_nodes,
        "dag_nodes": support.n_nodes,
        "compaction": tree_nodes / support.n_nodes if support.n_nodes else None,
        "memory_bytes": memory_of(model),
    }


def _classes(model: Any) -> list[dict[str, Any]]:
    rows = []
    for output, label in enumerate(getattr(model, "classes", [])):
        rows.append({"label": label, "examples": class_counts(model)[label]})
        if member := kernel_member(model):
            with machine_of(member) as machine:
                rows[-1]["supports"] = int((machine.supports.used.owners == output).sum())
    return rows


def _top_fragments(model: Any, only: Any, n: int) -> list[dict[str, Any]] | None:
    """An entry for each label and each term that has fragments; None if no term has."""
    if reads_content(model):
        return _top_features(model, only, n) if hasattr(model, "top_fragments") else None
    summands = kernel_of(model).summands()
    terms = [position for position, (_, kernel) in enumerate(summands) if has_fragments(kernel)]
    if not terms:
        return None
    entries = []
    for label in labels_of(model) if only is None else [only]:
        for term in terms:
            entry = {"label": label, "term": term, "kernel": kernel_text(summands[term][1])}
            for side, sign in (("for", 1.0), ("against", -1.0)):
                pairs = model.top_fragments(label, n, against=sign < 0, term=term)
                entry[side] = showing.fragment_values(
                    [p for p in pairs if sign * p[1] > 0], "weight"
                )
            entries.append(entry)
    return entries


def _top_features(model: Any, only: Any, n: int) -> list[dict[str, Any]]:
    """The same for a table."""
    entries = []
    for label in labels_of(model) if only is None else [only]:
        entry = {"label": label, "term": 0, "kernel": kernel_name(model)}
        for side in ("for", "against"):
            pairs = model.top_fragments(label, n, against=side == "against")
            entry[side] = showing.fragment_values(pairs, "weight")
        entries.append(entry)
    return entries


def _blocks(model: Any, values: dict[str, Any]) -> Iterator[Block]:
    settings = {"learner": values["learner"], "kernel": values["kernel"], **values["settings"]}
    rows = [[name, "none" if value is None else str(value)] for name, value in settings.items()]
    yield Rows(["setting", "value"], rows)
    yield Rows(["size", "value"], list(_size_rows(values)))
    if classes := values["classes"]:
        counts = [name for name in ("examples", "supports") if name in classes[0]]
        rows = [[*(f"{row[name]:,.0f}" for name in counts), str(row["label"])] for row in classes]
        yield Rows([*counts, "class"], rows, len(counts))
    if values["top_fragments"] is None:
        yield Note("This kernel has no fragments to list; online-tk explain works with it.")
    for entry in values["top_fragments"] or ():
        tables = [
            Rows(
                ["weight", f"fragment {side}"],
                [
                    [number(pair["weight"]), spelled(Tree.parse(pair["fragment"]))]
                    for pair in entry[side]
                ],
            )
            for side in ("for", "against")
            if entry[side]
        ]
        if tables:
            title = "Fragments" if entry["label"] is None else f"Fragments of {entry['label']}"
            title += f", under {entry['kernel']}" * (entry["kernel"] != values["kernel"])
            yield Heading(title)
            yield from tables
    if (member := kernel_member(model)) and values["dag_nodes"] and values["supports"] <= MAX_TREES:
        yield Heading("The supports' DAG")
        with machine_of(member) as machine:
            shared = Dag(*named_trees(machine.supports))
        yield shared


def _size_rows(values: dict[str, Any]) -> Iterator[list[str]]:
    yield ["examples learned", f"{values['examples']:,}"]
    if values["drift_alarms"]:
        yield ["drift alarms", f"{values['drift_alarms']:,}"]
    for name in ("fragments", "supports"):
        if name in values:
            yield [name, f"{values[name]:,}"]
    if "weights" in values:
        yield ["members' weights", ", ".join(f"{weight:.2f}" for weight in values["weights"])]
    if values.get("compaction"):
        yield ["nodes in their trees", f"{values['tree_nodes']:,}"]
        yield ["nodes in the DAG", f"{values['dag_nodes']:,}"]
        yield ["compaction", f"{values['compaction']:.1f} times"]
    for name in ("memory", "file"):
        size = values[f"{name}_bytes"]
        yield [name, f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:,.1f} kB"]
