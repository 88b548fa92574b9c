"""Correcting, forgetting and relabelling, in a live model and all that is kept beside it."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from online_tk.learners.base import Learner, held_example, held_with_text
from online_tk.streaming.labels import class_named
from online_tk.streaming.live import LiveModel
from online_tk.streaming.rejects import purge
from online_tk.streaming.tasks import Classification
from online_tk.streaming.window import contents_of
from online_tk.utils.errors import InputError, brief


def example_with(live: LiveModel, id: Any) -> dict[str, Any] | None:
    """The example with this id, from a window or else from the model."""
    entry = live.find(id)
    return held_example(live.task.model, id) if entry is None else entry.x


def correct(live: LiveModel, x: dict[str, Any], y: Any) -> None:
    """Make `x` an example of the class `y`, whatever was learned about it before."""
    live.task.correct(x, y)
    for id in live.labelled.holding(x):
        live.labelled[id] = live.labelled[id]._replace(y=y)
    if (waiting := live.waiting.get(x.get("id"))) and waiting.has_example(x):
        live.waiting.discard(x["id"])
        live.labelled.add(x["id"], waiting._replace(y=y))
    live.count("corrected")


def forget(live: LiveModel, x: dict[str, Any], rejects: str | None) -> bool:
    """Erase an example, given whole or by its id alone. Give True if any of it was still held.

    It goes from the model, from both windows and from the file of `rejects`, under any id.
    """
    check_forgettable(live, x)
    copies = _copies(live, x)
    ids = {str(copy["id"]) for copy in copies if "id" in copy}
    copies += [{"id": id} for id in ids]
    was_held = False
    for copy in copies:
        with contextlib.suppress(InputError):  # A part of an example may be too little to read.
            was_held |= live.task.forget(copy)
    for id in ids:
        was_held |= live.waiting.discard(id) | live.labelled.discard(id)
    if was_held:
        live.count("forgotten")
    if rejects is not None:
        was_held |= purge(rejects, ids, {text for copy in copies for text in contents_of(copy)})
    for observer in live.observers:
        for copy in copies:
            observer.on_forget(copy)
    return was_held


def check_forgettable(live: LiveModel, x: dict[str, Any]) -> None:
    """An id or a text can always be looked for. Any other example must suit the model."""
    live.task.require("forget")
    if not x.keys() <= {"id", "text"}:
        live.task.predict(x)


def _copies(live: LiveModel, x: dict[str, Any]) -> list[dict[str, Any]]:
    """`x`, what is kept under its id, and whatever else has the same text or trees as those."""
    windows = (live.waiting, live.labelled)
    model = live.task.model
    id = x.get("id")
    named = [x, *(entry.x for window in windows if (entry := window.get(id)))]
    if id is not None and isinstance(model, Learner) and (held := held_example(model, id)):
        named.append(held)
    copies = list(named)
    for copy in named:
        for window in windows:
            copies += [window[other].x | {"id": other} for other in window.holding(copy)]
        if isinstance(model, Learner) and isinstance(copy.get("text"), str) and copy["text"]:
            copies += held_with_text(model, copy["text"])
    distinct = {(str(copy.get("id")), *copy, *contents_of(copy)): copy for copy in copies}
    return list(distinct.values())


def relabel(live: LiveModel, names: Mapping[str, Any]) -> dict[Any, Any]:
    """Rename, merge or drop classes, which are named as text. Give the change, by label."""
    if not isinstance(live.task, Classification):
        raise InputError("only a classifier with one label for each example can be relabelled")
    live.task.require("relabel")
    classes = live.task.model.classes
    changes = {}
    for name, target in names.items():
        if not isinstance(target, str | int | float | None) or target == "":
            raise InputError(f"a new label must be text, or null to drop, not {brief(target)}")
        if (label := class_named(classes, name)) is None:
            raise InputError(f"the model has no class {brief(name)}; it has {brief(classes)}")
        if target is not None:
            known = class_named(classes, target)
            target = str(target) if known is None else known
            live.task.labels.check(target)
        changes[label] = target
    live.task.relabel(changes)
    for window in (live.waiting, live.labelled):
        for id, entry in window.items():
            guess = changes.get(entry.guess, entry.guess)
            window[id] = entry._replace(guess=guess, y=changes.get(entry.y, entry.y))
    live.count("relabelled")
    return changes
