"""What the learners with labels share: those with one class for each example, or any number."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from river import base

from online_tk.engines.base import RECENT
from online_tk.engines.coding import NO_CLASS
from online_tk.engines.labels import ClassCoding, ClassWeight, Labels
from online_tk.engines.multi_label import LabelCoding
from online_tk.features.reader import Reading
from online_tk.learners.base import Recipe, Supervised
from online_tk.learners.corpus import Corpus, checked_corpus
from online_tk.learners.parameters import estimator
from online_tk.utils.arrays import Floats

_MAX_VOTES = 100  # Only the latest copies of an example have a say in its label.


class Labelled(Supervised):
    @property
    def classes(self) -> list[Any]:
        """The labels seen so far, in order of arrival, which is that of the model's outputs."""
        return list(self.coding.labels)

    def decision_one(self, x: Any) -> dict[Any, float]:
        """The score of each label seen so far."""
        return self._answer(x, Labels.by_label)

    def relabel(self, changes: Mapping[Any, Any]) -> None:
        """Rename classes, from each key to its value. All the changes happen at once.

        Classes that get the same label are merged, and None drops a class. Renaming changes no
        score.
        """
        self._change(self._relabel, changes, steps=RECENT)

    def _relabel(self, changes: Mapping[Any, Any]) -> bool:
        """The examples of a class that is dropped go with it."""
        entries = self.held.entries()
        outputs = self.coding.relabel(changes)
        for entry in entries:
            truth = self.coding.renumbered(entry.truth, outputs)
            if truth == NO_CLASS != entry.truth:
                self.engine.withdraw(entry.number)
                self.engine.remove(entry.number)
                self.held.remove(entry.number)
            else:
                self.held.put(entry._replace(truth=truth))
        if outputs != list(range(len(outputs))):
            self.engine.renumber(outputs)
            if self.drift is not None:
                self.drift.renumber(outputs)
        self.engine.retune("labels")
        return True


class BaseClassifier(Labelled, base.MiniBatchClassifier):
    """A learner with a score for each class. Its coding is a `ClassCoding`.

    Its recipe may have `votes_from`: the copies of an example, from that number on, vote on its
    label. With `weighs_answers`, class weights bear on the answers as well as on the updates.
    """

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn a list of examples or a DataFrame, with the same result as one at a time.

        Texts are parsed and encoded in batches. `w` is one weight, or one for each example. If an
        example is refused, none is learned.
        """
        examples = self.reader.examples(X)
        corpus = checked_corpus(examples, y, w if isinstance(w, Iterable) else [w] * len(examples))
        self._learn_all(zip(corpus.examples, corpus.labels, corpus.weights.tolist(), strict=True))

    def corpus_of(self, xs: Any, ys: Any, w: Any = None) -> Corpus:
        """Check and prepare examples, their labels and their weights. The model is not changed."""
        return checked_corpus(self.reader.examples(xs), ys, w)

    def learn_pass(self, corpus: Corpus, *, first: bool) -> None:
        """One online pass. Only the first counts the examples and adds to their costs."""
        examples, labels, weights = corpus if first else corpus.grouped()
        for example, label, w in zip(examples, labels, weights.tolist(), strict=True):
            self.learn_example(example, label, w, not first)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """The calibrated probability of each label seen so far."""
        return self._answer(x, ClassCoding.chances)

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """The most probable label, or None before any learning."""
        return self._answer(x, ClassCoding.most_probable)

    def decision_many(self, X: Any, *, threads: int | None = None) -> Any:
        """`decision_one` for many: a list for a list, a DataFrame for a DataFrame.

        A kernel's passes run on every core, unless `threads` says how many.
        """
        return self._answer_many(X, threads, Labels.by_label, "DataFrame")

    def predict_proba_many(self, X: Any, *, threads: int | None = None) -> Any:
        """`predict_proba_one` for many: a list for a list, a DataFrame for a DataFrame."""
        return self._answer_many(X, threads, ClassCoding.chances, "DataFrame")

    def predict_many(self, X: Any, *, threads: int | None = None) -> Any:
        """`predict_one` for many: a list for a list, a Series for a DataFrame."""
        return self._answer_many(X, threads, ClassCoding.most_probable, "Series")

    def _decided(self, reading: Reading, scores: Floats) -> Floats:
        if not len(scores):
            return scores
        if self.coding.class_weight is not None and self.recipe.get("weighs_answers"):
            scores = self.coding.weighted(scores)
        if (since := self.recipe.get("votes_from")) is not None and self.held.has_copies:
            votes = self._votes(reading, since)
            if len(votes) > 1:
                return self.coding.voted(scores, votes)
        return scores

    def _votes(self, reading: Reading, since: int) -> dict[int, float]:
        votes: dict[int, float] = defaultdict(float)
        half_life = getattr(self, "half_life", None)
        copies = self.held.recent_copies(self.reader.identity(reading), since)
        for entry in itertools.islice(copies, _MAX_VOTES):
            outdated = self.drift is not None and self.drift.is_outdated(entry.number, entry.truth)
            if entry.weight and entry.truth != NO_CLASS and not outdated:
                votes[entry.truth] += entry.weight * self.held.lesson(entry).faded(half_life)
        return votes

    @property
    def _multiclass(self) -> bool:
        return True


@estimator
class Weighted(BaseClassifier):
    class_weight: ClassWeight = None

    def new_recipe(self) -> Recipe:
        return super().new_recipe() | {"weighs_answers": True}

    def _reconfigure(self, name: str, value: Any) -> None:
        with self.lock:
            super()._reconfigure(name, value)
            if name == "class_weight":
                self.recipe = self.recipe | {"weighs_answers": True}


class BaseMultiLabel(Labelled, base.MultiLabelClassifier):
    """A learner with a score for each label, which applies above 0. It has a `LabelCoding`."""

    def predict_one(self, x: Any, **kwargs: Any) -> dict[Any, bool]:
        """Whether each label seen so far applies."""
        return self._answer(x, LabelCoding.applying)

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, dict[bool, float]]:
        """For each label seen so far, the calibrated probabilities of False and True."""
        return self._answer(x, type(self.coding).both_chances)

    def predict_many(self, X: Any, *, threads: int | None = None) -> Any:
        """`predict_one` on every core: a list for a list, a DataFrame for a DataFrame."""
        return self._answer_many(X, threads, LabelCoding.applying, "DataFrame")
