"""Training over partitions in rounds: of learning and merging, or of cutting planes."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from online_tk.dask.tasks import Future, Job
from online_tk.learners.classifier import BaseClassifier
from online_tk.learners.corpus import Corpus
from online_tk.learners.cutting_plane import CuttingPlaneSVM
from online_tk.learners.linear import FragmentClassifier
from online_tk.learners.merging import combine
from online_tk.training.cutting_plane import Cut, Plane, Planes, Sample, joined
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, check_count

C = TypeVar("C", bound=BaseClassifier)


def train(client: Any, model: C, partitions: Any, *, rounds: int = 3) -> C:
    """A new classifier: `model` after so many passes over the partitions. `model` is unchanged.

    In each round every partition gets a copy of the model and makes one online pass. The copies
    are then averaged and brought back to the model's budget. Only the first round adds to an
    example's cost, and only its scores calibrate the probabilities.
    """
    if not isinstance(model, BaseClassifier) or isinstance(model, FragmentClassifier):
        raise InputError(
            f"train takes a classifier that can be merged, not a {type(model).__name__}"
        )
    rounds = check_count("rounds", rounds)
    with Job(client) as job:
        template = job.share(model.blank())
        corpora = job.read(BaseClassifier.corpus_of, template, partitions)
        totals = job.gather(job.submit(lambda own: float(own.weights.sum()), c) for c in corpora)
        if not any(totals):
            raise InputError("there is no example to learn from")
        corpora = [corpus for corpus, total in zip(corpora, totals, strict=True) if total]
        factors = [total / sum(totals) for total in totals if total]
        state = job.share(packed(model))
        for number in range(rounds):
            learned = [job.submit(learn, template, state, c, first=not number) for c in corpora]
            state = job.submit(average, template, state, *learned, factors=factors)
        return unpacked(model, state.result())


def packed(model: BaseClassifier) -> bytes:
    """Models travel as bytes, so that no task can change what another one reads."""
    return pickle.dumps(model.state())


def unpacked(template: C, state: bytes) -> C:
    return template.blank().restore(pickle.loads(state))


def learn(template: BaseClassifier, state: bytes, corpus: Corpus, *, first: bool) -> bytes:
    model = unpacked(template, state)
    model.learn_pass(corpus, first=first)
    return packed(model)


def average(template: BaseClassifier, state: bytes, *learned: bytes, factors: list[float]) -> bytes:
    models = [unpacked(template, part) for part in learned]
    return packed(combine(template.blank(), models, factors, unpacked(template, state)))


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
        template, replica = job.share(model), job.share(_Replica())
        corpora = job.read(
            lambda own, *pairs: own.corpus_of(*pairs).grouped(), template, partitions
        )
        labelled = job.gather(job.submit(lambda own: (own.labels, own.weights), c) for c in corpora)
        starts = np.cumsum([0, *(len(labels) for labels, _ in labelled)])
        sent: list[Future] = []

        def score(planes: Sequence[Plane], alphas: Floats, sample: Sample) -> Cut:
            """Each partition scores its own part of the sample."""
            sent.extend(map(job.share, planes[len(sent) :]))
            bounds = pairwise(sample.numbers.searchsorted(starts))
            tasks = []
            for corpus, start, (low, high) in zip(corpora, starts, bounds, strict=False):
                part = Sample._make(column[low:high] for column in sample)
                if low < high:
                    futures = template, replica, corpus, *sent
                    tasks.append(
                        job.submit(_cut, *futures, alphas=alphas, sample=part, start=start)
                    )
            return joined(job.gather(tasks))

        labels = [y for part, _ in labelled for y in part]
        model.fit_remotely(labels, np.concatenate([w for _, w in labelled]), score, tolerance)
    return model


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
            replica.planes = Planes(template.support.kernel, float(template.bias))
        offsets = np.zeros((len(alphas), len(examples)))
        return replica.planes.cut(planes, alphas, sample, examples, offsets, 1)
