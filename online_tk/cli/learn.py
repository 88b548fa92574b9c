"""Learn from labelled files. Each example is predicted before it is learned, which gives the
stream's accuracy. Ctrl-C stops the learning and saves what has been learned so far.

examples:
  online-tk learn train.tsv --test test.tsv --model questions.otk
  online-tk learn train.conllu --label-from s_type --kernel sst --budget 500
  online-tk learn more.tsv --model questions.otk --resume
"""

from __future__ import annotations

import argparse
import contextlib
import os
import random
import time
from collections.abc import Iterable
from typing import Any

from online_tk.cli import examples, flags, inputs, models, scoring, summary, terminal
from online_tk.cli.examples import Example
from online_tk.cli.interrupts import Guard, Stopped, guarded
from online_tk.cli.models import Setup
from online_tk.cli.progress import progress
from online_tk.cli.rejects import BadRecords
from online_tk.cli.summary import Tally
from online_tk.cli.tasks import Classification, Ranking
from online_tk.errors import InputError, brief
from online_tk.io.feeds.checkpoint import sole_writer

USAGE = "%(prog)s FILE... [--test FILE] [--model FILE] [options]"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="labelled examples, in order; - is standard input")
    add(
        "--test",
        action="append",
        default=[],
        metavar="FILE",
        help="judge the final model on this file; may be repeated",
    )
    add("--model", metavar="FILE", help="save the model here")
    existing = parser.add_mutually_exclusive_group().add_argument
    existing("--resume", action="store_true", help="go on from the model in that file")
    existing("--overwrite", action="store_true", help="start anew, and replace that file")
    add("--group", metavar="FIELD", help="learn to rank neighbouring records that share this field")
    add("--shuffle", action="store_true", help="read everything first, and learn in a random order")
    add("--json", action="store_true", help="report as one JSON object")
    add("--threads", type=flags.count, metavar="N", help="for testing (default: every core)")
    inputs.add_options(parser)
    models.add_options(parser)


def run(args: argparse.Namespace) -> int:
    _check_paths(args)
    with contextlib.nullcontext() if args.model is None else sole_writer(args.model):
        return _run(args)


def _run(args: argparse.Namespace) -> int:
    bad = BadRecords(args)
    setup = models.build(args, resume=args.model if args.resume else None)
    if args.group is not None and setup.task is not Ranking:
        raise InputError("--group is for the learner ranker")
    if args.model is not None:
        setup.try_save(args.model)

    stream, status, started = Tally(setup.task()), 0, time.perf_counter()
    with guarded() as guard:
        try:
            _learn(setup, _in_order(args, setup, bad), stream, bad, guard)
        except Stopped as stop:
            status = stop.status
        seconds = time.perf_counter() - started
        if not stream.examples:
            bad.report()
            if status:
                return status
            raise InputError(f"there is no example to learn from in {', '.join(args.files)}")
        try:
            with guard:
                _save(args, setup)
        except Stopped as stop:
            status = stop.status

    test = None
    try:
        if args.test and not status:
            test = scoring.evaluate(setup, args.test, bad, args.threads)
    except (InputError, OSError) as error:
        kept = "" if args.model is None else f" (the model is saved in {args.model})"
        raise InputError(terminal.explain(error) + kept) from None
    bad.report()
    if status:
        terminal.say(f"stopped after {stream.examples:,} examples")
    else:
        _warn(setup, stream)
    _report(args, setup, stream, test, {"seconds": seconds, "skipped": bad.count}, bool(status))
    return status


