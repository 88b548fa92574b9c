"""Reacting to drift: shedding what recent examples contradict, and keeping the rest."""

from __future__ import annotations

import abc

import numpy as np
from numpy.typing import NDArray

from online_tk.learners.base import KernelLearner
from online_tk.learners.watch import Fall, Lesson
from online_tk.machine.working_set import Arrival

Mask = NDArray[np.bool_]

# A support is judged by this many of the recent examples that made its claim: those most like it.
_NEIGHBOURS = 7
# It is contradicted if among them the claim holds less than this part as often as it used to.
_CONTRADICTED = 0.5
# After shedding, an SVM revisits its supports as much as it would in this many examples.
REPAIR_EFFORT = 50
# The learners that cannot revisit go over the recent examples this many times instead.
_REPLAYS = 3


class AdaptiveLearner(KernelLearner):
    """A learner that takes a drift detector.

    A contradicted support loses its weights for the outputs in dispute, and goes if it has no
    others. It keeps the rest, because a question that is no longer about a person is still not
    about a number. Then the examples since the change are learned again, with nothing in their way.
    """

    @abc.abstractmethod
    def _claims(self, lesson: Lesson) -> dict[int, bool]:
        """What the model's prediction claimed, and whether each claim held."""

    @abc.abstractmethod
    def _stake(self, claim: int, refuting: list[Lesson]) -> tuple[Mask, list[int]]:
        """The supports that back a claim, and the outputs in dispute, with its own first."""

    @abc.abstractmethod
    def _relearn(self, arrival: Arrival, lesson: Lesson) -> None:
        """Take the learning step on a recent example again."""

    def _disown(self, stale: Mask, outputs: list[int]) -> Mask:
        """Take contradicted supports out of their class. Give all that must leave the dispute."""
        owners = self._supports["owner"]
        owners[stale & (owners == outputs[0])] = -1
        return stale

    def _repair(self) -> None:
        """Bring the update rule's own state into line, after weights have been shed."""

    def _review(self, lesson: Lesson) -> None:
        """Show the detector how the model did on the example just learned, and act on an alarm."""
        watch = self._watch
        if watch is None or not watch.record(lesson, self._claims):
            return
        lessons = list(watch.lessons)
        starts = [fall.places[0] for fall in watch.falls(self._claims) if self._shed(fall, lessons)]
        if starts:
            self._repair()
            for _ in range(1 if "duals" in self._supports.columns else _REPLAYS):
                self._replay(lessons[min(starts) :])

    def _shed(self, fall: Fall, lessons: list[Lesson]) -> bool:
        """Take away the weights that a fallen claim rested on. Say whether there were any."""
        supports = self._supports
        recent = [lessons[place] for place in fall.places]
        refuting = [lesson for lesson, hit in zip(recent, fall.hits, strict=True) if not hit]
        backers, outputs = self._stake(fall.claim, refuting)
        old = supports["arrived"] <= self._seen - (len(lessons) - fall.places[0])
        backers = backers & old
        if not backers.any():
            return False
        stale = backers.copy()
        stale[backers] = self._hit_rates(backers, recent, fall) < _CONTRADICTED * fall.usual
        if not stale.any():
            return False
        share = stale.sum() / backers.sum()
        stale = self._disown(stale, outputs) & old
        disputed = np.ix_(np.array(outputs), np.flatnonzero(stale))

        # Weight that has no dual variable behind it may have come, by projection, from evicted
        # supports of any kind. Of the claim's own output it loses the share that was contradicted.
        kept = {name: supports[name].copy() for name in supports.linear}
        for values in kept.values():
            if "duals" in supports.columns:
                values[outputs[0]] -= share * (values[outputs[0]] - supports["duals"][outputs[0]])
            else:
                values[outputs[0], old] *= 1.0 - share
            values[disputed] = 0.0
        if "duals" in supports.columns:  # A target of 0 holds a hinge's dual variable at 0.
            supports["duals"][disputed] = 0.0
            supports["targets"][disputed] = 0.0
        changes = kept["weights"] - supports["weights"]
        for slot in np.flatnonzero(changes.any(axis=0)).tolist():
            supports.change(slot, changes[:, slot].copy())
        for name, values in kept.items():
            supports[name][...] = values
        idle = ~np.any([values.any(axis=0) for values in kept.values()], axis=0)
        for slot in np.flatnonzero(idle & (stale | changes.any(axis=0)))[::-1].tolist():
            supports.remove(slot)
        return True

    def _hit_rates(self, judged: Mask, recent: list[Lesson], fall: Fall) -> NDArray[np.float64]:
        """How often the claim now holds near each of these supports."""
        supports = self._supports
        likeness = np.empty((len(recent), judged.sum()))
        for line, lesson in zip(likeness, recent, strict=True):
            row = supports.meet_again(lesson.view).row.astype(float) - supports.bias
            line[:] = row[:-1][judged] / np.sqrt(max(row[-1], 1e-30))
        # Among equally near examples the later ones count, as they are surest to follow the change.
        nearest = np.argsort(likeness, axis=0, kind="stable")[-_NEIGHBOURS:]
        return (fall.hits[nearest].sum(axis=0) + fall.hits.mean()) / (len(nearest) + 1)

    def _replay(self, lessons: list[Lesson]) -> None:
        supports, start = self._supports, self._seen + 1 - len(lessons)
        for lesson in lessons:
            self._budget.enforce(supports)
            if self._budget.is_closed(supports):
                return
            equal = supports.equal_to(lesson.view)
            # An SVM revisits what it holds by itself; posing that again would double its cost.
            if "duals" not in supports.columns or not (supports["arrived"][equal] >= start).any():
                self._relearn(supports.meet_again(lesson.view), lesson)
