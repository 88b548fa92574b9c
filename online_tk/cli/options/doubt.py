"""The flags that shorten a classifier's answers, or let it be unsure."""

from __future__ import annotations

import argparse

from online_tk.cli.options import values as flags
from online_tk.streaming.doubt import Doubt


def add_options(parser: argparse.ArgumentParser, *, ask: bool = False) -> None:
    add = parser.add_argument_group("doubt").add_argument
    add("--top", type=flags.count, metavar="K", help="give the K most probable labels, in order")
    add(
        "--confidence",
        type=flags.share,
        metavar="P",
        help="be unsure when the best label's probability is below P",
    )
    add(
        "--precision",
        type=flags.share,
        metavar="P",
        help="be unsure as often as it takes for the share P of the other answers to be right",
    )
    if ask:
        add(
            "--ask",
            type=flags.share,
            metavar="SHARE",
            help="mark the records most worth labelling, up to this share of them",
        )


def build(args: argparse.Namespace) -> Doubt | None:
    chosen = {name: vars(args).get(name) for name in ("top", "confidence", "precision", "ask")}
    return Doubt(**chosen) if any(value is not None for value in chosen.values()) else None
