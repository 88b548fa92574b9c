"""Eviction policies, the budget's units, and the protection of small classes."""

import numpy as np
import pytest

import online_tk as tk
from online_tk.engines.machine.supports import POLICIES, UNITS
from tests.learners.streams import (
    CLASSIFIERS,
    LEARNERS,
    SST,
    accuracy,
    assert_consistent,
    contents,
    each,
    questions,
    reloaded,
    supports_of,
    teach,
)

each_policy = pytest.mark.parametrize("policy", POLICIES)
EVICTING = [policy for policy in POLICIES if policy != "stop"]


def held(model):
    return set(map(str, supports_of(model).views))


def stranger(n):
    """A tree that has nothing in common with that of another number."""
    return f"(A{n} x{n})"


@each_policy
@each(LEARNERS)
def test_the_budget_holds_after_every_step(learner, policy):
    model = learner(SST, budget=15, eviction=policy, seed=0)
    sizes = [len(teach(model, [example]).support) for example in questions(120)]
    assert max(sizes) == 15
    assert_consistent(model)


@each_policy
@pytest.mark.parametrize(("unit", "limit"), [("examples", 20), ("nodes", 400), ("bytes", 200_000)])
def test_a_loaded_model_evicts_as_the_original(policy, unit, limit, tmp_path):
    stream = questions(200)
    model = tk.OnlineSVM(SST, budget=limit, budget_unit=unit, eviction=policy, seed=1)
    twin = reloaded(teach(model, stream[:100]), tmp_path)
    assert len(model.support) < 50
    assert contents(teach(twin, stream[100:])) == contents(teach(model, stream[100:]))


def test_oldest_keeps_the_latest_and_a_repeat_counts_as_new():
    model = tk.OneClassSVM(SST, budget=3, eviction="oldest")
    for n in [0, 1, 2, 0, 3]:
        model.learn_one(stranger(n))
    assert held(model) == {stranger(n) for n in [0, 2, 3]}


def test_weakest_drops_the_least_weight():
    model = tk.OneClassSVM(SST, budget=3, eviction="weakest")
    for n, w in enumerate([0.5, 0.1, 0.4, 0.3, 0.2]):
        model.learn_one(stranger(n), w=w)
    assert held(model) == {stranger(n) for n in [0, 2, 3]}


def test_weakest_is_sought_among_all_supports_however_many_classes():
    rng = np.random.default_rng(0)
    model = tk.PassiveAggressive(tk.kernels.RBF(0.1), budget=600, eviction="weakest")
    before, evicted = {}, []
    for n in range(640):
        model.learn_one(rng.normal(size=10), n % 50, w=rng.uniform(0.01, 0.1))
        if n >= 599:
            after = {key: np.linalg.norm(model.support.weights(key)) for key in model.support}
            for key in before.keys() - after.keys():
                evicted.append(before[key] <= min(after.values()))
            before = after
    assert len(evicted) > 20 and all(evicted)


def test_random_follows_its_seed():
    runs = [tk.OnlineSVM(SST, budget=10, eviction="random", seed=seed) for seed in (0, 0, 1)]
    first, again, other = (held(teach(model, questions(80))) for model in runs)
    assert first == again != other


@pytest.mark.parametrize(("unit", "limit"), [("examples", 20), ("nodes", 400)])
@each(LEARNERS)
def test_stop_learns_nothing_once_full(learner, unit, limit):
    model = learner(SST, budget=limit, budget_unit=unit, eviction="stop", half_life=500)
    full = contents(teach(model, questions(200)[:120]))
    assert contents(teach(model, questions(200)[120:])) == full


@pytest.mark.parametrize("learner", [tk.OnlineSVM, tk.PassiveAggressive, tk.KernelPerceptron])
def test_projection_loses_nothing_where_the_rest_span_the_evicted(learner):
    rng = np.random.default_rng(0)
    points = [dict(zip("ab", rng.normal(size=2).tolist(), strict=True)) for _ in range(40)]
    options = {"steps": 0} if learner is tk.OnlineSVM else {}
    small, full = (learner(tk.kernels.Linear(), budget=b, **options) for b in (8, None))
    for x in points:
        for model in (small, full):
            model.learn_one(x, x["a"] * x["b"] > 0)
    assert len(small.support) == 8 < len(full.support)
    assert small.decision_one(points[0]) == pytest.approx(full.decision_one(points[0]), abs=0.02)


def test_a_support_is_not_taken_for_redundant_after_its_twin_has_gone():
    model = tk.OnlineSVR(SST, C=10, epsilon=0, steps=0, bias=0, budget=3)
    for n, y in [(0, 4), (0, 5), (1, 1), (2, 2), (3, 3)]:
        model.learn_one(stranger(n), y)
    assert [model.predict_one(stranger(n)) for n in range(4)] == pytest.approx([5, 0, 2, 3])


