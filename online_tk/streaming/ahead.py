"""Parsing and encoding a file's next examples while the model learns the present ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from online_tk.learners.base import Learner
from online_tk.learners.preparation import steps_of
from online_tk.learners.recommended import encode_ahead, has_encoder
from online_tk.streaming.batches import BATCH
from online_tk.streaming.examples import Example
from online_tk.trees import SpacyParser


def read_ahead(model: Learner, examples: Iterable[Example]) -> Iterator[Example]:
    """The same examples, with another thread one batch ahead. Not for a pipe, where it would wait.

    Only a parser or an encoder is worth the thread: other reading holds Python's lock throughout.
    """
    rest = iter(examples)
    first = list(islice(rest, 1))  # This settles the model's preparation.
    steps = steps_of(getattr(model, "prepare", None))
    if not (has_encoder(model) or any(isinstance(step, SpacyParser) for step in steps)):
        yield from first
        yield from rest
        return

    def next_batch(start: list[Example]) -> list[Example]:
        batch = start + list(islice(rest, BATCH - len(start)))
        encode_ahead(model, [example.x for example in batch])
        return batch

    with ThreadPoolExecutor(1) as pool:
        batch = next_batch(first)
        while batch:
            coming = pool.submit(next_batch, [])
            yield from batch
            batch = coming.result()
