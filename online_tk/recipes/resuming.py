"""Holding a recipe against a saved model: what must agree with it, and what may change."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from online_tk.features.reader import steps_of
from online_tk.features.sentence_vectors import SentenceVectors
from online_tk.kernels import Superconcepts, WordVectors
from online_tk.kernels.base import Kernel
from online_tk.kernels.expression import kernel_text, parse_kernel
from online_tk.recipes import building
from online_tk.recipes.describing import name_of
from online_tk.recipes.preparing import step_of
from online_tk.recipes.recipe import DOCUMENT, KERNEL, LABEL_MEANING, VIEW, Recipe, flag
from online_tk.trees import Clean, DocumentParser, SpacyParser, View
from online_tk.trees.views import as_view
from online_tk.utils.errors import InputError


def contradictions(
    recipe: Recipe, saved: Mapping[str, Any], model: Any, kernel: Kernel | None, *, learns: bool
) -> Iterator[tuple[str, Any]]:
    """Each flag that asks for something else than the model has and must keep, with what it has.

    The model speaks for its own parts, so one that has no saved recipe is compared just as well.
    Only the meaning of its labels is taken from the `saved` recipe.
    """
    has = {name: saved[name] for name in LABEL_MEANING if name in saved} | _fixed(model, kernel)
    if learns and (parser := step_of(steps_of(model.prepare)[:1], SpacyParser)):
        has["parser"] = str(parser.model)  # A model may answer through any, but learns by its own.
    asked = {**recipe.asked(), **recipe.arguments}
    if recipe.document_kind is not None and "document" in has:
        has["format"] = has["document"] if recipe.document is None else recipe.format
    for name, value in asked.items():
        if name in has and not _agrees(name, value, has[name], recipe):
            yield flag(name, value), has[name]


def _fixed(model: Any, kernel: Kernel | None) -> dict[str, Any]:
    """What all that a model has learned depends on, under the names of a recipe's fields."""
    summary = model.summary()
    has: dict[str, Any] = {"learner": name_of(summary), **dict.fromkeys(KERNEL)}
    if kernel is not None:
        has |= {"kernel": kernel, "on": building.fields_of(kernel)}
    for similarity in building.similarities_of(kernel):
        if isinstance(similarity, WordVectors):
            del has["vectors"]  # Loading has compared their fingerprints.
            has["center"] = "all" if similarity.center is True else similarity.center or None
            break
        is_superconcepts = isinstance(similarity, Superconcepts)
        has["wordnet"] = (
            "superconcepts" if is_superconcepts else getattr(similarity, "measure", None)
        )

    steps = steps_of(model.prepare)
    encoder = getattr(step_of(steps, SentenceVectors) or model, "encoder", None)
    has["encoder_weights"] = getattr(encoder, "weights", None)
    viewing = step_of(steps, (SpacyParser, View))
    if summary.seen or viewing is not None:
        has |= dict.fromkeys([*VIEW, "clean", "lowercase", "blank_inner"])
    view = as_view(viewing.view) if isinstance(viewing, SpacyParser) else viewing
    if isinstance(view, View):
        has["view"] = [view.view] if isinstance(view.view, str) else list(view.view)
        has |= {"word": view.word, "tags": view.tags, "no_punctuation": not view.punctuation}
    if clean := step_of(steps, Clean):
        has |= {"clean": clean.traces, "lowercase": clean.lowercase}
        has["blank_inner"] = clean.blank_inner
    if documents := step_of(steps, DocumentParser):
        own = {"document": documents.format} | {name: getattr(documents, name) for name in DOCUMENT}
        has |= {name: value for name, value in own.items() if value is not None}

    for name, value in model.arguments().items():
        if name in model.FIXED - {"kernel", "encoder"}:
            has[name] = value
    return has


def _agrees(name: str, value: Any, has: Any, recipe: Recipe) -> bool:
    if has is None:
        return name == "format"
    match name:
        case "kernel":
            return _is_kernel(value, recipe.on, has)
        case "on":
            return value in has
        case "view":
            return set(value) <= set(has)
        case "pair":
            return bool(value == tuple(has))
        case "positive":
            return set(value) == set(has)
        case "center":
            return bool((value == "all") == (has == "all"))
        case "parser":
            return _is_parser(str(SpacyParser(value).model), has)
    return bool(value == has)


def _is_kernel(text: str, on: str | None, kernel: Kernel) -> bool:
    similarity = next(iter(building.similarities_of(kernel)), None)
    # A second run need not repeat --on.
    fields = [None, building.fields_of(kernel)[0]] if on is None else [on]
    meanings = [parse_kernel(text, similarity=similarity, on=field) for field in fields]
    return kernel_text(kernel) in map(kernel_text, meanings)


def _is_parser(asked: str, own: str) -> bool:
    """Whether this can be the same spaCy model, which may have moved."""
    if os.path.isabs(own) and os.path.isdir(asked):
        return not os.path.isdir(own) or os.path.samefile(own, asked)
    return own == asked or os.path.isabs(own) or os.path.isabs(asked)


def change_arguments(model: Any, asked: Mapping[str, Any]) -> None:
    """Give a model these arguments, which do not contradict it."""
    has = model.arguments()
    for name in asked:
        if name not in has:
            raise InputError(
                f"{flag(name)} does not apply to the learner {name_of(model.summary())}"
            )
    free = {name: value for name, value in asked.items() if name not in model.FIXED}
    changes = {name: value for name, value in free.items() if not _is_same(value, has[name])}
    if "budget_unit" in changes:
        if "budget" not in asked:
            raise InputError("--budget-unit needs --budget")
        # On the way, neither budget may be counted in the other's unit.
        model.budget = None
        model.budget_unit = asked["budget_unit"]
        model.budget = asked["budget"]
    for name, value in changes.items():
        setattr(model, name, value)


def _is_same(value: Any, has: Any) -> bool:
    """A drift detector of the kind that is asked for keeps its parameters and what it has seen."""
    return type(value) is type(has) if hasattr(value, "drift_detected") else bool(value == has)
