"""The flags of the commands that answer records as they come: checkpoints, doubt and watching."""

from __future__ import annotations

import argparse

from online_tk.cli.options import values as flags
from online_tk.streaming.checkpoint import EVERY, SECONDS
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.monitoring.monitor import FREEZE_AFTER
from online_tk.streaming.window import WINDOW


def add_checkpoint_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("checkpoints").add_argument
    add("--model", required=True, metavar="FILE", help="the checkpoint, resumed if it exists")
    add(
        "--window",
        type=flags.count_from_zero,
        default=WINDOW,
        metavar="N",
        help=f"the most examples that wait for late labels (default: {WINDOW})",
    )
    add(
        "--checkpoint-every",
        type=flags.count_or_none,
        default=EVERY,
        metavar="N",
        help=f"save after every N records, or none (default: {EVERY})",
    )
    add(
        "--checkpoint-seconds",
        type=flags.number_or_none,
        default=SECONDS,
        metavar="S",
        help=f"leave no record unsaved for longer, or none (default: {SECONDS:g})",
    )


def add_doubt_options(parser: argparse.ArgumentParser, *, ask: bool = False) -> None:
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


def doubt_of(args: argparse.Namespace) -> Doubt | None:
    chosen = {name: vars(args).get(name) for name in ("top", "confidence", "precision", "ask")}
    return Doubt(**chosen) if any(value is not None for value in chosen.values()) else None


def add_watching_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("watching").add_argument
    add(
        "--report",
        metavar="FILE",
        help="at the end, write an HTML page of curves and a confusion matrix (the report extra)",
    )
    add("--plain", action="store_true", help="print plain lines, even on a terminal")
    add("--quiet", action="store_true", help="show no progress")
    add(
        "--freeze-after",
        type=flags.count,
        default=FREEZE_AFTER,
        metavar="N",
        help=f"freeze the copy once the model has learned N examples (default: {FREEZE_AFTER})",
    )
