"""Learn from labelled files. Each example is predicted before it is learned, which gives the
stream's accuracy. Ctrl-C stops the learning and saves what has been learned so far.

examples:
  online-tk learn tickets.csv --holdout 0.2 --model tickets.otk
  online-tk learn more.csv --model tickets.otk --resume
  online-tk learn train.conllu --label-from s_type --kernel sst --budget 500
  online-tk learn pages/ --label-from @folder --model pages.otk
"""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from online_tk.cli.display import summary, terminal
from online_tk.cli.options import inputs
from online_tk.cli.options import model as models
from online_tk.cli.options import values as flags
from online_tk.learners.classifier import class_counts
from online_tk.recipes.job import Job
from online_tk.recipes.training import Results, Training, evaluate
from online_tk.streaming.checkpoint import Checkpoint
from online_tk.streaming.labels import BOOLEANS
from online_tk.streaming.signals import Stop, Stopped
from online_tk.streaming.tasks import Classification, Ranking
from online_tk.streaming.tasks.base import Tally
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import folded

USAGE = "%(prog)s FILE... [--test FILE] [--model FILE] [options]"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        metavar="FILE",
        help="labelled examples, or folders; - is standard input",
    )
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
    add("--json", action="store_true", help="report as one JSON object")
    add("--threads", type=flags.count, metavar="N", help="for --test and --batch (default: all)")
    _add_training_options(parser)
    inputs.add_options(parser)
    models.add_options(parser)


def _add_training_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("training")
    add = group.add_argument
    add("--group", metavar="FIELD", help="learn to rank neighbouring records that share this field")
    add(
        "--shuffle",
        action=argparse.BooleanOptionalAction,
        help="learn in a random order (default: if the files are sorted by class)",
    )
    add(
        "--holdout",
        type=flags.share,
        metavar="SHARE",
        help="test on this share of the examples, such as 0.2, instead of learning them",
    )
    either = group.add_mutually_exclusive_group().add_argument
    either(
        "--epochs", type=flags.count, metavar="N", help="make N passes (default: 1; 3 on a cluster)"
    )
    either(
        "--batch",
        action="store_true",
        default=None,
        help="solve the SVM exactly, then fit it to the budget",
    )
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


def run(args: argparse.Namespace) -> int:
    _check_paths(args)
    if args.resume:
        os.stat(args.model)
    with contextlib.nullcontext() if args.model is None else Checkpoint(args.model) as checkpoint:
        return _run(args, checkpoint)


def _run(args: argparse.Namespace, checkpoint: Checkpoint | None) -> int:
    rejects = inputs.rejects_of(args)
    recipe = models.recipe_of(args)
    job = Job.at(recipe, checkpoint) if checkpoint and args.resume else Job.new(recipe)
    training = Training(job, rejects, summary.stage, _say_sorted)
    if args.model is not None:
        job.try_save(args.model)

    stream = training.tally
    stop = Stop(interrupts=True)
    holdout = None
    started = time.perf_counter()
    with stop.on_signals():
        with contextlib.suppress(Stopped):
            holdout = training.learn(args.files, stop, resumed=args.resume)
        seconds = time.perf_counter() - started
        if not stream.examples:
            terminal.say_skipped(rejects)
            if stop.is_asked:
                return stop.status
            raise InputError(f"there is no example to learn from in {', '.join(args.files)}")
        with contextlib.suppress(Stopped), stop:
            _save(args, job, checkpoint)

    status = stop.status
    test = None
    try:
        if args.test and not status:
            examples = job.examples(args.test, rejects)
            test = evaluate(job, examples, rejects, summary.stage).tally
            summary.warn_if_foreign(job.model, test)
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except (InputError, OSError) as error:
        kept = "" if args.model is None else f" (the model is saved in {args.model})"
        raise InputError(terminal.explain(error) + kept) from None
    terminal.say_skipped(rejects)
    if status:
        terminal.say(f"stopped after {terminal.counted(stream.examples, 'example')}")
    else:
        _warn(job, stream)
        if recipe.shuffle is None and not training.is_shuffled and training.order.is_sorted:
            terminal.say(
                "the examples came one class after another, which flatters the stream figures and "
                "favours the last class: give --shuffle, which a pipe does not get by itself"
            )
    more = {"seconds": seconds, "skipped": rejects.count}
    _report(args, job, stream, test, holdout, more, bool(status))
    return status


def _say_sorted() -> None:
    terminal.say("the examples are in order of class, so this shuffles them; --no-shuffle does not")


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


