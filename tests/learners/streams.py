"""Small streams for every kind of learner, and checks on a model's insides."""

import functools

import numpy as np
import pytest
from scipy.optimize import minimize

import online_tk as tk
from online_tk.io.models.file import encode

SST = tk.kernels.SST()
CLASSIFIERS = [tk.OnlineSVM, tk.PassiveAggressive, tk.KernelPerceptron]
SUPERVISED = [*CLASSIFIERS, tk.OnlineSVR, tk.MultiLabelSVM]
LEARNERS = [*SUPERVISED, tk.OneClassSVM]
CLASSES = tk.datasets.Questions().classes


def each(learners):
    return pytest.mark.parametrize("learner", learners, ids=lambda learner: learner.__name__)


@functools.cache
def questions(n, seed=3, noise=0.05):
    return [(x["tree"], y) for x, y in tk.datasets.Questions(seed, noise=noise).take(n)]


def teach(model, examples):
    """Learn examples that have a class, with the class made into what this learner takes."""
    for x, y in examples:
        if isinstance(model, (tk.OneClassSVM, tk.NoveltyDetector)):
            model.learn_one(x)
        elif isinstance(model, tk.OnlineSVR):
            model.learn_one(x, float(CLASSES.index(y)))
        elif isinstance(model, tk.MultiLabelSVM):
            model.learn_one(x, [y, "named"] if y in ("person", "place") else [y])
        else:
            model.learn_one(x, y)
    return model


def accuracy(model, examples):
    return np.mean([model.predict_one(x) == y for x, y in examples])


def contents(model):
    return b"".join(encode(model))


def reloaded(model, folder):
    tk.save(model, folder / "model.otk")
    return tk.load(folder / "model.otk")


def best_hinge_duals(gram, costs):
    def cost(duals):
        return duals @ gram @ duals / 2 - duals.sum(), gram @ duals - 1

    bounds = [(0, limit) for limit in np.broadcast_to(costs, len(gram))]
    return minimize(cost, np.zeros(len(gram)), jac=True, bounds=bounds, tol=1e-13).x


def supports_of(model):
    return model.machine.supports


def assert_consistent(model):
    """The scores, the kept margins and the dual variables all fit the supports and weights."""
    supports = supports_of(model)
    trees, weights = list(supports.views), supports.used.weights
    gram = model.support.kernel.gram(trees)
    scores = [model.support.score(tree) * supports.unit for tree in trees]
    scale = np.abs(weights).sum()
    np.testing.assert_allclose(np.transpose(scores), weights @ gram, atol=1e-9 * scale)
    if supports.extras.duals:
        wanted = weights @ (gram + supports.bias)
        np.testing.assert_allclose(supports.used.margins, wanted, atol=1e-6 * scale)
        assert (np.abs(supports.used.duals) <= supports.used.costs * (1 + 1e-12)).all()
        if not isinstance(model, tk.OnlineSVR):
            assert (
                supports.used.duals * supports.used.targets == np.abs(supports.used.duals)
            ).all()
