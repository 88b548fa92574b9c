"""Answer a live feed, learn from its labels, and keep a checkpoint that survives a kill.

FEED is a file, - for standard input, or a Redis or Valkey stream: redis://HOST:PORT/STREAM.
Each record is answered at once, as a JSON line on standard output. One with an id and no
label waits for a later record that has only that id and a label. If the model file exists,
the run goes on from where it had got to. SIGINT and SIGTERM save and exit.
"""

from __future__ import annotations

import argparse
import contextlib
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any

from rich.console import Console

from online_tk.cli import models, tasks
from online_tk.cli.display import terminal
from online_tk.cli.options import inputs
from online_tk.cli.options import values as flags
from online_tk.cli.watching import options, report
from online_tk.cli.watching.monitor import Monitor
from online_tk.cli.watching.view import View
from online_tk.errors import InputError
from online_tk.io import sources
from online_tk.io.records import Record
from online_tk.streaming import Answer, Feed, Run
from online_tk.streaming.feeds.source import log
from online_tk.streaming.run import CHECKPOINT_EVERY, CHECKPOINT_SECONDS, WINDOW

USAGE = "%(prog)s FEED --model FILE [options]"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("feed", metavar="FEED", help="a file, -, or redis://HOST:PORT/STREAM")
    add = parser.add_argument_group("feed and checkpoints").add_argument
    add("--model", required=True, metavar="FILE", help="the checkpoint, resumed if it exists")
    add(
        "--follow",
        action=argparse.BooleanOptionalAction,
        help="wait for more at the end, through rotation (default: for a stream, not for a file)",
    )
    add("--rewind", action="store_true", help="read the feed from its start again")
    add(
        "--window",
        type=flags.count_from_zero,
        default=WINDOW,
        metavar="N",
        help=f"the most examples that wait for late labels (default: {WINDOW})",
    )
    add(
        "--checkpoint-every",
        type=flags.count_or_none,
        default=CHECKPOINT_EVERY,
        metavar="N",
        help=f"save after every N records, or none (default: {CHECKPOINT_EVERY})",
    )
    add(
        "--checkpoint-seconds",
        type=flags.number_or_none,
        default=CHECKPOINT_SECONDS,
        metavar="S",
        help=f"leave no record unsaved for longer, or none (default: {CHECKPOINT_SECONDS:g})",
    )
    add("--json", action="store_true", help="give the summary, on standard error, as JSON")
    options.add_options(parser)
    inputs.add_options(parser, bad="a file stops; a live feed skips, to the model's FILE.rejects")
    models.add_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.feed == "-" and sys.stdin is None:
        raise InputError("standard input is closed")
    if args.report is not None:
        inputs.check_apart("--report", args.report, [args.feed, args.model, args.rejects])
        report.check_writable(args.report)
    with _warnings_said(), _WatchedRun(args) as live:
        with live.view or contextlib.nullcontext():
            for answer in live:
                live.write(answer)
        live.conclude()


