"""Array types, and growth in amortised constant time."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]


def resized(array: NDArray[Any], *shape: int) -> NDArray[Any]:
    """A copy that is at least as large on every axis, with zeros in the new places."""
    larger = np.zeros((*shape, *array.shape[len(shape) :]), array.dtype)
    larger[tuple(slice(size) for size in array.shape)] = array
    return larger


def with_room(array: NDArray[Any], size: int, axis: int = 0) -> NDArray[Any]:
    """The array itself if it has `size` places along the axis, or else a roomier copy."""
    if array.shape[axis] >= size:
        return array
    shape = list(array.shape)
    shape[axis] = max(size, shape[axis] * 3 // 2, 8)
    return resized(array, *shape)
