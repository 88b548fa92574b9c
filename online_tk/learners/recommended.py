"""The recommended classifiers, which are blends of a table, kernel machines and naive Bayes."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from online_tk.engines.base import Engine
from online_tk.engines.blend import Cascade, LabelMixture, Mixture
from online_tk.engines.coding import Coding
from online_tk.engines.labels import ClassCoding, ClassWeight
from online_tk.engines.machine.machine import Machine
from online_tk.engines.machine.rules.svm import SvmRule
from online_tk.engines.machine.support_set import SupportView
from online_tk.engines.machine.supports import Budget
from online_tk.engines.multi_label import ThresholdCoding
from online_tk.engines.table.bayes import Bayes
from online_tk.engines.table.hashed import Hashed, OnFeatures
from online_tk.engines.table.window import Window
from online_tk.features.encoder import SentenceEncoder
from online_tk.features.rarity import Rarity
from online_tk.features.reader import Reading
from online_tk.kernels.base import Kernel, check_kernel
from online_tk.kernels.tree import PTK
from online_tk.kernels.vector import RBF, HashedCosine, Polynomial
from online_tk.learners.base import Parts, Recipe
from online_tk.learners.classifier import BaseMultiLabel, Weighted
from online_tk.learners.kernel_learner import DEFAULT_BUDGET
from online_tk.learners.parameters import estimator
from online_tk.learners.table_svm import HashedLearner, TableSVM, heaviest_rows
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import check_count

_SAMPLE = 300  # So many recent examples show how the table's scores compare with the blend's.

# Makes a member's engine from the classifier, its window and coding, and the member's settings.
Maker = Callable[["Blended", Window, Coding, Recipe], Engine]


def _table(model: Blended, window: Window, coding: Coding, own: Recipe) -> Engine:
    return model.new_table(window, coding, own, C=own["C"], revisits=own["steps"])


def _svm(model: Blended, window: Window, coding: Coding, own: Recipe) -> Engine:
    rule = SvmRule(own["C"], own["steps"], one_class=coding.competes)
    budget = Budget(model.budget, "examples", "projection")
    kernel = check_kernel(own["kernel"])
    machine = Machine(kernel, rule, coding, budget, half_life=model.half_life, seed=model.seed)
    return OnFeatures(machine, check_count("max_features", own["max_features"]))


def _bayes(model: Blended, window: Window, coding: Coding, own: Recipe) -> Engine:
    return Bayes(window, coding, half_life=model.half_life)


MEMBERS: dict[str, Maker] = {"table": _table, "svm": _svm, "bayes": _bayes}


def _members(model: Blended) -> list[Recipe]:
    """A kernel sees no more than an example's heaviest features, so that its time is bounded."""
    table = {"name": "the table", "kind": "table", "C": 3.0, "steps": 9, "recency": 2.0}
    svm = {"kind": "svm", "C": 4.0, "steps": 10, "max_features": 1024}
    trees = PTK(leaf_weight=5.0, on="tree")
    on_trees = (0.5 * HashedCosine() + 0.5) ** 3 * (0.5 * trees + 0.5)
    cubic: Kernel = Polynomial(3, gamma=0.5, coef0=0.5, on="words")  # ((1 + cosine) / 2)³
    vectors = {"the sentence vectors": cubic.clone({"on": "sentence"}), "the word vectors": cubic}
    if model.pair is not None:
        overlap = RBF(1.0, on="measures")
        on_trees = (0.5 * HashedCosine() + 0.5 * trees) * overlap
        vectors = {"the word vectors": cubic * overlap * RBF(1.0, on="alignment")}
    elif model.spans is not None:
        vectors = {"the word vectors": RBF(1.0, on="words")}
    elif not isinstance(model.encoder, SentenceEncoder):
        del vectors["the word vectors"]
    members = [table, {"name": "the tree kernel", **svm, "kernel": on_trees}]
    if model.encoder is not None:
        members += [{"name": name, **svm, "kernel": kernel} for name, kernel in vectors.items()]
    if model.spans is not None and model.encoder is not None:
        members[-1]["C"] = 2.0
    if isinstance(model, BaseMultiLabel):
        # Naive Bayes overrates a rare label. For noisy ones a wary table takes its place.
        table |= {"base": -1.0, "squared": True, "steps": 4}
        wary = table | {"name": "the wary table", "C": 0.3}
        return [table, *(own | {"C": 1.0} for own in members[1:]), wary]
    members[1]["asked_below"] = 0.7
    return [*members, {"name": "naive Bayes", "kind": "bayes"}]


def opened(encoder: Any) -> Any:
    return SentenceEncoder(encoder) if isinstance(encoder, (str, os.PathLike)) else encoder


