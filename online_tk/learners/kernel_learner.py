"""What the learners that own a kernel machine share."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any, Self

from online_tk.engines.machine.budget import Budget
from online_tk.engines.machine.drift import Detector
from online_tk.engines.machine.example import Example
from online_tk.engines.machine.machine import Machine
from online_tk.engines.machine.pictures import trees_in
from online_tk.engines.machine.rules.base import Rule
from online_tk.engines.machine.state import NO_CLASS
from online_tk.engines.machine.support_set import SupportView, check_kernel
from online_tk.engines.machine.targets import Coding
from online_tk.engines.machine.working_set import Arrival
from online_tk.fragments import attribution, parts
from online_tk.fragments.explainer import Explainer, Query
from online_tk.fragments.features import space_of
from online_tk.kernels.base import Kernel, view_of
from online_tk.kernels.indexes.base import View
from online_tk.kernels.tree import PTK
from online_tk.learners.base import Learner
from online_tk.learners.linear import FragmentClassifier
from online_tk.learners.neighbors import Neighbor, nearest
from online_tk.learners.preparation import Preparation
from online_tk.training.merging import merge_machines
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, check_flag

DEFAULT_BUDGET = 2000


def default_kernel() -> Kernel:
    return PTK(leaf_weight=5.0)


class KernelLearner(Learner):
    """A learner whose scores are those of a `Machine` with its `rule` and its `coding`."""

    _FIXED = frozenset({"kernel", "bias", "average"})

    def __init__(
        self,
        kernel: Kernel | None,
        rule: Rule[Any, Any],
        coding: Coding,
        *,
        bias: float = 0.0,
        budget: int | None = DEFAULT_BUDGET,
        budget_unit: str = "examples",
        eviction: str = "projection",
        half_life: float | None = None,
        drift_detector: Detector | None = None,
        prepare: Any = None,
        keep_text: bool = True,
        seed: int | None = None,
        **others: Any,
    ) -> None:
        self.kernel = kernel
        self.bias = bias
        self.budget = budget
        self.budget_unit = budget_unit
        self.eviction = eviction
        self.half_life = half_life
        self.drift_detector = drift_detector
        self.prepare = prepare
        self.keep_text = keep_text
        self.seed = seed
        kernel = default_kernel() if kernel is None else check_kernel(kernel)
        kernel.check_valid()
        view = functools.partial(view_of, kernel)
        super().__init__(Preparation(prepare, view, keep_text), **others)
        self._machine = Machine(
            kernel,
            rule,
            coding,
            bias=bias,
            budget=Budget(budget, budget_unit, eviction),
            half_life=half_life,
            detector=drift_detector,
            seed=seed,
        )

    @property
    def support(self) -> SupportView:
        """The supports and their weights, read-only. Its scores leave out the bias."""
        return SupportView(lambda: self._machine.supports, self._lock)

    @property
    def drift_alarms(self) -> int:
        """How many alarms the `drift_detector` has raised. Without one, 0."""
        return 0 if self._machine.drift is None else self._machine.drift.alarms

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
        n = parts.check_size("n", n)
        with self._lock:
            terms = parts.parts_of(self._machine.supports)
            weights = self._machine.supports.weights[self._output_of(label)]
        return parts.top_fragments(terms, weights, n, sign, term)

    def linearize(self, n_fragments: int = 20_000) -> Any:
        """Only a classifier with supports can be linearised; for other learners, this refuses."""
        raise InputError(
            f"{type(self).__name__} cannot be linearised, as OnlineSVM, PassiveAggressive and "
            "KernelPerceptron can. For a linear model of another kind, give the fragments of "
            "top_fragments to online_tk.fragments.FragmentFeatures"
        )

    def _meet(self, example: Example) -> Arrival:
        return self._machine.supports.meet(example)

    def _is_closed(self) -> bool:
        return self.eviction == "stop" and self._machine.is_closed

    def _update(self, arrival: Arrival, truth: Any, weight: float) -> None:
        self._machine.learn(arrival, truth, weight)

    def _examples_seen(self) -> int:
        return self._machine.supports.seen

    def _journal_limit(self) -> int:
        return 8 + self._machine.supports.size // 2

    def _scores(self, view: View) -> Floats:
        return self._machine.supports.predict(view)

    def _scores_of_many(self, views: list[View], threads: int | None) -> Floats:
        return self._machine.supports.score_many(views, threads)

    def _forget(self, example: Example) -> bool:
        return self._machine.forget(example)

    def _held(self) -> list[Example]:
        return self._machine.held()

    def _neighbors(self, example: Example, n: int) -> list[Neighbor]:
        supports = self._machine.supports
        cosines = supports.cosines(example.view)
        neighbors = []
        for slot in nearest(cosines, n):
            view, origin = supports.examples[slot]
            tree = next(trees_in(view), None)
            neighbors.append(Neighbor(cosines.item(slot), self._label_at(slot), *origin, tree))
        return neighbors

    def _label_at(self, slot: int) -> Any:
        owner = self._machine.supports.state.owners.item(slot)
        return None if owner == NO_CLASS else self._labels()[owner]

    def _explain(self, why: Explainer, query: Query) -> None:
        attribution.explain_supports(why, query, self._machine.supports, self._labels())

    def _combine(
        self, models: Sequence[Self], factors: Sequence[float], start: Self | None
    ) -> None:
        labels = self._labels()
        outputs = [list(map(labels.index, model._labels())) for model in models]
        machines = [model._machine for model in models]
        shared = 0 if start is None else start._machine.supports.seen
        merge_machines(self._machine, machines, factors, outputs, len(labels), shared)

    def _fixed_parameters(self) -> dict[str, Any]:
        return super()._fixed_parameters() | {"kernel": self._machine.supports.kernel}

    def _reconfigure(self, twin: Self, name: str) -> None:
        machine = self._machine
        if name in ("C", "steps"):  # These may follow a schedule, so nothing is rebuilt for them.
            vars(self)[name] = vars(machine.rule)[name] = getattr(twin, name)
            self._journal = None
            return
        if name in ("prepare", "keep_text"):
            vars(self).update({name: getattr(twin, name)}, _preparation=twin._preparation)
            return
        state = self._state()
        if name == "drift_detector":
            state["watch"] = None
        elif name == "seed":
            state["budget"]["random"] = None
        twin._restore(state)
        if name in ("budget", "budget_unit", "eviction"):
            twin._machine.rebudget()
        self._adopt(twin)

    def _state(self) -> dict[str, Any]:
        return super()._state() | self._machine.state()

    def _check(self, state: dict[str, Any]) -> None:
        super()._check(state)
        labelled = self._labels() != [None]
        self._machine.check(state, len(state["classes"]["labels"]) if labelled else 1)

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._machine.restore(state)

    @classmethod
    def _unit_test_params(cls) -> Any:
        from online_tk.kernels import RBF

        yield {"kernel": RBF(gamma=0.1), "budget": 50}


def kernel_of(model: Any) -> Kernel:
    """The kernel that a model uses, also if its `kernel` argument left that to the default."""
    if isinstance(model, FragmentClassifier):
        return space_of(model.features).kernel
    return model.support.kernel


@contextlib.contextmanager
def machine_of(model: KernelLearner) -> Iterator[Machine]:
    """The model's machine, to read while no other thread uses it."""
    with model._lock:
        yield model._machine
