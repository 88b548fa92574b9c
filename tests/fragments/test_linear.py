import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from river import linear_model, optim
from river.checks import clf, common

import online_tk as tk
from online_tk import FragmentClassifier, InputError, Tree
from online_tk.fragments import FragmentFeatures
from online_tk.io.models.file import encode
from online_tk.kernels import PTK, RBF, SPTK, SST
from tests.fragments import brute

SUMS = [
    2 * SST() + 0.5 * PTK(normalize=False) + 1,
    (SST(normalize=False) + 3 * (PTK() + 0.5).normalized()).normalized(),
]
QUESTIONS = list(tk.datasets.Questions().take(1500))


@pytest.fixture(scope="module")
def model():
    model = tk.OnlineSVM(SST(), bias=0.1)
    for x, y in QUESTIONS[:600]:
        model.learn_one(x, y)
    return model


def accuracy(model, examples=QUESTIONS[1100:]):
    return np.mean([model.predict_one(x) == y for x, y in examples])


def log_loss(model):
    return -np.mean([math.log(model.predict_proba_one(x)[y]) for x, y in QUESTIONS[1100:]])


@pytest.mark.parametrize("kernel", brute.KERNELS, ids=repr)
@pytest.mark.parametrize("share", [1.0, 0.2])
def test_matching_finds_the_listed_fragments_with_their_values(kernel, share):
    trees, rng = brute.small_trees(7, 60), random.Random(0)
    # Fragments of other kernels too: those that this one does not have must never match.
    sources = [*(brute.features(kernel, t) for t in trees[:40]), brute.features(PTK(), trees[1])]
    listed = [f for f in dict.fromkeys(f for s in sources for f in s) if rng.random() < share]
    features, names = FragmentFeatures(listed, kernel=kernel), set(map(str, listed))
    for tree in trees:
        expected = {str(f): v for f, v in brute.features(kernel, tree).items() if str(f) in names}
        assert features.transform_one(tree) == pytest.approx(expected)


def test_matching_wide_and_deep_trees():
    kernel, wide = PTK(lam=1, mu=1, normalize=False), Tree("S", [Tree("N", ["a"])] * 300)
    found = FragmentFeatures(["(S N N N)", "(S (N a) N)"], kernel=kernel).transform_one(wide)
    assert found == {"(S N N N)": math.comb(300, 3), "(S (N a) N)": math.comb(300, 2)}
    chain = Tree.parse("".join(f"(A{i} " for i in range(5000)) + "w" + ")" * 5000)
    features = FragmentFeatures([chain], kernel=SST(lam=1, normalize=False))
    assert features.transform_one(chain) == {str(chain): 1.0}


@pytest.mark.parametrize("kernel", [*brute.KERNELS, *SUMS], ids=repr)
def test_with_all_its_fragments_the_linear_model_is_the_kernel_model(kernel):
    model = brute.trained(kernel, bias=0.3, half_life=25)
    linear = model.linearize(10**6)
    for tree in brute.small_trees(4, 8):
        assert linear.decision_one(tree) == pytest.approx(model.decision_one(tree), abs=1e-9)
        assert linear.predict_proba_one(tree) == pytest.approx(model.predict_proba_one(tree))
        assert linear.predict_one(tree) == model.predict_one(tree)
        ours, theirs = linear.explain_one(tree, "a", n=2), model.explain_one(tree, "a", n=2)
        assert ours.bias == pytest.approx(theirs.bias, abs=1e-9)
        assert ours.shares["b"] == pytest.approx(theirs.shares["b"], abs=1e-9)
        added = [
            [v for _, v in why.fragments_for + why.fragments_against] for why in (ours, theirs)
        ]
        assert added[0] == pytest.approx(added[1])
    top = [[weight for _, weight in m.top_fragments("c", 6)] for m in (linear, model)]
    assert top[0] == pytest.approx(top[1])


