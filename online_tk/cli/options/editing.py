"""What `correct`, `forget` and `relabel` share: changing a saved model in place."""

from __future__ import annotations

import argparse
import contextlib
import os
from collections.abc import Iterator

from online_tk.cli.options import model as models
from online_tk.cli.options.model import Setup
from online_tk.streaming.checkpoint import Checkpoint
from online_tk.streaming.live import LiveModel


@contextlib.contextmanager
def editing(args: argparse.Namespace) -> Iterator[tuple[Setup, LiveModel]]:
    """The model with its windows of recent examples. It is saved only if nothing fails."""
    os.stat(args.model)
    with Checkpoint(args.model) as checkpoint:
        setup = models.build_at(args, checkpoint)
        live = LiveModel(setup.task, setup.extra, window=None)
        yield setup, live
        live.store(setup.extra)
        checkpoint.save(setup.model)
