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
from typing import Any

from online_tk.cli.display import summary, terminal
from online_tk.cli.options import inputs
from online_tk.cli.options import model as models
from online_tk.cli.options import values as flags
from online_tk.recipes.describing import outline
from online_tk.recipes.job import Job
from online_tk.recipes.slips import foreign_labels, slips
from online_tk.recipes.training import Results, Training, evaluate
from online_tk.streaming.checkpoint import Checkpoint
from online_tk.streaming.signals import Stop, Stopped
from online_tk.streaming.tasks.base import Tally
from online_tk.utils.errors import InputError, brief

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
        help="learn in a random order (default: if the examples are sorted by class)",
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

    stop = Stop(interrupts=True)
    holdout = None
    with stop.on_signals():
        with contextlib.suppress(Stopped):
            holdout = training.learn(args.files, stop, resumed=args.resume)
        stream = training.tally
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
            terminal.warn(foreign_labels(job.model, test))
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except (InputError, OSError) as error:
        kept = "" if args.model is None else f" (the model is saved in {args.model})"
        raise InputError(terminal.explain(error) + kept) from None
    terminal.say_skipped(rejects)
    if status:
        terminal.say(f"stopped after {terminal.counted(stream.examples, 'example')}")
    else:
        terminal.warn(slips(job, training))
    more = {
        "seconds": training.seconds,
        "skipped": rejects.count,
        "convergence": training.convergence,
    }
    if args.json:
        _print_json(
            job, stream, holdout, test, more | {"model": args.model, "stopped": bool(status)}
        )
    else:
        _print_text(args, job, stream, holdout, test, more)
    return status


def _say_sorted() -> None:
    terminal.say(
        "shuffling the examples, which are in order of class; --no-shuffle keeps the order"
    )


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


def _print_json(
    job: Job, stream: Tally, holdout: Results | None, test: Tally | None, more: dict[str, Any]
) -> None:
    values = {"accuracy": None, "test_accuracy": None} | stream.values()
    values |= outline(job.model.summary()) | (test or job.task.tally()).values("test_")
    if holdout is not None:
        values |= holdout.tally.values("holdout_")
        values["holdout_coverage"] = holdout.coverage.curve()
        values["holdout_confusions"] = holdout.coverage.confusions()
    print(terminal.json_line(values | more))


def _print_text(
    args: argparse.Namespace,
    job: Job,
    stream: Tally,
    holdout: Results | None,
    test: Tally | None,
    more: dict[str, Any],
) -> None:
    """The tables come first, so that the figures and the next step stay on the screen."""
    summary.show_classes(test or (holdout and holdout.tally) or stream)
    if holdout is not None:
        summary.show_coverage(holdout.coverage)
    learned = terminal.counted(stream.examples, "example")
    if stream.by_class():
        learned += f" of {terminal.counted(len(stream.by_class()), 'class', 'classes')}"
    lines = {"learned": f"{learned} in {more['seconds']:.1f} s"}
    if more["convergence"] and "gap" in more["convergence"]:
        lines["learned"] += f", solved to a duality gap of {more['convergence']['gap']:.2g}"
    if figures := summary.figures(stream.figures()):
        lines["stream"] = f"{figures}, answering each example before learning it"
    if holdout is not None:
        lines["holdout"] = summary.test_line(holdout.tally, "kept out of training")
    if test is not None:
        lines["test"] = summary.test_line(test)
    saved = "not saved" if args.model is None else f"saved in {args.model}"
    lines["model"] = f"{summary.described(job.model.summary())}; {saved}"
    summary.show(lines | {"next": summary.command(_next_words(args))})


def _next_words(args: argparse.Namespace) -> list[str]:
    """The same command with a place for the model, or else one that uses the model."""
    if args.model is None:
        return [*args.words, "--model", "model.otk"]
    path = (args.test or args.files)[0]
    if path == "-":
        return ["inspect", args.model]
    reading = {"--format": args.format, "--encoding": args.encoding}
    reading["--columns"] = args.columns and ",".join(args.columns)
    reading["--bad-records"] = "skip" if args.rejects else args.bad_records
    needed = [word for flag, value in reading.items() if value for word in (flag, value)]
    return ["predict", path, *needed, "--model", args.model]