@pytest.mark.parametrize("kernel", brute.KERNELS, ids=repr)
def test_the_fragments_kept_are_those_with_the_longest_weights(kernel):
    model = brute.trained(kernel)
    by_class = [brute.weights(model, label) for label in "abc"]
    lengths = {f: math.hypot(*(w.get(f, 0) for w in by_class)) for c in by_class for f in c}
    kept = [lengths[fragment] for fragment in model.linearize(12).fragments]
    assert kept == pytest.approx(sorted(lengths.values(), reverse=True)[:12])


@pytest.mark.parametrize("kernel", brute.KERNELS, ids=repr)
def test_the_label_is_the_most_probable_one_although_it_skips_the_norm(kernel):
    linear = brute.trained(kernel).linearize(15)
    for tree in [*brute.small_trees(8, 40), Tree("unseen"), {"tree": None}]:
        probabilities = linear.predict_proba_one(tree)
        assert linear.predict_one(tree) == max(probabilities, key=probabilities.get)


def test_features_of_a_sum_give_its_kernel():
    a, b = brute.small_trees(0, 24)[3:5]
    features = brute.trained(SUMS[1]).linearize(10**6).features
    left, right = features.transform_one(a), features.transform_one(b)
    assert sum(v * right.get(name, 0) for name, v in left.items()) == pytest.approx(SUMS[1](a, b))
    assert "2:1" in left


def test_it_keeps_the_accuracy_and_its_probabilities_are_calibrated(model):
    linear = model.linearize(2000)
    assert accuracy(linear) >= accuracy(model) - 0.02
    refitted = linear.clone()
    refitted.refit(QUESTIONS[:600])
    for one in (linear, refitted):
        assert log_loss(one) < log_loss(model) + 0.06


def test_the_calibration_allows_for_the_smaller_scores_of_a_short_list(model):
    linear = model.linearize(1000)
    allowed = log_loss(linear)
    linear.restore(linear.state() | {"coding": model.state()["coding"]})
    assert allowed < log_loss(linear) - 0.01


def test_refitting_agrees_with_liblinear(model):
    svm = pytest.importorskip("sklearn.svm")
    from sklearn.feature_extraction import DictVectorizer

    linear = model.linearize(60).clone({"bias": 0.0})
    linear.refit(iter(QUESTIONS[:300]))
    rows = [linear.features.transform_one(x) for x, _ in QUESTIONS[:300]]
    matrix = DictVectorizer(sparse=False).fit_transform(rows)
    peer = svm.LinearSVC(C=4, loss="hinge", fit_intercept=False, max_iter=10**5, random_state=0)
    peer.fit(matrix, [y for _, y in QUESTIONS[:300]])
    decisions = linear.decision_many([x for x, _ in QUESTIONS[:300]])
    ours = [[decision[label] for label in peer.classes_] for decision in decisions]
    assert np.abs(ours - peer.decision_function(matrix)).mean() < 0.03


def test_it_goes_on_learning_with_new_labels(model):
    linear = model.linearize(500)
    renamed = [(x, "human" if y == "person" else y) for x, y in QUESTIONS]
    before = accuracy(linear, renamed[1100:])
    for x, y in renamed[:1100]:
        linear.learn_one(x, y)
    assert linear.classes == [*model.classes, "human"]
    assert accuracy(linear, renamed[1100:]) > before + 0.1


def test_sample_and_class_weights():
    def score(w=1.0, **settings):
        linear = FragmentClassifier(["(A b)"], C=0.01, **settings)
        linear.learn_one("(A b)", True, w)
        linear.class_weight = None  # It also weighs the answers, and this is about the step.
        return linear.decision_one("(A b)")

    assert score(0) == {}
    assert score()[True] == -score()[False] == pytest.approx(1 / 51)
    assert (
        score(3) == score(class_weight={True: 3}) == pytest.approx({True: 3 / 53, False: -3 / 53})
    )


