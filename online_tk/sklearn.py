"""The classifiers in scikit-learn's terms, for its pipelines and searches."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from online_tk.features.reader import listed
from online_tk.kernels.base import Kernel, check_kernel
from online_tk.learners.classifier import BaseClassifier
from online_tk.learners.corpus import Corpus
from online_tk.learners.kernel_learner import default_kernel
from online_tk.learners.recommended import Classifier
from online_tk.learners.svm import OnlineSVM
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, brief, require

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets, unique_labels  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d  # noqa: E402

__all__ = ["OnlineClassifier", "TreeKernelClassifier"]


class _Wrapper(ClassifierMixin, BaseEstimator):
    """What the wrappers share. `model_` is the classifier that has learned."""

    model_: Any
    classes_: Any
    threads: int | None

    def _new_model(self) -> BaseClassifier:
        raise NotImplementedError

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn each example once, going on from what was learned. New labels may come at any time.

        `classes` names labels that are to have a column before they are first seen.
        """
        y, known = _labels(y), [self.classes_] if hasattr(self, "model_") else []
        model = self.model_ if known else self._new_model()
        corpus = model.corpus_of(_examples(X), y, sample_weight)
        if not len(y):
            raise InputError("there is no example to learn from")
        labels = unique_labels(y, *known, *([] if classes is None else [_labels(classes)]))
        self.model_, self.classes_ = model, labels
        model.learn_pass(corpus, first=True)
        return self

    def predict(self, X: Any) -> Any:
        """The most probable label of each example."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Floats:
        """The calibrated probabilities, with a column for each of `classes_`."""
        check_is_fitted(self, "model_")
        rows = self.model_.predict_proba_many(listed(_examples(X)), threads=self.threads)
        return self._by_class(rows, [0.0] * len(rows))

    def decision_function(self, X: Any) -> Floats:
        """A score for each of `classes_`, or with two classes, the score of the second."""
        check_is_fitted(self, "model_")
        rows = self.model_.decision_many(listed(_examples(X)), threads=self.threads)
        scores = self._by_class(rows, [min([0.0, *row.values()]) - 1.0 for row in rows])
        return (scores[:, 1] - scores[:, 0]) / 2 if len(self.classes_) == 2 else scores

    def _by_class(self, rows: list[dict[Any, float]], defaults: list[float]) -> Floats:
        """A column for each of `classes_`. One that the model has not met gets a default."""
        labels = self.classes_.tolist()
        values = [[row.get(y, d) for y in labels] for row, d in zip(rows, defaults, strict=True)]
        return np.reshape(values, (len(rows), len(labels)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = tags.input_tags.dict = True
        return tags


class OnlineClassifier(_Wrapper):
    """Any of this package's classifiers in scikit-learn's terms, and by default `Classifier()`.

    `X` is a list of texts or other examples, or a DataFrame. `fit` makes one pass in a random
    order, and `partial_fit` one in the order given.

    Parameters
    ----------
    model
        The classifier to clone. It is left as it is.
    threads
        For predictions. By default, one for each core.
    random_state
        A whole number, or None for 0: the result is the same each time.

    Attributes
    ----------
    classes_
        The labels, sorted.
    model_
        The clone, which can be saved, explained and trained further.

    Examples
    --------
    >>> texts = ["my card is late", "I lost my card", "what is the rate", "the rate for euros"]
    >>> OnlineClassifier().fit(texts, ["card", "card", "rate", "rate"]).predict(["a new card"])
    array(['card'], dtype='<U4')
    """

    def __init__(
        self,
        model: BaseClassifier | None = None,
        *,
        threads: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.model = model
        self.threads = threads
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start anew, and learn each example once."""
        y = _labels(y)
        model = self._new_model()
        examples, labels, weights = model.corpus_of(_examples(X), y, sample_weight)
        if not len(y):
            raise InputError("there is no example to learn from")
        order = np.random.default_rng(self.random_state or 0).permutation(len(y))
        corpus = Corpus([examples[i] for i in order], [labels[i] for i in order], weights[order])
        model.learn_pass(corpus, first=True)
        self.model_ = model
        self.classes_ = unique_labels(y)
        return self

    def _new_model(self) -> BaseClassifier:
        if self.model is not None and not isinstance(self.model, BaseClassifier):
            raise InputError(f"model must be a classifier of online_tk, not {brief(self.model)}")
        return Classifier() if self.model is None else self.model.clone()


