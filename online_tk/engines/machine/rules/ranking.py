"""The update of the ranking SVM."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from online_tk.engines.machine import preferences
from online_tk.engines.machine.dual import TOLERANCE
from online_tk.engines.machine.eviction import evict
from online_tk.engines.machine.preferences import Preferences
from online_tk.engines.machine.row_cache import MIN_LINES
from online_tk.engines.machine.rules.base import Rule
from online_tk.engines.machine.state import Extras, Mask
from online_tk.engines.machine.supports import Example
from online_tk.engines.machine.working_set import Arrival, WorkingSet
from online_tk.kernels.indexes.base import View
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.checks import LARGE, expect, within
from online_tk.utils.errors import check_count, check_number

MAX_CANDIDATES = 2_000
_NO_WEIGHT = 1e-12  # This part of the largest weight is what steps that cancel can leave behind.


class Group(NamedTuple):
    """Candidates compared with the supports."""

    views: list[View]
    places: Ints  # For each candidate, its place in `arrivals`, which equal ones share.
    arrivals: list[Arrival]
    scores: Floats  # For each arrival, from the rounded rows that updates use.
    predictions: Floats  # The same in full precision.


class Pairs(NamedTuple):
    """The numbers of a group's better and worse candidates, and the group's weight."""

    better: Ints
    worse: Ints
    weight: float


def _meet_group(supports: WorkingSet, views: list[View]) -> Group:
    place_of: dict[object, int] = {}
    arrivals: list[Arrival] = []
    predictions = []
    for view in views:
        if place_of.setdefault(view, len(arrivals)) == len(arrivals):
            arrivals.append(supports.meet(Example(view)))
            predictions.append(supports.predict(view)[0])  # It shares the pass of `meet`.
    places = np.array([place_of[view] for view in views], np.int64)
    scores = np.array([arrival.scores[0] for arrival in arrivals])
    return Group(views, places, arrivals, scores, np.array(predictions))


class RankingRule(Rule[Group, Pairs]):
    """A new group's pairs are solved together, then `steps` old pairs for each candidate."""

    extras = Extras(margins=True)
    revisits = True

    def __init__(self, C: float, steps: int) -> None:
        self.C = check_number("C", C, above=0, at_most=1e12)
        self.steps = check_count("steps", steps, at_least=0)
        self.preferences = preferences.no_preferences()  # Between slots, in true units.
        self._keys: list[int] = []  # Those of the slots, before the step's removals.
        self._met: Group | None = None  # Until the supports change.
        self._expects_update = True

    def scores(self, supports: WorkingSet, views: list[View]) -> list[float]:
        """If an update is likely to follow, it can use this pass."""
        if not self._expects_update or len(views) > MAX_CANDIDATES:
            return supports.score_many(views, 1)[:, 0].tolist()
        group = self.meet(supports, views)
        self._expects_update = False
        return group.predictions[group.places].tolist()

    def meet(self, supports: WorkingSet, views: list[View]) -> Group:
        self._expects_update = True
        if self._met is None or self._met.views != views:
            self._met = _meet_group(supports, views)
        return self._met

    def update(self, supports: WorkingSet, arrival: Group, target: Pairs) -> None:
        self._met = None
        better = arrival.places[target.better]
        worse = arrival.places[target.worse]
        if (arrival.scores[better] - arrival.scores[worse]).min() < 1 - TOLERANCE:
            self._take_in(supports, arrival, better, worse, self.C * target.weight / len(better))
        self._revisit(supports, self.steps * len(arrival.views))

        self._keys = supports.state.keys[: supports.size].tolist()
        sizes = np.abs(supports.state.weights[0, : supports.size])
        idle = sizes <= _NO_WEIGHT * sizes.max(initial=0.0)
        for slot in np.flatnonzero(idle & ~_in_play(self.preferences, len(sizes)))[::-1].tolist():
            supports.remove(slot)

    def finish(self, supports: WorkingSet, decay: float) -> None:
        """The pairs follow their supports. The partner of an evicted one keeps its weight."""
        if supports.size < len(self._keys):
            moved = np.array([supports.slots.get(key, -1) for key in self._keys])
            self.preferences = preferences.renumbered(self.preferences, moved)[0]
        self.preferences.duals[...] *= decay
        self.preferences.costs[...] *= decay

    def withdraw(self, supports: WorkingSet, slot: int) -> None:
        """Its partners lose what they got from their pairs with it."""
        self._met = None
        held = self.preferences
        for i in np.flatnonzero((held.better == slot) | (held.worse == slot)).tolist():
            supports.add_weights(int(held.better[i]), -held.duals[i : i + 1])
            supports.add_weights(int(held.worse[i]), held.duals[i : i + 1])
        self._keys = supports.used.keys.tolist()
        evict(supports, slot)
        self.finish(supports, 1.0)

    def mend(self, supports: WorkingSet) -> None:
        self._revisit(supports, MIN_LINES)

    def restart(self) -> None:
        self._met = None
        self.preferences = preferences.no_preferences()

    def _take_in(
        self, supports: WorkingSet, group: Group, better: Ints, worse: Ints, cost: float
    ) -> None:
        """Solve for a new group's pairs, and keep the candidates that get a weight."""
        views = [arrival.example.view for arrival in group.arrivals]
        # This is the last check of the input.
        gram = supports.kernel.gram_of(views, views, 1).astype(np.float32)
        gram = np.triu(gram) + np.triu(gram, 1).T
        new = preferences.posed(better, worse, cost, gram)
        changes = preferences.ascend(new, gram, group.scores.copy())

        slots = np.array([next(iter(supports.equal_to(view)), -1) for view in views])
        repeats = (slots >= 0).sum() > 1 or len(views) < len(group.views)
        admitted: list[int] = []
        for i in np.flatnonzero(_in_play(new, len(views))).tolist():
            if slots[i] < 0:
                admitted.append(i)
                row = np.concatenate([group.arrivals[i].row[:-1], gram[i, admitted]])
                scores = supports.weigh(supports.state.weights, row)
                slots[i] = supports.admit(Arrival(group.arrivals[i].example, row, scores))
            supports.state.arrivals[slots[i]] = supports.seen
            supports.add_weights(int(slots[i]), changes[i : i + 1])
        held = preferences.joined(self.preferences, preferences.renumbered(new, slots)[0])
        self.preferences = preferences.merged(held) if repeats else held

    def _revisit(self, supports: WorkingSet, steps: int) -> None:
        """Solve again among the supports of the pairs that violate most, a cacheful at a time."""
        held = self.preferences
        while steps > 0:
            scores = supports.state.margins[0, : supports.size] / supports.unit
            worst = preferences.most_violated(held, scores, min(steps, MIN_LINES // 2))
            if not len(worst):
                break
            steps -= MIN_LINES // 2
            slots = np.union1d(held.better[worst], held.worse[worst])
            supports.fetch(slots)
            lines = supports.cache.lines
            gram = lines.matrix[np.ix_(lines.line_of[slots], slots)]
            numbers = np.full(supports.size, -1)
            numbers[slots] = np.arange(len(slots))
            among, places = preferences.renumbered(held, numbers)
            changes = preferences.ascend(among, gram, scores[slots])
            held.duals[places] = among.duals
            for i in np.flatnonzero(changes).tolist():
                supports.add_weights(int(slots[i]), changes[i : i + 1])

    def state(self) -> dict[str, Any]:
        return {"preferences": [values.copy() for values in self.preferences]}

    def restore(self, state: dict[str, Any]) -> None:
        saved = state["preferences"]
        expect({np.shape(values) for values in saved} == {(len(saved[0]),)}, "pairs")
        self.preferences = Preferences(*np.array(saved[:2], np.int64), *np.array(saved[2:], float))

    def check(self, size: int) -> None:
        saved = self.preferences
        within([saved.better, saved.worse], 0, size - 1, "support of a pair")
        within([saved.duals, saved.costs], 0, LARGE, "weight of a pair")
        within(saved.distances, 1 / LARGE, LARGE, "distance within a pair")


def _in_play(pairs: Preferences, size: int) -> Mask:
    """For each example, whether it is in a pair whose dual variable is above zero."""
    flags = np.zeros(size, bool)
    active = pairs.duals > 0.0
    flags[pairs.better[active]] = True
    flags[pairs.worse[active]] = True
    return flags
