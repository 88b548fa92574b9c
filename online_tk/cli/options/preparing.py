"""The flags that turn raw text and dependency parses into trees, and clean trees up."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from online_tk.cli.options import inputs
from online_tk.cli.options import kernel as kernel_options
from online_tk.cli.options import values as flags
from online_tk.features.sentence_vectors import SentenceVectors
from online_tk.io.records import Record
from online_tk.kernels.base import Kernel, view_of
from online_tk.streaming.batches import Batch
from online_tk.trees import Clean, SpacyParser, Tree, View
from online_tk.trees.transformer import as_view, is_parse
from online_tk.utils.errors import InputError

VIEWS = ("grct", "lct", "loct", "lpst", "bow", "bop")
_VIEW_FLAGS = ("view", "word", "tags", "no_punctuation")
_CLEAN_FLAGS = ("clean", "lowercase", "max_depth", "max_nodes", "blank_inner")


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("preparing").add_argument
    add(
        "--parser",
        metavar="MODEL",
        help="the spaCy model for raw text, by name or folder "
        "(default: $ONLINE_TK_SPACY_MODEL, or en_core_web_sm)",
    )
    add(
        "--view",
        type=_views,
        metavar="NAME",
        help=f"the tree to make of raw text or CoNLL: {', '.join(VIEWS)}, or several with commas "
        "(default: those that the kernel names, or grct)",
    )
    add("--word", choices=["lemma", "form"], help="a view's words (default: lemma)")
    add("--tags", choices=["penn", "universal"], help="a view's tag set (default: penn)")
    switch: dict[str, Any] = {"action": "store_true", "default": None}
    add("--no-punctuation", **switch, help="leave punctuation out of a view")
    add("--clean", **switch, help="remove traces and function tags from constituency trees")
    add("--lowercase", **switch, help="put the leaves of trees in lower case")
    add(
        "--max-depth",
        type=flags.count_from_zero,
        metavar="N",
        help="drop the nodes more than N steps below the root",
    )
    add(
        "--max-nodes",
        type=flags.count,
        metavar="N",
        help="keep N nodes of each tree, level by level from the root",
    )
    add(
        "--blank-inner",
        **switch,
        help="label every inner node X, if the labels give the class away",
    )


def _views(text: str) -> list[str]:
    names = list(dict.fromkeys(flags.names(text.lower())))
    if unknown := [name for name in names if name not in VIEWS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(VIEWS)}")
    return names


def steps_for(
    args: argparse.Namespace,
    kernel: Kernel | None,
    x: Mapping[str, Any] | None,
    *,
    parse: bool = False,
) -> list[Any]:
    """The transformers that the flags ask for, and that examples like `x` need for the kernel.

    With `parse`, raw text is parsed whether or not anything needs it.
    """
    steps: list[Any] = []
    asked = first_given(args, _VIEW_FLAGS)
    has_parse = x is not None and any(map(is_parse, x.values()))
    if flags.given(args, "parser") is not None:
        steps.append(SpacyParser(args.parser, view=view_for(args, kernel)))
    elif has_parse:
        steps.append(view_for(args, kernel))
    elif x is not None and is_raw(x) and (parse or asked or _needs_more(kernel, x)):
        steps.append(SpacyParser(spacy_model(args), view=view_for(args, kernel)))
    elif x is not None and asked:
        raise FlagError(
            f"{asked} is for raw text and dependency parses, but these examples "
            "have their trees already; to choose among their fields, use --on"
        )
    if first_given(args, _CLEAN_FLAGS):
        steps.append(
            Clean(
                traces=bool(args.clean),
                function_tags=bool(args.clean),
                lowercase=bool(args.lowercase),
                max_depth=args.max_depth,
                max_nodes=args.max_nodes,
                blank_inner=bool(args.blank_inner),
            )
        )
    if kernel is not None and (encoder := kernel_options.encoder(args)):
        steps.append(SentenceVectors(encoder))
    return steps


class FlagError(InputError):
    """The flags do not suit the input, so that skipping a record would not help."""


def view_for(args: argparse.Namespace, kernel: Kernel | None) -> View:
    """The views asked for and those that the kernel names, in the fields where it will look."""
    fields = [None] if kernel is None else kernel_options.fields(kernel)
    named = [str(field) for field in fields if field in VIEWS]
    asked = flags.given(args, "view") or []
    views = list(dict.fromkeys(asked + named))
    if None in fields and not asked and "grct" not in views:
        views.insert(0, "grct")  # A part that names no field must not just take another's view.
    return View(
        views if named or len(views) > 1 else (views or ["grct"])[0],
        word=flags.given(args, "word") or "lemma",
        tags=flags.given(args, "tags") or "penn",
        punctuation=not flags.given(args, "no_punctuation"),
    )


def first_given(
    args: argparse.Namespace, names: Sequence[str] = _VIEW_FLAGS + _CLEAN_FLAGS
) -> str | None:
    return next((flags.spelled(n) for n in names if flags.given(args, n) is not None), None)


def spacy_model(args: argparse.Namespace) -> str:
    return (
        flags.given(args, "parser") or os.environ.get("ONLINE_TK_SPACY_MODEL") or "en_core_web_sm"
    )


def is_raw(x: Mapping[str, Any]) -> bool:
    return isinstance(x.get("text"), str) and not any(isinstance(v, Tree) for v in x.values())


def _needs_more(kernel: Kernel | None, x: Mapping[str, Any]) -> bool:
    """Whether the kernel looks at more than the text and the fields beside it."""
    if kernel is None:
        return False
    try:
        view_of(
            kernel, {"vector": [1.0], **x, "text": "text"}
        )  # The real text might pass for a tree.
    except InputError:
        return True
    return False


def contradiction(args: argparse.Namespace, steps: Sequence[Any]) -> str | None:
    """The flag, if there is one, that asks for something else than a saved model's steps."""
    has: dict[str, Any] = {}
    for step in steps:
        view = as_view(step.view) if isinstance(step, SpacyParser) else step
        if isinstance(view, View):
            has["view"] = [view.view] if isinstance(view.view, str) else list(view.view)
            has |= {"word": view.word, "tags": view.tags, "no_punctuation": not view.punctuation}
        elif isinstance(step, Clean):
            has |= {"clean": step.traces, "lowercase": step.lowercase, "max_depth": step.max_depth}
            has |= {"max_nodes": step.max_nodes, "blank_inner": step.blank_inner}
    for name in (*_VIEW_FLAGS, *_CLEAN_FLAGS):
        value = flags.given(args, name)
        if value is not None and not (
            set(value) <= set(has.get(name, ())) if name == "view" else value == has.get(name)
        ):
            return flags.spelled(name)
    return None


