"""The online ranking SVM."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from online_tk.engines.machine.example import Example
from online_tk.engines.machine.rules.ranking import Group, Pairs, RankingRule, meet_group
from online_tk.engines.machine.targets import Coding
from online_tk.kernels.base import Kernel
from online_tk.learners.base import Learner, check_sample_weight
from online_tk.learners.kernel_learner import DEFAULT_BUDGET, KernelLearner
from online_tk.learners.ranking_metrics import RankingMetrics, check_relevance
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.checks import MANY, within
from online_tk.utils.errors import InputError, brief

MAX_CANDIDATES = 2_000
MAX_PAIRS = 500_000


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
    budget, budget_unit, eviction, prepare, seed, keep_text
        As for `OnlineSVM`. An example is one candidate.
    half_life
        After this many groups, what a group taught counts half. None never forgets.

    References
    ----------
    Joachims, 2002. Optimizing search engines using clickthrough data.
    Shen and Joshi, 2003. An SVM-based voting algorithm with application to parse reranking.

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
        keep_text: bool = True,
    ) -> None:
        rule = RankingRule(C, steps)
        self.C = rule.C
        self.steps = rule.steps
        super().__init__(
            kernel,
            rule,
            Coding(),
            bias=0.0,  # It would cancel in every pair.
            budget=budget,
            budget_unit=budget_unit,
            eviction=eviction,
            half_life=half_life,
            prepare=prepare,
            seed=seed,
            keep_text=keep_text,
        )
        self._machine.supports.add_output()
        self._metrics = RankingMetrics()
        self._met: Group | None = None
        self._expects_update = True

    def predict_one(self, candidates: Iterable[Any]) -> list[float]:
        """A score for each candidate. The higher, the better; only differences mean anything."""
        examples = self._preparation.examples(candidates)
        with self._lock:
            if not self._expects_update or len(examples) > MAX_CANDIDATES:
                return self._score(examples)
            # `learn_one` is likely to follow, and can use this pass.
            group = self._met = meet_group(self._machine.supports, examples)
            self._expects_update = False
            return group.predictions[group.places].tolist()

    def learn_one(
        self, candidates: Iterable[Any], relevance: Iterable[Any], w: float = 1.0
    ) -> None:
        """Learn from one group, given a number for each candidate: the higher, the better.

        A group has at most 2,000 candidates and 500,000 pairs of unequal relevance. One with no
        such pair teaches nothing. An error on the group costs `w` times the usual.
        """
        examples = self._preparation.examples(candidates)
        w = check_sample_weight(w)
        grades = check_relevance(relevance, len(examples))
        better, worse = _pairs(grades)
        self._step(examples, (grades, better, worse), w if len(better) else 0.0)

    @property
    def metrics(self) -> dict[str, float]:
        """As `evaluate`, over the groups learned so far, each scored before it was learned."""
        with self._lock:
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
                metrics.update(group[1], self._score(self._preparation.examples(group[0])))
            except InputError as error:
                raise InputError(f"group {number}: {error}") from None
        return metrics.get()

    def _score(self, examples: list[Example]) -> list[float]:
        with self._lock:
            return self._scores_of_many([example.view for example in examples], 1)[:, 0].tolist()

    def _meet(self, example: list[Example]) -> Group:  # type: ignore[override]
        met = self._met
        self._met = None
        self._expects_update = True
        if met is not None and met.examples == example:
            return met
        return meet_group(self._machine.supports, example)

    def _forget(self, example: Example) -> bool:
        self._met = None
        return super()._forget(example)

    def _is_closed(self) -> bool:
        return False  # A full budget stops the update, and the metrics go on.

    def _learn(self, arrival: Group, y: tuple[Floats, Ints, Ints], w: float, again: bool) -> None:
        grades, better, worse = y
        self._metrics.update(grades, arrival.scores[arrival.places].tolist())
        machine = self._machine
        if not machine.is_closed:
            machine.rule.update(machine.supports, arrival, Pairs(better, worse, w))
            machine.finish_step()

    def _journal_limit(self) -> int:
        return 4  # A group can have thousands of candidates.

    def _combine(
        self, models: Sequence[Self], factors: Sequence[float], start: Self | None
    ) -> None:
        Learner._combine(self, models, factors, start)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"metrics": dict(vars(self._metrics))}

    def _check(self, state: dict[str, Any]) -> None:
        super()._check(state)
        within(list(state["metrics"].values()), 0, MANY, "metrics")

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._metrics = RankingMetrics(**state["metrics"])
        self._met = None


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
