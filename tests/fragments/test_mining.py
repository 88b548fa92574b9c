import random

import numpy as np
import pytest

import online_tk as tk
from online_tk import InputError, Tree
from online_tk.fragments import mining
from online_tk.kernels import PTK, RBF, SPTK, SST, ST
from tests.fragments import brute
from tests.reference import random_tree


@pytest.mark.parametrize("kernel", brute.KERNELS, ids=repr)
def test_all_the_fragments_have_the_weights_of_the_definition_and_give_the_score(kernel):
    model = brute.trained(kernel, half_life=20)
    mined = model.top_fragments("b", 10**9)
    assert len(mined) == len(dict(mined))
    assert dict(mined) == pytest.approx(brute.weights(model, "b"), rel=1e-9, abs=1e-11)
    for tree in brute.small_trees(1, 8):
        values = brute.features(kernel, tree)
        score = sum(weight * values.get(fragment, 0) for fragment, weight in mined)
        assert score == pytest.approx(model.decision_one(tree)["b"], abs=1e-9)


@pytest.mark.parametrize("kernel", brute.KERNELS, ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_pruning_loses_none_of_the_best(kernel, seed):
    model = brute.trained(kernel, seed)
    expected = brute.weights(model, "a")
    for n in (1, 2, 7, 40):
        for against in (False, True):
            mined = model.top_fragments("a", n, against=against)
            best = sorted(expected.values(), reverse=not against)[:n]
            assert [weight for _, weight in mined] == pytest.approx(best)
            assert [expected[fragment] for fragment, _ in mined] == pytest.approx(best)


def test_the_bound_holds_when_repeated_children_make_larger_fragments_heavier():
    rng = random.Random(0)
    for _ in range(150):
        lam, mu = rng.choice([0.3, 0.8, 1]), rng.choice([0.4, 1])
        kernel = PTK(lam, mu=mu, leaf_weight=rng.choice([0.2, 1, 9]))
        trees = [random_tree(rng, "AAB", depth=2, width=4) for _ in range(4)]
        miner = mining.Miner(kernel, trees, np.array([[rng.uniform(-1, 1)] for _ in trees]))
        weights = [weight for _, weight in miner.best(10**6)]
        for n in (1, 3, 10):
            assert [weight for _, weight in miner.best(n)] == pytest.approx(weights[:n])


def test_a_sum_is_mined_term_by_term():
    model = brute.trained(2 * SST() + 0.5 * PTK() + ST() * SST() + 1)
    expected = []
    for term, (factor, kernel) in enumerate([(2, SST()), (0.5, PTK())]):
        weights = brute.weights(model, "a", kernel, lambda view: view[0])
        scaled = {fragment: factor * weight for fragment, weight in weights.items()}
        assert dict(model.top_fragments("a", 10**5, term=term)) == pytest.approx(scaled)
        expected += scaled.values()
    assert [w for _, w in model.top_fragments("a", 9)] == pytest.approx(sorted(expected)[:-10:-1])
    with pytest.raises(InputError, match="only ST, SST and PTK"):
        model.top_fragments("a", term=2)
    with pytest.raises(InputError, match="no term 4"):
        model.top_fragments("a", term=4)


@pytest.mark.parametrize("kernel", [ST(), SST(), PTK(), SST(lam=1)], ids=repr)
def test_wide_and_deep_trees(kernel):
    model = tk.KernelPerceptron(kernel)
    chain = Tree.parse("".join(f"(A{i} " for i in range(5000)) + "w" + ")" * 5000)
    model.learn_one(chain, "deep")
    model.learn_one(Tree("S", [Tree("N", ["a"])] * 100), "wide")
    assert {"N", "S", "a"} >= {fragment.label for fragment, _ in model.top_fragments("wide", 2)}
    assert len(model.top_fragments("deep", 20)) == 20


def test_a_search_that_meets_its_limit_says_so_and_keeps_exact_weights(monkeypatch):
    model = brute.trained(PTK(lam=1, mu=1))
    expected = brute.weights(model, "a")
    for limits in ({"MAX_KEPT": 30}, {"MAX_OCCURRENCES": 20}, {"BASE_WORK": 0, "WORK_PER_ITEM": 1}):
        with monkeypatch.context() as patch, pytest.warns(RuntimeWarning, match="met its limit"):
            for name, value in limits.items():
                patch.setattr(mining, name, value)
            mined = dict(model.top_fragments("a", 100))
        assert mined and mined == pytest.approx({f: expected[f] for f in mined})


def test_absent_trees_and_empty_models_have_no_fragments():
    model = tk.OnlineSVM(SST(), bias=1)
    model.learn_one({"tree": None}, "a")
    model.learn_one(Tree("leaf"), "b")
    assert model.top_fragments("a") == []
    assert brute.trained(SST()).top_fragments("a", 0) == []


def test_refusals():
    with pytest.raises(InputError, match="learned nothing yet"):
        tk.OnlineSVM().top_fragments("a")
    with pytest.raises(InputError, match="no label 'z'; its labels are"):
        brute.trained(SST()).top_fragments("z")
    with pytest.raises(InputError, match="n must be a whole number"):
        brute.trained(SST()).top_fragments("a", -1)
    for kernel, x in [(RBF(), {"a": 1}), (SPTK(lambda a, b: 0.5), "(A b)"), (SST() ** 2, "(A b)")]:
        model = tk.OnlineSVM(kernel)
        model.learn_one(x, "a")
        with pytest.raises(InputError, match="only ST, SST and PTK"):
            model.top_fragments("a")
