"""Training on files that the workers read themselves, with each bad record accounted for."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from online_tk.io.folders import File
from online_tk.io.spool import shuffled
from online_tk.streaming.batches import read_batches
from online_tk.streaming.examples import labelled
from online_tk.streaming.labels import Labels
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.tasks import Classification
from online_tk.utils.errors import InputError


@dataclass(frozen=True)
class Partition:
    """Every `step`-th record of each file, from number `first` on. Calling it gives the good ones.

    With a `seed`, they come in a random order.
    """

    files: Sequence[File]
    encoding: str | None
    labels: Labels
    seed: int | None = None
    first: int = 0
    step: int = 1

    def __call__(self) -> Iterator[tuple[Any, Any]]:
        pairs = self._pairs(lambda raw, error: None)
        return pairs if self.seed is None else shuffled(pairs, self.seed)

    def survey(self, stop: bool) -> tuple[int, list[tuple[str, InputError]]]:
        """The number of good records, and the bad ones; with `stop`, only the first of those."""
        bad = []

        def note(raw: str, error: InputError) -> None:
            bad.append((raw, error))
            if stop:
                raise _Stopped

        with contextlib.suppress(_Stopped):
            return sum(1 for _ in self._pairs(note)), bad
        return 0, bad

    def _pairs(self, rejects: Any) -> Iterator[tuple[Any, Any]]:
        for file in self.files:
            turns = itertools.cycle([turn == self.first for turn in range(self.step)])
            batches = (
                batch._replace(records=list(itertools.compress(batch.records, turns)))
                for batch in read_batches([file], file.options, encoding=self.encoding)
            )
            for example in labelled(Classification(None, self.labels), batches, rejects):
                yield example.x, example.y


class _Stopped(Exception):
    pass


def spread(client: Any, whole: Partition, rejects: Rejects) -> tuple[list[Partition], int]:
    """Partitions for the workers, and the number of good records. The bad ones go to `rejects`.

    Files are split if workers would be idle, or if each worker needs some of every file.
    """
    if not (workers := len(client.nthreads())):
        raise InputError(f"the scheduler at {client.scheduler.address} has no workers")
    groups = [[file] for file in whole.files] if whole.seed is None else [list(whole.files)]
    step = max(1, workers // len(groups))
    parts = [replace(whole, files=own, first=i, step=step) for own in groups for i in range(step)]
    found = client.gather(client.map(Partition.survey, parts, stop=not rejects.skips, pure=False))
    for _, bad in found:
        for raw, error in bad:
            rejects(raw, error)
    counts = [good for good, _ in found]
    return list(itertools.compress(parts, counts)), sum(counts)
