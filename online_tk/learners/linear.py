"""A classifier with a weight for each of some fragments, and no supports."""

from __future__ import annotations

import inspect
import math
import threading
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from river import base

from online_tk.arrays import Floats, resized
from online_tk.errors import InputError, brief, check_number
from online_tk.fragments import Explanation, FragmentFeatures, attribution
from online_tk.fragments.space import Sparse
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import View
from online_tk.learners import linear_fit
from online_tk.learners.base import check_sample_weight, is_frame, shaped_like
from online_tk.learners.calibration import Calibration
from online_tk.learners.classes import Classes
from online_tk.learners.explaining import Explaining
from online_tk.learners.preparation import Preparation
from online_tk.machine.working_set import MAX_DIAGONAL

_TINY = 1e-9  # Beside the numbers that it comes from, a difference this small may be rounding.


class FragmentClassifier(Explaining, base.Classifier):
    """A linear classifier over a fixed list of fragments. A classifier's `linearize` makes one.

    It finds its fragments in a tree through one compiled index, so neither its size nor its time
    depends on how many examples it has seen. It goes on learning each class against the rest, with
    steps that are smaller for the fragments that it has met more (diagonal AROW, of Crammer,
    Kulesza and Dredze). The list itself never changes.

    Parameters
    ----------
    fragments, kernel
        As for `FragmentFeatures`.
    C
        The cost of an error, in `learn_one` and in `refit`.
    bias, class_weight, prepare
        As for `OnlineSVM`.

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

    def __init__(
        self,
        fragments: Any = None,
        *,
        kernel: Kernel | None = None,
        C: float = 4.0,
        bias: float = 0.0,
        class_weight: Any = None,
        prepare: Any = None,
    ) -> None:
        self.C = check_number("C", C, above=0, at_most=1e12)
        self.bias = check_number("bias", bias, at_least=0, at_most=1e12)
        self._classes, self._calibration = Classes(class_weight), Calibration()
        self._features = FragmentFeatures(fragments, kernel=kernel)
        self._space = self._features._space
        self.fragments, self.kernel = self._features.fragments, kernel
        self.class_weight, self.prepare = class_weight, prepare
        self._kernel = self._space.kernel
        self._preparation = Preparation(prepare, self._kernel)
        # A row for each column of the space, and a last one for the bias.
        self._weights = np.zeros((self._space.size + 1, 0))
        self._evidence = np.zeros(self._space.size + 1)  # Σ value² over the examples that taught.
        self._seen = 0
        self._lock = threading.RLock()

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def classes(self) -> list[Any]:
        """The labels seen so far."""
        return list(self._classes.labels)

    @property
    def features(self) -> FragmentFeatures:
        """The transformer from a prepared example to this model's fragments."""
        return self._features

    @property
    def nbytes(self) -> int:
        """About the memory held by the fragments, their index and their weights."""
        return self._space.nbytes + self._weights.nbytes + self._evidence.nbytes

    def _row(self, view: View) -> Sparse:
        columns, values = self._space.coordinates(view)
        if not self.bias:
            return columns, values
        return np.append(columns, self._space.size), np.append(values, math.sqrt(self.bias))

    def _lesson(self, view: View) -> Sparse:
        columns, values = self._row(view)
        if values @ values > MAX_DIAGONAL:
            raise InputError(
                f"the example's squared length is {values @ values:.3g}, and learning needs it "
                f"under {MAX_DIAGONAL:g}: normalise the kernel, or lower `lam`"
            )
        return columns, values

    def _scores(self, view: View) -> list[float]:
        columns, values = self._row(view)
        with self._lock:
            return values.dot(self._weights.take(columns, axis=0)).tolist()

    def decision_one(self, x: Any) -> dict[Any, float]:
        """The score of each label seen so far."""
        return self._decision(self._preparation.view(x))

    def predict_proba_one(self, x: Any, **kwargs: Any) -> dict[Any, float]:
        """The calibrated probability of each label seen so far."""
        return self._probabilities(self._preparation.view(x))

    def predict_one(self, x: Any, **kwargs: Any) -> Any:
        """The most probable label, or None before any learning."""
        return self._most_probable(self._preparation.view(x))

    def _decision(self, view: View) -> dict[Any, float]:
        with self._lock:
            return dict(zip(self._classes.labels, self._scores(view), strict=True))

    def _probabilities(self, view: View) -> dict[Any, float]:
        with self._lock:
            scores = self._scores(view)
            found = self._calibration.probabilities(scores) if scores else []
            return dict(zip(self._classes.labels, found, strict=True))

    def _most_probable(self, view: View) -> Any:
        # Without a bias the tree's norm cannot change the order of the scores, and it costs as much
        # as all the rest. A near tie goes the long way, to be settled as the probabilities are.
        if not self.bias and (unscaled := self._space.unscaled(view)) is not None:
            with self._lock:
                scores = unscaled[1].dot(self._weights.take(unscaled[0], axis=0)).tolist()
                ranked = sorted(scores)
                if len(ranked) > 1 and ranked[-1] - ranked[-2] > _TINY * max(map(abs, ranked)):
                    return self._classes.labels[scores.index(ranked[-1])]
        probabilities = self._probabilities(view)
        return max(probabilities, key=probabilities.__getitem__, default=None)

    def decision_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`decision_one` for a list or a DataFrame, on one core whatever `threads` says."""
        return self._many(self._decision, "DataFrame", xs)

    def predict_proba_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`predict_proba_one` for a list or a DataFrame, on one core whatever `threads` says."""
        return self._many(self._probabilities, "DataFrame", xs)

    def predict_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`predict_one` for a list or a DataFrame, on one core whatever `threads` says."""
        return self._many(self._most_probable, "Series", xs)

    def _many(self, answer: Any, kind: str, xs: Any) -> Any:
        examples = xs.to_dict("records") if is_frame(xs) else xs
        views = self._preparation.views(_listed(examples, "examples or a DataFrame"))
        return shaped_like(xs, kind, list(map(answer, views)))

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn one example. An error on it costs `w` times the usual; `w=0` changes nothing."""
        (columns, values), w = self._lesson(self._preparation.view(x)), check_sample_weight(w)
        with self._lock:
            classes = self._classes
            y = classes.check(y)
            if not w:
                return
            if y in classes.numbers:
                scores = values @ self._weights[columns]
                self._calibration.learn(scores.tolist(), classes.numbers[y], w)
            truth = classes.enrol(y)
            classes.counts[truth] += w
            self._seen += 1
            if len(classes.labels) > self._weights.shape[1]:
                self._weights = resized(self._weights, len(self._weights), len(classes.labels))
            self._step(columns, values, truth, w * classes.weight(truth))

    def _step(self, columns: Any, values: Floats, truth: int, weight: float) -> None:
        targets = np.full(self._weights.shape[1], -1.0)
        targets[truth] = 1.0
        losses = np.maximum(1.0 - targets * (values @ self._weights[columns]), 0.0)
        if weight and losses.any():
            direction = values / (1.0 + 2.0 * self.C * self._evidence[columns])
            steps = targets * losses / (direction @ values + 0.5 / self.C / weight)
            self._weights[columns] += direction[:, np.newaxis] * steps
            self._evidence[columns] += weight * values**2

    def refit(self, examples: Iterable[tuple[Any, Any]]) -> None:
        """Forget the weights, and train a linear SVM on these (x, y) pairs, all at once.

        It wins back much of what a short list of fragments loses.
        """
        classes, rows, truths = Classes(self.class_weight), [], []
        pairs = _listed(examples, "(x, y) pairs")
        for number, pair in enumerate(pairs):
            if not isinstance(pair, (tuple, list)) or len(pair) != 2:
                raise InputError(f"example {number}: expected (x, y), found {brief(pair)}")
        if not pairs:
            raise InputError("there are no examples to refit on")
        for number, view in enumerate(self._preparation.views([x for x, _ in pairs])):
            try:
                rows.append(self._lesson(view))
                truths.append(classes.enrol(classes.check(pairs[number][1])))
            except InputError as error:
                raise InputError(f"example {number}: {error}") from None
            classes.counts[truths[-1]] += 1.0
        costs = {truth: classes.weight(truth) for truth in set(truths)}
        shape = len(self._weights), len(classes.labels)
        fitted = linear_fit.fit(rows, truths, [costs[truth] for truth in truths], self.C, shape)
        with self._lock:
            self._weights, self._evidence, self._calibration = fitted
            self._classes, self._seen = classes, len(rows)

    def _inherit(self, views: Sequence[View], weights: Floats, learned: dict[str, Any]) -> None:
        """Start as the function of some supports, with the rest of their learner's state."""
        total, evidence = np.zeros((len(self._weights), weights.shape[1])), self._evidence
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
            self._calibration.spread *= float(after / before)

    def _top_fragments(self, label: Any, n: int, sign: float, term: Any) -> list[Any]:
        with self._lock:
            weights = self._weights[:, self._output_of(label)].copy()
        pairs = self._space.weighted_fragments(weights, term)
        return sorted(pairs, key=lambda pair: -sign * pair[1])[:n]

    def _explain(self, view: View, label: Any, n: int) -> Explanation:
        with self._lock:
            output = None if label is None else self._output_of(label)
            weights, bias = self._weights[:-1], self._weights[-1] * math.sqrt(self.bias)
            return attribution.explain_linear(
                self._space, weights, bias, view, self.classes, output, n
            )

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def _state(self) -> dict[str, Any]:
        with self._lock:
            return {
                "weights": self._weights.copy(),
                "evidence": self._evidence.copy(),
                "classes": self._classes.state(),
                "calibration": self._calibration.state(),
                "seen": self._seen,
            }

    def _restore(self, state: dict[str, Any]) -> None:
        self._classes.restore(state["classes"])
        self._calibration.restore(state["calibration"])
        weights, evidence = np.array(state["weights"], float), np.array(state["evidence"], float)
        if (
            weights.shape != (len(self._weights), len(self._classes.labels))
            or evidence.shape != self._evidence.shape
            or not (np.isfinite(weights).all() and (evidence >= 0.0).all())
        ):
            raise ValueError("the weights do not fit the fragments and the labels")
        self._weights, self._evidence, self._seen = weights, evidence, int(state["seen"])

    def __getstate__(self) -> dict[str, Any]:
        return {"arguments": self._arguments(), "state": self._state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state["arguments"])
        self._restore(state["state"])

    def __repr__(self) -> str:
        return f"<FragmentClassifier: {self._space.describe()}>"


def _listed(items: Any, what: str) -> list[Any]:
    if isinstance(items, (str, dict)) or not isinstance(items, Iterable):
        raise InputError(f"expected a list of {what}, found {brief(items)}")
    return list(items)
