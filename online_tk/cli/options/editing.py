"""What `correct`, `forget` and `relabel` share: changing a saved model in place."""

from __future__ import annotations

import argparse
import contextlib
import os
from collections.abc import Iterator

from online_tk.cli.options.model import recipe_of
from online_tk.recipes.job import Job
from online_tk.streaming.checkpoint import Checkpoint
from online_tk.streaming.live import LiveModel


@contextlib.contextmanager
def editing(
    args: argparse.Namespace, rejects: str | None = None
) -> Iterator[tuple[Job, LiveModel]]:
    """The model with its windows of recent examples. It is saved only if nothing fails."""
    os.stat(args.model)
    with Checkpoint(args.model) as checkpoint:
        job = Job.at(recipe_of(args), checkpoint)
        live = LiveModel(job.task, job.extra, window=None, rejects=rejects)
        yield job, live
        live.store(job.extra)
        checkpoint.save(job.model)
