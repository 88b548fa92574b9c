"""The one place that sets numba's options.

numba's disk cache does not notice a changed callee in another file, so a compiled function calls
only compiled functions of its own file.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def _jit(function: F, **options: Any) -> F:
    options.update(nogil=True, error_model="numpy")
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder can hold the cache: compile in each process instead.
        return cast(F, numba.njit(**options)(function))


def compiled(function: F) -> F:
    """Compile on first call, release the GIL, and keep the machine code for later processes."""
    return _jit(function)


def reduction(function: F) -> F:
    """As `compiled`, but sums may be reordered and fused, which lets them use vector lanes."""
    return _jit(function, fastmath={"reassoc", "contract", "nsz"})


def helper(function: F) -> F:
    """Compile a function that only compiled code calls, which is quicker without a wrapper."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(error_model="numpy", **options)(function))
