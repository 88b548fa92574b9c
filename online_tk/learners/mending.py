"""Taking examples back: not only their own weight, but also that with which others opposed them.

One example is taken out in place, with a few steps on its neighbours. That leaves a little of its
effect, which adds up; so after a burst the recent examples are learned again without it.
"""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

from online_tk.engines.base import GONE, Drift, Engine, Lesson
from online_tk.engines.coding import NO_CLASS, Coding
from online_tk.engines.drift import DriftMonitor
from online_tk.engines.held import Entry, Held
from online_tk.features.identity import Identity

# A burst is this many examples. They share the cost of learning again: a few thousand steps.
BURST = 40
_SETTLING = 500  # In this many ordinary steps, an example's count towards a burst falls by e.


class Erased(NamedTuple):
    identities: list[Identity]  # Of the examples that went.
    taken_back: bool  # False if none was held, or if one was so old that some of its weight stays.


class Parts(Protocol):
    coding: Coding
    engine: Engine
    held: Held
    drift: DriftMonitor | None


def found_by(held: Held, identities: list[Identity]) -> list[Entry]:
    """The examples with one of these ids or contents, and all their copies."""
    named = [entry.identity for own in identities for entry in held.with_id(own.id)]
    found = [entry for own in identities for entry in held.with_id(own.id)]
    found += [entry for own in identities + named for entry in held.copies_of(own)]
    return sorted({entry.number: entry for entry in found}.values())


def meant_by(held: Held, identities: list[Identity]) -> list[Entry]:
    """The examples that a correction is about: those with its id, or else all with its content."""
    id = identities[0].id
    copies = {entry.number: entry for own in identities for entry in held.copies_of(own)}
    if id is None:
        return sorted(copies.values())
    named = held.with_id(id)
    if not named:
        return sorted(entry for entry in copies.values() if entry.id is None)
    # An id may have been used again for another example.
    same = [entry for entry in named if entry.number in copies]
    return same or [entry for entry in named if entry.identity[1:] == named[-1].identity[1:]]


def take_back(model: Parts, gone: list[Entry], corrected: list[Entry]) -> bool:
    """Remove some entries, and give others new labels. Say if that led to learning again."""
    engine, held = model.engine, model.held
    numbers = {entry.number for entry in gone + corrected}
    if not numbers:
        return False
    # Equal examples with one label may share a support: the others are taken out, and put back.
    truths = [(held.get(entry.number) or entry).truth for entry in gone + corrected]
    sharing = _current(model, _alike(held, gone + corrected)) if engine.recent() else []
    views = {number: engine.recall(number) for number in sorted(numbers)}
    others = [
        (engine.recall(own.number), own)
        for own in sharing
        if own.number not in numbers and own.truth in truths
    ]
    others = [(view, lesson) for view, lesson in others if view is not GONE]
    for number in [*views, *(lesson.number for _, lesson in others)]:
        engine.withdraw(number)
    for entry in gone:
        engine.remove(entry.number)
        held.remove(entry.number)
    for view, lesson in others:
        engine.teach(view, lesson)
    for entry in corrected:
        held.put(entry)
        engine.teach(views[entry.number], entry.lesson(age=0))
    for view in views.values():
        if view is not GONE:
            engine.mend(view)

    level, since = held.unsettled
    level = level * math.exp((since - held.next) / _SETTLING) + len(numbers)
    restored = [] if model.drift is None else model.drift.forget(numbers)
    is_due = level >= BURST or bool(restored)
    held.unsettled = 0.0 if is_due else level, held.next
    if is_due:
        _relearn(model, restored)
    return is_due


def _relearn(model: Parts, restored: list[int]) -> None:
    """The outputs that are `restored` were given a new meaning by examples that are now gone."""
    engine = model.engine
    lessons = _current(model, model.held.entries())
    if restored:
        engine.adapt(Drift(restored, [], lessons), engine.recall)
    for scores, lesson in engine.relearn(lessons):
        if lesson.weight:
            model.coding.calibrate(scores, lesson.truth, lesson.weight)


def _alike(held: Held, entries: list[Entry]) -> list[Entry]:
    parts = {Identity(text=entry.of_text) for entry in entries}
    parts |= {Identity(rest=entry.of_rest) for entry in entries}
    return sorted({e.number: e for part in parts for e in held.copies_of(part)}.values())


def _current(model: Parts, entries: list[Entry]) -> list[Lesson]:
    """The lessons of those whose labels still mean what they did."""
    drift = model.drift
    return [
        model.held.lesson(entry)
        for entry in entries
        if entry.truth != NO_CLASS or not model.coding.competes
        if drift is None or not drift.is_outdated(entry.number, entry.truth)
    ]
