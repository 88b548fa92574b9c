"""A classifier with a weight for each of some fragments, and no supports."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from online_tk.engines.machine.example import Example
from online_tk.engines.machine.supports import MAX_DIAGONAL
from online_tk.fragments import FragmentFeatures, attribution
from online_tk.fragments.explainer import Explainer, Query
from online_tk.fragments.features import space_of
from online_tk.fragments.parts import check_size
from online_tk.fragments.space import Sparse
from online_tk.kernels.base import Kernel, view_of
from online_tk.kernels.indexes.base import View
from online_tk.learners.classes import Classes, ClassWeight
from online_tk.learners.classifier import BaseClassifier, corpus_of
from online_tk.learners.corpus import enrol
from online_tk.learners.preparation import Preparation
from online_tk.training import linear
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats, Ints, resized
from online_tk.utils.checks import LARGE, MANY, expect, within
from online_tk.utils.errors import InputError, brief, check_flag, check_number

_TINY = 1e-9  # Beside the numbers that it comes from, a difference this small may be rounding.


class _Row(NamedTuple):
    columns: Ints
    values: Floats
    scores: Floats


class FragmentClassifier(BaseClassifier):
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

    _FIXED = frozenset({"fragments", "kernel", "bias"})

    def __init__(
        self,
        fragments: Any = None,
        *,
        kernel: Kernel | None = None,
        C: float = 4.0,
        bias: float = 0.0,
        class_weight: ClassWeight = None,
        prepare: Any = None,
    ) -> None:
        self.C = check_number("C", C, above=0, at_most=1e12)
        self.bias = check_number("bias", bias, at_least=0, at_most=1e12)
        self._features = FragmentFeatures(fragments, kernel=kernel)
        self._space = space_of(self._features)
        self.fragments = self._features.fragments
        self.kernel = kernel
        self.prepare = prepare
        view = functools.partial(view_of, self._space.kernel)
        super().__init__(Preparation(prepare, view), class_weight)
        # A row for each column of the space, and a last one for the bias.
        self._weights = np.zeros((self._space.size + 1, 0))
        self._evidence = np.zeros(self._space.size + 1)  # Σ value² over the examples that taught.
        self._seen = 0

    @property
    def features(self) -> FragmentFeatures:
        """The transformer from a prepared example to this model's fragments."""
        return self._features

    @property
    def nbytes(self) -> int:
        """About the memory held by the fragments, their index and their weights."""
        return self._space.nbytes + self._weights.nbytes + self._evidence.nbytes

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """The most probable label, or None before any learning."""
        # Without a bias the tree's norm cannot change the order of the scores, and it costs as much
        # as all the rest. A near tie goes the long way, to be settled as the probabilities are.
        view = self._preparation.example(x).view
        if not self.bias and (unscaled := self._space.unscaled(view)) is not None:
            with self._lock:
                scores = unscaled[1].dot(self._weights.take(unscaled[0], axis=0)).tolist()
                ranked = sorted(scores)
                if len(ranked) > 1 and ranked[-1] - ranked[-2] > _TINY * max(map(abs, ranked)):
                    return self._classes.labels[scores.index(ranked[-1])]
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
        corpus = corpus_of(self, *zip(*pairs, strict=True))
        rows = []
        for number, example in enumerate(corpus.examples):
            try:
                rows.append(self._checked_row(example.view))
            except InputError as error:
                raise InputError(f"example {number}: {error}") from None
        classes = Classes(self.class_weight)
        truths, costs = enrol(classes, corpus.labels, corpus.weights)
        shape = len(self._weights), len(classes.labels)
        weights, evidence, calibration = linear.fit(rows, truths, costs, self.C, shape)
        state = {"classes": classes.state(), "calibration": calibration.state(), "seen": len(rows)}
        self._rewrite(lambda: self._restore(state | {"weights": weights, "evidence": evidence}))

    def top_fragments(
        self, label: Any = None, n: int = 10, *, against: bool = False, term: int | None = None
    ) -> list[tuple[Tree, float]]:
        """The `n` fragments with the greatest weight for a label, as for `OnlineSVM`."""
        sign = -1.0 if check_flag("against", against) else 1.0
        n = check_size("n", n)
        with self._lock:
            weights = self._weights[:, self._output_of(label)].copy()
        pairs = self._space.weighted_fragments(weights, term)
        return sorted(pairs, key=lambda pair: -sign * pair[1])[:n]

    def linearize(self, n_fragments: int = 20_000) -> Any:
        """This refuses, as the model has no supports."""
        raise InputError("FragmentClassifier cannot be linearised: it is linear already")

    def _row(self, view: View) -> Sparse:
        columns, values = self._space.coordinates(view)
        if not self.bias:
            return columns, values
        return np.append(columns, self._space.size), np.append(values, math.sqrt(self.bias))

    def _checked_row(self, view: View) -> Sparse:
        columns, values = self._row(view)
        if values @ values > MAX_DIAGONAL:
            raise InputError(
                f"the example's squared length is {values @ values:.3g}, and learning needs it "
                f"under {MAX_DIAGONAL:g}: normalise the kernel, or lower `lam`"
            )
        return columns, values

    def _scores(self, view: View) -> Floats:
        columns, values = self._row(view)
        return values.dot(self._weights.take(columns, axis=0))

    def _meet(self, example: Example) -> _Row:
        columns, values = self._checked_row(example.view)
        return _Row(columns, values, values @ self._weights[columns])

    def _update(self, arrival: _Row, truth: int, weight: float) -> None:
        columns, values, _ = arrival
        n_classes = len(self._classes.labels)
        self._seen += 1
        if n_classes > self._weights.shape[1]:
            self._weights = resized(self._weights, len(self._weights), n_classes)
        targets = np.full(n_classes, -1.0)
        targets[truth] = 1.0
        losses = np.maximum(1.0 - targets * (values @ self._weights[columns]), 0.0)
        if weight and losses.any():
            direction = values / (1.0 + 2.0 * self.C * self._evidence[columns])
            steps = targets * losses / (direction @ values + 0.5 / self.C / weight)
            self._weights[columns] += direction[:, np.newaxis] * steps
            self._evidence[columns] += weight * values**2

    def _examples_seen(self) -> int:
        return self._seen

    def _renumber(self, outputs: list[int]) -> None:
        """A merged class's score should be the sum of its parts' scores, plus 1 for each merge.

        There are no examples to refit on, and no constant to add. But the scores of all k classes
        add up to about 2 - k, so their sum stands in for one.
        """
        mixing = 1.0 * (np.array(outputs)[:, np.newaxis] == np.arange(len(self._classes.labels)))
        if len(outputs) > 2:
            mixing -= (mixing.sum(axis=0) - 1.0) / (len(outputs) - 2)
        self._weights = self._weights @ mixing

    def _inherit(self, views: Sequence[View], weights: Floats, learned: dict[str, Any]) -> None:
        """Start as the function of some supports, with the rest of their learner's state."""
        total = np.zeros((len(self._weights), weights.shape[1]))
        evidence = np.zeros(len(self._weights))
        for view, coefficients in zip(views, weights, strict=True):
            columns, values = self._row(view)
            total[columns] += values[:, np.newaxis] * coefficients
            evidence[columns] += values**2
        self._restore(learned | {"weights": total, "evidence": evidence})

    def _match_spread(self, views: Sequence[View], weights: Floats, unseen: Floats) -> None:
        """Allow for scores that are smaller than those which the calibration was fitted to.

        `unseen` has the learner's scores for some supports, less what each adds to its own.
        """
        ours = np.zeros_like(unseen)
        for i, (columns, values) in enumerate(map(self._row, views)):
            ours[i] = values @ self._weights[columns] - (values @ values) * weights[i]
        after, before = ((s.max(axis=1) - s.mean(axis=1)).sum() for s in (ours, unseen))
        if min(after, before) > _TINY * np.abs(weights).sum():
            self._calibration.rescale(float(after / before))

    def _explain(self, why: Explainer, query: Query) -> None:
        bias = self._weights[-1] * math.sqrt(self.bias)
        attribution.explain_linear(why, query, self._space, self._weights[:-1], bias, self.classes)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "weights": self._weights.copy(),
            "evidence": self._evidence.copy(),
            "seen": self._seen,
        }

    def _check(self, state: dict[str, Any]) -> None:
        super()._check(state)
        shape = len(self._evidence), len(state["classes"]["labels"])
        expect(np.shape(state["weights"]) == shape, "shape of the weights")
        expect(np.shape(state["evidence"]) == shape[:1], "shape of the evidence")
        within(state["weights"], -LARGE, LARGE, "weights")
        within(state["evidence"], 0, LARGE, "evidence")
        within(state["seen"], 0, MANY, "seen")

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._weights = np.array(state["weights"], float)
        self._evidence = np.array(state["evidence"], float)
        self._seen = int(state["seen"])

    def __repr__(self) -> str:
        return f"<FragmentClassifier: {self._space.describe()}>"
