"""Predictions and Gram matrices, a partition at a time."""

from __future__ import annotations

from typing import Any

import numpy as np

from online_tk.dask.tasks import Job, Partition
from online_tk.kernels.base import Kernel, check_kernel
from online_tk.kernels.indexes.base import View
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, brief

_METHODS = ("predict", "predict_proba", "decision", "score")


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
    with Job(client) as job:
        parts, shared = job.partitions(partitions), job.share(model)
        answers = job.gather([job.submit(_answer, shared, part, method=method) for part in parts])
    return [answer for part in answers for answer in part]


def _answer(model: Any, partition: Partition, method: str) -> list[Any]:
    with partition.named():
        return getattr(model, f"{method}_many")(partition.examples()[0], threads=1)


def gram(client: Any, kernel: Kernel, partitions: Any, others: Any = None) -> Floats:
    """`kernel.gram` of the examples of `partitions` against those of `others`, or themselves.

    Each pair of partitions is one block, and one task.
    """
    with Job(client) as job:
        shared = job.share(check_kernel(kernel))
        rows = columns = [job.submit(_views, shared, part) for part in job.partitions(partitions)]
        if others is not None:
            columns = [job.submit(_views, shared, part) for part in job.partitions(others)]
        blocks = {
            (i, j): job.submit(_block, shared, row, column)
            for i, row in enumerate(rows)
            for j, column in enumerate(columns)
            if others is not None or i <= j
        }
        tops, lefts = (
            np.cumsum([0, *job.gather([job.submit(len, views) for views in side])])
            for side in (rows, columns)
        )
        matrix = np.empty((tops[-1], lefts[-1]))
        for (i, j), block in blocks.items():
            matrix[tops[i] : tops[i + 1], lefts[j] : lefts[j + 1]] = block.result()
            job.release([block])
    if others is None:
        for i in range(len(matrix)):
            matrix[i, :i] = matrix[:i, i]
    return matrix


def _views(kernel: Kernel, partition: Partition) -> list[View]:
    with partition.named():
        return kernel.views(partition.examples()[0])


def _block(kernel: Kernel, rows: list[View], columns: list[View]) -> Floats:
    return kernel.gram_of(rows, columns, 1)
