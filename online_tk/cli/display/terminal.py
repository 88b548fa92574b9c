"""What the commands write: results on standard output, and all else on standard error."""

from __future__ import annotations

import contextlib
import io
import logging
import os
import re
import select
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from numba.core import event

from online_tk.streaming.answers import json_line as json_line
from online_tk.streaming.rejects import Rejects
from online_tk.utils.errors import InputError
from online_tk.utils.text import printable

# The library's messages name its arguments. Here the user has flags.
_FLAGS = {
    "choose one with `on`": "choose one with --on",
    "use WordNet() or Superconcepts(measure)": "use --wordnet superconcepts",
    "the fields option": "--field",
    "label=str keeps": "--literal-labels keeps",
    "give the encoding option": "give --encoding",
    "for raw text use a SpacyParser": "for raw text give --parser",
    "needs a word similarity, such as word vectors": "needs --vectors or --wordnet",
    "as in load(path, similarity=WordVectors(...))": "with --vectors",
}
_OPTIONS = re.compile(r"the (label_from|text_from|label_separator|columns|format) option")
_NO_TREE = re.compile(r"(no field holds a Tree or bracketed text).*?(; the example has .*)")
_POLL = 0.1
_GRACE_POLLS = 10  # A consumer that is only slow gets this long, once the run is to stop.
_SECONDS_APART = 0.1

Update = Callable[[float | None], None]


def say(message: object) -> None:
    """One line on standard error, in which a user's text stays text."""
    with contextlib.suppress(OSError):
        print(f"online-tk: {printable(message)}", file=sys.stderr, flush=True)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        say(f"warning: {message}")


def counted(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def say_skipped(rejects: Rejects) -> None:
    """Give the total, unless the lines about each have said it all."""
    if rejects.count > rejects.first or (rejects.count and rejects.path):
        where = f", copied to {rejects.path}" if rejects.path else ""
        say(f"skipped {counted(rejects.count, 'bad record')}{where}")


def explain(error: BaseException) -> str:
    """What went wrong, in the command line's terms."""
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    text = _NO_TREE.sub(_with_remedy, str(error))
    for phrase, with_flag in _FLAGS.items():
        text = text.replace(phrase, with_flag)
    return _OPTIONS.sub(lambda match: f"--{match[1].replace('_', '-')}", text)


def _with_remedy(match: re.Match[str]) -> str:
    remedy = "give --parser" if "'text'" in match[2] else "name its column with --text-from"
    return f"{match[1]} (for raw text {remedy}){match[2]}"


def tolerate_any_text() -> None:
    """Write as an escape a character that the output's encoding lacks, instead of failing."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = explain(InputError(record.getMessage()))
        say(text if record.name == "online_tk.feeds" else f"warning: {text}")


@contextlib.contextmanager
def logged_warnings() -> Iterator[None]:
    """Meanwhile, what the library logs or warns of is said, without Python's file and line."""
    handler = _WarningHandler()
    log = logging.getLogger("online_tk")
    log.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            yield
    finally:
        log.removeHandler(handler)


class _CompileListener(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        # numba sends this event only after it has looked in its cache.
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.said and module.startswith("online_tk."):
            self.said = True
            say("compiling for this machine, which can take a minute; later runs reuse the result")

    def on_end(self, ended: Any) -> None:
        pass


@contextlib.contextmanager
def compile_notice() -> Iterator[None]:
    """Say, once, why nothing seems to happen while numba compiles."""
    with event.install_listener("numba:compile", _CompileListener()):
        yield


def has_room(file: Any, timeout: float = 0.0) -> bool:
    """Whether a short write would not block. Where that cannot be known, True."""
    try:
        return bool(select.select([], [file], [], timeout)[1])
    except (OSError, TypeError, ValueError):  # A file in memory, or any but a socket on Windows.
        return True


def write_line(line: str, while_blocked: Callable[[], bool]) -> bool:
    """Write a line of ASCII to standard output, in one piece if there is room for it.

    While there is none, `while_blocked` is called now and then, and says whether to go on
    waiting. Gives False if the line was given up.
    """
    rest = line + "\n"
    refusals = 0
    while rest:
        if has_room(sys.stdout, _POLL):
            rest = rest[_write_some(rest) :]
            refusals = 0
        elif not while_blocked():
            refusals += 1
            if refusals == _GRACE_POLLS:
                return False
    return True


def _write_some(text: str) -> int:
    """A pipe that has room takes PIPE_BUF bytes. More could block, unless that is turned off."""
    is_replaced = sys.stdout is not sys.__stdout__
    if is_replaced or len(text) <= getattr(select, "PIPE_BUF", len(text)):
        sys.stdout.write(text)
        sys.stdout.flush()
        return len(text)
    descriptor = sys.stdout.fileno()
    was_blocking = os.get_blocking(descriptor)
    os.set_blocking(descriptor, False)
    try:
        return os.write(descriptor, text.encode("ascii"))
    except BlockingIOError:
        return 0
    finally:
        os.set_blocking(descriptor, was_blocking)


@contextlib.contextmanager
def progress(title: str, describe: Callable[[], str], *, shown: bool = True) -> Iterator[Update]:
    """A bar. Gives `update(done)`, where `done` is 0 to 1 or unknown. `describe` is seldom run."""
    if not (shown and sys.stderr is not None and sys.stderr.isatty()):
        yield lambda done: None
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
    task = display.add_task(describe(), total=None)
    due = 0.0

    def update(done: float | None) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + _SECONDS_APART
            # A bar that reached its end would stop the clock.
            total = None if done is None else 1.0
            completed = None if done is None else min(done, 0.999)
            display.update(task, total=total, completed=completed, description=describe())

    with display:
        yield update
