"""The online ranking SVM."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from online_tk.engines.coding import Coding
from online_tk.engines.machine.rules.ranking import MAX_CANDIDATES, Pairs, RankingRule
from online_tk.engines.machine.supports import Budget, Example
from online_tk.engines.table.hashed import without_words
from online_tk.features.content import Content
from online_tk.features.content_reader import ContentReader, content_recipe
from online_tk.features.pairs import Pair
from online_tk.features.rarity import Rarity
from online_tk.features.reader import Reading
from online_tk.kernels.tree import PTK
from online_tk.kernels.vector import HashedCosine, Linear
from online_tk.learners.base import Parts, Recipe, check_sample_weight
from online_tk.learners.kernel_learner import KernelLearner
from online_tk.learners.parameters import estimator
from online_tk.learners.ranking_metrics import RankingMetrics, check_relevance
from online_tk.learners.recommended import opened
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import InputError, brief

MAX_PAIRS = 500_000
_MAX_FEATURES = 1024


@estimator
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
    pair
        In place of a kernel, the names of two texts or trees in each candidate, such as a question
        and an answer. It is read as `Classifier` reads a pair.
    encoder
        With a pair, as for `Classifier`.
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

    FIXED = KernelLearner.FIXED | {"pair", "encoder"}

    C: float = 4.0
    steps: int = 5
    pair: Sequence[Hashable] | None = None
    encoder: Any = None

    def __post_init__(self) -> None:
        if self.pair is None and self.encoder is not None:
            raise InputError("an encoder needs a pair: give the names of its two fields")
        if self.pair is not None and self.kernel is not None:
            raise InputError("a Ranker of pairs has its own kernel: give a pair or a kernel")
        vars(self)["encoder"] = opened(self.encoder)
        super().__post_init__()

    def new_recipe(self) -> Recipe:
        if self.pair is None:
            return {}
        kernel = HashedCosine() + PTK(leaf_weight=5.0, on="tree") + 2 * Linear(on="measures")
        if self.encoder is not None:
            kernel += 4 * Linear(on="alignment") + 0.5 * Linear(on="words")
        return content_recipe() | {"kernel": kernel}

    def parts(self, recipe: Recipe) -> Parts:
        if self.pair is None:
            return super().parts(recipe)
        recipe = recipe | {"conceals": recipe["conceals"] or not self.keep_text}
        reader = _PairReader(self.prepare, recipe, self.encoder, Pair(self.pair, None, asks=True))
        return super().parts(recipe)._replace(reader=reader)

    def _restore(self, state: Mapping[str, Any]) -> None:
        hides = self.pair is not None and not self.keep_text
        super()._restore(without_words(state) if hides else state)

    def new_coding(self) -> RankingCoding:
        return RankingCoding()

    def rule(self) -> RankingRule:
        return RankingRule(self.C, self.steps)

    def _keeps(self, budget: Budget) -> int:
        return 0  # A candidate cannot be learned again without its group.

    def predict_one(self, candidates: Iterable[Any]) -> list[float]:
        """A score for each candidate. The higher, the better; only differences mean anything."""
        readings = self.reader.examples(candidates)
        with self.lock:
            return self.engine.rule.scores(self.engine.supports, [own.view for own in readings])

    def learn_one(
        self, candidates: Iterable[Any], relevance: Iterable[Any], w: float = 1.0
    ) -> None:
        """Learn from one group, given a number for each candidate: the higher, the better.

        A group has at most 2,000 candidates and 500,000 pairs of unequal relevance. One with no
        such pair teaches nothing. An error on the group costs `w` times the usual.
        """
        readings = self.reader.examples(candidates)
        w = check_sample_weight(w)
        grades = check_relevance(relevance, len(readings))
        pairs = Pairs(*_pairs(grades), w)
        with self.lock:
            self.engine.rule.meet(self.engine.supports, [reading.view for reading in readings])
            if w and len(pairs.better):
                # A group can have thousands of candidates, so few are journalled.
                steps = 1 + self.engine.worth_of_a_copy() // 4
                self._change(self._learn_group, readings, grades, pairs, steps=steps)

    def _learn_group(self, readings: list[Reading], grades: Floats, pairs: Pairs) -> None:
        """A full budget stops the update, and the metrics go on."""
        machine = self.engine
        group = machine.rule.meet(machine.supports, [reading.view for reading in readings])
        self.coding.metrics.update(grades, group.scores[group.places].tolist())
        if machine.is_closed:
            return
        examples = {}
        for reading, place in zip(readings, group.places.tolist(), strict=True):
            if place not in examples:
                lesson = self.held.add(self.reader.identity(reading), reading.text, None, 1.0, 1.0)
                examples[place] = Example(reading.view, lesson.number, lesson.beside)
        arrivals = [replace(own, example=examples[i]) for i, own in enumerate(group.arrivals)]
        machine.rule.update(machine.supports, group._replace(arrivals=arrivals), pairs)
        machine.finish_step()
        self.held.tidy()

    @property
    def metrics(self) -> dict[str, float]:
        """As `evaluate`, over the groups learned so far, each scored before it was learned."""
        with self.lock:
            return self.coding.metrics.get()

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
                metrics.update(group[1], [own.item() for own in self.scores_of(group[0], 1)])
            except InputError as error:
                raise InputError(f"group {number}: {error}") from None
        return metrics.get()


class _PairReader(ContentReader):
    """Its views are a kernel's. A support's features never change, so none is taken for rare."""

    def __init__(self, prepare: Any, recipe: Recipe, encoder: Any, layout: Pair) -> None:
        super().__init__(prepare, recipe, encoder, layout)
        self._kernel = recipe["kernel"]
        self._rarity = Rarity(recipe["shares"])

    def _complete(self, readings: list[Reading]) -> list[Reading]:
        return [own._replace(view=self._view_of(own.view)) for own in super()._complete(readings)]

    def _view_of(self, content: Content) -> Any:
        features = content.vector(self._rarity).heaviest(_MAX_FEATURES)
        return self._kernel.view({"features": features, **content.extras})


class RankingCoding(Coding):
    """The candidates have no labels of their own. It keeps the stream's metrics."""

    task = "ranking"

    def __init__(self) -> None:
        super().__init__()
        self.metrics = RankingMetrics()

    def state(self) -> dict[str, Any]:
        return self.metrics.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.metrics.restore(state)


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
