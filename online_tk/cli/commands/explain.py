"""Show why a saved model answers each record as it does: its words, shaded by how they favour
the answer over the runner-up; the probabilities; similar past examples; and its tree's fragments.

examples:
  echo 'Who wrote Hamlet?' | online-tk explain --model questions.otk
  online-tk explain test.tsv --model questions.otk --first 20 --html why.html
  online-tk explain test.tsv --model questions.otk --label HUM --json
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from itertools import islice
from typing import Any

from online_tk.cli.display import page, summary, terminal
from online_tk.cli.options import inputs
from online_tk.cli.options import model as models
from online_tk.cli.options.flags import Flags, count_from_zero
from online_tk.fragments import Explanation
from online_tk.fragments.display import Note, blocks_html
from online_tk.fragments.explanation import explanation_blocks, explanation_values
from online_tk.io.records import Record
from online_tk.recipes.job import Job
from online_tk.streaming.rejects import Rejects
from online_tk.utils.errors import InputError

USAGE = "%(prog)s [FILE...] --model FILE [options]"

PAGE_RECORDS = 100
_RULE = "-" * 40

_Explained = tuple[str, Record, Explanation | None]  # The file's name first; None if skipped.


def add_options(parser: argparse.ArgumentParser) -> None:
    add = Flags(parser)
    add.files("the records (default: standard input)")
    add("--label LABEL", "the label to explain (default: the highest scoring)")
    add("--top N", "how many past examples, and fragments a side", type=count_from_zero, default=5)
    add("--first N", f"stop after this many records (default: all; {PAGE_RECORDS} for a page)")
    page.add_options(parser, "print JSON Lines, with the shares of every label")
    models.add_loading_options(parser)
    inputs.add_options(parser, labels=False)


def run(args: argparse.Namespace) -> None:
    paths = args.files or ["-"]
    with inputs.reading(args, paths) as rejects:
        _explain(args, paths, rejects)


def _explain(args: argparse.Namespace, paths: list[str], rejects: Rejects) -> None:
    job = Job.load(models.recipe_of(args), args.model)
    label = summary.label_named(job.model, args.label)
    limit = args.first or (PAGE_RECORDS if args.html else None)
    sections = []
    explained = islice(_explained(job, paths, label, args.top, rejects), limit)
    for count, (name, record, why) in enumerate(explained):
        if args.json:
            print(terminal.json_line(_values(record, why)), flush=True)
        elif why is not None:
            id = "" if record.id is None else f", id {record.id}"
            blocks = [*explanation_blocks(why), Note(f"From {name}, line {record.line}{id}.")]
            if args.html:
                sections.append(f"<section>{blocks_html(blocks)}</section>")
            else:
                print(end=f"\n{_RULE}\n\n" * bool(count))
                page.show(blocks)
        if count + 1 == limit and args.first is None:
            terminal.say(f"stopped after {limit} records; --first sets how many a page holds")
    if args.html:
        page.write_page(args.html, f"The answers of {os.path.basename(args.model)}", sections)


def _explained(
    job: Job, paths: list[str], label: Any, n: int, rejects: Rejects
) -> Iterator[_Explained]:
    for batch in job.questions(paths):
        for record in batch.records:
            why = None
            if record.x is not None:
                try:
                    why = job.model.explain_one(record.x, label, n=n)
                except InputError as error:
                    record = batch.failed(record, error)
            if record.error is not None:
                rejects(record.raw, record.error)
            yield batch.name, record, why


def _values(record: Record, why: Explanation | None) -> dict[str, Any]:
    head = {} if record.id is None else {"id": record.id}
    if why is None:
        return head | {"error": record.error and terminal.explain(record.error)}
    return head | explanation_values(why)
