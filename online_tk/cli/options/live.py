"""The flags of a command that keeps a model in service."""

from __future__ import annotations

import argparse

from online_tk.cli.options import values as flags
from online_tk.streaming.checkpoint import EVERY, SECONDS
from online_tk.streaming.window import WINDOW


def add_options(parser: argparse.ArgumentParser) -> None:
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
