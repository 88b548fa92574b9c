"""The cutting-plane algorithm, with each round's sample scored where its examples are."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.dask.tasks import Future, Job, Partition, read_corpus
from online_tk.errors import InputError
from online_tk.learners.assembly import blank, fill, svm_table
from online_tk.learners.corpus import Corpus, enrol
from online_tk.learners.cutting_plane import CuttingPlaneSVM, widen_costs
from online_tk.learners.cutting_plane_cuts import Cut, Plane, Planes, Sample, joined
from online_tk.learners.cutting_plane_solver import solve
from online_tk.threads import thread_count


def fit(
    client: Any, model: CuttingPlaneSVM, partitions: Any, *, tolerance: float | None = None
) -> CuttingPlaneSVM:
    """A new model with the parameters of `model`, as its `fit` would give for all the partitions.

    Each worker keeps its own copy of the planes' DAG, so a round sends only the newest plane.
    """
    if not isinstance(model, CuttingPlaneSVM):
        raise InputError(f"fit takes a CuttingPlaneSVM, not a {type(model).__name__}: try train")
    tolerance, model = model._tolerance(tolerance), blank(model)
    with Job(client) as job:
        parts, template = job.partitions(partitions), job.share(model)
        corpora = [job.submit(_distinct, template, part) for part in parts]
        labelled = job.gather([job.submit(_labels, corpus) for corpus in corpora])
        weights = np.concatenate([weights for _, weights in labelled])
        if not len(weights):
            raise InputError("there is no example to learn from")
        model._seen = round(weights.sum())
        owners, weights = enrol(model, [y for labels, _ in labelled for y in labels], weights)
        starts = np.cumsum([0, *(len(labels) for labels, _ in labelled)])
        scorer = _Scorer(job, template, corpora, starts)
        outcome = solve(model, owners, model.C * weights, scorer, tolerance, thread_count(None))
    examples = outcome.examples
    table = svm_table(outcome.views, owners[examples], model.C * weights[examples], outcome.weights)
    widen_costs(table)
    fill(model, table)
    model.convergence = outcome.convergence
    return model


def _distinct(template: Any, partition: Partition) -> Corpus:
    return read_corpus(template, partition).grouped()


def _labels(corpus: Corpus) -> tuple[list[Any], Floats]:
    return corpus.labels, corpus.weights


class _Scorer:
    """Splits a sample among the partitions, whose first examples have the numbers `starts`."""

    def __init__(self, job: Job, template: Future, corpora: list[Future], starts: Ints) -> None:
        self._job, self._template, self._corpora, self._starts = job, template, corpora, starts
        self._replica = job.share(_Replica())
        self._planes: list[Future] = []

    def __call__(self, planes: Sequence[Plane], alphas: Floats, sample: Sample) -> Cut:
        job, tasks = self._job, []
        self._planes += map(job.share, planes[len(self._planes) :])
        bounds = sample.examples.searchsorted(self._starts)
        for number, corpus in enumerate(self._corpora):
            own = slice(bounds[number], bounds[number + 1])
            part = Sample(sample.examples[own], sample.owners[own], sample.shares[own])
            if len(part.examples):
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
    views = [corpus.views[number] for number in (sample.examples - start).tolist()]
    with replica.lock:
        if replica.planes is None:
            replica.planes = Planes(template._kernel, template._supports.bias, len(alphas))
        replica.planes.catch_up(planes)
        return replica.planes.cut(alphas, sample, views, np.zeros((len(alphas), len(views))), 1)
