"""Normalised kernels on trees with more fragments than a float can count."""

import math
import random

import numpy as np
import pytest

import online_tk as tk
from online_tk.dag.layout import COMPARE
from online_tk.kernels import PTK, SPTK, SST, SSTK, ST
from tests import reference
from tests.dag.test_tree_kernels import LABELS, made_up, trees


@pytest.mark.parametrize(
    ("kernel", "slow", "parameters"),
    [
        (ST, reference.st, {"lam": 0.7}),
        (SST, reference.sst, {"leaf_weight": 1e200}),
        (PTK, reference.ptk, {"lam": 0.7, "leaf_weight": 3}),
        (PTK, reference.ptk, {"max_length": 2, "leaf_weight": 1e20}),
        (SSTK, reference.sst, {"similarity": made_up, "words": "leaves"}),
        (SPTK, reference.ptk, {"similarity": made_up, "words": "tagged"}),
    ],
)
def test_the_extended_pass_equals_the_definition(kernel, slow, parameters):
    xs = trees(3, LABELS)[-10:-1]
    index = kernel(**parameters).raw_index()
    for x in xs:
        index.append(index.run(x, COMPARE))
    for x in xs:
        probe = index.run(x, COMPARE)
        row = np.exp(index.log_row(probe, np.arange(len(xs))))
        np.testing.assert_allclose(row, [slow(x, z, **parameters) for z in xs], rtol=1e-11)
        diagonal = math.exp(index.log_diagonal(probe))
        assert diagonal == pytest.approx(slow(x, x, **parameters), rel=1e-11)


def flat(n):
    return tk.Tree("R", ["a"] * n)


def flat_value(n, m):
    """PTK with λ = μ = 1, normalised. The roots have C(n + m, n) pairs of child subsequences."""

    def log_kernel(a, b):
        return math.log(math.comb(a + b, a) + a * b)

    return math.exp(log_kernel(n, m) - log_kernel(n, n) / 2 - log_kernel(m, m) / 2)


@pytest.mark.needs_jit
def test_subset_trees_have_their_exact_value():
    """The roots share 2ⁿ fragments, and half as many for each word that differs."""
    a = tk.Tree("R", [tk.Tree("N", ["a"])] * 1100)
    b = tk.Tree("R", [tk.Tree("N", ["a"])] * 1097 + [tk.Tree("N", ["b"])] * 3)
    np.testing.assert_allclose(SST(lam=1).gram([a, b]), [[1, 1 / 8], [1 / 8, 1]], rtol=1e-9)


@pytest.mark.needs_jit
def test_rows_and_scores_as_huge_supports_come_and_go():
    sizes = [3, 5, 400, 410, 430, 520, 530]  # From 430 on, K(x, x) is over the limit.
    rng = random.Random(0)
    support = tk.SupportSet(PTK(lam=1, mu=1), n_outputs=2)
    held = {}
    for _ in range(40):
        if len(held) > 3:
            key = rng.choice(list(held))
            support.remove(key)
            del held[key]
        size = rng.choice(sizes)
        held[support.add(flat(size), [rng.random(), -1.0])] = size
        query = rng.choice(sizes)
        row = [flat_value(query, held[key]) for key in support]
        scores = np.array(row) @ [support.weights(key) for key in support]
        np.testing.assert_allclose(support.score(flat(query)), scores, rtol=1e-8, atol=1e-12)
        np.testing.assert_allclose(support.row(flat(query)), row, rtol=1e-8)


@pytest.mark.needs_jit
def test_a_learner_takes_huge_trees(tmp_path):
    model = tk.OnlineSVM(SPTK(made_up, lam=1, mu=1, words="leaves"))
    model.learn_one(flat(520), "huge")
    model.learn_one(flat(3), "small")
    tk.save(model, tmp_path / "model.otk")
    for each in (model, tk.load(tmp_path / "model.otk", similarity=made_up)):
        assert [each.predict_one(flat(n)) for n in (525, 4)] == ["huge", "small"]
