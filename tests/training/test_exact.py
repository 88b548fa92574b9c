import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import online_tk as tk
from online_tk.io.models.file import encode
from online_tk.training import exact
from tests.learners.streams import supports_of

SST, PTK = tk.kernels.SST(), tk.kernels.PTK()


def learn_again(model, x, y):
    model.learn_example(model.reader.example(x), y, again=True)


def questions(n, seed=0, noise=0.05):
    pairs = list(tk.datasets.Questions(seed=seed, noise=noise).take(n))
    return [x["tree"] for x, _ in pairs], [y for _, y in pairs]


def scores(model, xs):
    return np.array([[row[c] for c in sorted(row)] for row in model.decision_many(xs)])


def accuracy(model, xs, ys):
    return np.mean([said == y for said, y in zip(model.predict_many(xs), ys, strict=True)])


def costs(model):
    supports = supports_of(model)
    keys = zip(supports.views, supports.used.owners.tolist(), strict=True)
    return dict(zip(keys, supports.used.costs / supports.unit, strict=True))


def scipy_optimum(gram, ys, costs):
    total = 0.0
    for label in set(ys):
        signs = np.where(np.array(ys) == label, 1.0, -1.0)
        q = gram * np.outer(signs, signs)
        total -= minimize(
            lambda a, q=q: (0.5 * a @ q @ a - a.sum(), q @ a - 1.0),
            np.zeros(len(ys)),
            jac=True,
            method="L-BFGS-B",
            bounds=[(0.0, cost) for cost in costs],
            options={"ftol": 1e-10, "gtol": 1e-6, "maxiter": 5000},
        ).fun
    return total


def objective_of(model):
    """Σ |a| − ½ ‖f‖², from nothing but the model's public weights and its supports."""
    weights = np.array([model.support.weights(key) for key in model.support])
    gram = model.support.kernel.gram(supports_of(model).views) + model.bias
    return np.abs(weights).sum() - 0.5 * np.sum(weights * (gram @ weights))


@pytest.mark.parametrize("block", [8000, 100])
@pytest.mark.parametrize(("kernel", "bias"), [(SST, 0.0), (PTK, 1.0)])
def test_the_objective_is_that_of_an_independent_solver(kernel, bias, block, monkeypatch):
    monkeypatch.setattr(exact, "BLOCK", block)
    monkeypatch.setattr(exact, "_SHARED_BLOCK", block)
    xs, ys = questions(150)
    xs, ys = xs + xs[:30], ys + ys[:20] + ["time"] * 10  # Repeats, some with another label.
    w = np.random.default_rng(0).uniform(0.0, 2.0, len(xs))
    model = tk.OnlineSVM(kernel, C=2, bias=bias, class_weight={"place": 3}, budget=None)
    model.fit(xs, ys, w)
    bounds = 2 * w * np.where(np.array(ys) == "place", 3, 1)
    best = scipy_optimum(kernel.gram(xs) + bias, ys, bounds)
    assert objective_of(model) == pytest.approx(best, rel=1e-3)
    assert model.convergence["objective"] == pytest.approx(objective_of(model), rel=1e-5)
    assert best <= model.convergence["objective"] * (1 + model.convergence["gap"] + 1e-6)


def test_a_finer_tolerance_gets_closer():
    xs, ys = questions(120)
    best = scipy_optimum(SST.gram(xs), ys, [4.0] * len(xs))
    rough, fine = (tk.OnlineSVM(SST).fit(xs, ys, tolerance=t) for t in (0.5, 1e-6))
    assert objective_of(fine) == pytest.approx(best, rel=2e-6)
    assert best / 1.5 < objective_of(rough) < objective_of(fine)


def test_a_tolerance_that_is_not_reached_is_a_warning(monkeypatch):
    monkeypatch.setattr(exact, "MAX_SWEEPS", 1)
    with pytest.warns(RuntimeWarning, match="duality gap"):
        model = tk.OnlineSVM(SST).fit(*questions(100))
    assert model.convergence["gap"] > 1e-3


