"""Print a saved model's answer for each record, one a line, as soon as the record is in.
A record that is skipped gets an empty line, so the output stays in step with the input.

examples:
  online-tk predict new.csv --model tickets.otk --output answered.csv
  echo 'Who wrote Hamlet?' | online-tk predict --model questions.otk --json
  online-tk predict test.tsv --model questions.otk --evaluate
"""

from __future__ import annotations

import argparse
import codecs
import contextlib
import os
import sys
from collections.abc import Generator, Iterable

from online_tk.cli.display import summary, terminal
from online_tk.cli.display.terminal import progress
from online_tk.cli.options import inputs, live
from online_tk.cli.options import model as models
from online_tk.cli.options import values as flags
from online_tk.io import folders, sources
from online_tk.io.extended_table import ExtendedTable
from online_tk.io.writing import opened
from online_tk.recipes.job import Job
from online_tk.recipes.slips import foreign_labels
from online_tk.recipes.training import evaluate
from online_tk.streaming import passes
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.passes import Answered
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.tasks import Task
from online_tk.streaming.tasks.base import Fields
from online_tk.utils.errors import InputError, brief
from online_tk.utils.text import printable

USAGE = "%(prog)s [FILE...] --model FILE [options]"
_DIGITS = 4


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        metavar="FILE",
        help="records, documents or folders (default: standard input)",
    )
    add("--json", action="store_true", help="print JSON Lines, with ids and probabilities")
    add(
        "--table",
        action="store_true",
        help="print the input table, with the answers as new columns",
    )
    add(
        "-o",
        "--output",
        default="-",
        metavar="FILE",
        help="write the input table to this file, with the answers as new columns",
    )
    add("--overwrite", action="store_true", help="replace the output if it exists")
    add(
        "--evaluate",
        action="store_true",
        help="instead of the answers, report how well they match the records' labels",
    )
    add(
        "--group",
        metavar="FIELD",
        help="for a ranker: give each record's rank among the neighbours that share this field",
    )
    add("--threads", type=flags.count, metavar="N", help="(default: every core)")
    live.add_doubt_options(parser)
    models.add_loading_options(parser)
    inputs.add_options(parser)


def run(args: argparse.Namespace) -> None:
    paths = args.files or ["-"]
    for path in paths:
        if " " in path and not os.path.exists(path) and "*" not in path:
            raise InputError(f"no file is called {brief(path)}; a text goes on standard input")
    inputs.check_files(paths)
    inputs.check_apart("--rejects", args.rejects, [*paths, args.model])
    is_table = args.table or args.output != "-"
    if is_table and (args.json or args.evaluate):
        raise InputError("--table and --output write a table, which --json and --evaluate do not")
    inputs.check_output(args, [*paths, args.model] if args.output != "-" else [])
    rejects = inputs.rejects_of(args)
    job = Job.load(models.recipe_of(args), args.model)
    if args.group is not None and job.model.summary().task != "ranking":
        raise InputError(f"--group is for a ranker, which {args.model} is not")
    doubt = job.resumed(live.doubt_of(args))
    if args.evaluate:
        _evaluate(args, job, paths, rejects, doubt)
    elif is_table:
        with contextlib.closing(_answered(args, job, paths, doubt)) as batches:
            answers = batches if args.group is None else passes.ranked(batches)
            ranks = args.group is not None
            top = args.top and min(args.top, len(job.model.classes))
            _write_table(answers, job.task, rejects, args.output, ranks=ranks, top=top)
    else:
        _predict(args, job, paths, rejects, doubt)
    terminal.say_skipped(rejects)


def _evaluate(
    args: argparse.Namespace, job: Job, paths: list[str], rejects: Rejects, doubt: Doubt | None
) -> None:
    labelled = job.examples(paths, rejects)
    tally, coverage = evaluate(job, labelled, rejects, summary.stage, doubt)
    terminal.warn(foreign_labels(job.model, tally))
    if args.json:
        sure = coverage.sure_figures() if doubt else {}
        print(terminal.json_line(tally.values() | sure | {"skipped": rejects.count}))
    else:
        summary.show_classes(tally)
        lines = {"sure": summary.figures(coverage.sure_figures())} if doubt else {}
        summary.show({"test": summary.test_line(tally)} | lines)


