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
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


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
    return _jit(function, fastmath={"reassoc", "contract", "nsz"})


def linked(function: F) -> F:
    """As `compiled`, for a function that uses code or constants from other files of its folder."""
    # The cache's file is named after the function, so a change anywhere gives a new file.
    function.__qualname__ += _digest(Path(function.__code__.co_filename).parent)
    return _jit(function)


@functools.cache
def _digest(folder: Path) -> str:
    return f"_{zlib.crc32(b''.join(map(Path.read_bytes, sorted(folder.glob('*.py'))))):08x}"


def helper(function: F) -> F:
    """Compile a small function into each compiled function that calls it."""
    return _internal(function, forceinline=True)


def routine(function: F) -> F:
    """Compile a larger function that only compiled code calls."""
    return _internal(function)


def lean_helper(function: F) -> F:
    """A `helper` that neither makes nor returns an array, and so counts no references to them.

    Each count is an atomic instruction, and in short loops they cost more than the work.
    """
    return _internal(function, forceinline=True, _nrt=False)


def lean_routine(function: F) -> F:
    """A `routine` that neither makes nor returns an array."""
    return _internal(function, _nrt=False)


def _internal(function: F, **options: Any) -> F:
    return cast(
        F,
        register_jitable(error_model="numpy", no_cfunc_wrapper=True, **options)(function),
    )
