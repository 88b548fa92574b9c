import io
import pickle
from xml.etree import ElementTree

import pytest
from rich.console import Console

import online_tk as tk
from online_tk import InputError, Tree
from online_tk.io.models.file import encode
from online_tk.kernels import PTK, RBF, SPTK, SST, SSTK, Linear
from tests import kernel_list, reference
from tests.fragments import brute


def half(a, b):
    return 0.5


SMOOTHED = [SSTK(half), SPTK(half, words="leaves", leaf_weight=3)]
SUMS = [
    2 * SST() + 0.5 * PTK(normalize=False) + 1,
    (SST(normalize=False) + 3 * (PTK() + SST(lam=0.9) + 0.5).normalized()).normalized(),
    SST() * PTK() + SMOOTHED[1] + SST() ** 2,
]


def exactly(value):
    return pytest.approx(value, rel=0, abs=1e-9)


@pytest.mark.parametrize("kernel", [*brute.KERNELS, *SMOOTHED, *SUMS], ids=repr)
def test_the_shares_and_the_bias_add_up_to_the_decision(kernel):
    model = brute.trained(kernel, bias=0.5, half_life=30, budget=15)
    for tree in brute.small_trees(5, 6):
        why, decision = model.explain_one(tree, n=0), model.decision_one(tree)
        assert why.scores == exactly(decision)
        assert why.label == model.predict_one(tree)
        for label, score in decision.items():
            whole = sum(term.scores[label] for term in why.terms if term.tree is None)
            assert sum(why.shares[label]) + whole + why.bias[label] == exactly(score)
            assert sum(term.scores[label] for term in why.terms) + why.bias[label] == exactly(score)


@pytest.mark.parametrize("kernel", brute.KERNELS[4:], ids=repr)
def test_a_share_is_what_the_fragments_rooted_at_the_node_add(kernel):
    model = brute.trained(kernel)
    weights, rooted = brute.weights(model, "c"), {SST: brute.subset, PTK: brute.partial}
    for tree in brute.small_trees(2, 6):
        norm = kernel.clone({"normalize": False})(tree, tree) ** 0.5 if kernel.normalize else 1
        expected = [
            sum(weights.get(f, 0) * value for f, value in rooted[type(kernel)](kernel, node))
            / (norm or 1)
            for node in tree.subtrees()
        ]
        assert model.explain_one(tree).shares["c"] == exactly(expected)


@pytest.mark.parametrize("case", kernel_list.CASES, ids=lambda case: case.name)
def test_every_kernel_is_split_by_term(case):
    model, examples = tk.OnlineSVM(case.kernel, bias=1), kernel_list.examples(12)
    for number, x in enumerate(examples[:10]):
        model.learn_one(x, number % 3)
    for x in examples[9:]:
        why = model.explain_one(x, 1, n=2)
        parts = [t.scores[1] if t.tree is None else sum(t.shares[1]) for t in why.terms]
        assert sum(parts) + why.bias[1] == exactly(model.decision_one(x)[1])
        assert why.label == 1 and sum(why.parts.values()) == exactly(why.lead)
        assert "Probabilities" in str(why) and "Probabilities" in why._repr_html_()


def test_a_smoothed_share_is_the_sum_of_the_nodes_deltas():
    model = tk.KernelPerceptron(SSTK(half, lam=1, normalize=False), average=False)
    model.learn_one("(NP (D a) (N cat))", "a")
    why = model.explain_one("(NP (D a) (N dog))")
    assert why.shares["a"] == exactly([3, 1, 0, 0.5, 0])
    assert why.fragments_for == []
    assert [support.similarity for support in why.supports] == [4.5]


@pytest.mark.parametrize("kernel", brute.KERNELS, ids=repr)
def test_the_fragments_that_count_most_are_those_of_brute_force(kernel):
    model = brute.trained(kernel)
    weights = brute.weights(model, "b")
    for tree in brute.small_trees(3, 6):
        added = {f: weights.get(f, 0) * v for f, v in brute.features(kernel, tree).items()}
        why = model.explain_one(tree, "b", n=3)
        for sign, listed in ((1, why.fragments_for), (-1, why.fragments_against)):
            best = sorted((sign * v for v in added.values() if sign * v > 0), reverse=True)[:3]
            assert [sign * value for _, value in listed] == exactly(best)
            assert [sign * added[fragment] for fragment, _ in listed] == exactly(best)


def test_the_fragments_of_a_sum_add_up_to_their_terms():
    model = brute.trained(SUMS[1])
    why = model.explain_one(brute.small_trees(0, 5)[-1], "a", n=10**4)
    assert [term.weight for term in why.terms] == [1, 3, 3, 1.5]
    for term in why.terms[:3]:
        added = [value for _, value in term.fragments_for + term.fragments_against]
        assert added and sum(added) == exactly(term.scores["a"])


def test_the_most_similar_supports():
    model, trees = brute.trained(PTK()), brute.small_trees(0, 24)
    why = model.explain_one(trees[4], "c", n=100)
    similarities = [support.similarity for support in why.supports]
    assert similarities == sorted(similarities, reverse=True)
    assert sum(support.contribution for support in why.supports) == exactly(why.scores["c"])
    for support in why.supports:
        expected = reference.normalized(reference.ptk, trees[4], support.tree)
        assert support.similarity == exactly(expected)
        assert support.contribution == exactly(expected * model.support.weights(support.key)[2])
        assert (support.tree, support.label) in zip(trees, "abc" * 8, strict=True)
    assert model.explain_one(trees[4], "c", n=2).supports == why.supports[:2]