class TreeKernelClassifier(_Wrapper):
    """`OnlineSVM` as a scikit-learn classifier. `X` is a list of examples, or a DataFrame.

    `fit` solves the SVM exactly, and `partial_fit` makes one online pass. A kernel's parameters
    are named as scikit-learn nests them: `kernel__lam`, and in a sum `kernel__kernels__0__lam` and
    `kernel__weights__0`.

    Parameters
    ----------
    kernel, C, bias, class_weight, prepare
        As for `OnlineSVM`.
    budget
        The most examples that are kept. By default, every support.
    tolerance
        The duality gap at which `fit` stops.
    threads
        By default, one for each core.
    random_state
        A whole number, or None for 0: the result is the same each time.

    Attributes
    ----------
    classes_
        The labels, sorted.
    model_
        The `OnlineSVM`, which can be saved, explained and trained further.

    Examples
    --------
    >>> import online_tk as tk
    >>> from sklearn.model_selection import GridSearchCV
    >>> xs, ys = zip(*tk.datasets.Questions(noise=0).take(300))
    >>> search = GridSearchCV(
    ...     TreeKernelClassifier(tk.kernels.SST()), {"kernel__lam": [0.4, 1.0]}, cv=3
    ... )
    >>> search.fit(xs, ys).best_estimator_.kernel
    SST()
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        C: float = 4.0,
        bias: float = 0.0,
        class_weight: Any = None,
        budget: int | None = None,
        prepare: Any = None,
        tolerance: float = 1e-3,
        threads: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.bias = bias
        self.class_weight = class_weight
        self.budget = budget
        self.prepare = prepare
        self.tolerance = tolerance
        self.threads = threads
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start anew, and train until the SVM is exact."""
        y, model = _labels(y), self._new_model()
        model.fit(_examples(X), y, sample_weight, tolerance=self.tolerance, threads=self.threads)
        self.model_, self.classes_ = model, unique_labels(y)
        return self

    def _new_model(self) -> OnlineSVM:
        names = "C", "bias", "class_weight", "budget", "prepare"
        arguments = {name: getattr(self, name) for name in names}
        return OnlineSVM(self.kernel, seed=self.random_state, **arguments)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, and if `deep`, those of the kernel too."""
        params = super().get_params(deep)
        kernel = default_kernel() if self.kernel is None else self.kernel
        return params | _nested("kernel", kernel) if deep else params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A kernel never changes, so for its own a new kernel is made."""
        nested = {name: params.pop(name) for name in list(params) if name.startswith("kernel__")}
        if nested:
            kernel = params.get("kernel", self.kernel)
            kernel = default_kernel() if kernel is None else check_kernel(kernel)
            params["kernel"] = _with_parameters(kernel, nested)
        return super().set_params(**params)


def _with_parameters(kernel: Kernel, params: dict[str, Any]) -> Kernel:
    """As in scikit-learn, a part is replaced first, and its own parameters are set after that."""
    by_depth: dict[int, dict[Any, Any]] = {}
    for name, value in params.items():
        *path, last = map(_step, name.split("__")[1:])
        changes = by_depth.setdefault(len(path), {})
        for step in path:
            changes = changes.setdefault(step, {})
        changes[last] = value
    for depth in sorted(by_depth):
        kernel = kernel.clone(by_depth[depth])
    return kernel


def _step(name: str) -> str | int:
    return int(name) if name.isdecimal() else name


def _nested(prefix: str, part: Any) -> dict[str, Any]:
    if isinstance(part, Kernel):
        items: Any = part.arguments().items()
    else:
        items = enumerate(part) if isinstance(part, tuple) else ()
    params: dict[str, Any] = {}
    for name, value in items:
        params |= {f"{prefix}__{name}": value} | _nested(f"{prefix}__{name}", value)
    return params


def _examples(X: Any) -> Any:
    """A column of trees, as a `ColumnTransformer` or a reshape gives it, is a list of them."""
    if isinstance(X, np.ndarray) and X.dtype.kind in "OU":
        return X[:, 0].tolist() if X.shape[1:] == (1,) else X.tolist()
    return X


def _labels(y: Any) -> Any:
    y = column_or_1d(y, warn=True)
    check_classification_targets(y)
    return y
