"""Spreading read-only work over the cores."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from online_tk.utils.errors import check_count

T = TypeVar("T")
R = TypeVar("R")

_CHUNK = 32


def thread_count(threads: int | None) -> int:
    """The number of threads asked for, or else one for each core that this process may use."""
    if threads is not None:
        return check_count("threads", threads)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_chunks(
    function: Callable[[Sequence[T]], list[R]], items: Sequence[T], threads: int | None
) -> list[R]:
    """Apply `function` to consecutive chunks of `items` on several threads; join the results."""
    chunks = [items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK)]
    workers = min(thread_count(threads), len(chunks))
    if workers <= 1:
        return [result for chunk in chunks for result in function(chunk)]
    with ThreadPoolExecutor(workers) as pool:
        return [result for results in pool.map(function, chunks) for result in results]
