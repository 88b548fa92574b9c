"""The tree kernels that match labels exactly."""

from __future__ import annotations

import abc
from collections.abc import Hashable
from typing import Any

import numpy as np

from online_tk.dag import partial, subset
from online_tk.features.fields import tree_field
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import Index
from online_tk.kernels.indexes.dag import DagIndex, NormalizedDagIndex, WordSource
from online_tk.trees.edits import check_fits, fits
from online_tk.trees.syntax import MAX_CHILDREN
from online_tk.trees.tree import Tree
from online_tk.utils.errors import check_count, check_number


class TreeKernel(Kernel):
    """K(a, b) = Σ Δ(n, m) over all nodes n of a and m of b."""

    def __init__(self, lam: float, normalize: bool, on: Hashable) -> None:
        self.lam = check_number("lam", lam, above=0, at_most=1)
        self.normalize = normalize
        self.on = on

    def view(self, x: Any) -> Tree | None:
        tree = x if type(x) is Tree else tree_field(x, self.on)
        if tree is not None and tree.n_nodes > MAX_CHILDREN:
            check_fits(tree)
        return tree

    def is_view(self, view: Any) -> bool:
        return view is None or (isinstance(view, Tree) and fits(view))

    @abc.abstractmethod
    def raw_index(self) -> DagIndex: ...

    def new_index(self) -> Index:
        index = self.raw_index()
        return NormalizedDagIndex(index) if self.normalize else index


class PartialTreeKernel(TreeKernel):
    """A tree kernel whose fragments keep any subsequence of a node's children."""

    def _set_shape(self, mu: float, leaf_weight: float, max_length: int | None) -> None:
        self.mu = check_number("mu", mu, above=0, at_most=1)
        self.leaf_weight = check_number("leaf_weight", leaf_weight, at_least=0)
        self.max_length = None if max_length is None else check_count("max_length", max_length)

    def _index(self, words: WordSource | None = None) -> DagIndex:
        max_length = min(self.max_length or MAX_CHILDREN, MAX_CHILDREN)
        settings = [self.lam, self.leaf_weight, words is not None, 0.0, self.mu, max_length]
        return DagIndex(partial, np.array(settings), words)


def subset_index(
    lam: float, *, whole: bool, leaf_weight: float = 0.0, words: WordSource | None = None
) -> DagIndex:
    settings = [lam, leaf_weight, words is not None, not whole, 0.0, MAX_CHILDREN]
    return DagIndex(subset, np.array(settings), words)


class ST(TreeKernel):
    """The subtree kernel: it counts the whole subtrees, down to the leaves, that two trees share.

    Parameters
    ----------
    lam
        The decay, above 0 and at most 1. A shared subtree counts `lam ** inner nodes`.
    normalize, on
        As for every `Kernel`.

    References
    ----------
    Vishwanathan and Smola (2002). Fast kernels for string and tree matching. NIPS.

    Examples
    --------
    >>> kernel = ST(lam=1, normalize=False)
    >>> kernel("(S (NP (D a) (N cat)) (V sleeps))", "(S (NP (D a) (N dog)) (V sleeps))")
    2.0
    """

    def __init__(self, lam: float = 0.4, *, normalize: bool = True, on: Hashable = None) -> None:
        super().__init__(lam, normalize, on)

    def raw_index(self) -> DagIndex:
        return subset_index(self.lam, whole=True)


class SST(TreeKernel):
    """The subset-tree kernel of Collins and Duffy: it counts shared fragments of whole productions.

    It suits constituency trees, and is the quickest kernel that generalises well.

    Parameters
    ----------
    lam
        The decay, above 0 and at most 1. A shared fragment counts `lam ** productions`.
    leaf_weight
        Two equal leaves count `lam * leaf_weight`, which adds a bag of words to the fragments.
    normalize, on
        As for every `Kernel`.

    References
    ----------
    Collins and Duffy (2001). Convolution kernels for natural language. NIPS.

    Examples
    --------
    >>> kernel = SST(lam=1, normalize=False)
    >>> kernel("(S (NP (D a) (N cat)) (V sleeps))", "(S (NP (D a) (N dog)) (V sleeps))")
    10.0
    """

    def __init__(
        self,
        lam: float = 0.4,
        *,
        leaf_weight: float = 0.0,
        normalize: bool = True,
        on: Hashable = None,
    ) -> None:
        super().__init__(lam, normalize, on)
        self.leaf_weight = check_number("leaf_weight", leaf_weight, at_least=0)

    def raw_index(self) -> DagIndex:
        return subset_index(self.lam, whole=False, leaf_weight=self.leaf_weight)


class PTK(PartialTreeKernel):
    """Moschitti's partial-tree kernel: its fragments may keep any subsequence of the children.

    It suits dependency trees, and any tree whose productions seldom repeat exactly.

    Parameters
    ----------
    lam
        The decay for each skipped child, and for each end of a fragment; above 0 and at most 1.
    mu
        The decay for each node of a fragment; above 0 and at most 1.
    leaf_weight
        How much more two equal leaves count than two inner nodes with equal labels.
    max_length
        The most children that a fragment's node may keep. By default, all.
    normalize, on
        As for every `Kernel`.

    References
    ----------
    Moschitti (2006). Efficient convolution kernels for dependency and constituent syntactic trees.
    ECML.

    Examples
    --------
    >>> kernel = PTK(lam=1, mu=1, normalize=False)
    >>> kernel("(S (NP (D a) (N cat)) (V sleeps))", "(S (NP (D a) (N dog)) (V sleeps))")
    34.0
    """

    def __init__(
        self,
        lam: float = 0.4,
        *,
        mu: float = 0.4,
        leaf_weight: float = 1.0,
        max_length: int | None = None,
        normalize: bool = True,
        on: Hashable = None,
    ) -> None:
        super().__init__(lam, normalize, on)
        self._set_shape(mu, leaf_weight, max_length)

    def raw_index(self) -> DagIndex:
        return self._index()
