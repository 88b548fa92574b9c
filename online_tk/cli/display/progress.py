"""A progress bar on standard error, if that is a terminal."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

Update = Callable[[float | None, Callable[[], str]], None]

_SECONDS_APART = 0.1


@contextlib.contextmanager
def progress(title: str, *, shown: bool = True) -> Iterator[Update]:
    """Gives `update(done, describe)`: `done` is 0 to 1 or unknown, and `describe` is seldom run."""
    if not (shown and sys.stderr is not None and sys.stderr.isatty()):
        yield lambda done, describe: None
        return
    from rich import progress as bars
    from rich.console import Console

    display = bars.Progress(
        bars.TextColumn(title, style="bold", markup=False),
        bars.BarColumn(bar_width=16),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.description}", markup=False),
        console=Console(file=sys.stderr),
        transient=True,
        redirect_stdout=False,
    )
    task = display.add_task("", total=None)
    due = 0.0

    def update(done: float | None, describe: Callable[[], str]) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + _SECONDS_APART
            # A bar that reached its end would stop the clock.
            total = None if done is None else 1.0
            completed = None if done is None else min(done, 0.999)
            display.update(task, total=total, completed=completed, description=describe())

    with display:
        yield update
