"""Give examples their right labels, in place of whatever a saved model learned about them.

A record has a label, and either its example or only the id under which it was learned.

examples:
  online-tk correct mended.csv --model tickets.otk
  online-tk correct --model tickets.otk --id t17 --label card_arrival
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from online_tk.cli.display import terminal
from online_tk.cli.options import inputs
from online_tk.cli.options import model as models
from online_tk.cli.options.flags import Flags
from online_tk.io import reading, sources
from online_tk.io.records import Record
from online_tk.recipes.job import Job, editing
from online_tk.streaming.batches import placed
from online_tk.streaming.labels import class_named
from online_tk.streaming.live import LiveModel, Step
from online_tk.streaming.tasks import Classification
from online_tk.utils.errors import InputError, brief

USAGE = "%(prog)s [FILE...] --model FILE [--id ID --label L] [options]"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = Flags(parser)
    add.files("records with their right labels")
    either = add.one_of()
    either("--id ID", "correct the one example that has this id")
    either("--text TEXT", "correct this one text", dest="one_text")
    add("--label LABEL", "the right label for --id or --text")
    models.add_loading_options(parser)
    inputs.add_options(parser, parsers=False)


def run(args: argparse.Namespace) -> None:
    names_one = args.id is not None or args.one_text is not None
    if names_one != bool(args.label) or not (names_one or args.files):
        raise InputError("give files of labelled records, or --label with --id or --text")
    inputs.check_files(args.files)
    inputs.check_apart("--rejects", args.rejects, [*args.files, args.model])
    rejects = inputs.rejects_of(args)
    count = 0
    with editing(models.recipe_of(args), args.model) as (job, live):
        if not live.task.can_correct:
            live.task.require("correct")
        before = list(job.model.summary().classes)
        if names_one:
            x = None if args.one_text is None else {"text": args.one_text}
            known = (
                class_named(before, args.label) if isinstance(job.task, Classification) else None
            )
            y = job.task.written(args.label) if known is None else known
            _correct(live, Record(x, y, args.id, "", 0, 0))
            count += 1
        for name, record in _records(args, job):
            try:
                if record.error is None:
                    _correct(live, record)
                    count += 1
            except InputError as error:
                record = record._replace(error=placed(name, record, error))
            if record.error is not None:
                rejects(record.raw, record.error)
        new = [label for label in job.model.summary().classes if label not in before]
    terminal.say_skipped(rejects)
    for label in new:
        terminal.say(f"{brief(label)} is a new class")
    terminal.say(f"corrected {terminal.counted(count, 'example')}; saved {args.model}")


def _records(args: argparse.Namespace, job: Job) -> Iterator[tuple[str, Record]]:
    for path in args.files:
        options = job.options()
        for record in reading.records(
            path, format=args.format, encoding=args.encoding, options=options
        ):
            yield sources.name_of(path), record


def _correct(live: LiveModel, record: Record) -> None:
    if record.y is None:
        raise InputError(record.no_label or "the record has no label")
    live.apply(Step("correct", record.x, live.task.target(record.y), record.id))
