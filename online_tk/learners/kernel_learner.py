"""What the learners whose engine is a kernel machine share."""

from __future__ import annotations

import abc
import dataclasses
from typing import Any

import numpy as np

from online_tk.engines.base import RECENT
from online_tk.engines.coding import Coding
from online_tk.engines.drift import WINDOW, Detector
from online_tk.engines.labels import ClassCoding
from online_tk.engines.machine.machine import Machine
from online_tk.engines.machine.rules.base import Rule
from online_tk.engines.machine.support_set import SupportView
from online_tk.engines.machine.supports import Budget
from online_tk.features.reader import Reader, Reading
from online_tk.fragments import mining
from online_tk.fragments.space import check_linear
from online_tk.kernels.base import Kernel, Sum, check_kernel
from online_tk.kernels.tree import PTK
from online_tk.kernels.views import spells
from online_tk.learners.base import Learner, Parts, Recipe
from online_tk.learners.classifier import Weighted
from online_tk.learners.linear import FragmentClassifier
from online_tk.learners.parameters import estimator
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, check_flag

DEFAULT_BUDGET = 2000
_SAMPLE = 500  # At most this many supports show how far linearising shrinks the scores.


def default_kernel() -> Kernel:
    return PTK(leaf_weight=5.0)


@estimator
class KernelLearner(Learner):
    """A subclass gives the update rule, and the coding if its examples have labels."""

    FIXED = frozenset({"kernel", "bias", "average"})

    kernel: Kernel | None = dataclasses.field(default=None, kw_only=False)
    budget: int | None = DEFAULT_BUDGET
    budget_unit: str = "examples"
    eviction: str = "projection"
    half_life: float | None = None
    seed: int | None = None

    @abc.abstractmethod
    def rule(self) -> Rule[Any, Any]: ...

    def new_coding(self) -> Coding:
        return Coding()

    def parts(self, recipe: Recipe) -> Parts:
        kernel = recipe.get("kernel", self.kernel)
        kernel = default_kernel() if kernel is None else check_kernel(kernel)
        coding = self.new_coding()
        budget = Budget(self.budget, self.budget_unit, self.eviction)
        machine = Machine(
            kernel,
            self.rule(),
            coding,
            budget,
            bias=getattr(self, "bias", 0.0),
            half_life=self.half_life,
            seed=self.seed,
            keeps=self._keeps(budget),
        )
        return Parts(Reader(self.prepare, kernel.view), coding, machine, recipe)

    def _keeps(self, budget: Budget) -> int:
        """How many recent examples are kept: none under a budget that is to bound their sizes."""
        return RECENT if budget.limit is None else min(budget.max_size or 0, RECENT)

    def learn_example(self, reading: Reading, y: Any, w: float = 1.0, again: bool = False) -> None:
        if not self.keep_text and reading.text and spells(reading.view, reading.text):
            raise InputError(
                "with keep_text=False a model keeps no text, but this kernel's supports are the "
                "words of the text: keep the text, or use a kernel on trees or vectors"
            )
        super().learn_example(reading, y, w, again)

    @property
    def machine(self) -> Machine:
        return self.engine

    @property
    def support(self) -> SupportView:
        """The supports and their weights, read-only. Its scores leave out the bias."""
        return SupportView(lambda: self.engine.supports, self.lock)

    def top_fragments(
        self, label: Any = None, n: int = 10, *, against: bool = False, term: int | None = None
    ) -> list[tuple[Tree, float]]:
        """The `n` fragments with the greatest weight for a label, as (fragment, weight) pairs.

        The kernel must be ST, SST or PTK, or a sum with some of those. A model with one output
        needs no label. Fragments whose weight is 0 are left out.

        Parameters
        ----------
        against
            Give those with the lowest weight instead, the most negative first.
        term
            For a sum of kernels, the position of the one term to look in. By default, all.

        Examples
        --------
        >>> import online_tk as tk
        >>> model = tk.OnlineSVM(tk.kernels.SST())
        >>> for verb in ("wrote", "sang"):
        ...     model.learn_one(f"(S (WH who) (V {verb}))", "person")
        ...     model.learn_one(f"(S (WH when) (V {verb}))", "time")
        >>> [str(fragment) for fragment, weight in model.top_fragments("person", 2)]
        ['(WH who)', '(S (WH who) V)']
        """
        sign = -1.0 if check_flag("against", against) else 1.0
        n = mining.check_size("n", n)
        with self.lock:
            terms = mining.parts_of(self.engine.supports)
            weights = self.engine.supports.weights[self.coding.output_of(label)]
        return mining.top_fragments(terms, weights, n, sign, term)

    def linearize(self, n_fragments: int = 20_000) -> Any:
        """Only a classifier with supports can be linearised; for other learners, this refuses."""
        raise InputError(
            f"{type(self).__name__} cannot be linearised, as OnlineSVM, PassiveAggressive and "
            "KernelPerceptron can. For a linear model of another kind, give the fragments of "
            "top_fragments to online_tk.fragments.FragmentFeatures"
        )

    def fixed_arguments(self) -> dict[str, Any]:
        return super().fixed_arguments() | {"kernel": self.engine.supports.kernel}

    def _reconfigure(self, name: str, value: Any) -> None:
        if name not in ("C", "steps"):
            return super()._reconfigure(name, value)
        with self.lock:  # These may follow a schedule, so nothing is rebuilt for them.
            checked = getattr(self.blank(**{name: value}).engine.rule, name)
            vars(self)[name] = vars(self.engine.rule)[name] = checked
            self._journal = None

    @classmethod
    def _unit_test_params(cls) -> Any:
        from online_tk.kernels import RBF

        yield {"kernel": RBF(gamma=0.1), "budget": 50}


