"""Holding and shuffling any number of examples in bounded memory."""

from __future__ import annotations

import contextlib
import pickle
import random
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Generic, Self, TypeVar

T = TypeVar("T")

MEMORY = 32 << 20  # The bytes that a spool holds before it writes to the disk.


class Spool(Generic[T]):
    """Takes any number of items, and then gives them back once: with a `seed`, in a random order.

    What does not fit in `MEMORY` goes to a temporary file that has no name, a shuffled part at a
    time. Drawing each next item from a part in proportion to what it has left makes every order
    equally likely.

    >>> with Spool(seed=0) as spool:
    ...     for letter in "abcd":
    ...         spool.add(letter)
    ...     list(spool)
    ['c', 'a', 'b', 'd']
    """

    def __init__(self, seed: int | None = None) -> None:
        self._random = None if seed is None else random.Random(seed)
        self._held: list[bytes] = []
        self._size = 0
        self._length = 0
        self._file: IO[bytes] | None = None
        self._offsets: list[int] = []  # Of each part's next item.
        self._left: list[int] = []  # How many items each part has.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._file is not None:
            with contextlib.suppress(OSError):  # A write that has failed would fail again.
                self._file.close()

    def __len__(self) -> int:
        return self._length

    @property
    def is_in_memory(self) -> bool:
        """Whether one more item can be added with no use of the disk."""
        return self._file is None and self._size < MEMORY

    def add(self, item: T) -> None:
        if self._size >= MEMORY:
            self._write()
        self._held.append(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))
        self._size += len(self._held[-1])
        self._length += 1

    def _take(self) -> list[bytes]:
        held, self._held, self._size = self._held, [], 0
        if self._random is not None:
            self._random.shuffle(held)
        return held

    def _write(self) -> None:
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._offsets.append(self._file.tell())
            self._left.append(len(self._held))
            self._file.writelines(self._take())
            self._file.flush()
        except OSError as error:
            cause = f"cannot hold the examples ({error.strerror}): TMPDIR names another folder"
            raise OSError(error.errno, cause, tempfile.gettempdir()) from None

    def __iter__(self) -> Iterator[T]:
        if self._file is None:
            yield from map(pickle.loads, self._take())
            return
        self._write()
        parts = range(len(self._left))
        for _ in range(self._length):
            if self._random is None:
                part = next(part for part in parts if self._left[part])
            else:
                (part,) = self._random.choices(parts, self._left)
            self._file.seek(self._offsets[part])
            item = pickle.load(self._file)
            self._offsets[part] = self._file.tell()
            self._left[part] -= 1
            yield item


def shuffled(items: Iterable[T], seed: int) -> Iterator[T]:
    with Spool[T](seed) as spool:
        for item in items:
            spool.add(item)
        yield from spool
