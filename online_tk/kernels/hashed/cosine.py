"""The kernel over hashed vectors."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from online_tk.errors import InputError, brief
from online_tk.kernels.base import Kernel
from online_tk.kernels.fields import field
from online_tk.kernels.hashed.index import HashedIndex
from online_tk.kernels.hashed.rarity import MAX_FEATURES, Vector, unpacked


class HashedCosine(Kernel):
    """The cosine of two `Vector`s, such as `Rarity.weigh` gives. They have length 1 already."""

    normalize = False

    def __init__(self, *, on: Hashable = "features") -> None:
        self.on = on

    def _view(self, x: Any) -> bytes:
        vector = field(x, self.on)
        if not isinstance(vector, Vector):
            raise InputError(f"expected hashed features, found {brief(vector)}")
        return vector.packed()

    def _is_view(self, view: Any) -> bool:
        return is_packed_vector(view)

    def _raw_index(self) -> HashedIndex:
        return HashedIndex()

    def normalized(self) -> HashedCosine:
        return self


def is_packed_vector(value: object) -> bool:
    """Whether this could be `Vector.packed()`."""
    if type(value) is not bytes or len(value) % 8 or len(value) > 8 * MAX_FEATURES:
        return False
    keys, values = unpacked(value)
    return bool((keys >= 0).all() and (np.abs(values) <= 1.001).all())
