"""Rolling accuracy as lines of braille dots, for a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from rich.text import Text

from online_tk.streaming.monitoring.history import Sample

COLOURS = {"model": "deep_sky_blue2", "frozen": "grey58", "linear": "dark_orange"}
ALARM = "red"
_DOTS = ((1, 8), (2, 16), (4, 32), (64, 128))  # A braille cell's bits, by row and column.
_MARGIN = 6


def accuracy_chart(
    samples: Sequence[Sample], alarms: Sequence[int], span: int, width: int, height: int
) -> Text:
    """The curves from 0 to `span` examples, with a mark under each alarm."""
    columns = max(width - _MARGIN, 10)
    span = max(span, 1)
    cells: dict[tuple[int, int], tuple[int, str]] = {}
    for name in reversed(COLOURS):  # A cell has one colour, and the model's is laid last.
        own: dict[tuple[int, int], int] = {}
        for x, y in _dots(samples, name, span, 2 * columns, 4 * height):
            own[y // 4, x // 2] = own.get((y // 4, x // 2), 0) | _DOTS[y % 4][x % 2]
        cells |= {place: (bits, COLOURS[name]) for place, bits in own.items()}
    chart = Text(no_wrap=True, overflow="crop")
    ticks = {0: "100%", height // 2: "50%", height - 1: "0%"}
    for row in range(height):
        chart.append(f"{ticks[row]:>4} ┤" if row in ticks else "     │", "dim")
        for column in range(columns):
            bits, colour = cells.get((row, column), (0, ""))
            chart.append(chr(0x2800 + bits) if bits else " ", colour or None)
        chart.append("\n")
    marked = {min(alarm * columns // span, columns - 1) for alarm in alarms}
    chart.append("     └", "dim")
    for column in range(columns):
        chart.append(*(("▲", ALARM) if column in marked else ("─", "dim")))
    chart.append(f"\n      0{f'{span:,} examples':>{columns - 1}}", "dim")
    return chart


def _dots(
    samples: Sequence[Sample], name: str, span: int, width: int, height: int
) -> list[tuple[int, int]]:
    points = [(s.examples, s.accuracy[name]) for s in samples if name in s.accuracy]
    if not points:
        return []
    xs, ys = np.array(points).T
    xs *= (width - 1) / span
    across = np.arange(round(xs[0]), round(xs[-1]) + 1)
    down = np.rint((1 - np.interp(across, xs, ys)) * (height - 1)).astype(int).tolist()
    return [
        (x, y)
        for x, (before, here) in zip(across.tolist(), pairwise([down[0], *down]), strict=True)
        for y in range(min(before + 1, here), max(before - 1, here) + 1)
    ]
