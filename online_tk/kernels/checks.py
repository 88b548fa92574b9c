"""The checks that several kernels share."""

from __future__ import annotations

from typing import Any

from online_tk.dag.graph import MAX_SELF_KERNEL
from online_tk.utils.errors import InputError, brief, check_count

MAX_EXPONENT = 1_000


def check_exponent(name: str, value: Any) -> int:
    """Return `value` as an int, if a kernel to that power is always a kernel."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    if check_count(name, whole) > MAX_EXPONENT:
        raise InputError(f"{name} must be at most {MAX_EXPONENT:,}, not {brief(value)}")
    return int(whole)


def check_diagonal(diagonal: float, advice: str) -> float:
    """Refuse an example whose K(x, x) is too large. |K(x, z)| is at most the larger of the two."""
    if not abs(diagonal) <= MAX_SELF_KERNEL:
        raise InputError(f"the kernel of this example with itself overflows: {advice}")
    return diagonal
