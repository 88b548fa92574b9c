"""The classifiers as River's own tools use them."""

import pytest
from river import checks, compose, drift, ensemble, evaluate, metrics, multiclass

import online_tk as tk
from tests.learners.test_classifiers import each_classifier

STREAM = list(tk.datasets.Questions(seed=2).take(300))
BINARY = [(x, y in ("person", "place", "time")) for x, y in STREAM]
SST = tk.kernels.SST()


@each_classifier
def test_check_estimator(learner):
    checks.check_estimator(learner(tk.kernels.RBF(gamma=0.1), budget=50))


class Trees(list):
    def take(self, n):
        return self[:n]


@pytest.mark.parametrize("stream", [STREAM, BINARY], ids=["multiclass", "binary"])
@each_classifier
def test_rivers_checks_on_trees(learner, stream, monkeypatch):
    monkeypatch.setattr(
        checks, "_yield_datasets", lambda model, scale=1: [Trees(stream[: 30 * scale])]
    )
    model, ran = learner(budget=20), set()
    for check in checks.yield_checks(model):
        if not check.__name__.endswith(("emerging_features", "disappearing_features")):
            check(model.clone())
            ran.add(check.__name__)
    assert {"check_learn_one", "check_pickling", "check_predict_proba_one"} <= ran


WRAPPERS = {
    "pipeline": lambda model: compose.Select("tree") | model,
    "one-vs-rest": multiclass.OneVsRestClassifier,
    "bagging": lambda model: ensemble.BaggingClassifier(model, n_models=3, seed=0),
    "retraining": drift.DriftRetrainingClassifier,
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
@each_classifier
def test_inside_rivers_wrappers(learner, wrap):
    accuracy = evaluate.progressive_val_score(STREAM, wrap(learner(SST)), metrics.Accuracy())
    assert accuracy.get() > 2 / 6  # Twice chance.


@each_classifier
def test_with_delayed_labels_and_binary_metrics(learner):
    metric = evaluate.progressive_val_score(BINARY, learner(SST), metrics.ROCAUC(), delay=20)
    assert metric.get() > 0.65
