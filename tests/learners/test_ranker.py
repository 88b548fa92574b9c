import itertools
import pickle
import random

import numpy as np
import pytest
from scipy import optimize

import online_tk as tk
from online_tk.datasets import Questions
from online_tk.kernels import PTK, RBF, SST, CrossPair, Linear, Sequence
from online_tk.learners.ranker import Ranker
from online_tk.trees import structures
from tests.learners.streams import supports_of

POLICIES = ["projection", "weakest", "oldest", "random", "stop"]


def corrupted(tree, rng):
    """The same words under a wrong analysis: one phrase gives a child to its parent."""
    root = nested(tree.to_tuple())
    places = [
        (parent, i)
        for parent in phrases(root)
        for i, child in enumerate(parent)
        if isinstance(child, list) and len(child) > 2
    ]
    if not places:
        return tk.Tree(tree.label, [tk.Tree("NP", tree.children)])
    parent, i = rng.choice(places)
    end = rng.choice([1, -1])
    parent.insert(i + (end < 0), parent[i].pop(end))
    return tk.Tree.from_tuple(root)


def nested(node):
    return node if isinstance(node, str) else [nested(part) for part in node]


def phrases(node):
    return [] if isinstance(node, str) else [node, *itertools.chain(*map(phrases, node[1:]))]


def parse_groups(n, seed=0):
    rng = random.Random(seed)
    groups = []
    for x, _ in Questions(seed=seed).take(n):
        candidates = [x["tree"], *(corrupted(x["tree"], rng) for _ in range(3))]
        rng.shuffle(candidates)
        groups.append((candidates, [tree == x["tree"] for tree in candidates]))
    return groups


def proposition_groups(n, seed):
    """Who did what to whom, where and when, against the same with roles swapped or changed."""
    rng = random.Random(seed)
    fillers = {
        "A0": ["Ann", "Bob", "Eve", "Max"],
        "A1": ["maps", "tea", "keys", "coal"],
        "LOC": ["Rome", "Oslo", "Lima"],
        "TMP": ["May", "June", "spring"],
    }
    groups = []
    for _ in range(n):
        who, what, where, when = map(rng.choice, fillers.values())
        verb = rng.choice(["sold", "lost", "found"])
        tree = (
            f"(S (NP (NNP {who})) (VP (VBD {verb}) (NP (DT the) (NN {what}))"
            f" (PP (IN in) (NP (NNP {where}))) (PP (IN in) (NP (NNP {when})))))"
        )
        labellings = [list(fillers), *(rng.choices(list(fillers), k=4) for _ in range(4))]
        spans = [0, (2, 4), (4, 6), (6, 8)]
        candidates = [structures.pas(tree, 1, zip(r, spans, strict=True)) for r in labellings]
        groups.append((candidates, [roles == labellings[0] for roles in labellings]))
    return groups


def vector_groups(n, seed=0, size=4):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n, size, 2))
    grades = np.round(points[..., 0] * points[..., 1] + rng.normal(0, 0.5, (n, size)))
    return list(zip(points.tolist(), grades.tolist(), strict=True))


def trained(ranker, groups):
    for candidates, relevance in groups:
        ranker.learn_one(candidates, relevance)
    return ranker


@pytest.mark.parametrize(
    ("make", "kernel"), [(parse_groups, SST()), (parse_groups, None), (proposition_groups, PTK())]
)
def test_it_tells_the_right_structure_from_synthetic_corruptions(make, kernel):
    ranker, held_out = Ranker(kernel), make(50, seed=1)
    assert ranker.evaluate(held_out)["map"] < 0.6
    assert trained(ranker, make(120, seed=0)).evaluate(held_out)["map"] > 0.95


