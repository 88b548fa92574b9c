"""A classifier with a weight for each of some fragments, and no supports."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

from online_tk.engines.labels import ClassCoding
from online_tk.engines.linear import Linear
from online_tk.features.reader import Reader
from online_tk.fragments import FragmentFeatures
from online_tk.fragments.mining import check_size
from online_tk.kernels.base import Kernel
from online_tk.learners.base import Parts, Recipe, Summary
from online_tk.learners.classifier import Weighted
from online_tk.learners.corpus import enrol
from online_tk.learners.parameters import estimator
from online_tk.training import linear
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief, check_flag

_TINY = 1e-9  # Beside the numbers that it comes from, a difference this small may be rounding.


@estimator
class FragmentClassifier(Weighted):
    """A linear classifier over a fixed list of fragments. A classifier's `linearize` makes one.

    It finds its fragments in a tree through one compiled index, so neither its size nor its time
    depends on how many examples it has seen. It goes on learning each class against the rest, with
    steps that are smaller for the fragments that it has met more (diagonal AROW). The list itself
    never changes.

    Parameters
    ----------
    fragments, kernel
        As for `FragmentFeatures`.
    C
        The cost of an error, in `learn_one` and in `refit`.
    bias, class_weight, prepare
        As for `OnlineSVM`.

    References
    ----------
    Pighin and Moschitti, 2009. Reverse engineering of tree kernel feature spaces.
    Crammer, Kulesza and Dredze, 2009. Adaptive regularization of weight vectors.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.OnlineSVM(tk.kernels.SST())
    >>> for verb in ("wrote", "sang"):
    ...     model.learn_one(f"(S (WH who) (V {verb}))", "person")
    ...     model.learn_one(f"(S (WH when) (V {verb}))", "time")
    >>> linear = model.linearize(2)
    >>> sorted(map(str, linear.fragments))
    ['(WH when)', '(WH who)']
    >>> linear.predict_one("(S (WH who) (V won))")
    'person'
    """

    FIXED = frozenset({"fragments", "kernel", "bias"})

    fragments: Any = dataclasses.field(default=None, kw_only=False)
    kernel: Kernel | None = None
    C: float = 4.0
    bias: float = 0.0

    def __post_init__(self) -> None:
        self._features = FragmentFeatures(self.fragments, kernel=self.kernel)
        vars(self)["fragments"] = self._features.fragments
        super().__post_init__()

    def parts(self, recipe: Recipe) -> Parts:
        coding = ClassCoding(self.class_weight)
        space = self._features.space
        engine = Linear(space, coding, self.C, self.bias)
        return Parts(Reader(self.prepare, space.kernel.view), coding, engine, recipe)

    def summary(self) -> Summary:
        return dataclasses.replace(super().summary(), kernel=self.engine.space.kernel)

    @property
    def features(self) -> FragmentFeatures:
        """The transformer from a prepared example to this model's fragments."""
        return self._features

    @property
    def nbytes(self) -> int:
        """About the memory held by the fragments, their index and their weights."""
        return self.engine.nbytes

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """The most probable label, or None before any learning."""
        # Without a bias the tree's norm cannot change the order of the scores, and it costs as much
        # as all the rest. A near tie goes the long way, to be settled as the probabilities are.
        view = self.reader.example(x).view
        is_plain = not self.bias and self.class_weight is None
        if is_plain and (unscaled := self.engine.space.unscaled(view)) is not None:
            with self.lock:
                scores = unscaled[1].dot(self.engine.weights.take(unscaled[0], axis=0)).tolist()
                ranked = sorted(scores)
                if len(ranked) > 1 and ranked[-1] - ranked[-2] > _TINY * max(map(abs, ranked)):
                    return self.coding.labels[scores.index(ranked[-1])]
        return super().predict_one(x)

    def refit(self, examples: Iterable[tuple[Any, Any]]) -> None:
        """Forget the weights, and train a linear SVM on these (x, y) pairs, all at once.

        It wins back much of what a short list of fragments loses.
        """
        if isinstance(examples, (str, dict)) or not isinstance(examples, Iterable):
            raise InputError(f"expected a list of (x, y) pairs, found {brief(examples)}")
        pairs = list(examples)
        for number, pair in enumerate(pairs):
            if not isinstance(pair, (tuple, list)) or len(pair) != 2:
                raise InputError(f"example {number}: expected (x, y), found {brief(pair)}")
        if not pairs:
            raise InputError("there are no examples to refit on")
        corpus = self.corpus_of(*zip(*pairs, strict=True))
        trained = self.blank()
        engine = trained.engine
        rows = []
        for number, example in enumerate(corpus.examples):
            try:
                rows.append(engine.meet(example.view)[:2])
            except InputError as error:
                raise InputError(f"example {number}: {error}") from None
        truths, costs = enrol(trained.coding, corpus.labels, corpus.weights)
        shape = len(engine.weights), len(trained.classes)
        fitted = linear.fit(rows, truths, costs, engine.C, shape)
        engine.weights, engine.evidence, trained.coding.calibration = fitted
        engine.seen = len(rows)
        self._become(trained)

    def top_fragments(
        self, label: Any = None, n: int = 10, *, against: bool = False, term: int | None = None
    ) -> list[tuple[Tree, float]]:
        """The `n` fragments with the greatest weight for a label, as for `OnlineSVM`."""
        sign = -1.0 if check_flag("against", against) else 1.0
        n = check_size("n", n)
        with self.lock:
            weights = self.engine.weights[:, self.coding.output_of(label)].copy()
        pairs = self.engine.space.weighted_fragments(weights, term)
        return sorted(pairs, key=lambda pair: -sign * pair[1])[:n]

    def linearize(self, n_fragments: int = 20_000) -> Any:
        """This refuses, as the model has no supports."""
        raise InputError("FragmentClassifier cannot be linearised: it is linear already")

    def __repr__(self) -> str:
        return f"<FragmentClassifier: {self.engine.space.describe()}>"
