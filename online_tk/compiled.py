"""The one place that sets numba's options.

numba's disk cache does not notice a changed callee in another file. So a compiled function calls
only compiled functions of its own file, unless it is `linked`.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from online_tk.helpers import register_helper

F = TypeVar("F", bound=Callable[..., Any])

_REORDER = {"reassoc", "contract", "nsz"}


def _jit(function: F, **options: Any) -> F:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder can hold the cache: compile in each process instead.
        return cast(F, numba.njit(**options)(function))


def compiled(function: F) -> F:
    """Compile on first call, release the GIL, and keep the machine code for later processes."""
    return _jit(function)


def reduction(function: F) -> F:
    """As `compiled`, but sums may be reordered and fused, which lets them use vector lanes."""
    return _jit(function, fastmath=_REORDER)


def linked(function: F) -> F:
    """As `compiled`, for a function that uses bare arrays or other files under its folder."""
    # The cache's file is named after the function, so a change anywhere gives a new file.
    function.__qualname__ += _digest(Path(function.__code__.co_filename).parent)
    return _jit(function)


@functools.cache
def _digest(folder: Path) -> str:
    shared = [Path(__file__).with_name(f"{name}.py") for name in ("bare", "compiled", "helpers")]
    paths = [*shared, *sorted(folder.rglob("*.py"))]
    return f"_{zlib.crc32(b''.join(map(Path.read_bytes, paths))):08x}"


def helper(function: F) -> F:
    """Compile a small function into each compiled function that calls it."""
    register_helper(function, inline=True, allocates=True)
    return function


def routine(function: F) -> F:
    """Compile a larger function that only compiled code calls."""
    register_helper(function, inline=False, allocates=True)
    return function


def lean_helper(function: F) -> F:
    """A `helper` that neither makes nor returns an array, and so counts no references to them.

    Each count is an atomic instruction, and in short loops they cost more than the work.
    """
    register_helper(function, inline=True, allocates=False)
    return function


def lean_routine(function: F) -> F:
    """A `routine` that neither makes nor returns an array."""
    register_helper(function, inline=False, allocates=False)
    return function


def lean_reduction(function: F) -> F:
    """A `lean_routine` whose sums may be reordered and fused."""
    register_helper(function, inline=False, allocates=False, fastmath=_REORDER)
    return function
