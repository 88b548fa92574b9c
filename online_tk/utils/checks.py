"""Saving a state, and checking it.

A checksum shows that a file is whole, but anyone can compute one. Compiled code checks no bounds,
so all that reaches it from a file is checked first. A fault is a ValueError.
"""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

# No learning gives a larger number, and a product of two of them is far from overflow.
LARGE = 1e120
MANY = 2**53


def expect(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"impossible {what}")


def within(values: ArrayLike, low: float, high: float, what: str) -> None:
    """Expect numbers from `low` to `high`."""
    array = np.asarray(values)
    expect(array.dtype.kind in "iuf", what)
    expect(not array.size or low <= float(array.min()) <= float(array.max()) <= high, what)


class Stateful:
    """An object whose state is the numbers and arrays that `FIELDS` names, with their bounds."""

    FIELDS: ClassVar[dict[str, tuple[float, float]]] = {}

    def state(self) -> dict[str, Any]:
        """A copy of all that was learned, as plain values, arrays and trees."""
        values = {name: getattr(self, name) for name in self.FIELDS}
        return {name: v.copy() if isinstance(v, np.ndarray) else v for name, v in values.items()}

    def restore(self, state: dict[str, Any]) -> None:
        """Fill a blank object, or raise ValueError. An array's empty axes may take any length."""
        for name, (low, high) in self.FIELDS.items():
            within(state[name], low, high, name)
            blank = getattr(self, name)
            shape = np.shape(state[name])
            pairs = zip(np.shape(blank), shape, strict=True)
            expect(all(own in (0, saved) for own, saved in pairs), f"shape of {name}")
            value = np.array(state[name], blank.dtype) if shape else type(blank)(state[name])
            setattr(self, name, value)
