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
from collections.abc import Generator, Iterable, Iterator

from online_tk.cli.display import summary, terminal
from online_tk.cli.options import inputs, live
from online_tk.cli.options import model as models
from online_tk.cli.options.flags import Flags
from online_tk.io import folders, sources
from online_tk.io.records import Record
from online_tk.io.writing import ExtendedTable, opened
from online_tk.recipes.job import Job
from online_tk.recipes.slips import foreign_labels
from online_tk.recipes.training import evaluate
from online_tk.streaming import passes
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.tasks import Task
from online_tk.streaming.tasks.base import Fields
from online_tk.utils.errors import InputError, brief
from online_tk.utils.text import printable

USAGE = "%(prog)s [FILE...] --model FILE [options]"
_DIGITS = 4

Answers = Iterator[tuple[Record, Fields]]


def add_options(parser: argparse.ArgumentParser) -> None:
    add = Flags(parser)
    add.files("records, documents or folders (default: standard input)")
    add("--json", "print JSON Lines, with ids and probabilities")
    add("--table", "print the input table, with the answers as new columns")
    inputs.add_output_options(add, "write the input table here, with the answers as new columns")
    add("--evaluate", "instead, report how well the answers match the labels")
    add("--group FIELD", "for a ranker: give ranks among the neighbours that share this field")
    add("--threads N", "(default: every core)")
    live.add_doubt_options(parser)
    models.add_loading_options(parser)
    inputs.add_options(parser)


def run(args: argparse.Namespace) -> None:
    paths = args.files or ["-"]
    for path in paths:
        if " " in path and not os.path.exists(path) and "*" not in path:
            raise InputError(f"no file is called {brief(path)}; a text goes on standard input")
    is_table = args.table or args.output != "-"
    if is_table and (args.json or args.evaluate):
        raise InputError("--table and --output write a table, which --json and --evaluate do not")
    with inputs.reading(args, paths) as rejects:
        job = Job.load(models.recipe_of(args), args.model)
        if args.group is not None and job.model.summary().task != "ranking":
            raise InputError(f"--group is for a ranker, which {args.model} is not")
        doubt = job.resumed(live.doubt_of(args))
        if args.evaluate:
            _evaluate(args, job, paths, rejects, doubt if "label" in job.task.blank else None)
            return
        with contextlib.closing(_answered(args, job, paths, doubt)) as batches:
            answers = _flushed(batches if args.group is None else passes.ranked(batches), rejects)
            (_write_table if is_table else _print_lines)(args, job, answers)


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


def _print_lines(args: argparse.Namespace, job: Job, answers: Answers) -> None:
    task = job.task
    id_name = "group" if job.model.summary().task == "ranking" else "id"
    # The user has not seen the order of a folder's files, or of a file's functions.
    has_ids = any(map(folders.stands_for_many, args.files)) or job.splits_files
    for record, fields in answers:
        if record.error is not None:
            fields = {**task.blank, "error": terminal.explain(record.error)}
        if args.json:
            print(terminal.json_line(({} if record.id is None else {id_name: record.id}) | fields))
        elif has_ids and record.id is not None:
            print(f"{_line(args, task, fields)}\t{printable(record.id)}")
        else:
            print(_line(args, task, fields))


def _line(args: argparse.Namespace, task: Task, fields: Fields) -> str:
    """With --top, the labels in order, after the word unsure if the answer is."""
    if args.top is None:
        return task.line(fields)
    labels = list(map(printable, fields["probabilities"]))
    return "\t".join([task.line(fields), *labels] if fields.get("unsure") else labels)


def _answered(
    args: argparse.Namespace, job: Job, paths: list[str], doubt: Doubt | None
) -> Generator[passes.Answered]:
    count = 0
    # A bar would be in the way of answers on the screen, and of a program further up a pipe.
    shown = "-" not in paths and not sys.stdout.isatty()
    with terminal.progress("predicting", lambda: f"{count:,} records", shown=shown) as update:
        for batch in job.questions(paths):
            yield passes.answer(job.task, batch, args.threads, doubt)
            count += len(batch.records)
            update(batch.done)


def _flushed(batches: Iterable[passes.Answered], rejects: Rejects) -> Answers:
    """Each record with its answer. The output is flushed before any wait for more."""
    for pairs in batches:
        for record, fields in pairs:
            if record.error is not None:
                rejects(record.raw, record.error)
            yield record, fields
        sys.stdout.flush()


def _write_table(args: argparse.Namespace, job: Job, answers: Answers) -> None:
    """A record that is skipped keeps its row, with empty cells for the answer."""
    ending = sources.split_name(args.output)[1]
    if ending in (".xlsx", ".xls", ".ods", ".parquet"):
        raise InputError(f"--output writes text: name it .csv, not {ending}")
    table = ExtendedTable({".tsv": "\t", ".csv": ",;"}.get(ending, ",;\t"))
    on_screen = args.output == "-" and sys.stdout.isatty()
    task = job.task
    top = args.top and min(args.top, len(job.model.classes))
    with opened(args.output) as put:
        if args.output != "-":
            put(codecs.BOM_UTF8)  # Without it, Excel reads the system's own encoding.
        for record, fields in answers:
            rank = {} if args.group is None else {"rank": fields.get("rank")}
            for row in table.rows(record, _columns(task, fields, top) | rank):
                line = table.line(list(map(printable, row)) if on_screen else row)
                put(line.encode(errors="backslashreplace"))


def _columns(task: Task, fields: Fields, top: int | None) -> dict[str, object]:
    """The cells of an answer, under the same names whether or not there is one."""
    chances = fields.get("probabilities", {})
    if "labels" in task.blank and not top:
        labels = fields.get("labels", [])
        shown = " ".join(f"{chances[label]:.{_DIGITS}f}" for label in labels)
        return {"predicted": ",".join(map(str, labels)), "probability": shown}
    if "probabilities" not in task.blank:
        return {name: fields.get(name) for name in task.blank}
    ranked = sorted(chances.items(), key=lambda pair: -pair[1])
    columns: dict[str, object] = {}
    for rank in range(top or 1):
        label, chance = ranked[rank] if rank < len(ranked) else (None, None)
        number = f"_{rank + 1}" if rank else ""
        columns[f"predicted{number}"] = label
        columns[f"probability{number}"] = chance and round(float(chance), _DIGITS)
    return columns | ({"predicted": "unsure"} if fields.get("unsure") else {})
