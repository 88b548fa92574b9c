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
from online_tk.cli.options.flags import Flags
from online_tk.recipes.describing import outline
from online_tk.recipes.job import Job
from online_tk.recipes.slips import foreign_labels, slips
from online_tk.recipes.training import Training, evaluate
from online_tk.streaming.checkpoint import Checkpoint
from online_tk.streaming.signals import Stop, Stopped
from online_tk.streaming.tasks.base import Tally
from online_tk.utils.errors import InputError, brief

USAGE = "%(prog)s FILE... [--test FILE] [--model FILE] [options]"
_SORTED = "shuffling the examples, which are in order of class; --no-shuffle keeps the order"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = Flags(parser)
    add.files("labelled examples, or folders; - is standard input", needed=True)
    add("--test FILE...", "judge the final model on this file", default=[])
    add("--model FILE", "save the model here")
    either = add.one_of()
    either("--resume", "go on from the model in that file")
    either("--overwrite", "start anew, and replace that file")
    add("--json", "report as one JSON object")
    add("--threads N", "for --test and --batch (default: every core)")

    add = Flags(parser, "training")
    add("--group FIELD", "learn to rank the records that share this field")
    add("--[no-]shuffle", "learn in a random order (default: if the examples are sorted by class)")
    add("--holdout SHARE", "keep this share of the examples out, and test on it")
    either = add.one_of()
    either("--epochs N", "make N passes (default: 1; 3 on a cluster)")
    either("--batch", "solve the SVM exactly, then fit it to the budget", default=None)
    add("--tolerance X", "the gap at which --batch stops (default: 0.001; for cutting-plane 0.25)")
    add("--scheduler ADDRESS", "train on this Dask cluster, whose workers have the same files")
    inputs.add_options(parser)
    models.add_options(parser)


def run(args: argparse.Namespace) -> int:
    _check_paths(args)
    with contextlib.nullcontext() if args.model is None else Checkpoint(args.model) as checkpoint:
        rejects = inputs.rejects_of(args)
        recipe = models.recipe_of(args)
        job = Job.at(recipe, checkpoint) if checkpoint and args.resume else Job.new(recipe)
        training = Training(job, rejects, summary.stage, lambda: terminal.say(_SORTED))
        if args.model is not None:
            job.try_save(args.model)
        stop = Stop(interrupts=True)
        with stop.on_signals():
            with contextlib.suppress(Stopped):
                training.learn(args.files, stop, resumed=args.resume)
            if not training.tally.examples:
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
            test = evaluate(job, job.examples(args.test, rejects), rejects, summary.stage).tally
            terminal.warn(foreign_labels(job.model, test))
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except (InputError, OSError) as error:
        kept = "" if args.model is None else f" (the model is saved in {args.model})"
        raise InputError(terminal.explain(error) + kept) from None
    terminal.say_skipped(rejects)
    if status:
        terminal.say(f"stopped after {terminal.counted(training.tally.examples, 'example')}")
    else:
        terminal.warn(slips(job, training))
    if args.json:
        more = {"skipped": rejects.count, "model": args.model, "stopped": bool(status)}
        print(terminal.json_line(_values(job, training, test) | more))
    else:
        _print_text(args, job, training, test)
    return status


def _check_paths(args: argparse.Namespace) -> None:
    read = [*args.files, *args.test]
    inputs.check_files(read)
    inputs.check_apart("--model", args.model, read)
    inputs.check_apart("--rejects", args.rejects, [*read, args.model])
    if args.model is None:
        if args.resume or args.overwrite:
            raise InputError(f"{'--resume' if args.resume else '--overwrite'} needs --model")
    elif args.model in ("", "-") or (os.path.exists(args.model) and not os.path.isfile(args.model)):
        raise InputError(f"--model needs the name of a file, not {brief(args.model)}")
    elif _is_in_the_way(args):
        raise InputError(
            f"{args.model} exists: add --resume to go on from it, or --overwrite to replace it"
        )
    elif args.resume:
        os.stat(args.model)


def _is_in_the_way(args: argparse.Namespace) -> bool:
    return os.path.isfile(args.model) and not (args.resume or args.overwrite)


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


def _values(job: Job, training: Training, test: Tally | None) -> dict[str, Any]:
    values = {"accuracy": None, "test_accuracy": None} | training.tally.values()
    values |= outline(job.model.summary()) | (test or job.task.tally()).values("test_")
    if holdout := training.holdout:
        values |= holdout.tally.values("holdout_")
        values["holdout_coverage"] = holdout.coverage.curve()
        values["holdout_confusions"] = holdout.coverage.confusions()
    return values | {"seconds": training.seconds, "convergence": training.convergence}


def _print_text(args: argparse.Namespace, job: Job, training: Training, test: Tally | None) -> None:
    """The tables come first, so that the figures and the next step stay on the screen."""
    stream, holdout = training.tally, training.holdout
    summary.show_classes(test or (holdout and holdout.tally) or stream)
    learned = terminal.counted(stream.examples, "example")
    if stream.by_class():
        learned += f" of {terminal.counted(len(stream.by_class()), 'class', 'classes')}"
    lines = {"learned": f"{learned} in {training.seconds:.1f} s"}
    if training.convergence and "gap" in training.convergence:
        lines["learned"] += f", solved to a duality gap of {training.convergence['gap']:.2g}"
    if figures := summary.figures(stream.figures()):
        lines["stream"] = f"{figures}, answering each example before learning it"
    if holdout is not None:
        summary.show_coverage(holdout.coverage)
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
    reading = {"--format": args.format, "--encoding": args.encoding, "--group": args.group}
    reading["--columns"] = args.columns and ",".join(args.columns)
    reading["--bad-records"] = "skip" if args.rejects else args.bad_records
    needed = [word for flag, value in reading.items() if value for word in (flag, value)]
    return ["predict", path, *needed, "--model", args.model]
