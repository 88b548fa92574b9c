"""The recommended classifier."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from online_tk.engines.machine.drift import Detector
from online_tk.engines.machine.example import UNKNOWN, Example
from online_tk.engines.machine.pictures import trees_in
from online_tk.engines.machine.support_set import SupportView
from online_tk.features.content import Content, content_of, flat_tree, is_flat
from online_tk.features.encoder import SentenceEncoder
from online_tk.features.rarity import Vector
from online_tk.features.sentence_vectors import SentenceVectors
from online_tk.features.sentences import Sentences
from online_tk.fragments.explainer import Explainer, Query
from online_tk.fragments.hashed import explain_table
from online_tk.kernels.base import Kernel, view_of
from online_tk.kernels.cosine import HashedCosine, has_tag, tagged
from online_tk.kernels.tree import PTK
from online_tk.kernels.vector import Polynomial
from online_tk.learners.base import Learner
from online_tk.learners.blend import BaseBlend
from online_tk.learners.classes import ClassWeight
from online_tk.learners.classifier import BaseClassifier
from online_tk.learners.kernel_learner import DEFAULT_BUDGET, KernelLearner
from online_tk.learners.neighbors import Neighbor
from online_tk.learners.novelty import NoveltyDetector
from online_tk.learners.preparation import Preparation, steps_of
from online_tk.learners.svm import OnlineSVM
from online_tk.learners.table_learner import TableLearner
from online_tk.learners.table_svm import CountingTableSVM, TableSVM
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError

# The tree-kernel member sees no larger tree, no more words of a text that has no parse, and no
# more features. So its time for an example is bounded, and a large one costs only linear time.
MAX_NODES = 500
MAX_WORDS = 40
MAX_FEATURES = 1024

_MEMBERS = "the table", "the tree kernel", "the sentence vectors"


def tree_kernel() -> Kernel:
    return HashedCosine() * (0.5 * PTK(leaf_weight=5.0, on="tree") + 0.5)


def sentence_kernel() -> Kernel:
    """((1 + cosine) / 2)³, for vectors of length 1."""
    return Polynomial(3, gamma=0.5, coef0=0.5)


@dataclass(eq=False, slots=True)
class Reading:
    """What the members need of an example, apart from the weights of its features."""

    content: Content
    tree: Tree | None  # For the tree kernel.
    sentence: bytes | None = None


def reading_of(x: Any) -> Reading:
    content = content_of(x)
    if content.tree is None:
        return Reading(content, flat_tree(content, MAX_WORDS))
    return Reading(content, content.tree if len(content.tree) <= MAX_NODES else None)


class _Encoding(Preparation):
    """A preparation that adds sentence vectors, a batch at a time where it can."""

    def __init__(self, prepare: Any, sentences: Sentences, keep_text: bool) -> None:
        super().__init__(prepare, reading_of, keep_text)
        self.sentences = sentences

    def example(self, x: Any) -> Example:
        return self._encoded([super().example(x)])[0]

    def examples(self, xs: Any) -> list[Example]:
        return self._encoded(super().examples(xs))

    def clear(self) -> None:
        super().clear()
        self.sentences.clear()

    def _encoded(self, examples: list[Example]) -> list[Example]:
        readings: list[Any] = [example.view for example in examples]
        if readings := [reading for reading in readings if reading.sentence is None]:
            vectors = self.sentences.vectors([reading.content for reading in readings])
            for reading, vector in zip(readings, vectors, strict=True):
                reading.sentence = vector
        return examples


class Classifier(BaseBlend):
    """The recommended classifier for texts and trees. It needs no tuning.

    It is a `Blend` of a `TableSVM`, which is its long memory; an `OnlineSVM` that multiplies the
    cosine of the same features by a partial-tree kernel; with an `encoder`, an `OnlineSVM` on
    sentence vectors; and naive Bayes on the table's features. Its `weights` are in that order.

    `x` is raw text, a tree, bracketed text, or a dict with `text`, `tree` or both. Text that has no
    parse counts as a flat tree of its words. A tree of more than 500 nodes is too dear for the tree
    kernel, and is judged by its features alone. An empty text gets no label.

    Parameters
    ----------
    encoder
        A folder or a Hugging Face name of a sentence encoder in ONNX form, such as
        "Xenova/all-MiniLM-L6-v2"; a `SentenceEncoder`; or whatever `SentenceVectors` takes.
    budget
        The most examples that each kernel SVM keeps. None keeps every support.
    class_weight, half_life, drift_detector, prepare, seed, keep_text
        As for `OnlineSVM`. To parse raw text, give `prepare=trees.SpacyParser()`.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.Classifier()
    >>> model.learn_one("My card has not arrived", "card")
    >>> model.learn_one("What is the exchange rate?", "rates")
    >>> model.predict_one("When will my cards arrive?")
    'card'
    """

    _FIXED = frozenset({"encoder"})

    def __init__(
        self,
        *,
        encoder: Any = None,
        budget: int | None = DEFAULT_BUDGET,
        class_weight: ClassWeight = None,
        half_life: float | None = None,
        drift_detector: Detector | None = None,
        prepare: Any = None,
        seed: int | None = None,
        keep_text: bool = True,
    ) -> None:
        shared: dict[str, Any] = {
            "class_weight": class_weight,
            "half_life": half_life,
            "drift_detector": drift_detector,
            "seed": seed,
        }
        self._table = CountingTableSVM(**shared)
        self._kernel = tree_kernel()
        self._svm = OnlineSVM(self._kernel, budget=budget, **shared)
        models: list[BaseClassifier] = [self._table, self._svm]
        if isinstance(encoder, (str, os.PathLike)):
            encoder = SentenceEncoder(encoder)
        if encoder is None:
            preparation = Preparation(prepare, reading_of, keep_text)
        else:
            preparation = _Encoding(prepare, Sentences(encoder), keep_text)
            models.append(OnlineSVM(sentence_kernel(), budget=budget, **shared))
        self.encoder = encoder
        self.budget = budget
        self.half_life = half_life
        self.drift_detector = drift_detector
        self.prepare = prepare
        self.seed = seed
        self.keep_text = keep_text
        super().__init__(models, len(models) + 1, preparation, class_weight)
        self._seen_as: tuple[Vector, list[Any], Floats] | None = None

    @property
    def support(self) -> SupportView:
        """The supports of the tree-kernel member and their weights, read-only."""
        return _Support(self)

    def top_fragments(
        self, label: Any = None, n: int = 10, *, against: bool = False
    ) -> list[tuple[Tree, float]]:
        """The words and fragments with the greatest weight in the table, as for `TableSVM`."""
        return self._table.top_fragments(label, n, against=against)

    def linearize(self, n_fragments: int = 20_000) -> TableSVM:
        """The table alone, with this one's `prepare`, cut down to its heaviest rows."""
        small = self._table.linearize(n_fragments)
        small.mutate({"prepare": self.prepare, "keep_text": self.keep_text})
        return small

    def _views(self, reading: Reading) -> tuple[list[Any], Floats]:
        """Each member's view, and the scores of naive Bayes. They hold until the table changes."""
        vector, _ = self._table._weighed(reading.content)
        if self._seen_as is None or self._seen_as[0] is not vector:
            features = tagged(vector.heaviest(MAX_FEATURES), reading.content.fingerprint())
            x = {"features": features, "tree": reading.tree}
            views = [reading.content, view_of(self._kernel, x)]
            if self.encoder is not None:
                sentence = reading.sentence
                views.append(
                    sentence and np.frombuffer(sentence, np.float32).astype("<f8").tobytes()
                )
            self._seen_as = vector, views, self._table._table.bayes_scores(vector)
        return self._seen_as[1:]

    def _examples(self, example: Example) -> list[Example]:
        reading: Any = example.view
        return [Example(view, example.origin) for view in self._views(reading)[0]]

    def _rows(self, view: Reading, scores: list[Floats]) -> Floats:
        return self._stacked(view, [*scores, self._views(view)[1]])

    def _stacked(self, reading: Reading, scores: list[Floats]) -> Floats:
        """Every member learns every example, so all have the same classes."""
        return np.zeros((len(scores), 0)) if reading.content.is_empty else np.array(scores)

    def _explain(self, why: Explainer, query: Query) -> None:
        super()._explain(why, query)
        reading: Any = query.view
        vector, _ = self._table._weighed(reading.content)
        added = self._table._table.bayes_contributions(vector)
        own = query._replace(weight=query.weight * self.weights[-1], name="naive Bayes")
        scores = self._views(reading)[1]
        explain_table(why, own, reading.content, vector.keys, added, scores, self.classes)

    def _query_for(self, number: int, query: Query) -> Query:
        reading: Any = query.view
        own = super()._query_for(number, query)
        return own._replace(name=_MEMBERS[number], content=reading.content)

    def _scores_of_many(self, views: list[Any], threads: int | None) -> list[Floats]:
        seen = [(*self._views(view), self._table._scores(view.content)) for view in views]
        columns = [
            model._scores_of_many([own[number] for own, _, _ in seen], threads)
            for number, model in enumerate(self._models[1:], 1)
        ]
        return [
            self._mixture.weights @ self._stacked(view, [table, *kernels, bayes])
            for view, (_, bayes, table), *kernels in zip(views, seen, *columns, strict=True)
        ]

    def _step(self, example: Any, y: Any, w: float, again: bool = False) -> None:
        with self._lock:
            super()._step(example, y, w, again)
            if self._table._journal_is_heavy(example.view.content):
                self._journal = None

    def _forget(self, example: Example) -> bool:
        """The members' views of a text vary, with its features' rarity and with rounding."""
        self._seen_as = None
        by_id = Example(UNKNOWN, example.origin)
        if example.view is UNKNOWN:
            return super()._forget(by_id)
        reading: Any = example.view
        found = [self._table._forget(Example(reading.content, example.origin))]
        fingerprint = reading.content.fingerprint()
        for model in self._models[1:]:
            held: list[Any] = [own.view for own in model._held()]
            if model is self._svm:
                views = [view for view in held if has_tag(view[0], fingerprint)]
            else:
                views = [view for view in held if _is_same_sentence(view, reading.sentence)]
            found += [model._forget(own) for own in [by_id, *map(Example, views)]]
        return any(found)

    def _held(self) -> list[Example]:
        trees = ((next(trees_in(view), None), origin) for view, origin in super()._held())
        return [Example(None if is_flat(tree) else tree, origin) for tree, origin in trees]

    def _shown(self, neighbor: Neighbor) -> Neighbor:
        return neighbor._replace(tree=None) if is_flat(neighbor.tree) else neighbor

    def _fixed_parameters(self) -> dict[str, Any]:
        return {"encoder": getattr(self.encoder, "fingerprint", self.encoder)}

    def _reconfigure(self, twin: Self, name: str) -> None:
        state = self._state()
        for number, model in enumerate(self._models):
            if name not in ("prepare", "keep_text") and hasattr(model, name):
                member = model.clone({name: getattr(twin, name)}, include_attributes=True)
                state["members"][number] = member._state()
        twin._restore(state)
        self._adopt(twin)

    def _check(self, state: dict[str, Any]) -> None:
        super()._check(state)
        labels = state["classes"]["labels"]
        if any(member["classes"]["labels"] != labels for member in state["members"]):
            raise ValueError("impossible member's label")


