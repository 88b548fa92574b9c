"""Rename, merge or drop classes of a saved model.

examples:
  online-tk relabel Card_arival=card_arrival --model tickets.otk
  online-tk relabel --drop junk --model tickets.otk
"""

from __future__ import annotations

import argparse
import dataclasses

from online_tk.cli.display import terminal
from online_tk.cli.options import model as models
from online_tk.recipes.job import editing
from online_tk.streaming.labels import class_named
from online_tk.streaming.live import Step
from online_tk.utils.errors import InputError, brief

USAGE = "%(prog)s [OLD=NEW...] [--drop LABEL] --model FILE [options]"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("changes", nargs="*", metavar="OLD=NEW", help="rename a class, or merge it into another")
    add("--drop", action="append", default=[], metavar="LABEL", help="remove a class; may repeat")
    models.add_loading_options(parser)


def run(args: argparse.Namespace) -> None:
    if not (args.changes or args.drop):
        raise InputError("name a change, as OLD=NEW or --drop LABEL")
    with editing(models.recipe_of(args), args.model) as (job, live):
        live.task.require("relabel")
        names: dict[str, str | None] = dict(_split(c, job.model.classes) for c in args.changes)
        names |= dict.fromkeys(args.drop)
        if (allowed := job.labels.allowed) is not None:  # The list of --labels follows.
            kept = [label for label in allowed if label not in names]
            job.allow(list(dict.fromkeys([*kept, *filter(None, names.values())])))
            live.task.labels = dataclasses.replace(job.labels, allowed=None)
        live.apply(Step("relabel", y=live.task.changes(names)))
    terminal.say(f"the model has {len(job.model.classes):,} classes now; saved {args.model}")


def _split(change: str, classes: list[object]) -> tuple[str, str]:
    """A class's own name may hold an equals sign."""
    pairs = [(change[:i], change[i + 1 :]) for i, sign in enumerate(change) if sign == "="]
    if not pairs or not pairs[-1][1]:
        raise InputError(f"expected OLD=NEW, not {brief(change)}; --drop removes a class")
    return next((pair for pair in pairs if class_named(classes, pair[0]) is not None), pairs[0])
