"""The cutting-plane algorithm, with each round's sample scored where its examples are."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from online_tk.dask.tasks import Future, Job, Partition, read_corpus
from online_tk.learners.corpus import Corpus
from online_tk.learners.cutting_plane import CuttingPlaneSVM
from online_tk.training.planes import Cut, Plane, Planes, Sample, joined
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import InputError


def fit(
    client: Any, model: CuttingPlaneSVM, partitions: Any, *, tolerance: float | None = None
) -> CuttingPlaneSVM:
    """A new model with the parameters of `model`, as its `fit` would give for all the partitions.

    Each worker keeps its own copy of the planes' DAG, so a round sends only the newest plane.
    """
    if not isinstance(model, CuttingPlaneSVM):
        raise InputError(f"fit takes a CuttingPlaneSVM, not a {type(model).__name__}: try train")
    model = model.blank()
    with Job(client) as job:
        parts = job.partitions(partitions)
        template = job.share(model)
        corpora = [job.submit(_distinct, template, part) for part in parts]
        labelled = job.gather([job.submit(_labels, corpus) for corpus in corpora])
        labels = [y for part, _ in labelled for y in part]
        weights = np.concatenate([weights for _, weights in labelled])
        starts = np.cumsum([0, *(len(part) for part, _ in labelled)])
        model.fit_remotely(labels, weights, _Scorer(job, template, corpora, starts), tolerance)
    return model


def _distinct(template: Any, partition: Partition) -> Corpus:
    return read_corpus(template, partition).grouped()


def _labels(corpus: Corpus) -> tuple[list[Any], Floats]:
    return corpus.labels, corpus.weights


class _Scorer:
    """Splits a sample among the partitions, whose first examples have the numbers `starts`."""

    def __init__(self, job: Job, template: Future, corpora: list[Future], starts: Ints) -> None:
        self._job = job
        self._template = template
        self._corpora = corpora
        self._starts = starts
        self._replica = job.share(_Replica())
        self._planes: list[Future] = []

    def __call__(self, planes: Sequence[Plane], alphas: Floats, sample: Sample) -> Cut:
        job = self._job
        tasks = []
        self._planes += map(job.share, planes[len(self._planes) :])
        bounds = sample.numbers.searchsorted(self._starts)
        for number, corpus in enumerate(self._corpora):
            own = slice(bounds[number], bounds[number + 1])
            part = Sample(sample.numbers[own], sample.owners[own], sample.shares[own])
            if len(part.numbers):
                futures = self._template, self._replica, corpus, *self._planes
                start = self._starts[number]
                tasks.append(job.submit(_cut, *futures, alphas=alphas, sample=part, start=start))
        cuts = job.gather(tasks)
        job.release(tasks)
        return joined(cuts)


class _Replica:
    """A worker's cache of the planes' DAG. It travels empty, and fills from the planes in order,
    so every copy is laid out alike."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.planes: Planes | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Replica, ()


def _cut(
    template: CuttingPlaneSVM,
    replica: _Replica,
    corpus: Corpus,
    *planes: Plane,
    alphas: Floats,
    sample: Sample,
    start: int,
) -> Cut:
    examples = [corpus.examples[number] for number in (sample.numbers - start).tolist()]
    with replica.lock:
        if replica.planes is None:
            replica.planes = Planes(template.support.kernel, float(template.bias), len(alphas))
        replica.planes.catch_up(planes)
        offsets = np.zeros((len(alphas), len(examples)))
        return replica.planes.cut(alphas, sample, examples, offsets, 1)
