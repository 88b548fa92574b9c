"""The classifiers in scikit-learn's terms, for its pipelines and searches."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from online_tk.features.reader import listed
from online_tk.kernels.base import Kernel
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
_DEFAULTS: dict[str, Any] = {"model": Classifier, "kernel": default_kernel}


class _Wrapper(ClassifierMixin, BaseEstimator):
    """What the wrappers share. `model_` is the classifier that has learned."""

    model_: Any
    classes_: Any
    threads: int | None
    _NESTED: ClassVar[str]  # The parameter that has parameters of its own.

    def _new_model(self) -> BaseClassifier:
        raise NotImplementedError

    def _or_default(self, given: Any) -> Any:
        return _DEFAULTS[self._NESTED]() if given is None else given

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, and if `deep`, those of the kernel or the model too."""
        params = super().get_params(deep=False)
        if deep:
            params |= _nested(self._NESTED, self._or_default(params[self._NESTED]))
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A kernel or a model is not changed: for its own, a new one is made."""
        name = self._NESTED
        if nested := {key: params.pop(key) for key in list(params) if key.startswith(f"{name}__")}:
            part = self._or_default(params.get(name, getattr(self, name)))
            params[name] = _changed(part, nested)
        return super().set_params(**params)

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
    order, and `partial_fit` one in the order given. The model's parameters are named as
    scikit-learn nests them: `model__budget`, or `model__kernel__lam`.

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

    _NESTED = "model"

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
        if not examples:
            raise InputError("there is no example to learn from whose weight is above zero")
        order = np.random.default_rng(self.random_state or 0).permutation(len(examples))
        corpus = Corpus([examples[i] for i in order], [labels[i] for i in order], weights[order])
        model.learn_pass(corpus, first=True)
        self.model_ = model
        self.classes_ = unique_labels(y)
        return self

    def _new_model(self) -> BaseClassifier:
        if self.model is not None and not isinstance(self.model, BaseClassifier):
            raise InputError(f"model must be a classifier of online_tk, not {brief(self.model)}")
        return self._or_default(self.model).clone()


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

    _NESTED = "kernel"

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


def _own(part: Any) -> dict[str, Any]:
    """The parameters of a kernel or a learner, or the items of a list of them."""
    if isinstance(part, tuple | list):
        return {str(number): item for number, item in enumerate(part)}
    own = part.arguments() if isinstance(part, Kernel | BaseClassifier) else {}
    return own | {"kernel": default_kernel()} if own.get("kernel", "") is None else own


def _nested(prefix: str, part: Any) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for name, value in _own(part).items():
        params |= {f"{prefix}__{name}": value} | _nested(f"{prefix}__{name}", value)
    return params


def _changed(part: Any, params: dict[str, Any]) -> Any:
    """A new part, with parameters whose names start with the part's own.

    As in scikit-learn, what it holds is replaced first, and has its own parameters set after that.
    """
    own = _own(part)
    params = {key.partition("__")[2]: value for key, value in params.items()}
    changes = {}
    for name in dict.fromkeys(key.partition("__")[0] for key in params):
        if name not in own:
            raise InputError(f"{type(part).__name__} has no parameter {brief(name)}")
        value = params.get(name, own[name])
        inner = {key: params[key] for key in params if key.startswith(f"{name}__")}
        changes[name] = _changed(value, inner) if inner else value
    is_list = isinstance(part, tuple | list)
    return type(part)((own | changes).values()) if is_list else part.clone(changes)


def _examples(X: Any) -> Any:
    """A column of trees, as a `ColumnTransformer` or a reshape gives it, is a list of them."""
    if isinstance(X, np.ndarray) and X.dtype.kind in "OU":
        return X[:, 0].tolist() if X.shape[1:] == (1,) else X.tolist()
    return X


def _labels(y: Any) -> Any:
    y = column_or_1d(y, warn=True)
    check_classification_targets(y)
    return y