def _predict(
    args: argparse.Namespace, job: Job, paths: list[str], rejects: Rejects, doubt: Doubt | None
) -> None:
    task = job.task
    id_name = "group" if job.model.summary().task == "ranking" else "id"
    # The user has not seen the order of a folder's files, or of a file's functions.
    has_ids = any(map(folders.stands_for_many, paths)) or job.splits_files
    batches = _answered(args, job, paths, doubt)
    with contextlib.closing(batches):
        for pairs in batches if args.group is None else passes.ranked(batches):
            for record, fields in pairs:
                if record.error is not None:
                    rejects(record.raw, record.error)
                    fields = {**task.blank, "error": terminal.explain(record.error)}
                head = {} if record.id is None else {id_name: record.id}
                if args.json:
                    print(terminal.json_line(head | fields))
                elif has_ids and record.id is not None:
                    print(f"{_line(args, task, fields)}\t{printable(str(record.id))}")
                else:
                    print(_line(args, task, fields))
            sys.stdout.flush()


def _line(args: argparse.Namespace, task: Task, fields: Fields) -> str:
    """With --top, the labels in order, after the word unsure if the answer is."""
    if args.top is None:
        return task.line(fields)
    labels = list(map(printable, fields["probabilities"]))
    return "\t".join([task.line(fields), *labels] if fields.get("unsure") else labels)


def _answered(
    args: argparse.Namespace, job: Job, paths: list[str], doubt: Doubt | None
) -> Generator[passes.Answered]:
    task = job.task
    count = 0

    def describe() -> str:
        return f"{count:,} records"

    # A bar would be in the way of answers on the screen, and of a program further up a pipe.
    with progress("predicting", shown="-" not in paths and not sys.stdout.isatty()) as update:
        for batch in job.questions(paths):
            yield passes.answer(task, batch, args.threads, doubt)
            count += len(batch.records)
            update(batch.done, describe)


def _write_table(
    answers: Iterable[Answered],
    task: Task,
    rejects: Rejects,
    target: str,
    *,
    ranks: bool,
    top: int | None,
) -> None:
    """A record that is skipped keeps its row, with empty cells for the answer."""
    ending = sources.split_name(target)[1]
    if ending in (".xlsx", ".xls", ".ods"):
        raise InputError(f"--output writes text, not a workbook: name it .csv, not {ending}")
    table = ExtendedTable({".tsv": "\t", ".csv": ",;"}.get(ending, ",;\t"))
    on_screen = target == "-" and sys.stdout.isatty()
    with opened(target) as put:
        if target != "-":
            put(codecs.BOM_UTF8)  # Without it, Excel reads the system's own encoding.
        for pairs in answers:
            for record, fields in pairs:
                if record.error is not None:
                    rejects(record.raw, record.error)
                added = _columns(task, fields) | ({"rank": fields.get("rank")} if ranks else {})
                added |= _runners_up(fields, top or 1)
                for row in table.rows(record, added):
                    line = table.line(list(map(printable, row)) if on_screen else row)
                    put(line.encode(errors="backslashreplace"))
            sys.stdout.flush()


def _columns(task: Task, fields: Fields) -> dict[str, object]:
    """The cells of an answer, under the same names whether or not there is one."""
    if "labels" in task.blank:
        labels = fields.get("labels", [])
        chances = [f"{fields['probabilities'][label]:.{_DIGITS}f}" for label in labels]
        return {"predicted": ",".join(map(str, labels)), "probability": " ".join(chances)}
    if "label" in task.blank:
        label = fields.get("label")
        chance = max(fields.get("probabilities", {}).values(), default=None)
        if fields.get("unsure"):
            label = "unsure"
        return {"predicted": label, "probability": chance and round(float(chance), _DIGITS)}
    return {name: fields.get(name) for name in task.blank}


def _runners_up(fields: Fields, top: int) -> dict[str, object]:
    """The labels after the first, which are in order, each with its probability."""
    pairs = list(fields.get("probabilities", {}).items())[:top]
    columns: dict[str, object] = {}
    for rank in range(2, top + 1):
        label, chance = pairs[rank - 1] if rank <= len(pairs) else (None, None)
        columns[f"predicted_{rank}"] = label
        columns[f"probability_{rank}"] = chance and round(float(chance), _DIGITS)
    return columns
