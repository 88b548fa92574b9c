"""Submitting work that reads partitions on the workers: predictions and Gram matrices."""

from __future__ import annotations

import functools
import os
import pickle
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from online_tk.io import read
from online_tk.kernels.base import Kernel, check_kernel
from online_tk.kernels.indexes.base import View
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, brief, check_list, located, require

Future = Any
_METHODS = ("predict", "predict_proba", "decision", "score")


class Job:
    """The tasks of one call. Leaving the `with` block cancels those that are still referred to."""

    def __init__(self, client: Any) -> None:
        if not isinstance(client, require("distributed", "dask").Client):
            raise InputError(f"expected a distributed.Client, found {brief(client)}")
        self._client = client
        self._futures: weakref.WeakSet[Future] = weakref.WeakSet()

    def submit(self, function: Callable[..., Any], *futures: Any, **values: Any) -> Future:
        """Run `function(*results, **values)`. The values are hidden from Dask, which would
        search them for keys."""
        task = functools.partial(function, **values) if values else function
        future = self._client.submit(task, *futures, pure=False)
        self._futures.add(future)
        return future

    def share(self, value: Any) -> Future:
        """Put a copy on the cluster. Unlike a scattered one, it outlives any worker."""
        try:
            data = require("cloudpickle", "dask").dumps(value)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise InputError(f"{brief(value)} cannot be sent to the workers: {error}") from None
        return self.submit(functools.partial(pickle.loads, data))

    def read(self, function: Callable[..., Any], shared: Future, partitions: Any) -> list[Future]:
        """Run `function(shared, xs, ys)` on each partition, which a worker reads."""
        sources = check_list("partitions", partitions, "partitions")
        if not sources:
            raise InputError("there are no partitions")
        for number, source in enumerate(sources):
            if not (callable(source) or isinstance(source, (str, os.PathLike, list, tuple))):
                raise InputError(
                    f"partition {number} must be a path, a function or a list of (x, y) pairs, "
                    f"not {brief(source)}"
                )
            if isinstance(source, str) and source == "-":
                raise InputError("the workers cannot read standard input")
        task = functools.partial(_on_partition, function)
        return [self.submit(task, shared, self.share(s), number=i) for i, s in enumerate(sources)]

    def gather(self, futures: Iterable[Future]) -> list[Any]:
        return self._client.gather(list(futures))

    def __enter__(self) -> Job:
        return self

    def __exit__(self, *exception: object) -> None:
        for future in list(self._futures):
            future.release()


def _on_partition(function: Callable[..., Any], shared: Any, source: Any, number: int) -> Any:
    with located(f"partition {number}"):
        if isinstance(source, (str, os.PathLike)):
            source = read(source)
        pairs = list(source() if callable(source) else source)
        for place, pair in enumerate(pairs):
            if not isinstance(pair, (tuple, list)) or len(pair) != 2:
                raise InputError(f"example {place}: expected (x, y), found {brief(pair)}")
        return function(shared, [x for x, _ in pairs], [y for _, y in pairs])


def predict(client: Any, model: Any, partitions: Any, *, method: str = "predict") -> list[Any]:
    """The model's answers for all the examples of the partitions, in order. Labels are ignored.

    `method` is "predict", "predict_proba", "decision" or "score", for the model's `..._many`.
    """
    offered = [name for name in _METHODS if hasattr(model, f"{name}_many")]
    if method not in offered:
        raise InputError(
            f"{type(model).__name__} has no method {brief(method)} for many examples; "
            f"it has {', '.join(offered) or 'none'}"
        )

    def answers(model: Any, xs: list[Any], ys: list[Any]) -> list[Any]:
        return getattr(model, f"{method}_many")(xs, threads=1)

    with Job(client) as job:
        parts = job.gather(job.read(answers, job.share(model), partitions))
    return [answer for part in parts for answer in part]


def gram(client: Any, kernel: Kernel, partitions: Any, others: Any = None) -> Floats:
    """`kernel.gram` of the examples of `partitions` against those of `others`, or themselves.

    Each pair of partitions is one block, and one task.
    """
    with Job(client) as job:
        shared = job.share(check_kernel(kernel))
        rows = job.read(_views, shared, partitions)
        columns = rows if others is None else job.read(_views, shared, others)
        blocks = {
            (i, j): job.submit(Kernel.gram_of, shared, row, column, threads=1)
            for i, row in enumerate(rows)
            for j, column in enumerate(columns)
            if others is not None or i <= j
        }
        tops, lefts = (
            np.cumsum([0, *job.gather(job.submit(len, views) for views in side)])
            for side in (rows, columns)
        )
        matrix = np.empty((tops[-1], lefts[-1]))
        for i, j in list(blocks):  # The cluster frees each block once it is here.
            matrix[tops[i] : tops[i + 1], lefts[j] : lefts[j + 1]] = blocks.pop((i, j)).result()
    if others is None:
        for i in range(len(matrix)):
            matrix[i, :i] = matrix[:i, i]
    return matrix


def _views(kernel: Kernel, xs: list[Any], ys: list[Any]) -> list[View]:
    return kernel.views(xs)
