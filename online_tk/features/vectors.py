"""What a vector kernel sees of an example: named features, or a dense vector."""

from __future__ import annotations

import math
import numbers
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from online_tk.features.fields import field, in_field, names
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, brief

# The values as bytes, for a dense vector. For a dict, its names in order beside those bytes.
VectorView = bytes | tuple[tuple[Hashable, ...], bytes] | None

_FLOAT = np.dtype("<f8")
_PLAIN_NUMBERS = frozenset({float, int, bool})
_NUMBERS = (float, int, np.bool_, numbers.Real)


def vector_view(x: Any, on: Hashable) -> VectorView:
    """The features in the field `on`, or else the numeric fields of `x` itself."""
    if on is None and isinstance(x, (dict, Mapping)):
        numeric = _numeric(x)
        if numeric or not x:
            return _sparse(numeric)
        if all(value is None for value in x.values()):
            return None
        candidates = [name for name, value in x.items() if _is_vector(value)]
        if not candidates:
            return _sparse({})
        if len(candidates) > 1:
            raise InputError(
                f"several fields hold vectors ({names(candidates)}): choose one with `on`"
            )
        on = candidates[0]
    value = field(x, on)
    try:
        return None if value is None else _vector(value)
    except InputError as error:
        raise in_field(x, on, error) from None


def unpack(values: bytes) -> Floats:
    """The numbers in a view, without a copy."""
    return np.frombuffer(values, _FLOAT)


def _numeric(fields: Mapping[Any, Any]) -> Mapping[Any, Any]:
    if _PLAIN_NUMBERS.issuperset(map(type, fields.values())):
        return fields
    return {name: value for name, value in fields.items() if isinstance(value, _NUMBERS)}


def _is_vector(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return bool(value) and isinstance(value[0], _NUMBERS)
    return isinstance(value, (np.ndarray, Mapping))


def _vector(value: Any) -> VectorView:
    if not isinstance(value, (dict, Mapping)):
        return _dense(value)
    numeric = _numeric(value)
    if len(numeric) < len(value):
        for name, number in value.items():
            if number is not None and name not in numeric:
                raise InputError(f"feature {brief(name)} is {brief(number)}, not a number")
    return _sparse(numeric)


def _sparse(features: Mapping[Any, Any]) -> VectorView:
    # One order for equal dicts, so that sums round alike. A zero is the same as no feature.
    keys = [name for name, value in features.items() if value]
    kinds = set(map(type, keys))
    if kinds == {str} or kinds == {int}:
        keys.sort()
    else:
        keys = [key.item() if isinstance(key, (np.str_, np.integer)) else key for key in keys]
        keys.sort(key=lambda key: (0, key) if type(key) is int else _text_order(key))
    listed = [features[key] for key in keys]
    try:
        values = np.array(listed, _FLOAT)
    except OverflowError:
        values = np.array([_float(value) for value in listed], _FLOAT)
    finite = np.isfinite(values)
    if not finite.all():
        bad = int(finite.argmin())
        raise InputError(f"feature {brief(keys[bad])} is {values[bad]}, not a finite number")
    return tuple(keys), values.tobytes()


def _text_order(key: object) -> tuple[int, Any]:
    return (1, key) if type(key) is str else (2, repr(key))


def _float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf


def _dense(value: Any) -> VectorView:
    try:
        array = np.asarray(value if _is_vector(value) or hasattr(value, "__array__") else None)
    except (TypeError, ValueError):
        array = np.asarray(None)
    if isinstance(value, (list, tuple)) and not value:
        return _sparse({})
    if array.ndim != 1 or array.dtype.kind not in "fiub":
        found = f"an array of shape {array.shape}" if array.ndim > 1 else brief(value)
        raise InputError(f"expected a dict of numbers or a vector, found {found}")
    values = array.astype(_FLOAT) + 0.0  # Minus zero becomes zero, so equal means equal bytes.
    finite = np.isfinite(values)
    if not finite.all():
        bad = int(finite.argmin())
        raise InputError(f"entry {bad} of the vector is {values[bad]}, not a finite number")
    return values.tobytes() if len(values) else _sparse({})