def _check_paths(args: argparse.Namespace) -> None:
    read = [*args.files, *args.test]
    inputs.check_files(read)
    inputs.check_apart("--model", args.model, read)
    inputs.check_apart("--rejects", args.rejects, [*read, args.model])
    if args.model is None and (args.resume or args.overwrite):
        raise InputError(f"{'--resume' if args.resume else '--overwrite'} needs --model")
    if args.model in ("", "-") or (
        args.model and os.path.exists(args.model) and not os.path.isfile(args.model)
    ):
        raise InputError(f"--model needs the name of a file, not {brief(args.model)}")
    if args.resume:
        os.stat(args.model)
    if _is_in_the_way(args):
        raise InputError(
            f"{args.model} exists: add --resume to go on from it, or --overwrite to replace it"
        )


def _is_in_the_way(args: argparse.Namespace) -> bool:
    return (
        args.model is not None
        and not (args.resume or args.overwrite)
        and os.path.isfile(args.model)
    )


def _in_order(args: argparse.Namespace, setup: Setup, bad: BadRecords) -> Iterable[Example]:
    found = examples.labelled(setup, args.files, bad)
    if not args.shuffle:
        return found
    held = list(found)
    random.Random(flags.given(args, "seed") or 0).shuffle(held)
    return [example._replace(done=i / len(held)) for i, example in enumerate(held)]


def _learn(
    setup: Setup, stream: Iterable[Example], tally: Tally, bad: BadRecords, guard: Guard
) -> None:
    model, task = setup.model, setup.task

    def describe() -> str:
        return f"{summary.so_far(tally)}, {len(model.support):,} supports"

    with progress("learning") as update:
        for example in stream:
            with guard:
                try:
                    answer = task.answer(model, example.x)
                    task.learn(model, example.x, example.y)
                except InputError as error:
                    example.reject(bad, error)
                else:
                    tally.count(example, answer)
            update(example.done, describe)


def _save(args: argparse.Namespace, setup: Setup) -> None:
    if args.model is None:
        return
    if _is_in_the_way(args):  # Neither this model nor the newcomer may be lost.
        taken, args.model = args.model, f"{args.model}.{os.getpid()}"
        terminal.say(f"{taken} has appeared in the meantime, so the model goes to {args.model}")
    setup.save(args.model)


def _warn(setup: Setup, stream: Tally) -> None:
    """Point out what is allowed, but is more likely a slip."""
    if setup.task is Ranking and not stream.task.figures()["groups"]:
        terminal.say(
            "no group has both relevant and other candidates; a group's must be neighbours"
        )
    if setup.task is not Classification:
        return
    classes, weights = stream.task.by_class(), getattr(setup.model, "class_weight", None)
    if setup.labels.positive is not None and True not in classes:
        terminal.say(f"no example has the label {' or '.join(setup.labels.positive)} of --positive")
    elif len(setup.model.classes) == 1:
        terminal.say(f"every example has the same label, {brief(setup.model.classes[0])}")
    elif isinstance(weights, dict) and not any(isinstance(label, bool) for label in weights):
        for label in weights.keys() - set(setup.model.classes):
            terminal.say(f"no example has the label {brief(label)} of --class-weight")


def _report(
    args: argparse.Namespace,
    setup: Setup,
    stream: Tally,
    test: Tally | None,
    more: dict[str, Any],
    stopped: bool,
) -> None:
    values = stream.values() | summary.model_values(setup.model) | more
    if args.json:
        tested = (test or Tally(setup.task())).values("test_")
        values |= tested | {"model": args.model, "stopped": stopped}
        print(terminal.json_line({"accuracy": None, "test_accuracy": None} | values))
        return
    sizes = f"{values['supports']:,} supports, {values['dag_nodes']:,} DAG nodes"
    if getattr(setup.model, "drift_detector", None) is not None:
        sizes += f", {values['drift_alarms']:,} drift alarms"
    seconds = more["seconds"]
    lines = {
        "model": f"{values['learner']}, {values['kernel']}: {sizes}",
        "time": f"{seconds:.1f} s, {stream.examples / seconds:,.0f} examples a second",
        "saved": args.model or "no; --model FILE keeps the model",
    }
    summary.show(lines, {"stream": stream} | ({} if test is None else {"test": test}))
