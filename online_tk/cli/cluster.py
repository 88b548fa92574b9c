"""`learn --scheduler`: training on a Dask cluster, whose workers read the files themselves."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from online_tk.cli.display.progress import progress
from online_tk.cli.examples import NO_LABEL
from online_tk.cli.models import Setup
from online_tk.cli.options.inputs import placed, with_example
from online_tk.cli.rejects import BadRecords
from online_tk.cli.tasks import one_label
from online_tk.errors import InputError, require
from online_tk.io import sources
from online_tk.io.formats.base import Options
from online_tk.io.reading import records
from online_tk.io.records import Record
from online_tk.learners import CuttingPlaneSVM


@dataclass(frozen=True)
class Partition:
    """Every `step`-th record of a file, from number `first` on. Calling it gives the good ones."""

    path: str
    format: str | None
    encoding: str | None
    options: Options
    first: int = 0
    step: int = 1

    def __call__(self) -> Iterator[tuple[Any, Any]]:
        return ((record.x, record.y) for record in self._records() if record.error is None)

    def survey(self, stop: bool) -> tuple[int, list[Record]]:
        """The number of good records, and the bad ones; with `stop`, up to the first of those."""
        good, bad = 0, []
        for record in self._records():
            if record.error is None:
                good += 1
                continue
            bad.append(record)
            if stop:
                break
        return good, bad

    def _records(self) -> Iterator[Record]:
        found = records(self.path, format=self.format, encoding=self.encoding, options=self.options)
        for record in islice(found, self.first, None, self.step):
            record = with_example(self.path, record)
            try:
                if record.error is None and record.y is None:
                    raise InputError(NO_LABEL)
                yield record._replace(y=one_label(record.y))
            except InputError as error:
                yield record._replace(x=None, error=placed(self.path, record, error))


def train(args: argparse.Namespace, setup: Setup, bad: BadRecords) -> int:
    """Replace the model with one that the cluster has trained. Give the number of examples."""
    distributed = require("distributed", "dask")
    from online_tk import dask

    if args.batch and (args.resume or not isinstance(setup.model, CuttingPlaneSVM)):
        raise InputError("on a cluster, a batch is solved only by a new --learner cutting-plane")
    if args.shuffle:
        raise InputError("--shuffle does not apply with --scheduler")
    if not all(path != "-" and os.path.isfile(path) for path in args.files):
        raise InputError("--scheduler needs files that the workers can open, not a pipe")
    # The first example settles the model's preparation, which the workers then apply.
    any(record.x for batch in setup.batches(args.files) for record in batch.records)
    try:
        client = distributed.Client(args.scheduler, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler {args.scheduler}: {error}") from None
    with client, progress("learning") as update:
        workers = len(client.nthreads())
        if not workers:
            raise InputError(f"the scheduler at {args.scheduler} has no workers")
        parts = _partitions(args, setup, workers)
        update(None, lambda: f"{len(parts):,} partitions on {workers:,} workers")
        surveys = client.gather(client.map(Partition.survey, parts, stop=not bad.skips, pure=False))
        for _, faulty in surveys:
            for record in faulty:
                bad(record.raw, record.error)
        parts = [part for part, (good, _) in zip(parts, surveys, strict=True) if good]
        if not parts:
            return 0
        if args.batch:
            setup.model = dask.fit(client, setup.model, parts, tolerance=args.tolerance)
        else:
            rounds = {} if args.epochs is None else {"rounds": args.epochs}
            setup.model = dask.train(client, setup.model, parts, **rounds)
    return sum(good for good, _ in surveys)


def _partitions(args: argparse.Namespace, setup: Setup, workers: int) -> list[Partition]:
    """One for each file, or more if some workers would otherwise have none."""
    step, parts = max(1, workers // len(args.files)), []
    for path in map(os.path.abspath, args.files):
        options = setup.options(next(sources.chunks(path), b""))
        parts += [
            Partition(path, args.format, args.encoding, options, i, step) for i in range(step)
        ]
    return parts
