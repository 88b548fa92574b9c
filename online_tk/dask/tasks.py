"""Submitting work, and reading partitions on the workers."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from online_tk.io import read
from online_tk.learners.corpus import Corpus
from online_tk.utils.errors import InputError, brief, require

Future = Any


class Partition:
    """A part of a corpus, and its name for messages."""

    def __init__(self, source: Any, number: int) -> None:
        if not (callable(source) or isinstance(source, (str, os.PathLike, list, tuple))):
            raise InputError(
                f"partition {number} must be a path, a function or a list of (x, y) pairs, "
                f"not {brief(source)}"
            )
        if isinstance(source, str) and source == "-":
            raise InputError("the workers cannot read standard input")
        self._source = source
        self._number = number

    def examples(self) -> tuple[list[Any], list[Any]]:
        source = self._source
        if isinstance(source, (str, os.PathLike)):
            source = read(source)
        xs: list[Any] = []
        ys: list[Any] = []
        for pair in source() if callable(source) else source:
            if not isinstance(pair, (tuple, list)) or len(pair) != 2:
                raise InputError(f"example {len(xs)}: expected (x, y), found {brief(pair)}")
            xs.append(pair[0])
            ys.append(pair[1])
        return xs, ys

    @contextlib.contextmanager
    def named(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"partition {self._number}: {error}") from None


class Job:
    """The tasks of one call. Leaving the `with` block cancels them and frees their results."""

    def __init__(self, client: Any) -> None:
        if not isinstance(client, require("distributed", "dask").Client):
            raise InputError(f"expected a distributed.Client, found {brief(client)}")
        self._client = client
        self._futures: dict[str, Future] = {}

    def submit(self, function: Callable[..., Any], *futures: Any, **values: Any) -> Future:
        """Run `function(*results, **values)`. The values are hidden from Dask, which would
        search them for keys."""
        task = functools.partial(function, **values) if values else function
        future = self._client.submit(task, *futures, pure=False)
        self._futures[future.key] = future
        return future

    def share(self, value: Any) -> Future:
        """Put a copy on the cluster. Unlike a scattered one, it outlives any worker."""
        try:
            data = require("cloudpickle", "dask").dumps(value)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise InputError(f"{brief(value)} cannot be sent to the workers: {error}") from None
        return self.submit(_unpickled, data=data)

    def partitions(self, sources: Any) -> list[Future]:
        if isinstance(sources, (str, dict)) or not isinstance(sources, Iterable):
            raise InputError(f"expected a list of partitions, found {brief(sources)}")
        partitions = [Partition(source, number) for number, source in enumerate(sources)]
        if not partitions:
            raise InputError("there are no partitions")
        return [self.share(partition) for partition in partitions]

    def gather(self, futures: list[Future]) -> list[Any]:
        return self._client.gather(futures)

    def release(self, futures: Iterable[Future]) -> None:
        for future in futures:
            self._futures.pop(future.key).release()

    def __enter__(self) -> Job:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release(list(self._futures.values()))


def _unpickled(data: bytes) -> Any:
    return pickle.loads(data)


def read_corpus(template: Any, partition: Partition) -> Corpus:
    with partition.named():
        return template.corpus_of(*partition.examples())
