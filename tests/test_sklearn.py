import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.svm import SVC
from sklearn.utils import estimator_checks

import online_tk as tk
from online_tk.io.models.file import encode
from tests.training.test_exact import SST, questions

Classifier = tk.sklearn.TreeKernelClassifier
X, Y = questions(300, noise=0)


def test_answers_are_the_models_in_sorted_columns():
    w = np.linspace(0.5, 2, 200)
    classifier = Classifier(SST, C=2).fit(X[:200], Y[:200], w)
    model = tk.OnlineSVM(SST, C=2, budget=None).fit(X[:200], Y[:200], w)
    assert classifier.classes_.tolist() == sorted(set(Y))
    assert classifier.predict(X[200:]).tolist() == model.predict_many(X[200:])
    for ours, theirs in [
        (classifier.predict_proba, model.predict_proba_many),
        (classifier.decision_function, model.decision_many),
    ]:
        np.testing.assert_allclose(ours(X[200:]), pd.DataFrame(theirs(X[200:]))[sorted(set(Y))])
    copy = pickle.loads(pickle.dumps(classifier))
    np.testing.assert_allclose(copy.predict_proba(X), classifier.predict_proba(X))


def test_cross_validation_with_two_classes():
    ys = [y == "place" for y in Y]
    assert cross_val_score(Classifier(SST), X, ys, cv=3, scoring="roc_auc").min() > 0.9
    classifier = Classifier(SST).fit(X[:200], ys[:200])
    expected = [row[True] for row in classifier.model_.decision_many(X[200:])]
    np.testing.assert_allclose(classifier.decision_function(X[200:]), expected)
    assert classifier.predict(X[200:]).tolist() == [score > 0 for score in expected]


def test_a_search_reaches_into_a_sum_of_kernels():
    estimator = Classifier(tk.kernels.SST(1.0) + tk.kernels.ST())
    grid = {"kernel__kernels__0__lam": [1.0, 0.3], "kernel__weights__1": [0.1], "C": [2]}
    assert grid.keys() <= estimator.get_params().keys()
    search = GridSearchCV(estimator, grid, cv=2, scoring="neg_log_loss").fit(X, Y)
    assert search.best_estimator_.model_.kernel == tk.kernels.SST(0.3) + 0.1 * tk.kernels.ST()
    assert estimator.kernel == tk.kernels.SST(1.0) + tk.kernels.ST()


def test_every_parameter_of_a_sum_can_be_set_at_once():
    model = Classifier(SST + 0.5 * tk.kernels.PTK() ** 2 + 1)
    params = model.get_params()
    assert clone(model).set_params(**params).get_params() == params
    changed = model.set_params(**params | {"kernel__kernels__1__kernel__mu": 0.2})
    assert changed.kernel == SST + 0.5 * tk.kernels.PTK(mu=0.2) ** 2 + 1


def test_parameters():
    assert Classifier().set_params(kernel__mu=0.2).kernel == tk.kernels.PTK(mu=0.2, leaf_weight=5)
    assert Classifier().set_params(kernel__lam=0.2, kernel=SST).kernel == tk.kernels.SST(0.2)
    assert clone(Classifier(SST, C=1)).get_params() == Classifier(SST, C=1).get_params()
    with pytest.raises(ValueError, match="no parameter 'mu'"):
        Classifier(SST).set_params(kernel__mu=0.2)


@pytest.mark.parametrize(
    "name",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_get_params_invariance",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
        "check_classifiers_classes",
        "check_classifiers_regression_target",
        "check_estimators_overwrite_params",
        "check_estimators_pickle",
        "check_estimators_unfitted",
        "check_fit_idempotent",
        "check_methods_subset_invariance",
    ],
)
def test_scikit_learns_own_checks(name):
    getattr(estimator_checks, name)("TreeKernelClassifier", Classifier(tk.kernels.RBF()))


