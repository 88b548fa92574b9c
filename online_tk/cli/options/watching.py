"""The flags of the commands that can be watched."""

from __future__ import annotations

import argparse

from online_tk.cli.options import values as flags
from online_tk.streaming.monitoring.monitor import FREEZE_AFTER


def add_options(parser: argparse.ArgumentParser) -> None:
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