def _is_same_sentence(view: bytes | None, sentence: bytes | None) -> bool:
    if view is None or sentence is None:
        return False
    return bool(np.frombuffer(view, "<f8") @ np.frombuffer(sentence, np.float32) > 1.0 - 1e-6)


class _Support(SupportView):
    """Takes the examples that the classifier does."""

    def __init__(self, model: Classifier) -> None:
        super().__init__(lambda: model._svm._machine.supports, model._lock)
        self._model = model

    def score(self, x: Any) -> Floats:
        """Σ weight · K(x, support) for each output."""
        return super().score(self._featured(x))

    def row(self, x: Any) -> Floats:
        """K(x, support) for each support, in the order of the keys."""
        return super().row(self._featured(x))

    def _featured(self, x: Any) -> dict[str, Any]:
        reading = reading_of(self._model._preparation.prepared(x))
        with self._model._lock:
            vector, _ = self._model._table._weighed(reading.content)
        return {"features": vector.heaviest(MAX_FEATURES), "tree": reading.tree}


def has_encoder(model: Learner) -> bool:
    steps = steps_of(getattr(model, "prepare", None))
    is_step = any(isinstance(step, SentenceVectors) for step in steps)
    return is_step or isinstance(model._preparation, _Encoding)


def encode_ahead(model: Learner, xs: Sequence[Any]) -> None:
    """If the model has an encoder, have it encode these examples together, before their turns."""
    if has_encoder(model):
        with contextlib.suppress(InputError):  # The example is refused again in its turn.
            model._preparation.examples(xs)


def kernel_member(model: Learner) -> KernelLearner | None:
    """The learner whose supports are the model's `support`, if it has any."""
    member = model._svm if isinstance(model, Classifier) else model
    return member if isinstance(member, KernelLearner) else None


def reads_content(model: Learner) -> bool:
    """Whether the model takes texts and trees as they come, with no one kernel to say which."""
    return isinstance(model, (TableLearner, BaseBlend, NoveltyDetector))


def memory_of(model: Learner) -> int:
    """About how many bytes a model's tables and supports take."""
    if isinstance(model, BaseBlend):
        return sum(map(memory_of, model.models))
    if isinstance(model, TableLearner):
        return model._table.nbytes
    if isinstance(model, NoveltyDetector):
        return model._index.nbytes + model._rarity.counts.nbytes
    return getattr(model, "support", model).nbytes  # type: ignore[union-attr]
