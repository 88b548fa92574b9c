"""The ways in which `learn` trains: in one pass, in several, as a batch, or on a cluster."""

from __future__ import annotations

import argparse
import random
import warnings
from collections.abc import Iterable
from typing import Any

from online_tk.cli import cluster, examples, summary
from online_tk.cli.display import terminal
from online_tk.cli.display.progress import progress
from online_tk.cli.examples import Example
from online_tk.cli.interrupts import Guard
from online_tk.cli.models import Setup
from online_tk.cli.options import values as flags
from online_tk.cli.options.learner import name_of
from online_tk.cli.rejects import BadRecords
from online_tk.cli.summary import Tally
from online_tk.cli.tasks import Ranking, one_label
from online_tk.errors import InputError
from online_tk.learners.classifier import KernelClassifier
from online_tk.learners.epochs import learn_again


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("training")
    add = group.add_argument
    add("--group", metavar="FIELD", help="learn to rank neighbouring records that share this field")
    add("--shuffle", action="store_true", help="read everything first, and learn in a random order")
    either = group.add_mutually_exclusive_group().add_argument
    either(
        "--epochs", type=flags.count, metavar="N", help="make N passes (default: 1; 3 on a cluster)"
    )
    either("--batch", action="store_true", help="solve the SVM exactly, then fit it to the budget")
    add(
        "--tolerance",
        type=flags.number,
        metavar="T",
        help="for --batch: how near the objective must be to its optimum"
        " (default: 0.001, or 0.25 for cutting-plane)",
    )
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="train on this Dask cluster, whose workers must have the files at the same paths",
    )


def check_flags(args: argparse.Namespace, setup: Setup) -> None:
    learner = name_of(setup.model)
    if args.learner == "cutting-plane":
        if args.epochs is not None:
            raise InputError("--epochs does not apply to cutting-plane: try --max-planes")
        args.batch = True
    if args.group is not None and setup.task is not Ranking:
        raise InputError("--group is for the learner ranker")
    flag = "--scheduler" if args.scheduler else "--epochs" if (args.epochs or 1) > 1 else None
    if flag and not isinstance(setup.model, KernelClassifier):
        raise InputError(f"{flag} does not apply to the learner {learner}")
    if args.batch and not hasattr(setup.model, "fit"):
        raise InputError(f"--batch does not apply to the learner {learner}")
    if args.tolerance is not None and not args.batch:
        raise InputError("--tolerance needs --batch")


def train(
    args: argparse.Namespace, setup: Setup, tally: Tally, bad: BadRecords, guard: Guard
) -> None:
    """If this is stopped, the model is whole, and `tally.examples` says how many it has learned."""
    if args.scheduler:
        tally.examples = cluster.train(args, setup, bad)
        return
    stream: Iterable[Example] = examples.labelled(setup, args.files, bad)
    if args.shuffle:
        held = list(stream)
        random.Random(flags.given(args, "seed") or 0).shuffle(held)
        stream = [example._replace(done=i / len(held)) for i, example in enumerate(held)]
    if args.batch:
        tally.examples = _batch(args, setup, stream, bad)
        return
    epochs = args.epochs or 1
    learned = _first_pass(setup, stream, tally, bad, guard, keep=epochs > 1)
    for epoch in range(2, epochs + 1):
        with progress(f"pass {epoch} of {epochs}") as update:
            for number, (view, y) in enumerate(learned):
                with guard:
                    learn_again(setup.model, view, y)
                update(number / len(learned), lambda: f"{len(setup.model.support):,} supports")


def _first_pass(
    setup: Setup,
    stream: Iterable[Example],
    tally: Tally,
    bad: BadRecords,
    guard: Guard,
    *,
    keep: bool,
) -> list[tuple[Any, Any]]:
    """Test, then train. With `keep`, give the kernel's view and the label of each example."""
    model, task, kept = setup.model, setup.task, []

    def describe() -> str:
        return f"{summary.so_far(tally)}, {summary.supports(model):,} supports"

    with progress("learning") as update:
        for example in stream:
            with guard:
                try:
                    answer = task.answer(model, example.x)
                    task.learn(model, example.x, example.y)
                except InputError as error:
                    example.reject(bad, error)
                    continue
                tally.count(example, answer)
            if keep:
                kept.append((model._preparation.view(example.x), example.y))
            update(example.done, describe)
    return kept


def _batch(
    args: argparse.Namespace, setup: Setup, stream: Iterable[Example], bad: BadRecords
) -> int:
    xs: list[Any] = []
    ys: list[Any] = []
    with progress("reading") as update:
        for example in stream:
            try:  # Here a fault still has its file and line.
                setup.model._preparation.view(example.x)
                ys.append(one_label(example.y))
                xs.append(example.x)
            except InputError as error:
                example.reject(bad, error)
            update(example.done, lambda: f"{len(xs):,} examples")
    if not xs:
        return 0
    chosen = {} if args.tolerance is None else {"tolerance": args.tolerance}
    with progress("solving") as update, warnings.catch_warnings(record=True) as caught:
        update(None, lambda: f"{len(xs):,} examples")
        setup.model.fit(xs, ys, warm_start=args.resume, threads=args.threads, **chosen)
    for warning in caught:
        terminal.say(warning.message)
    return len(xs)
