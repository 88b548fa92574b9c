"""Every learner behind one pair of calls, so that one test can drive them all."""

import math

import online_tk as tk
from online_tk.learners.kernel_learner import KernelLearner

# A new kernel learner that the package exports joins by itself.
LEARNERS = {
    name: kind
    for name in tk.__all__
    if isinstance(kind := vars(tk).get(name), type) and issubclass(kind, KernelLearner)
}


def teach(model, xs):
    """Learn from each example, with made-up answers of the kind that this learner takes."""
    for i, x in enumerate(xs):
        if isinstance(model, tk.Ranker):
            model.learn_one([x, xs[i - 1]], [1, 0] if i % 3 else [0, 1])
        elif isinstance(model, tk.OneClassSVM):
            model.learn_one(x)
        elif isinstance(model, tk.OnlineSVR):
            model.learn_one(x, i % 3 - 0.5)
        elif isinstance(model, tk.MultiLabelSVM):
            model.learn_one(x, ["a", "b", "c"][i % 3 :][:2])
        else:
            model.learn_one(x, "abc"[i % 3])
    return model


def scores(model, x):
    """The model's score for each of its outputs, which must be finite."""
    if isinstance(model, tk.Ranker):
        values = model.predict_one([x])
    elif isinstance(model, tk.OneClassSVM):
        values = [1.0 - model.score_one(x)]
    elif isinstance(model, tk.OnlineSVR):
        values = [model.predict_one(x)]
    else:
        values = list(model.decision_one(x).values())
        for p in model.predict_proba_one(x).values():
            assert 0.0 <= (p[True] if isinstance(p, dict) else p) <= 1.0, "not a probability"
    assert all(map(math.isfinite, values)), "a score is not finite"
    return values
