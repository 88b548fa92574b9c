"""The steps that turn raw text and dependency parses into trees, and clean trees up."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from online_tk.features.sentence_vectors import SentenceVectors
from online_tk.io.folders import files_of
from online_tk.io.records import Record
from online_tk.kernels.base import Kernel
from online_tk.recipes.building import fields_of, new_encoder
from online_tk.recipes.recipe import CLEANING, VIEW, Recipe
from online_tk.streaming.batches import Batch, read_batches
from online_tk.trees import Clean, SpacyParser, Tree, View
from online_tk.trees.views import is_parse
from online_tk.utils.errors import InputError

VIEWS = ("grct", "lct", "loct", "lpst", "bow", "bop")

_Choice = Callable[[Recipe, Kernel | None, Mapping[str, Any]], list[Any]]


class FlagError(InputError):
    """The flags do not suit the input, so that skipping a record would not help."""


def steps_for(recipe: Recipe, kernel: Kernel | None, x: Mapping[str, Any]) -> list[Any]:
    """The transformers that the recipe asks for, and that examples like `x` need for the kernel."""
    steps = with_cleaning(viewing_for(recipe, kernel, x), recipe)
    encoder = None if kernel is None else new_encoder(recipe)
    return steps if encoder is None else [*steps, SentenceVectors(encoder)]


def viewing_for(
    recipe: Recipe, kernel: Kernel | None, x: Mapping[str, Any], *, parse: bool = False
) -> list[Any]:
    """The step that gives examples like `x` their trees, if they need one.

    With `parse`, raw text is parsed whether or not anything needs it.
    """
    asked = recipe.first_given(VIEW)
    view = view_for(recipe, kernel)
    if recipe.parser is not None:
        return [SpacyParser(recipe.parser, view=view)]
    if any(map(is_parse, x.values())):
        return [view]
    if is_raw(x) and (parse or asked or _needs_more(kernel, x)):
        return [SpacyParser(spacy_model(recipe), view=view)]
    if asked:
        raise FlagError(
            f"{asked} is for raw text and dependency parses, but these examples "
            "have their trees already; to choose among their fields, use --on"
        )
    return []


def view_for(recipe: Recipe, kernel: Kernel | None) -> View:
    """The views asked for and those that the kernel names, in the fields where it will look."""
    fields = fields_of(kernel)
    named = [str(field) for field in fields if field in VIEWS]
    views = list(dict.fromkeys([*(recipe.view or ()), *named]))
    if None in fields and not recipe.view and "grct" not in views:
        views.insert(0, "grct")  # A part that names no field must not just take another's view.
    return View(
        views if named or len(views) > 1 else (views or ["grct"])[0],
        word=recipe.word or "lemma",
        tags=recipe.tags or "penn",
        punctuation=not recipe.no_punctuation,
    )


def spacy_model(recipe: Recipe) -> str:
    return recipe.parser or os.environ.get("ONLINE_TK_SPACY_MODEL") or "en_core_web_sm"


def is_raw(x: Mapping[str, Any]) -> bool:
    return isinstance(x.get("text"), str) and not any(isinstance(v, Tree) for v in x.values())


def _needs_more(kernel: Kernel | None, x: Mapping[str, Any]) -> bool:
    """Whether the kernel looks at more than the text and the fields beside it."""
    if kernel is None:
        return False
    try:
        # The real text might pass for a tree.
        kernel.view({"vector": [1.0], **x, "text": "text"})
    except InputError:
        return True
    return False


def step_of(steps: Sequence[Any], kind: Any) -> Any:
    """The first of the steps that is of this kind, or None."""
    return next((step for step in steps if isinstance(step, kind)), None)


def with_cleaning(steps: Sequence[Any], recipe: Recipe) -> list[Any]:
    """The same steps, with the cleaning that the recipe asks for."""
    asked = {name: value for name, value in recipe.asked().items() if name in CLEANING}
    if not asked:
        return list(steps)
    if asked.pop("clean", None):
        asked |= {"traces": True, "function_tags": True}
    if (old := step_of(steps, Clean)) is not None:
        return [old.clone(asked) if step is old else step for step in steps]
    place = len(steps) - any(isinstance(step, SentenceVectors) for step in steps[-1:])
    new = Clean(**{"traces": False, "function_tags": False, **asked})
    return [*steps[:place], new, *steps[place:]]


def with_parser(steps: Sequence[Any], model: str, view: View) -> list[Any]:
    """The same steps with this spaCy model, and with `view` if they have none."""
    first = steps[0] if steps else None
    if isinstance(first, SpacyParser):
        return [SpacyParser(model, view=first.view, on=first.on, fold=first.fold), *steps[1:]]
    if isinstance(first, View):
        return [SpacyParser(model, view=first), *steps[1:]]
    return [SpacyParser(model, view=view), *steps]


def batches(
    recipe: Recipe, paths: Sequence[str], kernel: Kernel | None, choose: _Choice = steps_for
) -> Iterator[Batch]:
    """The records of these files, after the steps that are chosen for each file's first."""
    name = None
    steps: list[Any] = []
    options = recipe.options()
    files = files_of(paths, recipe.format, options)
    for batch in read_batches(files, options, encoding=recipe.encoding):
        if batch.name != name and (xs := batch.examples()):
            name = batch.name
            steps = choose(recipe, kernel, xs[0])
        yield applied(steps, batch)


def applied(steps: Sequence[Any], batch: Batch) -> Batch:
    """The batch with its examples transformed together, and those that cannot be marked as bad."""
    return batch._replace(records=_applied(steps, batch, batch.records)) if steps else batch


def _applied(steps: Sequence[Any], batch: Batch, records: list[Record]) -> list[Record]:
    """A bad example is found by halving, so that the others are still transformed together."""
    try:
        xs = iter(_transformed(steps, [r.x for r in records if r.x is not None]))
        return [r if r.x is None else r._replace(x=next(xs)) for r in records]
    except InputError as error:
        if half := len(records) // 2:
            return _applied(steps, batch, records[:half]) + _applied(steps, batch, records[half:])
        if isinstance(steps[0], SpacyParser) and is_raw(records[0].x or {}):
            check_parser(steps[0])
        return [batch.failed(records[0], error)]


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
