"""Watch a model learn from built-in synthetic questions, and recover when their meaning drifts.

Each parsed question is answered, then learned. The classes person and place trade meanings
every so often. Nothing is downloaded. Ctrl-C ends the demo early, with its summary.

examples:
  online-tk demo
  online-tk demo --forever --rate 200
"""

from __future__ import annotations

import argparse
import contextlib
import time
from collections.abc import Iterable
from itertools import islice
from typing import Any

from rich.console import Console

from online_tk.cli.display import report, terminal
from online_tk.cli.display.dashboard import Dashboard, memory, percent, sharing
from online_tk.cli.options import live
from online_tk.cli.options.flags import Flags, count_from_zero, count_or_none
from online_tk.datasets import Drift, Questions
from online_tk.learners import Classifier
from online_tk.streaming import Answer
from online_tk.streaming.monitoring.monitor import CONTENDERS, ROLLING, Monitor
from online_tk.streaming.signals import Stop

USAGE = "%(prog)s [--examples N | --forever] [options]"

EXAMPLES = 4000
DRIFT_EVERY = 2000
BUDGET = 1000
TITLE = "online-tk demo"
_LINE_EVERY = 500


def add_options(parser: argparse.ArgumentParser) -> None:
    add = Flags(parser)
    either = add.one_of()
    either("--examples N", "how many questions", default=EXAMPLES)
    either("--forever", "go on until stopped, in bounded memory")
    help = "swap two classes after every N questions, or none"
    add("--drift-every N", help, type=count_or_none, default=DRIFT_EVERY)
    add("--budget N", "the most supports that the model keeps", default=BUDGET)
    add("--rate N", "slow down to N questions a second")
    add("--seed N", "chooses the questions", type=count_from_zero, default=0)
    add("--json", "print the summary as one JSON object")
    live.add_watching_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.report is not None:
        report.check_writable(args.report)
    _warm_up()
    monitor = Monitor(
        new_model(args.budget), freeze_after=args.freeze_after, snapshots=args.report is not None
    )
    length = None if args.forever else args.examples
    dashboard = Dashboard(
        monitor,
        Console(stderr=args.json),
        TITLE,
        plain=args.plain or args.quiet,
        span=length or 0,
        line_every=None if args.forever else _LINE_EVERY,
        footer=lambda: about(args.drift_every),
    )
    stop = Stop()
    start = time.monotonic()
    with stop.on_signals(), contextlib.nullcontext() if args.quiet else dashboard:
        for n, (x, y) in enumerate(islice(stream(args.drift_every, args.seed), length), 1):
            step(monitor, n, x, y)
            if not args.quiet:
                dashboard.on_tick()
            if stop.is_asked:
                break
            if args.rate:
                time.sleep(max(0.0, start + n / args.rate - time.monotonic()))
    if args.json:
        print(terminal.json_line(monitor.summary()), flush=True)
    else:
        print(("" if args.quiet else "\n") + _summary(monitor, args.drift_every), flush=True)
    if args.report is not None:
        report.write(monitor, TITLE, args.report, about(args.drift_every))
        terminal.say(f"wrote {args.report}")


def new_model(budget: int) -> Classifier:
    return Classifier(budget=budget)


def stream(drift_every: int | None, seed: int) -> Iterable[Any]:
    questions = Questions(seed)
    if drift_every is None:
        return questions
    return Drift(questions, at=drift_every, every=drift_every, seed=seed)


def step(monitor: Monitor, n: int, x: Any, y: Any) -> None:
    started = time.perf_counter()
    answer = Answer(n, n, monitor.model.predict_one(x), {}, x)
    answered = time.perf_counter()
    monitor.model.learn_one(x, y)
    learned = time.perf_counter()
    monitor.on_answer(answer, False, answered - started)
    monitor.on_label(answer, y, learned - answered)


def about(drift_every: int | None) -> str:
    swap = "" if drift_every is None else f"; person and place swap every {drift_every:,}"
    return f"Synthetic questions, 5% mislabelled{swap}."


def _warm_up() -> None:
    """Compile, or load what was compiled, before the clock starts."""
    model = Classifier(budget=10)
    for x, y in Questions().take(30):
        model.learn_one(x, y)
    for x, _ in Questions().take(4):
        model.predict_one(x)


def _summary(monitor: Monitor, drift_every: int | None) -> str:
    now = monitor.sample()
    lines = [
        f"Answered and then learned {now.examples:,} trees in {now.seconds:.1f} s.",
        about(drift_every),
        "",
        f"{'Accuracy':<14}{'overall':>8}{f'last {ROLLING}':>10}",
    ]
    notes = {
        "model": "the default Classifier",
        "frozen": f"the same, stopped after {monitor.frozen_at or 0:,} and scored from then on",
        "linear": "softmax regression on words and pairs",
    }
    for name in filter(now.accuracy.__contains__, CONTENDERS):
        scores = f"{percent(monitor.accuracy(name)):>8}{percent(now.accuracy[name]):>10}"
        lines.append(f"{CONTENDERS[name]:<14}{scores}  {notes[name]}")
    latest = ", ".join(f"{at:,}" for at in list(monitor.alarms)[-5:])
    where = f" ({'the last ' * (now.alarms > 5)}at {latest})" if latest else ""
    lines += [
        "",
        f"Drift alarms  {now.alarms:,}{where}",
        f"Supports      {now.supports:,}",
        f"DAG nodes     {sharing(now)}",
        f"Memory        {memory(now)}",
        f"Speed         {now.examples / now.busy:,.0f} trees a second, in the model's own time",
    ]
    return "\n".join(lines)
