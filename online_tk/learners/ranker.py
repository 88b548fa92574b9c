"""The online ranking SVM."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.errors import InputError, brief, check_count, check_number
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import View
from online_tk.learners import preferences
from online_tk.learners.base import DEFAULT_BUDGET, KernelLearner, check_sample_weight
from online_tk.learners.dual import TOLERANCE
from online_tk.learners.preferences import Preferences
from online_tk.learners.ranking_metrics import RankingMetrics, check_relevance
from online_tk.machine.row_cache import MIN_LINES
from online_tk.machine.working_set import Arrival

MAX_CANDIDATES = 2_000
MAX_PAIRS = 500_000
_NO_WEIGHT = 1e-12  # This part of the largest weight is what steps that cancel can leave behind.


class _Group(NamedTuple):
    """Candidates compared with the supports."""

    views: list[View]
    numbers: Ints  # For each candidate, its place in `arrivals`, which equal ones share.
    arrivals: list[Arrival]
    scores: Floats  # For each arrival, from the rounded rows that updates use.
    predictions: Floats  # The same in full precision.


class Ranker(KernelLearner):
    """An SVM that learns to order a group of candidates, such as the answers to one question.

    It learns through the preference kernel: each candidate should score at least 1 above every
    less relevant one of its group. The supports are single candidates with signed weights, so a
    candidate costs one pass over them, however many pairs it is in. A new group's pairs are solved
    together, and then the old pairs that now violate their margins most are revisited.

    Parameters
    ----------
    kernel
        Any kernel or expression of kernels, over single candidates. By default
        `PTK(leaf_weight=5)`.
    C
        The cost of getting a whole group wrong. Its pairs share `C * w` equally.
    steps
        How many old pairs are revisited for each new candidate.
    budget, budget_unit, eviction, prepare, seed
        As for `OnlineSVM`. An example is one candidate.
    half_life
        After this many groups, what a group taught counts half. None never forgets.

    Examples
    --------
    >>> ranker = Ranker()
    >>> ranker.learn_one(["(S (N cats) (V sleep))", "(S (V sleep) (N cats))"], [1, 0])
    >>> unseen = ["(S (V bark) (N dogs))", "(S (N dogs) (V bark))"]
    >>> wrong, right = ranker.predict_one(unseen)
    >>> right > wrong
    True
    >>> ranker.evaluate([(unseen, [0, 1])])
    {'groups': 1, 'map': 1.0, 'mrr': 1.0}
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        C: float = 4.0,
        steps: int = 5,
        budget: int | None = DEFAULT_BUDGET,
        budget_unit: str = "examples",
        eviction: str = "projection",
        half_life: float | None = None,
        prepare: Any = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(
            kernel,
            bias=0.0,  # It would cancel in every pair.
            budget=budget,
            budget_unit=budget_unit,
            eviction=eviction,
            half_life=half_life,
            prepare=prepare,
            seed=seed,
        )
        self.C = check_number("C", C, above=0, at_most=1e12)
        self.steps = check_count("steps", steps, at_least=0)
        self._supports.keep_margins()
        self._supports.define("_former_slot", np.int64)
        self._supports.add_output()
        self._preferences = preferences.no_preferences()  # Between slots, in true units.
        self._metrics = RankingMetrics()
        self._met: _Group | None = None
        self._expects_update = True

    def predict_one(self, candidates: Iterable[Any]) -> list[float]:
        """A score for each candidate. The higher, the better; only differences mean anything."""
        views = self._views(candidates)
        with self._supports.lock:
            if self._expects_update and len(views) <= MAX_CANDIDATES:
                # `learn_one` is likely to follow, and can use this pass.
                group = self._met = self._meet(views)
                self._expects_update = False
                return group.predictions[group.numbers].tolist()
            return self._score(views)

    def learn_one(
        self, candidates: Iterable[Any], relevance: Iterable[Any], w: float = 1.0
    ) -> None:
        """Learn from one group, given a number for each candidate: the higher, the better.

        A group has at most 2,000 candidates and 500,000 pairs of unequal relevance. One with no
        such pair teaches nothing. An error on the group costs `w` times the usual.
        """
        views, w = self._views(candidates), check_sample_weight(w)
        grades = check_relevance(relevance, len(views))
        better, worse = _pairs(grades)
        with self._supports.lock:
            met = self._met
            group = met if met is not None and met.views == views else self._meet(views)
            self._met, self._expects_update = None, True
            if not w or not len(better):
                return
            better, worse = group.numbers[better], group.numbers[worse]
            closed = self._budget.is_closed(self._supports)
            if not closed and (group.scores[better] - group.scores[worse]).min() < 1 - TOLERANCE:
                self._take_in(group, better, worse, self.C * w / len(better))
            self._metrics.update(grades, group.scores[group.numbers].tolist())
            if not closed:
                self._revisit(self.steps * len(views))
                self._finish_step()

    @property
    def metrics(self) -> dict[str, float]:
        """As `evaluate`, over the groups learned so far, each scored before it was learned."""
        with self._supports.lock:
            return self._metrics.get()

    def evaluate(self, groups: Iterable[tuple[Any, Any]]) -> dict[str, float]:
        """MAP and MRR on `(candidates, relevance)` groups, without learning from them.

        A candidate is relevant if its relevance is above 0. `"groups"` counts those that have
        both kinds, and the rest are left out. Tied scores count as the mean over their orders.
        """
        if not isinstance(groups, Iterable):
            raise InputError(f"expected a list of (candidates, relevance), found {brief(groups)}")
        metrics = RankingMetrics()
        for number, group in enumerate(groups):
            try:
                if not isinstance(group, Sequence) or isinstance(group, str) or len(group) != 2:
                    raise InputError(f"expected (candidates, relevance), found {brief(group)}")
                metrics.update(group[1], self._score(self._views(group[0])))
            except InputError as error:
                raise InputError(f"group {number}: {error}") from None
        return metrics.get()

    def _score(self, views: list[View]) -> list[float]:
        with self._supports.lock:
            return self._supports.decide_many(views, 1)[:, 0].tolist()

    def _meet(self, views: list[View]) -> _Group:
        places: dict[View, int] = {}
        numbers = np.array([places.setdefault(view, len(places)) for view in views], np.int64)
        arrivals, predictions = [], []
        for view in places:
            arrivals.append(self._supports.meet(view))
            predictions.append(self._supports.decide(view)[0])  # It reuses the row of `meet`.
        scores = np.array([arrival.margins[0] for arrival in arrivals]) / self._supports.unit
        return _Group(views, numbers, arrivals, scores, np.array(predictions))

    def _take_in(self, group: _Group, better: Ints, worse: Ints, cost: float) -> None:
        """Solve for a new group's pairs, and keep the candidates that get a weight."""
        supports = self._supports
        views = [arrival.view for arrival in group.arrivals]
        gram = self._kernel._gram(views, views, 1).astype(np.float32)  # The last check of input.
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
                slots[i] = self._admit(Arrival(views[i], row, supports.weigh("weights", row)))
            supports["arrived"][slots[i]] = self._seen
            supports.change(int(slots[i]), changes[i : i + 1] * supports.unit)
        held = preferences.joined(self._preferences, preferences.renumbered(new, slots)[0])
        self._preferences = preferences.merged(held) if repeats else held

    def _revisit(self, steps: int) -> None:
        """Solve again among the supports of the pairs that violate most, a cacheful at a time."""
        supports, held = self._supports, self._preferences
        while steps > 0:
            scores = supports["margins"][0] / supports.unit
            worst = preferences.most_violated(held, scores, min(steps, MIN_LINES // 2))
            if not len(worst):
                break
            steps -= MIN_LINES // 2
            slots = np.union1d(held.better[worst], held.worse[worst])
            supports.fetch(slots)
            gram = supports.cache.matrix[np.ix_(supports.cache.line_of[slots], slots)]
            among, places = preferences.renumbered(held, _inverse(slots, supports.size))
            changes = preferences.ascend(among, gram, scores[slots]) * supports.unit
            held.duals[places] = among.duals
            for i in np.flatnonzero(changes).tolist():
                supports.change(int(slots[i]), changes[i : i + 1])

    def _finish_step(self) -> None:
        """Drop what has no weight, then evict and forget. The pairs follow their supports."""
        supports, size = self._supports, self._supports.size
        supports["_former_slot"][:] = np.arange(size)
        sizes = np.abs(supports["weights"][0])
        idle = (sizes <= _NO_WEIGHT * sizes.max(initial=0.0)) & ~_in_play(self._preferences, size)
        for slot in np.flatnonzero(idle)[::-1].tolist():
            supports.remove(slot)
        super()._finish_step()
        if supports.size < size:  # A partner of an evicted support keeps its weight.
            moved = _inverse(supports["_former_slot"], size)
            self._preferences = preferences.renumbered(self._preferences, moved)[0]
        if self.half_life is not None:
            for values in (self._preferences.duals, self._preferences.costs):
                values *= 0.5 ** (1.0 / self.half_life)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "preferences": [column.copy() for column in self._preferences],
            "metrics": dict(vars(self._metrics)),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._metrics = RankingMetrics(**state["metrics"])
        slots = np.array(state["preferences"][:2], np.int64)
        values = np.array(state["preferences"][2:], float)
        if (
            values.shape != (3, slots.shape[-1])
            or slots.ndim != 2
            or self._supports.n_outputs != 1
            or not np.isfinite(values).all()
            or ((slots < 0) | (slots >= self._supports.size)).any()
        ):
            raise ValueError("the pairs do not fit the supports")
        self._preferences = Preferences(*slots, *values)


def _pairs(grades: Floats) -> tuple[Ints, Ints]:
    """The better and the worse candidate of each pair of unequal relevance."""
    if len(grades) > MAX_CANDIDATES:
        raise InputError(f"a group has at most {MAX_CANDIDATES:,} candidates, not {len(grades):,}")
    better, worse = np.nonzero(grades[:, np.newaxis] > grades)
    if len(better) > MAX_PAIRS:
        raise InputError(
            f"a group has at most {MAX_PAIRS:,} pairs of unequal relevance, not {len(better):,}"
        )
    return better, worse


def _in_play(pairs: Preferences, size: int) -> np.ndarray:
    """For each example, whether it is in a pair whose dual variable is above zero."""
    flags = np.zeros(size, bool)
    active = pairs.duals > 0.0
    flags[pairs.better[active]] = flags[pairs.worse[active]] = True
    return flags


def _inverse(numbers: Ints, size: int) -> Ints:
    """For each number below `size`, its place in `numbers`, or -1."""
    places = np.full(size, -1)
    places[numbers] = np.arange(len(numbers))
    return places