class _WatchedRun(Run):
    """A run whose model comes from flags, and which tells a monitor what it does."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        super().__init__(
            Feed(args.feed, follow=args.follow, format=args.format, encoding=args.encoding),
            checkpoint=args.model,
            checkpoint_every=args.checkpoint_every,
            checkpoint_seconds=args.checkpoint_seconds,
            window=args.window,
            bad_records=args.bad_records,
            rejects=args.rejects,
            rewind=args.rewind,
        )
        self._title = f"online-tk run {self.feed._source.name if '://' in args.feed else args.feed}"
        self._tally, self._before = self._setup.task(), self.counts
        self.monitor: Monitor | None = None
        self.view: View | None = None
        # The rivals take time, so they run only for someone who looks.
        if hasattr(self.model, "support") and (args.report is not None or not args.quiet):
            self.monitor = Monitor(
                self.model,
                freeze_after=args.freeze_after,
                waiting=args.window,
                snapshots=args.report is not None,
            )
        if self.monitor and not args.quiet:
            is_typed = args.feed == "-" and sys.stdin.isatty()
            self.view = View(
                self.monitor,
                Console(stderr=True),
                self._title,
                plain=args.plain or is_typed,
                footer=self._counted,
            )
        self._shares_screen = bool(self.view and self.view.is_live and sys.stdout.isatty())

    def _load(self, path: str | None) -> tuple[Any, dict[str, Any]]:
        self._setup = models.build(self._args, resume=path)
        if self._args.report is not None and not hasattr(self._setup.model, "support"):
            raise InputError(f"--report follows a model's supports, and {path} has none")
        start = None
        if os.path.isfile(self._args.feed):
            start = next(sources.chunks(self._args.feed), None) or None
        self.feed._read_with(self._setup.options(start))
        return self._setup.model, self._setup.extra

    def write(self, answer: Answer) -> None:
        said = _in_words_of(self._setup.task, answer.label, answer.probabilities)
        line = terminal.json_line({"id": answer.id, **said, "n": answer.n})
        if self.view and self._shares_screen:
            self.view.print_above(line)
        else:
            sys.stdout.write(line + "\n")  # In one piece, so that a kill leaves no half line.
            sys.stdout.flush()

    def conclude(self) -> None:
        counts = {name: n - self._before[name] for name, n in self.counts.items()}
        figures = {name: v for name, v in self._tally.figures().items() if v is not None}
        if self._args.json:
            support: Any = getattr(self.model, "support", ())
            summary = counts | {"waiting": self.counts["waiting"]} | self._tally.figures()
            summary |= {"supports": len(support), "dag_nodes": getattr(support, "n_nodes", 0)}
            print(terminal.json_line(summary), file=sys.stderr)
        elif not self._args.quiet or counts["rejected"] or counts["unmatched"]:
            headline = self._tally.headline
            score = f"; {headline} {figures[headline]:.3f}" if headline in figures else ""
            has_rejects = self.rejects and (counts["rejected"] or counts["unmatched"])
            where = f"; rejects are in {self.rejects}" if has_rejects else ""
            terminal.say(f"{self._counted()}{score}; saved {self.checkpoint}{where}")
            if self.feed._source.name in self._positions and not any(counts.values()):
                terminal.say("the feed has nothing new; --rewind reads it from its start again")
        if self.monitor and self._args.report is not None:
            report.write(self.monitor, self._title, self._args.report, self._counted())
            terminal.say(f"wrote {self._args.report}")

    def _counted(self) -> str:
        """This run's own counts, leaving out the unusual ones that are zero."""
        counts = self.counts
        own = {name: counts[name] - self._before[name] for name in counts if name != "waiting"}
        return ", ".join(
            f"{name} {n:,}"
            for name, n in (own | {"waiting": counts["waiting"]}).items()
            if n or name in ("answered", "learned")
        )

    def _meet(self, x: dict[str, Any]) -> None:
        self._setup.meet(x)
        super()._meet(x)

    def _predict(self, x: dict[str, Any]) -> tuple[Any, dict[Any, Any]]:
        with self._timing():
            return super()._predict(x)

    def _take(self, record: Record, answer: Answer, packed: str | None) -> None:
        if self.monitor:
            can_be_judged = packed is not None or record.y is not None
            self.monitor.answered(answer.n, answer.x if can_be_judged else None)
        super()._take(record, answer, packed)

    def _learn(self, n: int, x: dict[str, Any], said: Any, y: Any) -> None:
        task = self._setup.task
        with self._timing():
            task.learn(self.model, x, y)
        self._tally.count(y, _in_words_of(task, said, {}))
        if self.monitor:
            self.monitor.learned(n, x, said, y)

    def _timing(self) -> contextlib.AbstractContextManager[None]:
        return self.monitor.timing() if self.monitor else contextlib.nullcontext()

    def _chores(self) -> None:
        super()._chores()
        if self.view:
            self.view.tick()

    def _pause(self, seconds: float) -> None:
        self._flush()
        super()._pause(seconds)

    def _save(self) -> None:
        self._flush()
        super()._save()

    def _flush(self) -> None:
        if self.view:
            self.view.flush()


def _in_words_of(task: type[tasks.Task], label: Any, probabilities: dict[Any, Any]) -> tasks.Answer:
    """A prediction under the keys that `predict --json` uses."""
    if task is tasks.MultiLabel:
        return {
            "labels": [name for name, applies in label.items() if applies],
            "probabilities": {name: p[True] for name, p in probabilities.items()},
        }
    if task is tasks.Classification:
        return {"label": label, "probabilities": probabilities}
    return dict.fromkeys(task.blank, label)


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        terminal.say(terminal.explain(InputError(record.getMessage())))


@contextlib.contextmanager
def _warnings_said() -> Iterator[None]:
    handler = _Saying()
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