@estimator
class Watched(KernelLearner):
    """A kernel learner whose predictions can be right or wrong."""

    bias: float = 0.0
    drift_detector: Detector = None

    def _keeps(self, budget: Budget) -> int:
        return max(super()._keeps(budget), 0 if self.drift_detector is None else WINDOW)


@estimator
class KernelClassifier(Watched, Weighted):
    """A classifier with one output of a kernel machine for each class."""

    def new_coding(self) -> Coding:
        return ClassCoding(self.class_weight)

    def linearize(self, n_fragments: int = 20_000) -> FragmentClassifier:
        """A new model that keeps only the heaviest fragments of this one, and needs no supports.

        They keep their exact weights, so with all the fragments it gives the same scores. It also
        takes over the labels, the calibration, the bias and `prepare`. The kernel must be ST, SST,
        PTK or a sum of them.
        """
        n = mining.check_size("n_fragments", n_fragments, at_least=1)
        with self.lock:
            supports = self.engine.supports
            check_linear(supports.kernel)
            terms = mining.parts_of(supports)
            views = supports.views
            weights = supports.weights.T
            sample = slice(None, None, 1 + len(views) // _SAMPLE)
            own = supports.used.diagonal[sample, np.newaxis] * weights[sample]
            unseen = supports.score_many(views[sample], 1) - own
            coding, seen = self.coding.state(), supports.seen
        fragments = mining.heaviest_fragments(terms, weights, n)
        linear = FragmentClassifier(
            fragments if isinstance(supports.kernel, Sum) else fragments[0],
            kernel=supports.kernel,
            bias=supports.bias,
            class_weight=self.class_weight,
            prepare=self.prepare,
        )
        linear.start_anew(self.recipe)
        linear.coding.restore(coding)
        linear.engine.inherit(views, weights, seen)
        if unseen.size:
            # Its scores are smaller than those which the calibration was fitted to. Each is taken
            # less what the support adds to its own.
            rows = zip(map(linear.engine.meet, views[sample]), weights[sample], strict=True)
            ours = np.array([row.scores - (row.values @ row.values) * own for row, own in rows])
            linear.coding.calibration.match(ours, unseen, np.abs(weights[sample]).sum())
        return linear
