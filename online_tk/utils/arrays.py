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


def sparse(array: NDArray[Any], dtype: type | None = None) -> dict[str, object]:
    """An array that is mostly zeros, for a model file: its other values, and where they are."""
    flat = array.ravel()
    present = flat != 0
    places = np.flatnonzero(present)
    values = flat[places].astype(dtype or flat.dtype, copy=False)
    if 32 * len(places) < len(flat):
        return {"places": places.astype(np.int32), "values": values}
    return {"bits": np.packbits(present), "values": values}


def dense(saved: dict[str, Any], size: int, dtype: type) -> NDArray[Any]:
    """The flat array that `sparse` was given."""
    flat: NDArray[Any] = np.zeros(size, dtype)
    places = saved["places"] if "places" in saved else np.unpackbits(saved["bits"], count=size) > 0
    flat[places] = saved["values"]
    return flat