def test_terms_on_different_fields():
    model = tk.OnlineSVM(SST(on="a") + PTK(on="b") + Linear(on="v"))
    x = {"a": "(A (B c))", "b": "(D e)", "v": {"size": 1.0}}
    model.learn_one(x, "p")
    model.learn_one({"a": None, "b": "(D f)", "v": {"size": -1.0}}, "q")
    why = model.explain_one(x)
    assert [term.tree and len(term.tree) for term in why.terms] == [3, 2, None]
    assert "Linear(on='v')" in str(why)
    with pytest.raises(InputError, match="different trees"):
        _ = why.shares
    assert model.explain_one(x | {"a": None}).tree == Tree.parse("(D e)")


def test_debug_one_before_learning_and_with_a_vector_kernel():
    model = tk.PassiveAggressive(RBF())
    assert model.debug_one({"a": 1}).startswith("The model has learned nothing yet")
    model.learn_one({"a": 1}, True)
    why = model.explain_one({"a": 2})
    assert (why.tree, why.shares, why.supports[0].tree) == (None, {}, None)
    assert "Most similar past examples" in model.debug_one({"a": 2})


def test_learners_of_other_kinds():
    good, bad = Tree.parse("(S (A good))"), Tree.parse("(S (A bad))")
    regressor, ranker = tk.OnlineSVR(SST()), tk.Ranker(SST())
    detector, tagger = tk.OneClassSVM(SST()), tk.MultiLabelSVM(SST())
    for model in (regressor, ranker, detector, tagger):
        assert model.debug_one(good)
    regressor.learn_one(good, 3.0)
    regressor.learn_one(bad, -1.0)
    ranker.learn_one([good, bad], [1, 0])
    detector.learn_one(good)
    tagger.learn_one(good, ["x"])
    tagger.learn_one(bad, ["y"])
    for model, label, score in [
        (regressor, None, regressor.predict_one(good)),
        (ranker, None, ranker.support.score(good)[0]),
        (detector, None, 1 - detector.score_one(good)),
        (tagger, "x", tagger.decision_one(good)["x"]),
    ]:
        why = model.explain_one(good)
        assert sum(why.shares[label]) + why.bias[label] == exactly(score)
        assert Tree.parse("(A good)") in dict(model.top_fragments(label, 2))
        with pytest.raises(InputError, match="cannot be linearised"):
            model.linearize(10)
    with pytest.raises(InputError, match="has no labels"):
        regressor.explain_one(good, "x")


def test_explaining_changes_nothing_and_prepares_its_input():
    model = brute.trained(PTK(), prepare=tk.trees.Clean())
    before = encode(model)
    why = model.explain_one("(A-SBJ (B unseen))")
    model.top_fragments("a")
    model.linearize(5)
    assert why.tree == Tree.parse("(A (B unseen))")
    assert pickle.loads(pickle.dumps(why)) == why
    assert encode(model) == before
    for arguments in [(42,), ("(A b)", "z")]:
        with pytest.raises(InputError):
            model.explain_one(*arguments)


def test_wide_and_deep_trees():
    chain = Tree.parse("".join(f"(A{i} " for i in range(600)) + "w" + ")" * 600)
    wide = Tree("S", [Tree("N", ["a"])] * 300)
    model = tk.KernelPerceptron(SST(lam=1))
    model.learn_one(chain, "deep")
    model.learn_one(wide, "wide")
    for tree in (chain, wide):
        why = model.explain_one(tree)
        assert sum(why.shares[why.label]) == exactly(model.decision_one(tree)[why.label])
        assert len(str(why)) < 50_000
    with pytest.raises(InputError, match="too deep to explain"):
        model.explain_one("".join(f"(B{i} " for i in range(7000)) + "w" + ")" * 7000)


def test_labels_stay_text():
    tree = Tree("<b>", [Tree("[red]", ["\x1b[31m&"])])
    model = tk.OnlineSVM(PTK())
    model.learn_one(tree, "<script>[bold]\x1b")
    model.learn_one("(A b)", "other")
    why = model.explain_one(tree)
    console = Console(file=io.StringIO(), width=120)
    console.print(why)
    page = ElementTree.fromstring(why._repr_html_())
    assert not list(page.iter("b")) + list(page.iter("script"))
    assert list(page.iter("{http://www.w3.org/2000/svg}rect"))
    for text in (model.debug_one(tree), console.file.getvalue(), "".join(page.itertext())):
        assert "\x1b" not in text and r"<script>[bold]\x1b" in text and "[red]" in text


def test_a_small_support_set_draws_as_its_dag():
    support = tk.SupportSet(SST() + PTK())
    assert support._repr_svg_() is None
    for noun in ("cat", "dog"):
        support.add(f"(S (NP (D a) (N {noun})) (V sleeps))", [1.0])
    assert support.draw().splitlines()[:2] == [
        "2 trees: 16 nodes, stored as 12",
        "support 0 = (S (NP #1 (N cat)) #2)",
    ]
    assert "sleeps ×2" in "".join(ElementTree.fromstring(support._repr_svg_()).itertext())
    many = brute.trained(PTK()).support
    assert many._repr_svg_() is None and many.draw().startswith("the first 12 of")
