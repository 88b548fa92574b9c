"""The one place that sets numba's options.

numba's disk cache does not notice a changed callee in another file. So the cache of a compiled
function is named after the contents of the files that its own imports.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from online_tk.jit.helpers import register_helper

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from online_tk([\w.]*) import ([a-z_, ]*)", re.MULTILINE)
_REORDER = {"reassoc", "contract", "nsz"}


def _jit(function: F, **options: Any) -> F:
    function.__qualname__ += _digest(Path(function.__code__.co_filename))
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder can hold the cache: compile in each process instead.
        dispatcher = numba.njit(**options)(function)
    if hasattr(dispatcher, "compile"):  # It has not under NUMBA_DISABLE_JIT.
        dispatcher.compile = _without_collecting()(dispatcher.compile)
    return cast(F, dispatcher)


@functools.cache
def _digest(path: Path) -> str:
    """A checksum of the package's files that this one imports, also through other compiled code."""
    found: dict[Path, bytes] = {}
    waiting = _imports(path.read_bytes()) if path.is_file() else []
    while waiting:
        file = waiting.pop()
        if file not in found:
            source = found[file] = file.read_bytes()
            if b"numba" in source or b"online_tk.jit.compiled" in source:
                waiting += _imports(source)
    return f"_{zlib.crc32(b''.join(found.values())):08x}"


def _imports(source: bytes) -> list[Path]:
    files = []
    for module, names in _IMPORT.findall(source):
        path = _PACKAGE.joinpath(*module.decode().split("."))
        paths = [path / name for name in names.decode().split(", ")] if path.is_dir() else [path]
        files += [path.with_suffix(".py") for path in paths]
    return [file for file in files if file.is_file()]


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Compiling makes millions of objects, which the garbage collector would scan many times."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def compiled(function: F) -> F:
    """Compile on first call, release the GIL, and keep the machine code for later processes."""
    return _jit(function)


def reduction(function: F) -> F:
    """As `compiled`, but sums may be reordered and fused, which lets them use vector lanes."""
    return _jit(function, fastmath=_REORDER)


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


def scalar_routine(function: F) -> F:
    """A `routine` whose loops are too short for vector lanes, which are slow to compile."""
    register_helper(function, inline=False, allocates=True, attributes=("optsize", "noinline"))
    return function


def lean_reduction(function: F) -> F:
    """A `lean_routine` whose sums may be reordered and fused."""
    register_helper(function, inline=False, allocates=False, fastmath=_REORDER)
    return function


@lean_helper
def int_at(data: bytes, at: int) -> int:
    """The signed little-endian integer in four bytes. LLVM makes one load of this."""
    value = data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24
    return (value ^ 0x80000000) - 0x80000000


@lean_helper
def ordered(value: float) -> int:
    """An integer that sorts as a float of at least 0 does. Their extremes run in vector lanes."""
    return int(np.float64(value).view(np.int64))


@lean_helper
def unordered(number: int) -> float:
    return float(np.int64(number).view(np.float64))