@pytest.mark.parametrize("budget", [None, 120])
def test_it_goes_on_with_learn_one_and_so_does_its_file(budget, tmp_path):
    xs, ys = questions(500)
    model = tk.OnlineSVM(SST, bias=0.5, budget=budget).fit(xs[:200], ys[:200])
    tk.save(model, tmp_path / "model.otk")
    copies = [tk.load(tmp_path / "model.otk"), pickle.loads(pickle.dumps(model))]
    test = questions(300, seed=1, noise=0)
    before = accuracy(model, *test)
    for each in (model, *copies):
        for x, y in zip(xs[200:], ys[200:], strict=True):
            each.learn_one(x, y)
    assert accuracy(model, *test) > before
    for copy in copies:
        np.testing.assert_allclose(scores(copy, xs), scores(model, xs), atol=1e-9)
    supports = supports_of(model)
    true = supports.score_many(supports.views, 1).T
    np.testing.assert_allclose(supports.used.margins, true, atol=1e-4)


@pytest.mark.parametrize("eviction", ["projection", "stop"])
@pytest.mark.parametrize(
    ("budget", "unit"), [(200, "examples"), (2500, "nodes"), (1_500_000, "bytes")]
)
def test_the_solution_is_brought_into_the_budget(eviction, budget, unit, monkeypatch):
    monkeypatch.setattr("online_tk.engines.machine.snapshot.MAX_HEIRS", 150)
    (xs, ys), test = questions(500), questions(300, seed=1, noise=0)
    model = tk.OnlineSVM(SST, budget=budget, budget_unit=unit, eviction=eviction).fit(xs, ys)
    exact = tk.OnlineSVM(SST, budget=None).fit(xs, ys)
    assert 0.9 * budget < supports_of(model).budget.usage(supports_of(model)) <= budget
    assert len(model.support) < len(exact.support)
    assert accuracy(model, *test) > accuracy(exact, *test) - 0.08


def test_a_half_life_starts_after_the_corpus():
    xs, ys = questions(100)
    plain, fading = (tk.OnlineSVM(SST, half_life=h, steps=0).fit(xs, ys) for h in (None, 10))
    np.testing.assert_array_equal(scores(fading, xs), scores(plain, xs))
    for _ in range(10):
        fading.learn_one({"tree": None}, ys[0])
    np.testing.assert_allclose(scores(fading, xs), scores(plain, xs) / 2, atol=1e-3)


def test_fit_starts_anew_unless_asked():
    xs, ys = questions(200)
    model = tk.OnlineSVM(SST)
    view = model.support
    model.learn_one("(A b)", "other")
    model.fit(xs, ys)
    assert encode(model) == encode(tk.OnlineSVM(SST).fit(xs, ys))
    assert len(view) == len(model.support)


def test_a_warm_start_counts_no_example_twice():
    xs, ys = questions(200)
    model = tk.OnlineSVM(SST)
    for x, y in zip(xs, ys, strict=True):
        model.learn_one(x, y)
    model.fit(xs, ys, warm_start=True).fit(xs, ys, warm_start=True)
    assert objective_of(model) == pytest.approx(objective_of(tk.OnlineSVM(SST).fit(xs, ys)), 1e-3)


def test_a_warm_start_keeps_classes_and_absorbed_weight():
    (xs, ys), test = questions(700), questions(300, seed=1, noise=0)
    model = tk.OnlineSVM(SST, budget=300).fit(xs, ys)
    before = accuracy(model, *test)
    model.fit(["(X y)", "(X z)"], ["new", "new"], warm_start=True)
    assert model.predict_one("(X y)") == "new"
    assert accuracy(model, *test) > before - 0.04


@pytest.mark.parametrize("half_life", [None, 5000])
def test_later_epochs_add_nothing_to_a_cost(half_life):
    xs, ys = questions(150)
    xs, ys = [*xs, xs[0], xs[0]], [*ys, ys[0], ys[0]]
    model = tk.OnlineSVM(SST, C=0.5, half_life=half_life).fit(xs, ys, epochs=4)
    for (tree, owner), cost in costs(model).items():
        copies = list(zip(xs, ys, strict=True)).count((tree, model.classes[owner]))
        assert cost == pytest.approx(0.5 * copies, rel=0.03 if half_life else 1e-9)
    assert sum([*model.summary().classes.values()]) == len(xs)