@pytest.mark.parametrize("kernel", [PTK(), SUMS[1]], ids=repr)
def test_a_saved_model_goes_on_just_the_same(kernel, tmp_path):
    linear = brute.trained(kernel, bias=1, prepare=tk.trees.Clean()).linearize(50)
    tk.save(linear, tmp_path / "linear.otk")
    tk.save(linear.features, tmp_path / "features.otk")
    twins = [tk.load(tmp_path / "linear.otk"), pickle.loads(pickle.dumps(linear))]
    for tree in brute.small_trees(9, 10):
        for one in (linear, *twins):
            one.learn_one(tree, len(tree) % 2)
        assert all(t.predict_proba_one(tree) == linear.predict_proba_one(tree) for t in twins)
    expected = linear.features.transform_one(tree)
    assert expected and tk.load(tmp_path / "features.otk").transform_one(tree) == expected


def test_bad_input_leaves_it_as_it_was():
    linear = brute.trained(SST()).linearize(20)
    before = encode(linear)
    for arguments in [(42, "a"), ("plain", "a"), ("(A B)", None), ("(A B)", "new", -1)]:
        with pytest.raises(InputError):
            linear.learn_one(*arguments)
    for examples, cause in [
        ([], "no examples"),
        ("(A B)", "expected a list"),
        ([("(A B)", "a"), "(A B)"], "example 1"),
        ([("(A B)", "a"), ("(A B)", None)], "example 1"),
        ([("(A B)", "a"), (42, "a")], "example 1"),
    ]:
        with pytest.raises(InputError, match=cause):
            linear.refit(examples)
    assert encode(linear) == before


def test_refusals():
    for kernel in (RBF(), SPTK(lambda a, b: 0.5), SST() * PTK(), SST() + RBF()):
        with pytest.raises(InputError, match="only ST, SST, PTK and their sums"):
            tk.OnlineSVM(kernel).linearize(10)
    with pytest.raises(InputError, match="n_fragments must be"):
        tk.OnlineSVM().linearize(0)
    with pytest.raises(InputError, match="fragments must be a list"):
        FragmentFeatures("(A b)")
    with pytest.raises(InputError, match="sum of 2 terms"):
        FragmentFeatures([["(A b)"]], kernel=SST() + PTK())
    empty = tk.OnlineSVM().linearize(10)
    assert (empty.predict_one("(A b)"), empty.predict_proba_one({"tree": None})) == (None, {})


def test_the_transformer_feeds_a_river_learner(model):
    pipeline = model.linearize(500).features | linear_model.SoftmaxRegression(optim.AdaGrad(0.5))
    for x, y in QUESTIONS[:500]:
        pipeline.learn_one(x, y)
    assert accuracy(pickle.loads(pickle.dumps(pipeline))) > 0.75
    assert pipeline.clone().predict_one(QUESTIONS[0][0]) is None


def test_rivers_checks(model):
    linear = model.linearize(100)
    for part in (linear, linear.features, FragmentClassifier(), FragmentFeatures()):
        for check in (
            common.check_repr,
            common.check_clone_is_idempotent,
            common.check_init_default_params_are_not_mutable,
            common.check_repr_roundtrips_clone,
            common.check_get_params_matches_signature,
            common.check_pickling_supports_roundtrip,
        ):
            check(part)
    for check in (
        common.check_learn_one,
        common.check_predict_one_pure,
        common.check_debug_one,
        common.check_pickling,
        common.check_clone_is_independent,
        common.check_predict_one_before_any_learn,
        common.check_no_state_aliasing_with_input,
        clf.check_predict_proba_one,
        clf.check_classifier_tracks_seen_labels,
    ):
        check(linear.clone(), QUESTIONS[:30])


def test_many_and_threads_give_the_same_answers(model):
    pandas = pytest.importorskip("pandas")
    linear, xs = model.linearize(500), [x for x, _ in QUESTIONS[:200]]
    expected = [linear.decision_one(x) for x in xs]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(linear.decision_one, xs)) == linear.decision_many(xs) == expected
    labels = linear.predict_many(pandas.DataFrame(xs))
    assert labels.tolist() == [max(scores, key=scores.get) for scores in expected]
