"""What lets a learner show what it has learned."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from online_tk.errors import InputError, brief
from online_tk.fragments import parts
from online_tk.kernels.checks import check_flag
from online_tk.trees.tree import Tree

if TYPE_CHECKING:
    from online_tk.support.working_set import WorkingSet


class Explaining:
    """Methods for a `KernelLearner`. One that has labels lists them in `classes`."""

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
        n = parts.check_size("n", n)
        return parts.top_fragments(self._supports, self._output_of(label), n, sign, term)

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
        raise InputError(f"the model has no label {brief(label)}; {known}")