def _save(args: argparse.Namespace, job: Job, checkpoint: Checkpoint | None) -> None:
    if checkpoint is None:
        return
    if _is_in_the_way(args):  # Neither this model nor the newcomer may be lost.
        taken = args.model
        args.model = f"{taken}.{os.getpid()}"
        terminal.say(f"{taken} has appeared in the meantime, so the model goes to {args.model}")
        with Checkpoint(args.model) as other:
            job.save(other)
    else:
        job.save(checkpoint)


def _warn(job: Job, stream: Tally) -> None:
    """Point out what is allowed, but is more likely a slip."""
    summary.warn_if_blind(job.model)
    if isinstance(job.task, Ranking) and not stream.figures()["groups"]:
        terminal.say(
            "no group has both relevant and other candidates; a group's must be neighbours"
        )
    if not isinstance(job.task, Classification):
        return
    model = job.model
    positive = job.labels.positive
    seen = [label for label, n in class_counts(model).items() if n]
    if positive is not None and True not in seen:
        terminal.say(f"no example has the label {' or '.join(positive)} of --positive")
    elif len(seen) == 1:
        terminal.say(f"every example has the same label, {brief(seen[0])}")
    elif {type(label) for label in seen} == {bool, str}:
        terminal.say("some labels were read as booleans: for classes 1, 2, 3 give --literal-labels")
    elif isinstance(model.class_weight, dict):
        for label in weighted_but_unseen(model.class_weight, seen):
            terminal.say(f"no example has the label {brief(label)} of --class-weight")
    for one, other in look_alikes(seen)[:3]:
        terminal.say(f"{brief(one)} and {brief(other)} look alike, but are two classes")


def weighted_but_unseen(weights: Mapping[Any, float], seen: Sequence[Any]) -> list[str]:
    """The labels that were given a weight, but that no example has."""
    booleans = [label for label in seen if isinstance(label, bool)]
    return [
        label
        for label in weights
        if isinstance(label, str)
        and label not in seen
        and BOOLEANS.get(label.lower()) not in booleans
    ]


def look_alikes(labels: Iterable[Any]) -> list[tuple[str, str]]:
    """Pairs that differ only in case, in the width of their letters or in a final full stop."""
    first: dict[str, str] = {}
    pairs = []
    for label in labels:
        if isinstance(label, str):
            key = folded(label).rstrip(".")
            if first.setdefault(key, label) != label:
                pairs.append((first[key], label))
    return pairs


def _report(
    args: argparse.Namespace,
    job: Job,
    stream: Tally,
    test: Tally | None,
    holdout: Results | None,
    more: dict[str, Any],
    stopped: bool,
) -> None:
    values = stream.values() | summary.model_values(job.model) | more
    solved = (
        getattr(job.model, "convergence", None)
        if args.batch or args.learner == "cutting-plane"
        else None
    )
    if args.json:
        tested = (test or job.task.tally()).values("test_")
        if holdout is not None:
            tested |= holdout.tally.values("holdout_")
            tested["holdout_coverage"] = holdout.coverage.curve()
            tested["holdout_confusions"] = holdout.coverage.confusions()
        values |= tested | {"convergence": solved, "model": args.model, "stopped": stopped}
        print(terminal.json_line({"accuracy": None, "test_accuracy": None} | values))
        return
    nouns = {"supports": "support", "dag_nodes": "DAG node"}
    if getattr(job.model, "drift_detector", None) is not None:
        nouns["drift_alarms"] = "drift alarm"
    sizes = ", ".join(terminal.counted(values[key], noun) for key, noun in nouns.items())
    if not hasattr(job.model, "support"):
        sizes = "linearized, " * (values["learner"] == "FragmentClassifier") + "with no supports"
    seconds = more["seconds"]
    lines = {
        "model": f"{values['learner']}, {values['kernel']}: {sizes}",
        "time": f"{seconds:.1f} s, {stream.examples / seconds:,.0f} examples a second",
        "saved": args.model or "no; --model FILE keeps the model",
    }
    if solved and "gap" in solved:
        lines = {"solved": f"to a duality gap of {solved['gap']:.2g}"} | lines
    title = "stream" if stream.by_class() or not isinstance(job.task, Classification) else "train"
    tallies = {title: stream, "holdout": holdout and holdout.tally, "test": test}
    summary.show(lines, {name: tally for name, tally in tallies.items() if tally})
    if holdout is not None:
        summary.show_coverage(holdout.coverage)
