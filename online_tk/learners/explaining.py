"""What lets a learner show what it has learned."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from online_tk.errors import InputError, brief
from online_tk.fragments import Explanation, attribution, parts
from online_tk.kernels.checks import check_flag
from online_tk.kernels.indexes.base import View
from online_tk.trees.tree import Tree

if TYPE_CHECKING:
    from online_tk.learners.preparation import Preparation
    from online_tk.machine.working_set import WorkingSet


class Explaining:
    """Methods for a learner. One that has labels lists them in `classes`.

    A learner with no `_supports` overrides `_top_fragments` and `_explain`.
    """

    _preparation: Preparation
    _supports: WorkingSet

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
        return self._top_fragments(label, parts.check_size("n", n), sign, term)

    def explain_one(self, x: Any, label: Any = None, *, n: int = 5) -> Explanation:
        """Split each label's score exactly over the kernel's terms and the nodes of `x`.

        The result also has the `n` fragments of `x` that count most for `label`, the `n` that count
        most against it, and the `n` most similar supports. The label defaults to the one with the
        highest score. A smoothed kernel has no fragments to list, and only tree kernels and their
        sums are split over nodes. The model does not change.
        """
        return self._explain(self._preparation.view(x), label, parts.check_size("n", n))

    def debug_one(self, x: Any, label: Any = None, *, n: int = 5) -> str:
        """`explain_one` as text."""
        return str(self.explain_one(x, label, n=n))

    def _top_fragments(self, label: Any, n: int, sign: float, term: Any) -> list[Any]:
        return parts.top_fragments(self._supports, self._output_of(label), n, sign, term)

    def _explain(self, view: View, label: Any, n: int) -> Explanation:
        with self._supports.lock:
            output = None if label is None else self._output_of(label)
            return attribution.explain(self._supports, view, self._outputs(), output, n)

    def linearize(self, n_fragments: int = 20_000) -> Any:
        """Only a classifier with supports can be linearised; for other learners, this refuses."""
        raise InputError(
            f"{type(self).__name__} cannot be linearised, as OnlineSVM, PassiveAggressive and "
            "KernelPerceptron can. For a linear model of another kind, give the fragments of "
            "top_fragments to online_tk.fragments.FragmentFeatures"
        )

    def _outputs(self) -> list[Any]:
        """The label of each output. Where there is one output and no label, it is None."""
        return getattr(self, "classes", [None])

    def _output_of(self, label: Any) -> int:
        labels = self._outputs()
        if label in labels:
            return labels.index(label)
        if labels == [None]:
            raise InputError(
                f"{type(self).__name__} has no labels, so give none: not {brief(label)}"
            )
        known = f"its labels are {brief(labels)}" if labels else "it has learned nothing yet"
        if label is None:
            raise InputError(f"name one of the model's labels; {known}")
        raise InputError(f"the model has no label {brief(label)}; {known}")
