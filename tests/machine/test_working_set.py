"""Margins, cached rows and projection, against plain linear algebra on the Gram matrix."""

import numpy as np
import pytest

import online_tk as tk
from online_tk.machine import projection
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


def test_projection_keeps_nine_tenths_of_what_least_squares_would():
    model = tk.OnlineSVM(budget=None)
    for x, y in STREAM[:60]:
        model.learn_one(x, y)
    supports = supports_of(model)
    matrix = gram(supports)
    for slot in range(0, supports.size, 7):
        found = projection.project(supports, slot)
        left = np.eye(supports.size)[slot] - found.beta
        assert found.beta[slot] == 0
        assert found.residual == pytest.approx(left @ matrix @ left, abs=1e-6)
        np.testing.assert_allclose(found.overlap, matrix @ left, atol=1e-6)
        least = 1 / np.linalg.inv(matrix)[slot, slot]
        assert least - 1e-6 <= found.residual <= least + 0.1 * (1 - least)


def test_projecting_onto_an_equal_tree_loses_nothing():
    model = tk.OnlineSVM(budget=None)
    for x, y in [*STREAM[:20], (STREAM[0][0], "another")]:
        model.learn_one(x, y)
    before = model.decision_one(STREAM[30][0])
    supports = supports_of(model)
    first, _ = supports.equal_to(STREAM[0][0]["tree"])
    projection.absorb(supports, projection.project(supports, first))
    assert model.decision_one(STREAM[30][0]) == pytest.approx(before, abs=1e-6)