def test_it_reaches_the_batch_svm_over_the_preference_kernel():
    kernel, groups, C = RBF(0.5), vector_groups(12), 3.0
    points = [point for candidates, _ in groups for point in candidates]
    signs, costs = [], []
    for g, (_, grades) in enumerate(groups):
        pairs = [(a, b) for a in range(4) for b in range(4) if grades[a] > grades[b]]
        for a, b in pairs:
            signs.append(np.eye(len(points))[4 * g + a] - np.eye(len(points))[4 * g + b])
            costs.append(C / len(pairs))
    gram = kernel.gram(points)
    preference = signs @ gram @ np.transpose(signs)
    best = optimize.minimize(
        lambda a: (a @ preference @ a / 2 - a.sum(), preference @ a - 1),
        np.zeros(len(costs)),
        jac=True,
        bounds=[(0, cost) for cost in costs],
        tol=1e-14,
    )

    ranker = trained(Ranker(kernel, C=C, steps=200), groups)
    weights = np.array([ranker.support.weights(key)[0] for key in ranker.support])
    kept = np.array([ranker.support.row(point) for point in points])
    scores = np.array(ranker.predict_one(points))
    np.testing.assert_allclose(scores, kept @ weights, atol=1e-12, rtol=0)
    norm = scores @ np.linalg.solve(gram, scores)
    primal = norm / 2 + costs @ np.maximum(0, 1 - signs @ scores)
    # Not exactly: a candidate that had no weight when it came is gone for good.
    assert -best.fun <= primal < -best.fun * 1.02


def test_one_pair_gets_a_margin_of_one_or_its_whole_cost():
    pair = [{"a": 1}, {"b": 1}]
    assert trained(Ranker(Linear()), [(pair, [1, 0])]).predict_one(pair) == [0.5, -0.5]
    cheap = Ranker(Linear(), C=0.125)
    cheap.learn_one(pair, [0, 1], w=3)
    assert cheap.predict_one(pair) == [-0.375, 0.375]


def test_a_candidate_costs_one_pass_even_when_predicted_first(monkeypatch):
    ranker = trained(Ranker(RBF(), budget=None), vector_groups(5))
    index, passes = supports_of(ranker).index, []
    for name in ("row", "score"):
        method = getattr(index, name)
        monkeypatch.setattr(index, name, lambda p, method=method: passes.append(p) or method(p))
    [(candidates, _)] = vector_groups(1, seed=1, size=40)
    ranker.predict_one(candidates)
    ranker.learn_one(candidates, range(40))  # 780 pairs.
    assert len(passes) == 40


@pytest.mark.parametrize("half_life", [None, 1])
@pytest.mark.parametrize("eviction", POLICIES)
def test_budgets_hold_and_the_margins_stay_true(eviction, half_life):
    ranker = Ranker(RBF(0.5), budget=10, eviction=eviction, half_life=half_life, seed=0)
    for candidates, relevance in vector_groups(50, size=12):
        ranker.learn_one(candidates, relevance)
        supports, pairs = supports_of(ranker), ranker.machine.rule.preferences
        assert len(ranker.support) <= 10
        gram = ranker.kernel.gram_of(supports.views, supports.views, 1)
        np.testing.assert_allclose(
            supports.used.margins / supports.unit,
            supports.used.weights @ gram / supports.unit,
            atol=1e-5,
        )
        distances = 2 - 2 * gram[pairs.better, pairs.worse]
        np.testing.assert_allclose(pairs.distances, distances, atol=1e-6)
        assert ((pairs.duals >= 0) & (pairs.duals <= pairs.costs)).all()
    assert len(ranker.support) > 5


def test_projection_keeps_more_than_dropping():
    groups, held_out = parse_groups(150), parse_groups(60, seed=1)
    projected, dropped = (
        trained(Ranker(SST(), budget=25, eviction=policy), groups).evaluate(held_out)["map"]
        for policy in ("projection", "oldest")
    )
    assert projected > dropped


def test_a_budget_in_nodes():
    ranker = trained(Ranker(SST(), budget=200, budget_unit="nodes"), parse_groups(40))
    assert 100 < ranker.support.n_nodes <= 200


def test_a_half_life_counts_groups():
    ranker = Ranker(Linear(), C=0.25, half_life=4)
    trained(ranker, [([{f"good{i}": 1}, {f"bad{i}": 1}], [1, 0]) for i in range(8)])
    scores = ranker.predict_one([{"good0": 1}, {"good4": 1}, {"bad4": 1}])
    assert scores == pytest.approx([0.25 / 4, 0.25 / 2, -0.25 / 2])


def test_any_kernel_expression():
    kernel = (0.5 * SST(on="tree") + Sequence(on="tree")) ** 2 * RBF(on="size") + CrossPair(
        on=("tree", "tree")
    )
    groups = [
        ([{"tree": tree, "size": [len(tree) / 30]} for tree in trees], relevance)
        for trees, relevance in parse_groups(60)
    ]
    assert trained(Ranker(kernel, budget=60), groups[:45]).evaluate(groups[45:])["map"] > 0.85


