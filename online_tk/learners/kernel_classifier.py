"""A classifier with one output of a kernel machine for each class."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from online_tk.engines.machine.rules.base import Rule
from online_tk.engines.machine.state import NO_CLASS, Mask, State
from online_tk.engines.machine.targets import Coding, Outcome, Target
from online_tk.engines.machine.working_set import Arrival
from online_tk.fragments import parts
from online_tk.fragments.space import check_linear
from online_tk.kernels.algebra import Sum
from online_tk.kernels.base import Kernel
from online_tk.learners.classifier import BaseClassifier
from online_tk.learners.kernel_learner import KernelLearner
from online_tk.learners.linear import FragmentClassifier
from online_tk.training.relabelling import relabel_machine
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import expect

_SAMPLE = 500  # At most this many supports show how far linearising shrinks the scores.


@functools.lru_cache(256)
def _one_against_the_rest(truth: int, n_outputs: int) -> Floats:
    """The array is shared, so no rule may write to it."""
    return np.where(np.arange(n_outputs) == truth, 1.0, -1.0)


class ClassCoding(Coding):
    """The truth is a class's number. A prediction claims that the example is of some class."""

    def target(self, truth: int, weight: float, n_outputs: int) -> Target:
        return Target(_one_against_the_rest(truth, n_outputs), truth, weight)

    def classes(self, truth: int) -> list[int]:
        return [truth]

    def judge(self, scores: Floats, truth: int, seen: int) -> tuple[int, float]:
        predicted = int(scores.argmax()) if len(scores) else NO_CLASS
        return predicted, float(predicted != truth)

    def claims(self, outcome: Outcome) -> dict[int, bool]:
        return {} if outcome.predicted == NO_CLASS else {outcome.predicted: not outcome.loss}

    def dispute(self, state: State, claim: int, refuting: list[Outcome]) -> tuple[Mask, list[int]]:
        counts = Counter(outcome.truth for outcome in refuting)
        rivals = [truth for truth, count in counts.items() if 2 * count >= max(counts.values())]
        return state.owners == claim, [claim, *rivals]

    def unlabelled(self, state: State) -> Mask:
        return state.owners == NO_CLASS

    def check_outcome(self, outcome: Outcome, n_outputs: int) -> None:
        for number, least in (outcome.predicted, NO_CLASS), (outcome.truth, 0):
            expect(type(number) is int and least <= number < n_outputs, "recent label")


class KernelClassifier(KernelLearner, BaseClassifier):
    """A subclass gives the update rule, and passes on those shared parameters that it offers."""

    def __init__(self, kernel: Kernel | None, rule: Rule[Arrival, Target], **shared: Any) -> None:
        super().__init__(kernel, rule, ClassCoding(), **shared)

    def linearize(self, n_fragments: int = 20_000) -> FragmentClassifier:
        """A new model that keeps only the heaviest fragments of this one, and needs no supports.

        They keep their exact weights, so with all the fragments it gives the same scores. It also
        takes over the labels, the calibration, the bias and `prepare`. The kernel must be ST, SST,
        PTK or a sum of them.
        """
        n = parts.check_size("n_fragments", n_fragments, at_least=1)
        with self._lock:
            supports = self._machine.supports
            check_linear(supports.kernel)
            terms = parts.parts_of(supports)
            views = supports.views
            weights = supports.weights.T
            sample = slice(None, None, 1 + len(views) // _SAMPLE)
            own = supports.used.diagonal[sample, np.newaxis] * weights[sample]
            unseen = supports.score_many(views[sample], 1) - own
            learned = BaseClassifier._state(self) | {"seen": supports.seen}
        fragments = parts.heaviest_fragments(terms, weights, n)
        linear = FragmentClassifier(
            fragments if isinstance(supports.kernel, Sum) else fragments[0],
            kernel=supports.kernel,
            bias=supports.bias,
            class_weight=self.class_weight,
            prepare=self.prepare,
        )
        linear._inherit(views, weights, learned)
        if unseen.size:
            linear._match_spread(views[sample], weights[sample], unseen)
        return linear

    def _update(self, arrival: Arrival, truth: int, weight: float) -> None:
        machine = self._machine
        while machine.supports.n_outputs < len(self._classes.labels):
            machine.supports.add_output()
        machine.learn(arrival, truth, weight)

    def _update_again(self, arrival: Arrival, truth: int, weight: float) -> None:
        self._machine.learn_again(arrival, truth, weight)

    def _renumber(self, outputs: list[int]) -> None:
        relabel_machine(self._machine, outputs, drop_owned=True)

    def _combine(
        self, models: Sequence[Self], factors: Sequence[float], start: Self | None
    ) -> None:
        self._combine_classes(models, factors, start)
        super()._combine(models, factors, start)
