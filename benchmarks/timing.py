"""Interleaved timings, so that a busy moment slows both sides of a ratio alike."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping

import numpy as np


def interleaved(
    runs: Mapping[str, Callable[[], object]],
    rounds: int = 5,
    clock: Callable[[], float] = time.process_time,
    warm_up: bool = True,
) -> dict[str, np.ndarray]:
    """The seconds that each run took in each round. A first round warms up and is not counted."""
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds + warm_up):
        for name, run in runs.items():
            start = clock()
            run()
            seconds[name].append(clock() - start)
    return {name: np.array(times[warm_up:]) for name, times in seconds.items()}


def ratio(slow: np.ndarray, fast: np.ndarray) -> str:
    """The median of the rounds' ratios, with the least and the greatest."""
    ratios = slow / fast
    digits = 2 if np.median(ratios) < 3 else 1 if np.median(ratios) < 30 else 0
    low, middle, high = (f"{r:.{digits}f}" for r in np.percentile(ratios, [0, 50, 100]))
    return f"{middle}× ({low}–{high})"


def duration(seconds: float | np.ndarray) -> str:
    """The median, to three figures."""
    value = float(np.median(seconds))
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{float(f'{value * scale:.3g}'):g} {unit}"
