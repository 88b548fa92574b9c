"""Kernels over dicts of numbers, dense vectors and hashed features."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from online_tk.features.fields import field
from online_tk.features.rarity import MAX_FEATURES, Vector, unpacked
from online_tk.features.vectors import VectorView, unpack, vector_view
from online_tk.kernels.base import Kernel, check_exponent
from online_tk.kernels.indexes.algebra import power
from online_tk.kernels.indexes.base import Index
from online_tk.kernels.indexes.postings import HashedIndex
from online_tk.kernels.indexes.vector import GaussianIndex, VectorIndex
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, brief, check_number


class VectorKernel(Kernel):
    """A kernel over the numbers in an example."""

    def __init__(self, *, normalize: bool = False, on: Hashable = None) -> None:
        self.normalize = normalize
        self.on = on

    def view(self, x: Any) -> VectorView:
        return vector_view(x, self.on)

    def is_view(self, view: Any) -> bool:
        match view:
            case bytes():
                return len(unpack(view)) > 0
            case (tuple() as names, bytes() as values):
                return len(set(names)) == len(names) == len(unpack(values))
        return view is None


class Linear(VectorKernel):
    """The dot product, x · z.

    An example is a dict of numbers, where a missing feature is 0, or a dense vector: an array or a
    list. Dicts are stored in an inverted index and dense vectors in a matrix.

    Parameters
    ----------
    normalize
        Whether to divide by the two norms, which gives the cosine.
    on
        The field that holds the dict or the vector. By default the features are the numeric
        fields of `x` itself or, if it has none, its one field that is a dict or a vector.

    References
    ----------
    Boser, Guyon and Vapnik (1992). A training algorithm for optimal margin classifiers. COLT.

    Examples
    --------
    >>> Linear()({"who": 1, "wrote": 2}, {"wrote": 3, "hamlet": 1})
    6.0
    >>> Linear(on="vector", normalize=True)({"vector": [2, 0]}, {"vector": [0.5, 0]})
    1.0
    """

    def raw_index(self) -> Index:
        return VectorIndex(lambda dots: dots)


class Polynomial(VectorKernel):
    """(γ · x·z + c)^degree, whose features are the products of up to `degree` of x's.

    Parameters
    ----------
    degree
        A whole number, at least 1.
    gamma
        γ, above 0.
    coef0
        c, at least 0. The larger it is, the more the short products count.
    normalize, on
        As for `Linear`.

    Examples
    --------
    >>> Polynomial(2)({"who": 1, "wrote": 2}, {"wrote": 3, "hamlet": 1})
    49.0
    """

    def __init__(
        self,
        degree: int = 3,
        *,
        gamma: float = 1.0,
        coef0: float = 1.0,
        normalize: bool = False,
        on: Hashable = None,
    ) -> None:
        self.degree = check_exponent("degree", degree)
        self.gamma = check_number("gamma", gamma, above=0)
        self.coef0 = check_number("coef0", coef0, at_least=0)
        super().__init__(normalize=normalize, on=on)

    def _formula(self, dots: Floats) -> Floats:
        dots *= self.gamma
        dots += self.coef0
        return power(dots, self.degree)

    def raw_index(self) -> Index:
        return VectorIndex(self._formula)


class RBF(VectorKernel):
    """The Gaussian kernel, exp(−γ · ‖x − z‖²).

    Parameters
    ----------
    gamma
        γ, above 0. The larger it is, the nearer two examples must be to count as alike.
    normalize, on
        As for `Linear`. K(x, x) is already 1, so normalising changes nothing.

    Examples
    --------
    >>> round(RBF(0.5)([0, 1], [1, 0]), 4)
    0.3679
    """

    def __init__(self, gamma: float = 1.0, *, normalize: bool = False, on: Hashable = None) -> None:
        self.gamma = check_number("gamma", gamma, above=0)
        super().__init__(normalize=normalize, on=on)

    def raw_index(self) -> Index:
        return GaussianIndex(self.gamma)


class HashedCosine(Kernel):
    """The cosine of two `Vector`s, such as `Rarity.weigh` gives. They have length 1 already."""

    normalize = False

    def __init__(self, *, on: Hashable = "features") -> None:
        self.on = on

    def view(self, x: Any) -> bytes:
        vector = field(x, self.on)
        if not isinstance(vector, Vector):
            raise InputError(f"expected hashed features, found {brief(vector)}")
        return vector.packed()

    def is_view(self, view: Any) -> bool:
        return is_packed_vector(view)

    def raw_index(self) -> HashedIndex:
        return HashedIndex()

    def normalized(self) -> HashedCosine:
        return self


def is_packed_vector(value: object) -> bool:
    """Whether this could be `Vector.packed()`."""
    if type(value) is not bytes or len(value) % 8 or len(value) > 8 * MAX_FEATURES:
        return False
    keys, values = unpacked(value)
    return bool((keys >= 0).all() and (np.abs(values) <= 1.001).all())
