"""Correcting, forgetting and relabelling, in a live model and all that is kept beside it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from online_tk.errors import InputError, brief
from online_tk.streaming.labels import class_named
from online_tk.streaming.live import LiveModel
from online_tk.streaming.rejects import purge
from online_tk.streaming.tasks import Classification
from online_tk.streaming.window import contents_of


def example_with(live: LiveModel, id: Any) -> dict[str, Any] | None:
    """The example with this id, from a window or else from the model."""
    entry = live.find(id)
    return live.task.held_example(id) if entry is None else entry.x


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
    id = x.get("id")
    copies = [x]
    if id is not None:
        if x.keys() != {"id"}:
            copies.append({"id": id})
        copies += [entry.x for entry in (live.waiting.get(id), live.labelled.get(id)) if entry]
        copies += filter(None, [live.task.held_example(id)])
    was_held = False
    # The model goes first, since it may refuse the example.
    for copy in copies:
        was_held |= live.task.forget(copy)
    ids = set() if id is None else {id}
    for window in (live.waiting, live.labelled):
        for other in ids | {other for copy in copies for other in window.holding(copy)}:
            if entry := window.get(other):
                was_held = True
                ids.add(other)
                live.task.forget(entry.x)
                window.discard(other)
    if rejects is not None:
        was_held |= purge(rejects, ids, {text for copy in copies for text in contents_of(copy)})
    for observer in live.observers:
        for copy in copies:
            observer.on_forget(copy)
    if was_held:
        live.count("forgotten")
    return was_held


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
