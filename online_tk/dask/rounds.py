"""Training over partitions, by rounds of learning and merging."""

from __future__ import annotations

import pickle
from typing import Any, TypeVar

from online_tk.dask.tasks import Job, read_corpus
from online_tk.errors import InputError, check_count
from online_tk.learners.assembly import blank, fill
from online_tk.learners.classifier import KernelClassifier
from online_tk.learners.corpus import Corpus
from online_tk.learners.epochs import learn_pass
from online_tk.learners.merge import Part, combine, part_of

C = TypeVar("C", bound=KernelClassifier)


def train(client: Any, model: C, partitions: Any, *, rounds: int = 3) -> C:
    """A new classifier: `model` after so many passes over the partitions. `model` is unchanged.

    In each round every partition gets a copy of the model and makes one online pass. The copies
    are then averaged and brought back to the model's budget. Only the first round adds to an
    example's cost, and only its scores calibrate the probabilities.
    """
    if not isinstance(model, KernelClassifier):
        raise InputError(f"train takes a kernel classifier, not a {type(model).__name__}")
    rounds = check_count("rounds", rounds)
    with Job(client) as job:
        parts, template = job.partitions(partitions), job.share(blank(model))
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


def packed(model: KernelClassifier) -> bytes:
    """Models travel as bytes, so that no task can change what another one reads."""
    with model._supports.lock:
        return pickle.dumps(model._state())


def unpacked(template: C, state: bytes) -> C:
    model = blank(template)
    model._restore(pickle.loads(state))
    return model


def _total(corpus: Corpus) -> float:
    return float(corpus.weights.sum())


def learn(template: KernelClassifier, state: bytes, corpus: Corpus, *, first: bool) -> bytes:
    model = unpacked(template, state)
    learn_pass(model, corpus, first=first)
    return pickle.dumps(part_of(model))


def average(template: Any, state: bytes, *learned: bytes, factors: list[float]) -> bytes:
    parts: list[Part] = [pickle.loads(part) for part in learned]
    model, before, copies = blank(template), pickle.loads(state), len(parts) - 1
    table = combine(model, parts, factors)
    # Every part has counted what the model had seen before the round.
    model._seen -= copies * before["seen"]
    table.columns["arrived"] -= copies * before["seen"]
    for number, count in enumerate(before["classes"]["counts"]):
        model._classes.counts[number] -= copies * count
    fill(model, table, 1)
    return packed(model)