def test_projection_beats_the_other_policies():
    stream, found = questions(700), {}
    for policy in POLICIES:
        model = teach(tk.OnlineSVM(SST, budget=60, eviction=policy, seed=0), stream[:500])
        found[policy] = accuracy(model, stream[500:])
    assert found.pop("projection") > max(found.values()) + 0.05


@pytest.mark.parametrize("policy", ["projection", "weakest"])
def test_the_averaged_perceptron_still_learns_when_full(policy):
    model = tk.KernelPerceptron(SST, budget=6, eviction=policy)
    for n in range(300):
        model.learn_one(stranger(n % 6), n % 2)
    for _ in range(20):
        model.learn_one(stranger(9), 1, w=2)
    assert model.predict_one(stranger(9)) == 1


@each(LEARNERS)
def test_a_budget_in_nodes(learner):
    model = learner(SST, budget=500, budget_unit="nodes")
    nodes = [teach(model, [example]).support.n_nodes for example in questions(200)]
    assert 450 < max(nodes) <= 500


@pytest.mark.parametrize("limit", [500_000, 1_500_000])
@each([tk.OnlineSVM, tk.PassiveAggressive])
def test_a_budget_in_bytes_is_near_what_is_held(learner, limit):
    model = teach(learner(SST, budget=limit, budget_unit="bytes"), questions(500))
    assert (
        0.7 * limit
        < model.support.nbytes + supports_of(model).cache.lines.matrix.nbytes
        < 1.2 * limit
    )


@each_policy
@pytest.mark.parametrize(("unit", "limit"), [("nodes", 1000), ("bytes", 500_000)])
def test_one_huge_tree_does_not_push_out_the_rest(policy, unit, limit):
    model = tk.OnlineSVM(SST, budget=limit, budget_unit=unit, eviction=policy, seed=0)
    before = len(teach(model, questions(20)).support)
    model.learn_one(tk.Tree("S", [tk.Tree(f"w{n}") for n in range(4000)]), "person")
    assert before - 2 <= len(model.support) <= before
    assert len(teach(model, questions(30)[20:]).support) > before


@pytest.mark.parametrize("policy", EVICTING)
@each([*CLASSIFIERS, tk.MultiLabelSVM])
def test_a_rare_class_outlasts_a_flood_of_common_ones(learner, policy):
    model = learner(SST, budget=24, eviction=policy, seed=0)
    model.learn_one(stranger(0), "even")
    rare = {f"(RARE (A a) (B b{n}))" for n in range(2)}
    for tree in sorted(rare):
        model.learn_one(tree, "rare", w=0.01)  # Both the oldest and the weakest.
    for n in range(1, 400):
        model.learn_one(stranger(n), "odd" if n % 2 else "even")
    assert held(model) & rare
    scores = model.decision_one("(RARE (A a) (B new))")
    assert max(scores, key=scores.get) == "rare"


@pytest.mark.parametrize("policy", EVICTING)
def test_vanished_classes_give_up_the_budget_but_a_rare_one_does_not(policy):
    model = tk.OnlineSVM(SST, budget=20, eviction=policy, seed=0)
    for n in range(16):  # One strong support each, in 16 classes that never come again.
        model.learn_one(stranger(-n - 1), f"gone {n}")
    for n in range(600):
        supports_of(model).seen += 99  # As if many easy examples had come in between.
        rare = n % 200 == 50
        model.learn_one(stranger(n), "rare" if rare else n % 2, w=0.01)
        labels = [model.classes[owner] for owner in supports_of(model).used.owners]
        assert n < 50 or "rare" in labels
    assert sum(str(label).startswith("gone") for label in labels) <= 5


@pytest.mark.parametrize(
    "bad",
    [{"budget": 0}, {"budget": 1.5}, {"budget_unit": "trees"}, {"eviction": "lru"}, {"seed": -1}],
    ids=str,
)
@each(LEARNERS)
def test_bad_settings_are_refused_by_name(learner, bad):
    with pytest.raises(tk.InputError, match=next(iter(bad))):
        learner(**bad)


@each_policy
@pytest.mark.parametrize("unit", UNITS)
@each(LEARNERS)
def test_the_smallest_budget(learner, unit, policy):
    model = teach(learner(SST, budget=1, budget_unit=unit, eviction=policy), questions(10))
    assert len(model.support) <= 1
    assert np.isfinite(model.support.score(questions(10)[0][0])).all()


def test_the_text_of_labels_counts_in_a_budget_of_bytes():
    model = tk.OnlineSVM(SST, budget=1_000_000, budget_unit="bytes")
    for n in range(30):
        model.learn_one(tk.Tree("S", [tk.Tree("W", [f"{n}" + "x" * 200_000])]), n % 2)
    assert len(model.support) and len(contents(model)) < 1_000_000
