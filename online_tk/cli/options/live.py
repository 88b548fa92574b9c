"""The flags of the commands that answer records as they come: checkpoints, doubt and watching."""

from __future__ import annotations

import argparse

from online_tk.cli.options.flags import Flags, count_from_zero, count_or_none, number_or_none
from online_tk.streaming.checkpoint import EVERY, SECONDS
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.monitoring.monitor import FREEZE_AFTER
from online_tk.streaming.window import WINDOW


def add_checkpoint_options(parser: argparse.ArgumentParser) -> None:
    add = Flags(parser, "checkpoints")
    add("--model FILE", "the checkpoint, resumed if it exists", required=True)
    add("--window N", "the most examples that await labels", type=count_from_zero, default=WINDOW)
    add("--checkpoint-every N", "save after N records, or none", type=count_or_none, default=EVERY)
    help = "leave no record unsaved for longer, or none"
    add("--checkpoint-seconds S", help, type=number_or_none, default=SECONDS)
    Flags(parser, "ranking")("--group FIELD", "rank the records that share this field")


def add_doubt_options(parser: argparse.ArgumentParser, *, ask: bool = False) -> None:
    add = Flags(parser, "doubt")
    add("--top K", "give the K most probable labels, in order")
    add("--confidence P", "be unsure when the best label's probability is below P")
    add("--precision P", "be unsure so often that the share P of the other answers is right")
    if ask:
        add("--ask SHARE", "mark the records most worth labelling, up to this share of them")


def doubt_of(args: argparse.Namespace) -> Doubt | None:
    chosen = {name: vars(args).get(name) for name in ("top", "confidence", "precision", "ask")}
    return Doubt(**chosen) if any(value is not None for value in chosen.values()) else None


def add_watching_options(parser: argparse.ArgumentParser) -> None:
    add = Flags(parser, "watching")
    add("--report FILE", "at the end, write a page of curves and confusions (the report extra)")
    add("--plain", "print plain lines, even on a terminal")
    add("--quiet", "show no progress")
    add("--freeze-after N", "freeze the copy after N examples", default=FREEZE_AFTER)
