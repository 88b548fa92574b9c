"""Margins, cached rows and projection, against plain linear algebra on the Gram matrix."""

import numpy as np
import pytest

import online_tk as tk
from online_tk.engines.machine import dual
from online_tk.engines.machine.eviction import evict
from online_tk.engines.machine.working_set import WorkingSet
from tests.learners.streams import supports_of

STREAM = list(tk.datasets.Questions(seed=3).take(400))


def gram(supports):
    return supports.kernel.gram(supports.views) + supports.bias


@pytest.mark.parametrize("cache_bytes", [1 << 20, 1])
@pytest.mark.parametrize("eviction", ["projection", "weakest"])
def test_margins_and_rows_stay_current(eviction, cache_bytes):
    model = tk.OnlineSVM(budget=120, eviction=eviction, bias=0.5)
    supports = supports_of(model)
    supports.cache.max_bytes = cache_bytes
    for x, y in STREAM:
        model.learn_one(x, y)
    matrix = gram(supports)
    np.testing.assert_allclose(supports.used.margins, supports.used.weights @ matrix, atol=1e-5)
    held = np.flatnonzero(supports.cache.lines.line_of >= 0)
    assert (len(held) == supports.size) == (cache_bytes > 1)
    rows = supports.cache.lines.matrix[supports.cache.lines.line_of[held], : supports.size]
    np.testing.assert_allclose(rows, matrix[held], rtol=1e-6)
    duals = supports.used.duals * supports.used.targets
    assert (duals >= 0).all() and (duals <= supports.used.costs).all()


def test_the_cache_changes_no_result():
    roomy, tight = tk.OnlineSVM(budget=None), tk.OnlineSVM(budget=None)
    supports_of(tight).cache.max_bytes = 1
    for x, y in STREAM:
        roomy.learn_one(x, y)
        tight.learn_one(x, y)
    assert len(supports_of(tight).cache.lines.matrix) < len(tight.support)
    np.testing.assert_allclose(
        supports_of(tight).used.weights, supports_of(roomy).used.weights, atol=1e-6
    )


@pytest.mark.parametrize("slot", range(0, 40, 7))
def test_projection_keeps_nine_tenths_of_what_least_squares_would(slot):
    model = tk.OnlineSVM()
    for x, y in STREAM[:60]:
        model.learn_one(x, y)
    supports = supports_of(model)
    matrix = gram(supports)
    keys, before = list(model.support), supports.weights
    evict(supports, slot)
    output = np.abs(before[:, slot]).argmax()
    beta = np.zeros(len(keys))
    for key in model.support:
        gained = model.support.weights(key)[output] - before[output, keys.index(key)]
        beta[keys.index(key)] = gained / before[output, slot]
    left = np.eye(len(matrix))[slot] - beta
    least = 1 / np.linalg.inv(matrix)[slot, slot]
    assert keys[slot] not in list(model.support)
    assert least - 1e-6 <= left @ matrix @ left <= least + 0.1 * (1 - least)
    np.testing.assert_allclose(supports.used.margins, supports.weights @ gram(supports), atol=1e-5)


def test_with_many_classes_the_sections_reach_every_support():
    """100 classes and 600 supports are searched a section at a time."""
    rng = np.random.default_rng(0)
    model = tk.OnlineSVM(tk.kernels.RBF(0.2), budget=600)
    centres = rng.normal(size=(100, 10))
    for y in rng.integers(100, size=700).tolist():
        model.learn_one(centres[y] + 0.3 * rng.normal(size=10), y)
    supports = supports_of(model)
    exact = supports.score_many(supports.views, 1).T
    np.testing.assert_allclose(supports.used.margins, exact, atol=1e-4)
    for _ in range(300):
        supports.seen += 1
        model.machine.rule.improve(supports, 60)
    state = supports.used
    free = (state.duals != 0) & (np.abs(state.duals) < state.costs)
    assert (state.targets * state.margins)[state.duals == 0].min() > 0.99
    np.testing.assert_allclose((state.targets * state.margins)[free], 1, atol=0.01)


def test_projecting_onto_an_equal_tree_loses_nothing():
    model = tk.OnlineSVM()
    for x, y in [*STREAM[:20], (STREAM[0][0], "another")]:
        model.learn_one(x, y)
    before = model.decision_one(STREAM[30][0])
    supports = supports_of(model)
    first, _ = supports.equal_to(STREAM[0][0]["tree"])
    evict(supports, first)
    assert model.decision_one(STREAM[30][0]) == pytest.approx(before, abs=1e-6)


@pytest.mark.parametrize("cache_bytes", [1 << 20, 1])
@pytest.mark.parametrize("bias", [0.0, 0.5])
def test_evicting_within_the_step_changes_nothing(bias, cache_bytes, monkeypatch):
    def learned():
        model = tk.OnlineSVM(budget=80, bias=bias)
        supports_of(model).cache.max_bytes = cache_bytes
        for x, y in STREAM[:250] + STREAM[230:250]:
            model.learn_one(x, y)
        keys = list(model.support)
        return keys, [model.support.weights(key) for key in keys], model.support.row(STREAM[0][0])

    passed, pass_over, step = [], WorkingSet.pass_over, dual.step
    monkeypatch.setattr(WorkingSet, "pass_over", lambda own: passed.append(pass_over(own)))
    fused = learned()
    assert passed
    passed.clear()
    monkeypatch.setattr(dual, "step", lambda *arguments: step(*arguments[:-1], None))
    for own, expected in zip(fused, learned(), strict=True):
        np.testing.assert_allclose(own, expected, atol=1e-12)
    assert not passed
