"""The recommended classifier."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from online_tk.engines.base import Engine
from online_tk.engines.blend import Mixture
from online_tk.engines.coding import Coding
from online_tk.engines.labels import ClassCoding
from online_tk.engines.machine.machine import Machine
from online_tk.engines.machine.rules.svm import SvmRule
from online_tk.engines.machine.support_set import SupportView
from online_tk.engines.machine.supports import Budget
from online_tk.engines.table.bayes import Bayes
from online_tk.engines.table.hashed import Hashed, OnFeatures
from online_tk.engines.table.table import Table
from online_tk.engines.table.window import Window
from online_tk.features.encoder import SentenceEncoder
from online_tk.features.rarity import Rarity
from online_tk.features.reader import ContentReader
from online_tk.kernels.base import check_kernel
from online_tk.kernels.tree import PTK
from online_tk.kernels.vector import HashedCosine, Polynomial
from online_tk.learners.base import Parts, Recipe
from online_tk.learners.classifier import Weighted
from online_tk.learners.kernel_learner import DEFAULT_BUDGET
from online_tk.learners.parameters import estimator
from online_tk.learners.table_svm import HashedLearner, TableSVM, heaviest_rows
from online_tk.utils.errors import check_count

_SAMPLE = 300  # So many recent examples show how the table's scores compare with the blend's.

# Makes a member's engine from the classifier, its window and coding, and the member's settings.
Maker = Callable[["Classifier", Window, Coding, Recipe], Engine]


def _table(model: Classifier, window: Window, coding: Coding, own: Recipe) -> Engine:
    shared: dict[str, Any] = {"half_life": model.half_life, "seed": model.seed}
    return Table(window, coding, C=own["C"], revisits=own["steps"], **shared)


def _svm(model: Classifier, window: Window, coding: Coding, own: Recipe) -> Engine:
    rule = SvmRule(own["C"], own["steps"], one_class=coding.competes)
    budget = Budget(model.budget, "examples", "projection")
    kernel = check_kernel(own["kernel"])
    machine = Machine(kernel, rule, coding, budget, half_life=model.half_life, seed=model.seed)
    return OnFeatures(machine, check_count("max_features", own["max_features"]))


def _bayes(model: Classifier, window: Window, coding: Coding, own: Recipe) -> Engine:
    return Bayes(window, coding, half_life=model.half_life)


MEMBERS: dict[str, Maker] = {"table": _table, "svm": _svm, "bayes": _bayes}


@estimator
class Classifier(HashedLearner, Weighted):
    """The recommended classifier for texts and trees. It needs no tuning.

    It blends the table of `TableSVM`, which is its long memory; an online SVM that multiplies the
    cosine of the same features by a partial-tree kernel; with an `encoder`, an online SVM on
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
    drift_detector
        "auto" watches for classes that change their meaning, and None does not. It may also be any
        River drift detector.
    class_weight, half_life, prepare, seed, keep_text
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

    FIXED = frozenset({"encoder"})

    encoder: Any = None
    budget: int | None = DEFAULT_BUDGET

    def __post_init__(self) -> None:
        if isinstance(self.encoder, (str, os.PathLike)):
            vars(self)["encoder"] = SentenceEncoder(self.encoder)
        super().__post_init__()

    def new_coding(self) -> ClassCoding:
        return ClassCoding(self.class_weight)

    def new_recipe(self) -> Recipe:
        """A kernel sees no larger tree, no more words of a text that has no parse, and no more
        features than these say. So its time for an example is bounded."""
        svm = {"kind": "svm", "C": 4.0, "steps": 10, "max_features": 1024}
        on_trees = HashedCosine() * (0.5 * PTK(leaf_weight=5.0, on="tree") + 0.5)
        members = [
            {"name": "the table", "kind": "table", "C": 3.0, "steps": 9},
            {"name": "the tree kernel", **svm, "kernel": on_trees},
        ]
        if self.encoder is not None:
            cubic = Polynomial(3, gamma=0.5, coef0=0.5, on="sentence")  # ((1 + cosine) / 2)³
            members.append({"name": "the sentence vectors", **svm, "kernel": cubic})
        members.append({"name": "naive Bayes", "kind": "bayes"})
        return super().new_recipe() | {"flat_words": 40, "members": members}

    def parts(self, recipe: Recipe) -> Parts:
        # Words that have been concealed cannot be had back, so it goes on with hashes for good.
        recipe = recipe | {"conceals": recipe["conceals"] or not self.keep_text}
        coding = self.new_coding()
        window = Window()
        members = [MEMBERS[own["kind"]](self, window, coding, own) for own in recipe["members"]]
        mixture = Mixture(members, [str(own["name"]) for own in recipe["members"]])
        engine = Hashed(mixture, window, coding, Rarity(recipe["shares"]), recipe["conceals"])
        return Parts(ContentReader(self.prepare, recipe, self.encoder), coding, engine, recipe)

    @property
    def weights(self) -> list[float]:
        """The current weight of each member's scores."""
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

    def fixed_arguments(self) -> dict[str, Any]:
        encoder = getattr(self.encoder, "fingerprint", self.encoder)
        return super().fixed_arguments() | {"encoder": encoder}
