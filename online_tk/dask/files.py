"""Training on files that the workers read themselves, with each bad record accounted for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from online_tk.io.formats.base import Options
from online_tk.io.reading import records
from online_tk.io.records import Record
from online_tk.streaming.batches import placed, with_example
from online_tk.streaming.labels import Labels
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.tasks.classification import one_label
from online_tk.utils.errors import InputError


@dataclass(frozen=True)
class Partition:
    """Every `step`-th record of a file, from number `first` on. Calling it gives the good ones."""

    path: str
    format: str | None
    encoding: str | None
    options: Options
    first: int = 0
    step: int = 1
    labels: Labels = field(default_factory=Labels)

    def __call__(self) -> Iterator[tuple[Any, Any]]:
        return ((record.x, record.y) for record in self._records() if record.error is None)

    def survey(self, stop: bool) -> tuple[int, list[Record]]:
        """The number of good records, and the bad ones; with `stop`, up to the first of those."""
        good = 0
        bad = []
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
                    if record.no_label is None:
                        continue
                    raise InputError(record.no_label)
                if record.error is not None:
                    yield record
                    continue
                yield record._replace(y=self.labels.check(one_label(record.y)))
            except InputError as error:
                yield record._replace(x=None, error=placed(self.path, record, error))


def survey(client: Any, parts: Sequence[Partition], rejects: Rejects) -> list[int]:
    """The number of good records in each partition. The bad ones go to `rejects`."""
    futures = client.map(Partition.survey, parts, stop=not rejects.skips, pure=False)
    counts = []
    for good, bad in client.gather(futures):
        counts.append(good)
        for record in bad:
            rejects(record.raw, record.error)
    return counts
