"""The update of the ranking SVM: coordinate ascent on its dual.

A preference says that one example should score at least 1 above another. Its dual variable a, in
[0, cost], adds a to the better one's weight and takes a from the worse one's. So the preference
kernel ⟨φ(a₁) − φ(a₂), φ(b₁) − φ(b₂)⟩ is never computed: the supports are single examples, and a
preference is only two of their numbers.

References
----------
Herbrich, Graepel and Obermayer, 2000. Large margin rank boundaries for ordinal regression.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from online_tk.engines.machine.dual import TOLERANCE, dual_step
from online_tk.engines.machine.eviction import evict
from online_tk.engines.machine.row_cache import MIN_LINES, Singles
from online_tk.engines.machine.rules.base import Rule
from online_tk.engines.machine.state import Extras, Mask
from online_tk.engines.machine.supports import Example
from online_tk.engines.machine.working_set import Arrival, WorkingSet
from online_tk.jit.compiled import compiled, helper
from online_tk.kernels.indexes.base import View
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.checks import LARGE, expect, within
from online_tk.utils.errors import check_count, check_number

MAX_CANDIDATES = 2_000
_NO_WEIGHT = 1e-12  # This part of the largest weight is what steps that cancel can leave behind.
_SWEEPS = 30
# Rows have single precision, so a smaller part of K(a, a) + K(b, b) than this is rounding.
_INDISTINCT = 1e-6


class Preferences(NamedTuple):
    """Parallel arrays, with an entry for each preference."""

    better: Ints
    worse: Ints
    duals: Floats
    costs: Floats
    distances: Floats  # ‖φ(better) − φ(worse)‖².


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
        self.preferences = _no_preferences()  # Between slots, in true units.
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
            self.preferences = _renumbered(self.preferences, moved)[0]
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
        self.preferences = _no_preferences()

    def _take_in(
        self, supports: WorkingSet, group: Group, better: Ints, worse: Ints, cost: float
    ) -> None:
        """Solve for a new group's pairs, and keep the candidates that get a weight."""
        views = [arrival.example.view for arrival in group.arrivals]
        # This is the last check of the input.
        gram = supports.kernel.gram_of(views, views, 1).astype(np.float32)
        gram = np.triu(gram) + np.triu(gram, 1).T
        new = _posed(better, worse, cost, gram)
        changes = _ascend(new, gram, group.scores.copy())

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
        held = _joined(self.preferences, _renumbered(new, slots)[0])
        self.preferences = _merged(held) if repeats else held

    def _revisit(self, supports: WorkingSet, steps: int) -> None:
        """Solve again among the supports of the pairs that violate most, a cacheful at a time."""
        held = self.preferences
        while steps > 0:
            scores = supports.state.margins[0, : supports.size] / supports.unit
            worst = _most_violated(held, scores, min(steps, MIN_LINES // 2))
            if not len(worst):
                break
            steps -= MIN_LINES // 2
            slots = np.union1d(held.better[worst], held.worse[worst])
            supports.fetch(slots)
            lines = supports.cache.lines
            gram = lines.matrix[np.ix_(lines.line_of[slots], slots)]
            numbers = np.full(supports.size, -1)
            numbers[slots] = np.arange(len(slots))
            among, places = _renumbered(held, numbers)
            changes = _ascend(among, gram, scores[slots])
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


def _no_preferences() -> Preferences:
    return Preferences(np.zeros(0, np.int64), np.zeros(0, np.int64), *np.zeros((3, 0)))


def _posed(better: Ints, worse: Ints, cost: float, gram: Singles) -> Preferences:
    """New preferences, less those between examples that the kernel cannot tell apart."""
    diagonal = gram.diagonal().astype(float)
    norms = diagonal[better] + diagonal[worse]
    distances = norms - 2.0 * gram[better, worse]
    size = len(better)
    preferences = Preferences(better, worse, np.zeros(size), np.full(size, cost), distances)
    return _selected(preferences, distances > _INDISTINCT * norms)


def _renumbered(preferences: Preferences, numbers: Ints) -> tuple[Preferences, Ints]:
    """Those whose examples both have a new number (-1 for none), and where they were."""
    better = numbers[preferences.better]
    worse = numbers[preferences.worse]
    kept = np.flatnonzero((better >= 0) & (worse >= 0))
    return _selected(preferences._replace(better=better, worse=worse), kept), kept


def _joined(first: Preferences, second: Preferences) -> Preferences:
    return Preferences(*(np.append(a, b) for a, b in zip(first, second, strict=True)))


def _merged(preferences: Preferences) -> Preferences:
    """Make one of the preferences between the same two examples, by adding them up."""
    codes = preferences.better << 32 | preferences.worse
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return _selected(preferences, first)._replace(
        duals=np.bincount(inverse, preferences.duals).astype(float),
        costs=np.bincount(inverse, preferences.costs).astype(float),
    )


def _selected(preferences: Preferences, which: np.ndarray) -> Preferences:
    return Preferences(*(column[which] for column in preferences))


def _most_violated(preferences: Preferences, scores: Floats, count: int) -> Ints:
    """Up to `count` preferences whose steps would gain most."""
    gains = _gains(preferences, scores)
    found = np.flatnonzero(gains)
    return found if len(found) <= count else found[np.argpartition(-gains[found], count)[:count]]


@helper
def _step(p: Preferences, i: int, scores: Floats) -> tuple[float, float]:
    """The best value of one dual variable, and the objective's gain, or 0 if not worth a step."""
    slope = 1.0 - (scores[p.better[i]] - scores[p.worse[i]])
    new, gain = dual_step(p.duals[i], slope, p.distances[i], 0.0, p.costs[i])
    # In a large group each cost is tiny, so the test is on the slope and not on the step's size.
    return new, gain if abs(slope) > TOLERANCE else 0.0


@compiled
def _gains(preferences: Preferences, scores: Floats) -> Floats:
    gains = np.empty(len(preferences.duals))
    for i in range(len(gains)):
        gains[i] = _step(preferences, i, scores)[1]
    return gains


@compiled
def _ascend(preferences: Preferences, gram: Singles, scores: Floats) -> Floats:
    """Solve for these preferences' duals, updating them and `scores`. Give the weights' changes."""
    changes = np.zeros(len(scores))
    for _ in range(_SWEEPS):
        moved = False
        for i in range(len(preferences.duals)):
            new, gain = _step(preferences, i, scores)
            if gain > 0.0:
                change = new - preferences.duals[i]
                preferences.duals[i] = new
                moved = True
                better = preferences.better[i]
                worse = preferences.worse[i]
                changes[better] += change
                changes[worse] -= change
                for j in range(len(scores)):
                    scores[j] += change * (np.float64(gram[better, j]) - gram[worse, j])
        if not moved:
            break
    return changes