@estimator
class Blended(HashedLearner):
    """A learner whose recipe lists the `members` of a blend."""

    FIXED = HashedLearner.FIXED | {"encoder"}

    encoder: Any = None
    budget: int | None = DEFAULT_BUDGET

    def __post_init__(self) -> None:
        vars(self)["encoder"] = opened(self.encoder)
        super().__post_init__()

    def new_recipe(self) -> Recipe:
        return super().new_recipe() | {"members": _members(self)}

    def parts(self, recipe: Recipe) -> Parts:
        # Words that have been concealed cannot be had back, so it goes on with hashes for good.
        recipe = recipe | {"conceals": recipe["conceals"] or not self.keep_text}
        reader = self.new_reader(recipe, self.encoder)
        coding = self.new_coding()
        window = Window()
        members = [MEMBERS[own["kind"]](self, window, coding, own) for own in recipe["members"]]
        names = [str(own["name"]) for own in recipe["members"]]
        slow = {
            n: own["asked_below"] for n, own in enumerate(recipe["members"]) if "asked_below" in own
        }
        mixture: Mixture
        if not coding.competes:
            mixture = LabelMixture(members, names, coding)
        else:
            mixture = Cascade(members, names, *slow.popitem()) if slow else Mixture(members, names)
        engine = Hashed(mixture, window, coding, Rarity(recipe["shares"]), recipe["conceals"])
        return Parts(reader, coding, engine, recipe)

    @property
    def weights(self) -> list[float]:
        """The current weight of each member's scores, where all are asked."""
        return self.engine.inner.weights.tolist()

    @property
    def machine(self) -> Machine:
        return next(engine for engine in self.engine.engines() if isinstance(engine, Machine))

    @property
    def support(self) -> SupportView:
        """The supports of the tree-kernel member and their weights, read-only."""
        return SupportView(lambda: self.machine.supports, self.lock, self._kernel_view)

    def _kernel_view(self, x: Any) -> Any:
        content = self.reader.example(x).view
        with self.lock:
            member = next(own for own in self.engine.engines() if isinstance(own, OnFeatures))
            return member.seen_as(self.engine.seen_as(content))


@estimator
class Classifier(Blended, Weighted):
    """The recommended classifier for texts, trees, records, pairs and spans. It needs no tuning.

    It blends the table of `TableSVM`, which is its long memory; an online SVM that multiplies a
    cubic kernel on the same features by a partial-tree kernel, and is asked only about hard
    examples; with an `encoder`, online SVMs on its vectors; and naive Bayes on the table's
    features. Its `weights` are in that order.

    `x` is raw text, a tree, bracketed text, or a dict with `text`, `tree` or both. Any other dict
    gives all its fields but `id`. A tree of more than 500 nodes is too dear for the tree kernel,
    and is judged by its features alone. An empty text gets no label.

    Parameters
    ----------
    fields
        The names of the fields to read: texts, categories, numbers and trees. A name with dots is a
        path into nested dicts. Any of them may be missing.
    pair
        The names of two texts or trees, for a label that says how they are related.
    spans
        The name of the field that has one or two `[start, end]`, in characters of the field `text`.
    encoder
        A folder or a Hugging Face name of a sentence encoder in ONNX form, such as
        "Xenova/all-MiniLM-L6-v2"; a `SentenceEncoder`; or whatever `SentenceVectors` takes.
    budget
        The most examples that each kernel SVM keeps. None keeps every support.
    drift_detector
        "auto" watches for classes that change their meaning, and None does not. It may also be any
        River drift detector.
    class_weight, half_life, prepare, seed, keep_text
        As for `OnlineSVM`. To parse raw text, give `prepare=trees.SpacyParser()`.

    Examples
    --------
    >>> import online_tk as tk
    >>> from river import metrics
    >>> model, metric = tk.Classifier(), metrics.Accuracy()
    >>> for x, y in tk.datasets.Questions().take(1000):
    ...     metric.update(y, model.predict_one(x))
    ...     model.learn_one(x, y)
    >>> metric.get() > 0.81  # It is about 83%.
    True
    """

    def new_coding(self) -> ClassCoding:
        return ClassCoding(self.class_weight)

    def linearize(self, n_fragments: int = 20_000) -> TableSVM:
        """The table alone, with this one's `prepare`, cut down to its heaviest rows."""
        shared = self.arguments().keys() - {"encoder", "budget"}
        small = TableSVM(**{name: getattr(self, name) for name in shared})
        small.start_anew({name: self.recipe.get(name) for name in small.recipe} | {"flat_words": 0})
        with self.lock:
            heaviest_rows(self, small, n_fragments)
            engine = self.engine
            if recent := list(map(engine.recall, sorted(engine.recent())[-_SAMPLE:])):
                scores = [np.array(own.score_many(recent, 1)) for own in (engine.table, engine)]
                small.coding.calibration.match(*scores)
        return small


@estimator
class MultiLabelClassifier(Blended, BaseMultiLabel):
    """The blend of `Classifier`, with its arguments, for examples that have any number of labels.

    `y` is a dict from labels to booleans, or a list, tuple or set of the labels that apply. Each
    label applies from a probability of its own, which is learned so as to give the highest F1. A
    `class_weight` multiplies a label's odds, and so trades precision for recall.

    Examples
    --------
    >>> import online_tk as tk
    >>> from river import metrics
    >>> model, metric = tk.MultiLabelClassifier(), metrics.F1()
    >>> for x, kind in tk.datasets.Questions().take(1000):
    ...     y = [kind, "name"] if kind in ("person", "place") else [kind]
    ...     metric.update("name" in y, model.predict_one(x).get("name", False))
    ...     model.learn_one(x, y)
    >>> metric.get() > 0.79  # It is about 81%.
    True
    """

    class_weight: ClassWeight = None

    def new_coding(self) -> ThresholdCoding:
        return ThresholdCoding(self.class_weight)

    def _decided(self, reading: Reading, scores: Floats) -> Floats:
        return self.coding.decided(scores)
