"""The kernel over hashed vectors."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any

import numpy as np

from online_tk.features.fields import field
from online_tk.features.rarity import MAX_FEATURES, Keys, Vector, unpacked
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.hashed import HashedIndex
from online_tk.utils.errors import InputError, brief

_NO_VALUES = np.zeros(2, np.float32)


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


def tagged(vector: Vector, tag: bytes) -> Vector:
    """The vector after two features of value 0 whose keys hold a tag, by which it can be found."""
    keys = np.concatenate([_tag_keys(tag), vector.keys])
    return Vector(keys, np.concatenate([_NO_VALUES, vector.values])) if len(vector.keys) else vector


def has_tag(view: bytes, tag: bytes) -> bool:
    return view[:8] == _tag_keys(tag).tobytes()


@functools.lru_cache(maxsize=1)
def _tag_keys(tag: bytes) -> Keys:
    return np.frombuffer(tag, "<i4") & 0x7FFFFFFF


def is_packed_vector(value: object) -> bool:
    """Whether this could be `Vector.packed()`."""
    if type(value) is not bytes or len(value) % 8 or len(value) > 8 * MAX_FEATURES:
        return False
    keys, values = unpacked(value)
    return bool((keys >= 0).all() and (np.abs(values) <= 1.001).all())
