import numpy as np
import pytest

import online_tk as tk
from online_tk.io.models.file import encode
from tests.learners.streams import supports_of

SST = tk.kernels.SST()
STREAM = [(x["tree"], y) for x, y in tk.datasets.Questions().take(900)]
TEST = [(x["tree"], y) for x, y in tk.datasets.Questions(seed=1, noise=0).take(300)]
PROBES = [x for x, _ in TEST[:20]]


def trained(model, examples, label=lambda x, y: y):
    for x, y in examples:
        model.learn_one(x, label(x, y))
    return model


def accuracy(model):
    return np.mean([model.predict_one(x) == y for x, y in TEST])


@pytest.mark.parametrize("weights", [None, [2.0, -0.5, 0.0], np.array([1, 1, 3])])
@pytest.mark.parametrize(
    "kind", [tk.OnlineSVM, tk.KernelPerceptron, tk.PassiveAggressive, tk.MultiLabelSVM]
)
def test_scores_are_the_weighted_sum(kind, weights, tmp_path):
    few = [(x, y) for x, y in STREAM[200:260] if y in ("time", "place")]
    models = [
        trained(kind(SST, bias=0.5, budget=40), STREAM[:80]),
        trained(kind(SST, bias=0.5, half_life=30), STREAM[60:140]),
        trained(kind(SST, bias=0.5), few),
    ]
    before = [encode(model) for model in models]
    merged = tk.merge(models, weights)
    assert [encode(model) for model in models] == before
    tk.save(merged, tmp_path / "merged.otk")
    loaded = tk.load(tmp_path / "merged.otk")
    for x in PROBES:
        pairs = list(zip([1 / 3] * 3 if weights is None else weights, models, strict=True))
        expected = {
            label: sum(w * model.decision_one(x).get(label, 0.0) for w, model in pairs)
            for label in models[0].classes
        }
        assert merged.decision_one(x) == pytest.approx(expected, abs=1e-9)
        assert loaded.decision_one(x) == pytest.approx(expected, abs=1e-9)
    supports = supports_of(trained(merged, STREAM[300:340]))
    if supports.extras.margins:
        true = supports.score_many(supports.views, 1).T
        np.testing.assert_allclose(supports.used.margins, true, atol=1e-4)
        assert (np.abs(supports.used.duals) <= supports.used.costs + 1e-12).all()


def test_regressors_and_novelty_detectors():
    halves = STREAM[:50], STREAM[50:100]
    a, b = (trained(tk.OnlineSVR(SST), half, lambda x, y: len(x) / 10) for half in halves)
    expected = np.add(a.predict_many(PROBES), 2 * np.array(b.predict_many(PROBES)))
    assert tk.merge([a, b], [1, 2]).predict_many(PROBES) == pytest.approx(expected)
    detectors = tk.OneClassSVM(SST), tk.OneClassSVM(SST)
    for number, (x, _) in enumerate(STREAM[:60]):
        detectors[number % 2].learn_one(x)
    expected = np.mean([each.score_many(PROBES) for each in detectors], axis=0)
    assert tk.merge(detectors).score_many(PROBES) == pytest.approx(expected)


def test_equal_supports_are_stored_once():
    model = trained(tk.OnlineSVM(SST), STREAM[:100])
    merged = tk.merge([model, model])
    assert len(merged.support) == len(model.support)
    np.testing.assert_allclose(supports_of(merged).used.costs, supports_of(model).used.costs)
    assert merged.predict_proba_one(PROBES[0]) == pytest.approx(model.predict_proba_one(PROBES[0]))
    scaled = tk.merge([model], [50.0])
    assert scaled.predict_proba_one(PROBES[0]) == pytest.approx(model.predict_proba_one(PROBES[0]))


def test_a_budget_keeps_most_of_the_sum_and_learning_goes_on():
    models = [trained(tk.OnlineSVM(SST), STREAM[start : start + 150]) for start in (0, 150, 300)]
    whole, small = tk.merge(models), tk.merge(models, budget=200)
    assert whole.budget is None
    assert len(whole.support) > 350
    assert len(small.support) == small.budget == 200
    assert accuracy(whole) > max(map(accuracy, models))
    before = accuracy(small)
    assert before > accuracy(whole) - 0.04
    assert accuracy(trained(small, STREAM[450:])) > before
    assert len(small.support) <= 200


def test_models_that_have_learned_nothing():
    assert tk.merge([tk.OnlineSVM(), tk.OnlineSVM()], budget=5).predict_one("(A b)") is None
    assert tk.merge([tk.OnlineSVR()]).predict_one("(A b)") == 0.0
    model = trained(tk.OnlineSVM(), [("(A b)", True)])
    assert tk.merge([tk.OnlineSVM(), model]).predict_one("(A b)") is True


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "list of models"),
        (tk.OnlineSVM(), {}, "list of models"),
        ([tk.OnlineSVM(), "model.otk"], {}, "model 1 is a str"),
        ([tk.OnlineSVM(), tk.OnlineSVR()], {}, "same learner"),
        ([tk.OnlineSVM(), tk.OnlineSVM(SST)], {}, "same kernel"),
        ([tk.OnlineSVM(), tk.OnlineSVM(bias=1)], {}, "same bias"),
        ([tk.KernelPerceptron(), tk.KernelPerceptron(average=False)], {}, "same average"),
        ([tk.OnlineSVM()], {"weights": [1, 2]}, "1 weights"),
        ([tk.OnlineSVM()], {"weights": [np.nan]}, "finite"),
        ([tk.OnlineSVM()], {"budget": 0}, "budget"),
    ],
)
def test_refusals(models, options, message):
    with pytest.raises(tk.InputError, match=message):
        tk.merge(models, **options)
