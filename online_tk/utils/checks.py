"""Checks on a saved state.

A checksum shows that a file is whole, but anyone can compute one. Compiled code checks no bounds,
so all that reaches it from a file is checked first. A fault is a ValueError.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# No learning gives a larger number, and a product of two of them is far from overflow.
LARGE = 1e120
MANY = 2**53


class Unsaved(NamedTuple):
    """A part of a state that a pickle or a copy keeps, and a model file writes as None."""

    value: object


def expect(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"impossible {what}")


def within(values: ArrayLike, low: float, high: float, what: str) -> None:
    """Expect numbers from `low` to `high`."""
    array = np.asarray(values)
    expect(array.dtype.kind in "iuf", what)
    expect(not array.size or low <= float(array.min()) <= float(array.max()) <= high, what)