def test_partial_fit_is_the_stream():
    classifier, model = Classifier(SST), tk.OnlineSVM(SST, budget=None)
    with pytest.raises(NotFittedError):
        classifier.predict(X)
    classifier.partial_fit(X[:2], Y[:2], classes=["zebra", *Y])
    assert classifier.predict_proba(X[:5])[:, -1].tolist() == [0.0] * 5
    best = classifier.classes_[classifier.decision_function(X).argmax(axis=1)]
    assert best.tolist() == classifier.predict(X).tolist()
    with pytest.raises(tk.InputError, match="example 1"):
        classifier.partial_fit([X[2], 42], Y[2:4])
    classifier.partial_fit(X[2:100], Y[2:100])
    for x, y in zip(X[:100], Y[:100], strict=True):
        model.learn_one(x, y)
    assert encode(classifier.model_) == encode(model)
    assert classifier.partial_fit(["(A b)"], ["aardvark"]).predict(["(A b)"]) == ["aardvark"]


def test_every_container_of_trees():
    texts = [str(x) for x in X[:60]]
    expected = Classifier(SST).fit(X[:60], Y[:60]).predict_proba(X[:60])
    for xs in (np.array(texts), np.array(texts)[:, None], pd.Series(X[:60]), pd.DataFrame(texts)):
        np.testing.assert_allclose(Classifier(SST).fit(xs, Y[:60]).predict_proba(xs), expected)


@pytest.mark.parametrize("form", [lambda x: x, str, lambda x: {"tree": x}])
def test_a_gram_method_is_a_kernel_for_svc(form):
    xs = [form(x) for x in X]
    svc = SVC(kernel=SST.gram).fit(xs[:200], Y[:200])
    same = SVC(kernel="precomputed").fit(SST.gram(X[:200]), Y[:200])
    expected = same.decision_function(SST.gram(X[200:], X[:200]))
    np.testing.assert_allclose(svc.decision_function(xs[200:]), expected, atol=1e-3)
    assert cross_val_score(SVC(kernel=SST.gram, C=4), xs, Y, cv=2).min() > 0.6


def test_the_default_model_learns_texts_that_are_sorted_by_class():
    stream = sorted(tk.datasets.Questions(noise=0).take(300), key=lambda example: example[1])
    texts = [" ".join(x["tree"].leaves()) for x, _ in stream]
    scores = cross_val_score(tk.sklearn.OnlineClassifier(), texts, [y for _, y in stream], cv=2)
    assert scores.min() > 3 / 6  # Three times chance, from 150 examples.


def test_a_search_reaches_into_the_model():
    estimator = tk.sklearn.OnlineClassifier(tk.OnlineSVM(tk.kernels.SST(1.0)))
    grid = {"model__kernel__lam": [0.3], "model__C": [1e-9, 2.0], "model__budget": [40]}
    assert grid.keys() <= estimator.get_params().keys()
    search = GridSearchCV(estimator, grid, cv=2, scoring="neg_log_loss").fit(X[:120], Y[:120])
    best = search.best_estimator_.model_
    assert (best.kernel, best.C, len(best.support)) == (tk.kernels.SST(0.3), 2.0, 40)
    assert estimator.model.kernel == tk.kernels.SST(1.0)
    assert tk.sklearn.OnlineClassifier().set_params(model__budget=9).model.budget == 9
    blend = tk.sklearn.OnlineClassifier(tk.Blend([tk.TableSVM(), tk.OnlineSVM()]))
    assert blend.set_params(model__members__1__kernel__mu=0.2).model.members[1].kernel.mu == 0.2
    with pytest.raises(ValueError, match="no parameter 'lam'"):
        estimator.set_params(model__lam=0.2)


def test_an_example_with_no_weight_is_not_learned():
    estimator = tk.sklearn.OnlineClassifier(tk.TableSVM())
    weighted = clone(estimator).fit(X[:60], Y[:60], [0] * 20 + [1] * 40)
    assert encode(weighted.model_) == encode(estimator.fit(X[20:60], Y[20:60]).model_)
    with pytest.raises(tk.InputError, match="above zero"):
        estimator.fit(X[:2], Y[:2], [0, 0])
