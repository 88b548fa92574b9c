"""The part of a kernel's feature space that some fragments span, and those as named features."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from river import base

from online_tk.features.fields import as_tree
from online_tk.fragments.growth import factors_of, has_fragments
from online_tk.fragments.matching import Matcher
from online_tk.fragments.mining import chosen_terms
from online_tk.kernels.base import Constant, Kernel, Sum, check_kernel
from online_tk.kernels.tree import SST
from online_tk.kernels.views import size_in_bytes
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import InputError, check_list

Sparse = tuple[Ints, Floats]  # Some columns, which differ, and their values.
_NOTHING: Sparse = np.zeros(0, np.intp), np.zeros(0)


def check_linear(kernel: Kernel) -> None:
    """Refuse a kernel that has anything but fragments and constants in it."""
    for _, term in kernel.summands():
        if not (has_fragments(term) or isinstance(term, Constant)):
            raise InputError(
                f"only ST, SST, PTK and their sums are linear in explicit fragments, and {term!r} "
                "is none of them"
            )


class FragmentSpace:
    """An example's coordinates on some fragments, scaled as the kernel scales them.

    Were every fragment listed, the inner product of two examples would be their kernel value.
    A sum has a list of fragments for each term. A constant term lists none, and has one column.
    """

    def __init__(self, kernel: Kernel, fragments: Any) -> None:
        check_linear(kernel)
        self.kernel = kernel
        terms = [term for _, term in kernel.summands()]
        if fragments is None:
            fragments = [[]] * len(terms) if isinstance(kernel, Sum) else []
        lists = (
            check_list("fragments", fragments, "lists") if isinstance(kernel, Sum) else [fragments]
        )
        if len(lists) != len(terms):
            raise InputError(
                f"the kernel is a sum of {len(terms)} terms, so it needs as many lists of "
                f"fragments, not {len(lists)}"
            )
        lists = [check_list("fragments", part, "trees") for part in lists]
        self.fragments = [list(dict.fromkeys(map(as_tree, part))) for part in lists]
        self.terms: list[TermSpace | None] = []
        self.starts = [0]
        for term, listed in zip(terms, self.fragments, strict=True):
            if isinstance(term, Constant) and listed:
                raise InputError("a constant term has no fragments: give it an empty list")
            self.terms.append(TermSpace(term, listed) if has_fragments(term) else None)
            self.starts.append(self.starts[-1] + (len(listed) if has_fragments(term) else 1))
        self.size = self.starts[-1]
        self._only = None if isinstance(kernel, Sum) else self.terms[0]

    def coordinates(self, view: Any) -> Sparse:
        if self._only is not None:
            return self._only.coordinates(view)
        columns = []
        values = []
        seen = self.kernel.terms(view)
        for term, own, start in zip(seen, self.terms, self.starts, strict=False):
            found = own.coordinates(term.view) if own else (np.zeros(1, np.intp), np.ones(1))
            columns.append(found[0] + start)
            values.append(found[1] * (math.sqrt(term.weight) * term.scale))
        return np.concatenate(columns), np.concatenate(values)

    def unscaled(self, view: Any) -> Sparse | None:
        """The coordinates without the norm, which rank the classes alike. None for a sum."""
        return None if self._only is None or view is None else self._only.matcher.match(view)

    def weighted_fragments(self, weights: Floats, term: Any) -> list[tuple[Tree, float]]:
        """The fragments of one term or of all, with their weights in the score, if not 0."""
        summands = self.kernel.summands()
        return [
            (fragment, math.sqrt(summands[position][0]) * weight)
            for position in chosen_terms(term, len(summands))
            for fragment, weight in zip(
                self.fragments[position], weights[self.starts[position] :].tolist(), strict=False
            )
            if weight
        ]

    def describe(self) -> str:
        return f"{sum(map(len, self.fragments)):,} fragments of {self.kernel!r}"

    @property
    def nbytes(self) -> int:
        trees = size_in_bytes(tuple(map(tuple, self.fragments)))
        return trees + sum(term.matcher.nbytes for term in self.terms if term)


class TermSpace:
    """The fragments of one tree kernel."""

    def __init__(self, kernel: Kernel, fragments: list[Tree]) -> None:
        self.matcher = Matcher(factors_of(kernel), fragments)
        self._normalize = kernel.normalize
        self._empty = kernel.raw_index()

    def scale(self, tree: Tree) -> float:
        # Even without normalising, this is what refuses a tree whose values would overflow.
        diagonal = self._empty.probe(tree).diagonal
        if not self._normalize:
            return 1.0
        return 1.0 / math.sqrt(diagonal) if diagonal > 0.0 else 0.0

    def coordinates(self, tree: Any) -> Sparse:
        if tree is None or not (scale := self.scale(tree)):
            return _NOTHING
        columns, values = self.matcher.match(tree)
        values *= scale
        return columns, values


class FragmentFeatures(base.Transformer):
    """Turn a tree into a dict from the listed fragments that occur in it to their values.

    A value is the fragment's coordinate in the kernel's space, divided by the tree's norm if the
    kernel is normalised. The keys are the fragments as bracketed text. A linearised model's
    `features` is one of these, with the fragments that matter most to that model.

    Parameters
    ----------
    fragments
        Trees, or bracketed text. For a sum of kernels, one such list for each term; each key then
        starts with its term's position, as in `1:(N cat)`.
    kernel
        ST, SST, PTK or a sum of them. By default `SST()`.

    Examples
    --------
    >>> from online_tk.kernels import SST
    >>> kernel = SST(lam=0.25, normalize=False)
    >>> features = FragmentFeatures(["(N cat)", "(NP (D a) N)", "(N cow)"], kernel=kernel)
    >>> features.transform_one("(VP (NP (D a) (N cat)) (NP (D a) (N dog)))")
    {'(NP (D a) N)': 0.5, '(N cat)': 0.5}
    """

    def __init__(self, fragments: Any = None, *, kernel: Kernel | None = None) -> None:
        self.space = FragmentSpace(SST() if kernel is None else check_kernel(kernel), fragments)
        lists = self.space.fragments
        self.fragments = lists if isinstance(kernel, Sum) else lists[0]
        self.kernel = kernel

    @functools.cached_property
    def _names(self) -> list[str]:
        """Each column's fragment as text. In a sum, the term's position comes first."""
        return [
            f"{position}:{fragment}" if isinstance(self.kernel, Sum) else str(fragment)
            for position, term in enumerate(self.space.terms)
            for fragment in (self.space.fragments[position] if term else ["1"])
        ]

    def transform_one(self, x: Any) -> dict[Any, float]:
        columns, values = self.space.coordinates(self.space.kernel.view(x))
        names = map(self._names.__getitem__, columns.tolist())
        return dict(zip(names, values.tolist(), strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), kernel=self.kernel), (self.fragments,)

    def __repr__(self) -> str:
        return f"<FragmentFeatures: {self.space.describe()}>"
