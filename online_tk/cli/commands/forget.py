"""Erase examples from a saved model, from its recent examples and from its file of rejects.

examples:
  online-tk forget --model tickets.otk --id t17 --id t18
  online-tk forget --model tickets.otk --text 'My name is Ada Quill'
  online-tk forget erasures.csv --model tickets.otk
"""

from __future__ import annotations

import argparse
from collections import Counter
from typing import Any

from online_tk.cli.display import terminal
from online_tk.cli.options import inputs
from online_tk.cli.options import model as models
from online_tk.cli.options.flags import Flags
from online_tk.recipes.job import editing
from online_tk.streaming.live import Step
from online_tk.streaming.rejects import default_path
from online_tk.utils.errors import InputError
from online_tk.utils.unicode import nfc

USAGE = "%(prog)s [FILE...] --model FILE [--id ID] [--text TEXT] [options]"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = Flags(parser)
    add.files("the records to forget; labels are ignored")
    add("--id ID...", "an example's id", default=[])
    add("--text TEXT...", "an example's text", dest="texts", default=[])
    add("--rejects FILE", "a run's rejects, if not in the model's FILE.rejects")
    models.add_loading_options(parser)
    inputs.add_options(parser, labels=False, bad=None, parsers=False)


def run(args: argparse.Namespace) -> None:
    if not (args.files or args.id or args.texts):
        raise InputError("name what to forget: files of records, --id or --text")
    inputs.check_files(args.files)
    inputs.check_apart("--rejects", args.rejects, [*args.files, args.model])
    xs: list[dict[str, Any]] = [{"id": id} for id in args.id]
    xs += [{"text": nfc(text)} for text in args.texts]
    with editing(models.recipe_of(args), args.model, args.rejects or default_path(args.model)) as (
        job,
        live,
    ):
        for batch in job.batches(args.files, labelled=False):
            for record in batch.records:
                if record.error is not None:
                    raise record.error
            xs += batch.examples()
        steps = [Step("forget", x) for x in xs]
        for step in steps:  # The rejects cannot be put back if a later one fails.
            live.check_forgettable(step)
        results = list(map(live.apply, steps))
    held = sum(result.status == "forgotten" for result in results)
    rest = f", and held nothing of {len(xs) - held:,}" if held < len(xs) else ""
    terminal.say(f"forgot {terminal.counted(held, 'example')}{rest}; saved {args.model}")
    weights = Counter(result.weight for result in results)
    if weights["stays"]:
        old = terminal.counted(weights["stays"], "example")
        terminal.say(f"the weight of {old} stays: too much has been learned since to take it back")
    if weights["unknown"]:
        absent = terminal.counted(weights["unknown"], "example")
        terminal.say(f"the model did not hold {absent}: what it learned long ago keeps its weight")