def test_epochs_start_as_a_stream_and_approach_the_optimum():
    xs, ys = questions(200)
    streamed = tk.OnlineSVM(SST, steps=1)
    for x, y in zip(xs, ys, strict=True):
        streamed.learn_one(x, y)
    once, often = (tk.OnlineSVM(SST, steps=1).fit(xs, ys, epochs=n) for n in (1, 8))
    assert encode(once) == encode(streamed)
    assert often.coding.calibration.state() == once.coding.calibration.state()
    best = objective_of(tk.OnlineSVM(SST).fit(xs, ys))
    assert objective_of(once) < 0.99 * best
    assert objective_of(often) == pytest.approx(best, rel=2e-3)


def test_learning_again_takes_a_label_that_is_new_after_all():
    model = tk.PassiveAggressive(SST)
    learn_again(model, tk.Tree.parse("(A b)"), "a")
    assert model.predict_one("(A b)") == "a"


@pytest.mark.parametrize("n", [300, 1200])
def test_probabilities_match_fresh_examples(n):
    model = tk.OnlineSVM(SST, C=100).fit(*questions(n, noise=0.3))
    xs, ys = questions(1000, seed=1, noise=0.3)
    confidence = np.mean([max(p.values()) for p in model.predict_proba_many(xs)])
    assert accuracy(model, *questions(n, noise=0.3)) > 0.95  # Training scores would mislead.
    assert confidence == pytest.approx(accuracy(model, xs, ys), abs=0.1)


def test_balanced_weights_use_the_whole_corpus():
    xs = [f"(S (A w{i}))" for i in range(8)]
    model = tk.OnlineSVM(SST, C=0.01, class_weight="balanced").fit(xs, [True] * 2 + [False] * 6)
    assert sorted(set(costs(model).values())) == pytest.approx([0.01 * 8 / 12, 0.01 * 8 / 4])


def test_frames_generators_and_numpy_labels():
    xs, ys = questions(60)
    expected = encode(tk.OnlineSVM(SST).fit(xs, ys))
    frame = pd.DataFrame({"tree": list(map(str, xs))})
    assert encode(tk.OnlineSVM(SST).fit(frame, pd.Series(ys))) == expected
    assert encode(tk.OnlineSVM(SST).fit(iter(xs), np.array(ys), threads=2)) == expected


def test_odd_corpora():
    assert tk.OnlineSVM().fit(["(A b)"], ["a"]).predict_one("(C d)") == "a"
    model = tk.OnlineSVM(SST).fit([{"tree": None}, "(A)", "(A b)", "(A b)"], [1, 2, 1, 2])
    assert all(map(math.isfinite, model.decision_one("(A b)").values()))
    model.learn_one("(A c)", 3)
    assert model.predict_one("(A c)") == 3
    assert tk.OnlineSVM().fit(["(A b)", "(A c)"], ["a", "b"], [1, 0]).classes == ["a"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"xs": ["(A b)", 42]}, "example 1"),
        ({"xs": "(A b)"}, "list of examples"),
        ({"ys": ["a", None]}, "example 1: .*label"),
        ({"ys": "ab"}, "list of labels"),
        ({"ys": ["a"]}, "2 examples but 1 labels"),
        ({"w": [1, math.nan]}, "example 1: .*weight"),
        ({"w": [0, 0]}, "no example"),
        ({"xs": [], "ys": []}, "no example"),
        ({"tolerance": 0}, "tolerance"),
        ({"epochs": 0}, "epochs"),
        ({"threads": 0}, "threads"),
        ({"xs": ["(A b)", "(S " + "(N a)" * 200 + ")"], "warm_start": True}, "lower `lam`"),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(arguments, message):
    model = tk.OnlineSVM(tk.kernels.SST(1, normalize=False))
    model.learn_one("(B c)", "old")
    before = encode(model)
    with pytest.raises(tk.InputError, match=message):
        model.fit(**{"xs": ["(A b)", "(A c)"], "ys": ["a", "b"]} | arguments)
    assert encode(model) == before
