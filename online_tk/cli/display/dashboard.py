"""Showing a monitor's figures: a live panel on a terminal, and plain lines anywhere else."""

from __future__ import annotations

import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from online_tk.cli.display.terminal import has_room
from online_tk.streaming.answers import Observer
from online_tk.streaming.monitoring.monitor import CONTENDERS, Monitor, Sample, speeds
from online_tk.utils.text import printable

_FRAME = 0.25
_IDLE_FRAME = 2.0
_DRAWING_SHARE = 0.02  # Of the time, at most.
_LINE_SECONDS = 10.0
_MAX_WIDTH = 110
COLOURS = {"model": "deep_sky_blue2", "frozen": "grey58", "linear": "dark_orange"}
ALARM = "red"
_DOTS = ((1, 8), (2, 16), (4, 32), (64, 128))  # A braille cell's bits, by row and column.
_MARGIN = 6


class Dashboard(Observer):
    """Call `on_tick` as often as you like; it draws when it is time to.

    `span` is the number of examples expected, if known. Plain lines come every `line_every`
    examples, or else every ten seconds in which there were any.
    """

    def __init__(
        self,
        monitor: Monitor,
        console: Console,
        title: str,
        *,
        plain: bool = False,
        span: int = 0,
        line_every: int | None = None,
        footer: Callable[[], str] = str,
    ) -> None:
        self._monitor = monitor
        self._console = console
        self._title = title
        self._span = span
        self._line_every = line_every
        self._footer = footer
        self.is_live = not plain and is_screen(console)
        self.shares_screen = self.is_live and sys.stdout.isatty()
        self._live = Live(console=console, auto_refresh=False, redirect_stdout=False)
        self._shown = deque([monitor.sample()], maxlen=8)  # Speeds are over these frames.
        self._drawn = time.monotonic()
        self._frame = _FRAME
        self._progress = (0, 0)
        self._lines: list[str] = []

    def __enter__(self) -> Self:
        if self.is_live:
            self._live.start()
            self._draw()
        return self

    def __exit__(self, *error: object) -> None:
        if self.is_live:
            self._draw()
            self._live.stop()

    def print_above(self, line: str) -> None:
        """Keep a line for the terminal that the panel is on, until the next flush or frame."""
        self._lines.append(line)

    def on_flush(self) -> None:
        if self._lines:
            lines = self._lines
            self._lines = []
            self._console.print(Text("\n".join(lines)), soft_wrap=True)

    def on_tick(self) -> None:
        monitor = self._monitor
        waited = time.monotonic() - self._drawn
        has_news = (monitor.examples, monitor.labelled) != self._progress
        if self.is_live:
            if waited >= (self._frame if has_news else _IDLE_FRAME):
                self._draw()
        elif has_news and self._is_line_due(waited):
            self._print_line()

    def _is_line_due(self, waited: float) -> bool:
        if self._line_every:
            return self._monitor.examples % self._line_every == 0
        return waited >= _LINE_SECONDS

    def _print_line(self) -> None:
        earlier = self._shown[-1]
        now = self._take(self._monitor.sample())
        if self._console.stderr and not has_room(self._console.file):
            return  # Nobody is reading the log, and waiting would hold up the checkpoints.
        try:
            print(plain_line(earlier, now), file=self._console.file, flush=True)
        except OSError:
            if not self._console.stderr:  # A log that has gone away is no reason to stop learning.
                raise

    def _take(self, now: Sample) -> Sample:
        self._shown.append(now)
        self._drawn = time.monotonic()
        self._progress = (now.examples, self._monitor.labelled)
        return now

    def _draw(self) -> None:
        self.on_flush()
        started = time.thread_time()
        self._live.update(self.panel(), refresh=True)
        self._frame = max(_FRAME, (time.thread_time() - started) / _DRAWING_SHARE)

    def panel(self) -> RenderableType:
        monitor = self._monitor
        console = self._console
        samples = monitor.samples()
        now = self._take(samples[-1])
        width = min(console.width, _MAX_WIDTH)
        parts: list[RenderableType] = []
        if monitor.is_classifier:
            height = max(3, min(13, console.height - 13))
            span = max(self._span, now.examples)
            chart = accuracy_chart(samples, monitor.alarms, span, width - 4, height)
            parts += [_legend(now), chart, Text()]
        parts.append(_figures(monitor, self._shown[0], now))
        if footer := self._footer():
            parts.append(Text(printable(footer), "dim"))
        return Panel(Group(*parts), title=Text(printable(self._title), "bold"), width=width)


def is_screen(console: Console) -> bool:
    """Whether the output can be redrawn, and can show the chart's characters."""
    return console.is_interactive and console.file.isatty() and console.encoding.startswith("utf")


def _legend(now: Sample) -> Text:
    legend = Text("Accuracy", no_wrap=True, overflow="ellipsis")
    for name, title in CONTENDERS.items():
        legend.append(f"  ━ {title} ", COLOURS[name])
        legend.append(percent(now.accuracy.get(name)), f"bold {COLOURS[name]}")
    return legend


def _figures(monitor: Monitor, earlier: Sample, now: Sample) -> Table:
    overall, alone = speeds(earlier, now)
    alarms = Text(f"{now.alarms:,}")
    if monitor.alarms:
        alarms.append(f", last at {monitor.alarms[-1]:,} ").append("▲", ALARM)
    grid = Table.grid(padding=(0, 2), expand=True)
    for style in ("dim", "", "dim", ""):
        grid.add_column(style=style, no_wrap=True)
    grid.add_row(
        "Examples", f"{now.examples:,}", "Trees a second", f"{overall:,.0f} (model: {alone:,.0f})"
    )
    grid.add_row("Supports", f"{now.supports:,}", "DAG nodes", sharing(now))
    grid.add_row("Drift alarms", alarms, "Memory", memory(now))
    return grid


def plain_line(earlier: Sample, now: Sample) -> str:
    figures = [f"examples {now.examples:,}"]
    figures += [
        f"{'accuracy' if name == 'model' else name} {percent(value)}"
        for name, value in now.accuracy.items()
    ]
    figures += [
        f"alarms {now.alarms:,}",
        f"supports {now.supports:,}",
        f"nodes {now.dag_nodes:,}/{now.tree_nodes:,}",
        f"memory {now.process_bytes / 1e6:,.0f} MB",
        f"trees/s {speeds(earlier, now)[0]:,.0f}",
    ]
    return "  ".join(figures)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def sharing(now: Sample) -> str:
    return f"{now.dag_nodes:,} for {now.tree_nodes:,} tree nodes"


def memory(now: Sample) -> str:
    return f"{now.process_bytes / 1e6:,.0f} MB (model: {now.model_bytes / 1e6:,.1f})"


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
