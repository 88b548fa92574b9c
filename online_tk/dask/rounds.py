"""Training over partitions, by rounds of learning and merging."""

from __future__ import annotations

import pickle
from typing import Any, TypeVar

from online_tk.dask.tasks import Job, read_corpus
from online_tk.learners.classifier import BaseClassifier
from online_tk.learners.corpus import Corpus
from online_tk.learners.linear import FragmentClassifier
from online_tk.learners.merging import combine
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
        parts = job.partitions(partitions)
        template = job.share(model.blank())
        corpora = [job.submit(read_corpus, template, part) for part in parts]
        totals = job.gather([job.submit(_total, corpus) for corpus in corpora])
        if not any(totals):
            raise InputError("there is no example to learn from")
        corpora = [corpus for corpus, total in zip(corpora, totals, strict=True) if total]
        factors = [total / sum(totals) for total in totals if total]
        state = job.share(packed(model))
        for number in range(rounds):
            learned = [job.submit(learn, template, state, c, first=not number) for c in corpora]
            spent = [state, *learned]
            state = job.submit(average, template, *spent, factors=factors)
            job.release(spent)
        return unpacked(model, state.result())


def packed(model: BaseClassifier) -> bytes:
    """Models travel as bytes, so that no task can change what another one reads."""
    return pickle.dumps(model.state())


def unpacked(template: C, state: bytes) -> C:
    return template.blank().restore(pickle.loads(state))


def _total(corpus: Corpus) -> float:
    return float(corpus.weights.sum())


def learn(template: BaseClassifier, state: bytes, corpus: Corpus, *, first: bool) -> bytes:
    model = unpacked(template, state)
    model.learn_pass(corpus, first=first)
    return packed(model)


def average(template: BaseClassifier, state: bytes, *learned: bytes, factors: list[float]) -> bytes:
    models = [unpacked(template, part) for part in learned]
    return packed(combine(template.blank(), models, factors, unpacked(template, state)))