def other_parser(args: argparse.Namespace, steps: Sequence[Any]) -> str | None:
    """The spaCy model of these steps, if `--parser` names another and it has not just moved."""
    if args.parser is None or not steps or not isinstance(steps[0], SpacyParser):
        return None
    own = str(steps[0].model)
    asked = SpacyParser(args.parser).model
    if os.path.isabs(own) and os.path.isdir(asked):
        return own if os.path.isdir(own) and not os.path.samefile(own, asked) else None
    return own if own != asked and not os.path.isabs(own) and not os.path.isabs(asked) else None


def with_parser(steps: Sequence[Any], model: str, view: View) -> list[Any]:
    """The same steps with this spaCy model, and with `view` if they have none."""
    first = steps[0] if steps else None
    if isinstance(first, SpacyParser):
        return [SpacyParser(model, view=first.view, on=first.on), *steps[1:]]
    if isinstance(first, View):
        return [SpacyParser(model, view=first), *steps[1:]]
    return [SpacyParser(model, view=view), *steps]


def batches(
    paths: Sequence[str], args: argparse.Namespace, choose: Callable[[Mapping[str, Any]], list[Any]]
) -> Iterator[Batch]:
    """The records of these files, after the steps that `choose` gives for each file's first."""
    name = None
    steps: list[Any] = []
    for batch in inputs.batches(paths, args, lambda _: inputs.options_of(args)):
        if batch.name != name and (xs := batch.examples()):
            name = batch.name
            steps = choose(xs[0])
        yield applied(steps, batch)


def applied(steps: Sequence[Any], batch: Batch) -> Batch:
    """The batch with its examples transformed together, and those that cannot be marked as bad."""
    if not steps:
        return batch
    try:
        xs = iter(_transformed(steps, batch.examples()))
        records = [r if r.x is None else r._replace(x=next(xs)) for r in batch.records]
    except InputError:
        records = [r if r.x is None else _applied_alone(steps, batch, r) for r in batch.records]
    return batch._replace(records=records)


def _applied_alone(steps: Sequence[Any], batch: Batch, record: Record) -> Record:
    try:
        return record._replace(x=_transformed(steps, [record.x])[0])
    except InputError as error:
        if isinstance(steps[0], SpacyParser) and is_raw(record.x or {}):
            check_parser(steps[0])
        return batch.failed(record, error)


def check_parser(parser: SpacyParser) -> None:
    """A spaCy model that cannot be loaded is the fault of no record."""
    try:
        parser.transform_one("It works.")
    except InputError as error:
        raise FlagError(f"{error}; --parser names another") from None


def _transformed(steps: Sequence[Any], xs: list[Any]) -> list[Any]:
    for step in steps:
        many = isinstance(step, (SpacyParser, SentenceVectors))
        xs = step.transform_many(xs) if many else [step.transform_one(x) for x in xs]
    return xs
