"""Print a saved model's answer for each record, one a line, as soon as the record is in.
A record that is skipped gets an empty line, so the output stays in step with the input.

examples:
  online-tk predict new.txt --model questions.otk
  echo 'Who wrote Hamlet?' | online-tk predict --model questions.otk --json
  online-tk predict test.tsv --model questions.otk --evaluate
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable, Iterator

from online_tk.cli import examples, models, scoring, summary
from online_tk.cli.display import terminal
from online_tk.cli.display.progress import progress
from online_tk.cli.models import Setup
from online_tk.cli.options import inputs
from online_tk.cli.options import values as flags
from online_tk.cli.options.inputs import Batch
from online_tk.cli.rejects import BadRecords
from online_tk.cli.tasks import Answer, Ranking
from online_tk.errors import InputError, brief
from online_tk.io.records import Record

USAGE = "%(prog)s [FILE...] --model FILE [options]"

_Answered = list[tuple[Record, Answer]]


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="the records (default: standard input)")
    add("--json", action="store_true", help="print JSON Lines, with ids and probabilities")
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
    models.add_loading_options(parser)
    inputs.add_options(parser)


def run(args: argparse.Namespace) -> None:
    paths = args.files or ["-"]
    for path in paths:
        if " " in path and not os.path.exists(path):
            raise InputError(f"no file is called {brief(path)}; a text goes on standard input")
    inputs.check_files(paths)
    inputs.check_apart("--rejects", args.rejects, [*paths, args.model])
    bad = BadRecords(args)
    setup = models.build(args, resume=args.model)
    if args.group is not None and setup.task is not Ranking:
        raise InputError(f"--group is for a ranker, which {args.model} is not")
    if args.evaluate:
        tally = scoring.evaluate(setup, paths, bad, args.threads)
        if args.json:
            print(terminal.json_line(tally.values() | {"skipped": bad.count}))
        else:
            summary.show({}, {"test": tally})
    else:
        _predict(args, setup, paths, bad)
    bad.report()


def _predict(args: argparse.Namespace, setup: Setup, paths: list[str], bad: BadRecords) -> None:
    count = 0
    # A bar would be in the way of answers on the screen, and of a program further up a pipe.
    with progress("predicting", shown="-" not in paths and not sys.stdout.isatty()) as update:

        def answered() -> Iterator[_Answered]:
            for batch in setup.batches(paths, labelled=False):
                yield _answered(args, setup, batch)
                update(batch.done, lambda: f"{count:,} records")

        for pairs in answered() if args.group is None else _ranked(answered()):
            for record, answer in pairs:
                if record.error is not None:
                    bad(record.raw, record.error)
                    answer = setup.task.blank | {"error": terminal.explain(record.error)}
                if args.json:
                    name = "group" if setup.task is Ranking else "id"
                    print(
                        terminal.json_line(
                            ({} if record.id is None else {name: record.id}) | answer
                        )
                    )
                else:
                    print(setup.task.line(answer))
            sys.stdout.flush()
            count += len(pairs)


def _answered(args: argparse.Namespace, setup: Setup, batch: Batch) -> _Answered:
    found: Iterable[Answer | InputError]
    if setup.task is Ranking:
        field = setup.flags.get("group")
        batch = examples.candidates(setup, batch, field, needed=args.group is not None)
    xs = [record.x for record in batch.records if record.x is not None]
    if setup.task is Ranking:
        found = Ranking.each(setup.model, xs, args.threads)
    else:
        found = scoring.answers(setup, xs, args.threads)
    rest, pairs = iter(found), []
    for record in batch.records:
        answer = {} if record.x is None else next(rest)
        pairs.append(
            (batch.failed(record, answer), {})
            if isinstance(answer, InputError)
            else (record, answer)
        )
    return pairs


def _ranked(batches: Iterable[_Answered]) -> Iterator[_Answered]:
    """The same answers, a group at a time, with rank 1 for the best of each."""
    group: _Answered = []
    name = None
    for pairs in batches:
        for record, answer in pairs:
            if answer and record.id != name:
                yield _with_ranks(group)
                group, name = [], record.id
            group.append((record, answer))
    yield _with_ranks(group)


def _with_ranks(group: _Answered) -> _Answered:
    scored = sorted((answer for _, answer in group if answer), key=lambda a: -a["score"])
    for rank, answer in enumerate(scored, 1):
        answer["rank"] = rank
    return group
