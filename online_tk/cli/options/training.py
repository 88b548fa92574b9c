"""The flags that say how `learn` trains: in one pass, in several, as a batch, or on a cluster."""

from __future__ import annotations

import argparse
import os
import random
import warnings
from collections.abc import Iterable
from typing import Any

from online_tk.cli.display import summary, terminal
from online_tk.cli.display.progress import progress
from online_tk.cli.options import values as flags
from online_tk.cli.options.learner import name_of
from online_tk.cli.options.model import Setup
from online_tk.io import folders, sources
from online_tk.learners import Blend, Classifier, CuttingPlaneSVM, TableSVM
from online_tk.learners.base import preparation_of
from online_tk.learners.classifier import learn_example
from online_tk.learners.kernel_classifier import KernelClassifier
from online_tk.streaming import passes
from online_tk.streaming.ahead import read_ahead
from online_tk.streaming.doubt import Doubt, state_of
from online_tk.streaming.examples import Example, holding_out
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.signals import Stop
from online_tk.streaming.tasks import Classification, Ranking
from online_tk.streaming.tasks.base import Tally
from online_tk.utils.errors import InputError, require


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("training")
    add = group.add_argument
    add("--group", metavar="FIELD", help="learn to rank neighbouring records that share this field")
    add("--shuffle", action="store_true", help="read everything first, and learn in a random order")
    add(
        "--holdout",
        type=flags.share,
        metavar="SHARE",
        help="keep a random share of the examples out of training, and report on those",
    )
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
    if args.group is not None and not isinstance(setup.task, Ranking):
        raise InputError("--group is for the learner ranker")
    flag = "--scheduler" if args.scheduler else "--epochs" if (args.epochs or 1) > 1 else None
    if flag and not isinstance(setup.model, (KernelClassifier, TableSVM, Blend, Classifier)):
        raise InputError(f"{flag} does not apply to the learner {learner}")
    if args.batch and not hasattr(setup.model, "fit"):
        raise InputError(f"--batch does not apply to the learner {learner}")
    if args.holdout is not None and (args.scheduler or not 0 < args.holdout < 1):
        raise InputError("--holdout needs a share between 0 and 1, and no --scheduler")
    if args.tolerance is not None and not args.batch:
        raise InputError("--tolerance needs --batch")


def train(
    args: argparse.Namespace,
    setup: Setup,
    tally: Tally,
    rejects: Rejects,
    stop: Stop,
    held_out: list[Example],
) -> None:
    """If this is stopped, the model is whole, and `tally.examples` says how many it has learned."""
    if args.scheduler or args.batch or (args.epochs or 1) > 1:
        setup.extra.pop("doubt", None)  # Earlier answers say nothing about the model to come.
    if args.scheduler:
        tally.examples = _on_cluster(args, setup, rejects)
        return
    files = setup.files(args.files)
    shuffle = random.Random(flags.given(args, "seed") or 0).shuffle
    if folders.is_by_class(files) and not args.shuffle and not args.batch:
        terminal.say("folders come in order of class, which ruins a stream, so this shuffles them")
        args.shuffle = True
    by_file = all(map(folders.is_one_example, files))  # Then none need be held in memory.
    if args.shuffle and by_file:
        shuffle(files)
    stream: Iterable[Example] = setup.examples(files, rejects)
    if args.holdout:
        stream = holding_out(stream, args.holdout, flags.given(args, "seed") or 0, held_out)
    if args.shuffle and not by_file:
        held = list(stream)
        shuffle(held)
        stream = [example._replace(done=i / len(held)) for i, example in enumerate(held)]
    if args.batch:
        tally.examples = _batch(args, setup, stream, rejects)
        return
    if all(path != "-" and (os.path.isfile(path) or os.path.isdir(path)) for path in args.files):
        stream = read_ahead(setup.model, stream)
    epochs = args.epochs or 1
    learned = _first_pass(setup, stream, tally, rejects, stop, keep=epochs > 1)
    for epoch in range(2, epochs + 1):
        with progress(f"pass {epoch} of {epochs}") as update:
            for number, (prepared, y) in enumerate(learned):
                with stop:
                    learn_example(setup.model, prepared, y, again=True)
                update(number / len(learned), lambda: f"{summary.supports(setup.model):,} supports")


def _first_pass(
    setup: Setup,
    stream: Iterable[Example],
    tally: Tally,
    rejects: Rejects,
    stop: Stop,
    *,
    keep: bool,
) -> list[tuple[Any, Any]]:
    """Test, then train. With `keep`, give the kernel's view and the label of each example."""
    model = setup.model
    kept = []
    # How the answers fared is saved, for a later --precision.
    is_classifier = isinstance(setup.task, Classification)
    doubt = setup.resumed(Doubt()) if is_classifier and not keep else None

    def describe() -> str:
        return f"{summary.so_far(tally)}, {summary.supports(model):,} supports"

    with progress("learning") as update:
        try:
            for example, prediction in passes.learn(setup.task, stream, tally, rejects, stop):
                if keep:
                    kept.append((preparation_of(model).example(example.x), example.y))
                if doubt is not None:
                    doubt.update(doubt.judge(prediction.probabilities), example.y)
                update(example.done, describe)
        finally:
            if doubt is not None:
                setup.extra["doubt"] = state_of(doubt)
    return kept


def _batch(
    args: argparse.Namespace, setup: Setup, stream: Iterable[Example], rejects: Rejects
) -> int:
    xs: list[Any] = []
    ys: list[Any] = []
    with progress("reading") as update:
        for example in stream:
            try:  # Here a fault still has its file and line.
                preparation_of(setup.model).example(example.x)
                ys.append(example.y)
                xs.append(example.x)
            except InputError as error:
                example.reject(rejects, error)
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


def _on_cluster(args: argparse.Namespace, setup: Setup, rejects: Rejects) -> int:
    """Replace the model with one that the cluster has trained. Give the number of examples."""
    distributed = require("distributed", "dask")
    from online_tk import dask
    from online_tk.dask.files import Partition, survey

    if args.batch and (args.resume or not isinstance(setup.model, CuttingPlaneSVM)):
        raise InputError("on a cluster, a batch is solved only by a new --learner cutting-plane")
    if args.shuffle:
        raise InputError("--shuffle does not apply with --scheduler")
    if not all(path != "-" and os.path.isfile(path) for path in args.files):
        raise InputError(
            "--scheduler needs files that the workers can open, not a pipe or a folder"
        )
    # The first example settles the model's preparation, which the workers then apply.
    for batch in setup.batches(args.files):
        if batch.examples():
            break
    try:
        client = distributed.Client(args.scheduler, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler {args.scheduler}: {error}") from None
    with client, progress("learning") as update:
        workers = len(client.nthreads())
        if not workers:
            raise InputError(f"the scheduler at {args.scheduler} has no workers")
        step = max(1, workers // len(args.files))  # Files are split if workers would be idle.
        parts = []
        for path in map(os.path.abspath, args.files):
            options = setup.options(next(sources.chunks(path), b""))
            for first in range(step):
                parts.append(
                    Partition(path, args.format, args.encoding, options, first, step, setup.labels)
                )
        update(None, lambda: f"{len(parts):,} partitions on {workers:,} workers")
        counts = survey(client, parts, rejects)
        parts = [part for part, count in zip(parts, counts, strict=True) if count]
        if not parts:
            return 0
        if args.batch:
            setup.model = dask.fit(client, setup.model, parts, tolerance=args.tolerance)
        else:
            rounds = {} if args.epochs is None else {"rounds": args.epochs}
            setup.model = dask.train(client, setup.model, parts, **rounds)
    return sum(counts)