def test_repeats_and_contradictions_share_their_supports():
    ranker, (a, b) = Ranker(SST()), ("(S (A a))", "(S (B b))")
    for step in range(60):
        ranker.learn_one([a, b, a], [1, 0, 0] if step % 3 else [0, 1, 0])
    assert len(ranker.support) == len(ranker.machine.rule.preferences.duals) == 2
    first, second, third = ranker.predict_one([a, b, a])
    assert first == third
    assert abs(first - second) < 1.01


def test_an_absent_candidate_scores_zero_and_so_is_a_threshold():
    ranker, nothing = Ranker(SST(on="tree")), {"tree": None}
    good, bad = {"tree": "(S (A a))"}, {"tree": "(S (B b))"}
    trained(ranker, [([good, nothing], [1, 0]), ([bad, nothing], [0, 1])])
    assert ranker.predict_one([good, nothing, bad]) == pytest.approx([1, 0, -1])


def test_metrics_are_test_then_train():
    ranker, maps = Ranker(SST()), []
    for group in parse_groups(20):
        maps.append(ranker.evaluate([group])["map"])
        ranker.learn_one(*group)
    assert ranker.metrics["groups"] == 20
    assert ranker.metrics["map"] == pytest.approx(np.mean(maps))


def test_prepare_sees_each_candidate():
    ranker = Ranker(Linear(), prepare=lambda text: {"length": len(text)})
    ranker.learn_one(["long one", "short"], [1, 0])
    assert ranker.predict_one(["abc", ""]) == pytest.approx([1, 0])


@pytest.mark.parametrize("eviction", ["projection", "random"])
def test_a_saved_ranker_goes_on_as_the_original_does(tmp_path, eviction):
    groups = parse_groups(50)
    ranker = Ranker(SST(), budget=40, eviction=eviction, half_life=30, seed=1)
    tk.save(trained(ranker, groups[:30]), tmp_path / "ranker.otk")
    copies = [tk.load(tmp_path / "ranker.otk"), pickle.loads(pickle.dumps(ranker))]
    expected = trained(ranker, groups[30:]).predict_one(groups[0][0])
    for copy in copies:
        assert trained(copy, groups[30:]).predict_one(groups[0][0]) == pytest.approx(expected)
        assert copy.metrics == ranker.metrics


def test_a_new_ranker_and_groups_that_teach_nothing():
    ranker = Ranker(Linear())
    assert ranker.predict_one([[1.0], [2.0]]) == ranker.predict_one([[1.0], [2.0]]) == [0, 0]
    assert ranker.predict_one([]) == []
    trained(ranker, [([], []), ([[1.0]], [1]), ([[1.0], [2.0]], [3, 3]), ([[1.0], [1.0]], [1, 0])])
    ranker.learn_one([[1.0], [2.0]], [1, 0], w=0)
    assert len(ranker.support) == 0
    assert len(trained(ranker, [([[1.0], [2.0]], [1, 0])]).clone().support) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"a": 1}, [1]), "expected a list of examples"),
        (([[1, 2], "text"], [1, 0]), "example 1"),
        (([[1, 2], [1, 2, 3]], [1, 0]), "3 entries"),
        (([[1, 2], [1e16, 0]], [1, 0]), "normalise"),
        (([[1, 2], [3, 4]], [1]), "2 candidates, but relevance has 1"),
        (([[1, 2], [3, 4]], 1), "relevance must be a list"),
        (([[1, 2], [3, 4]], ["1", "0"]), r"relevance\[0\]"),
        (([[1, 2], [3, 4]], [1, float("nan")]), r"relevance\[1\]"),
        (([[1, 2], [3, 4]], [1, 0], -1), "sample weight"),
        (([[1, 2]] * 2001, [0] * 2001), "at most 2,000 candidates"),
        (([[1, 2]] * 1001, range(1001)), "at most 500,000 pairs"),
    ],
)
@pytest.mark.parametrize("n_groups", [0, 5])
def test_bad_input_changes_nothing(arguments, message, n_groups):
    ranker = trained(Ranker(Linear()), vector_groups(n_groups))
    before = pickle.dumps(ranker)
    with pytest.raises(tk.InputError, match=message):
        ranker.learn_one(*arguments)
    assert pickle.dumps(ranker) == before


def test_evaluate_names_the_bad_group():
    with pytest.raises(tk.InputError, match="group 1: there are 2 candidates"):
        Ranker(Linear()).evaluate([([[1], [2]], [1, 0]), ([[1], [2]], [1])])
