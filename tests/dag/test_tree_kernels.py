"""The compiled passes against the definitions, the peers' values and worked examples."""

import csv
import math
import random
import zlib

import numpy as np
import pytest

import online_tk as tk
from online_tk.kernels import PTK, SPTK, SST, SSTK, ST, WordVectors
from tests import reference

CAT = "(S (NP (D a) (N cat)) (V sleeps))"
DOG = CAT.replace("cat", "dog")
LABELS = ["A", "B", "C", "a::n", "b::n", "LEX##c::v", "d::v"]


def made_up(a, b):
    lemmas = sorted(word.partition("::")[0] for word in (a, b))
    return zlib.crc32(" ".join(lemmas).encode()) % 5 / 5


def trees(seed, labels):
    rng = random.Random(seed)
    small = [reference.random_tree(rng, labels) for _ in range(14)]
    # Either side of the width at which the partial-tree pass changes its method.
    wide = [[reference.random_tree(rng, labels, 1, 2) for _ in range(n)] for n in (5, 8, 9)]
    return small + [tk.Tree(labels[0], children) for children in wide]


@pytest.mark.parametrize(
    ("kernel", "slow", "parameters"),
    [
        (ST, reference.st, {"lam": 0.7}),
        (SST, reference.sst, {}),
        (SST, reference.sst, {"lam": 1.0, "leaf_weight": 2.5}),
        (PTK, reference.ptk, {}),
        (PTK, reference.ptk, {"lam": 1.0, "mu": 0.9, "leaf_weight": 5}),
        (PTK, reference.ptk, {"lam": 0.7, "leaf_weight": 0}),
        (PTK, reference.ptk, {"lam": 1e-5}),
        (PTK, reference.ptk, {"max_length": 1}),
        (PTK, reference.ptk, {"lam": 0.9, "mu": 1.0, "max_length": 3}),
        (PTK, reference.ptk, {"lam": 0.9, "mu": 1.0, "max_length": 8}),
        (SSTK, reference.sst, {"similarity": made_up, "words": "leaves"}),
        (SSTK, reference.sst, {"similarity": made_up, "words": "tagged"}),
        (SPTK, reference.ptk, {"similarity": made_up, "words": "tagged", "leaf_weight": 3}),
        (SPTK, reference.ptk, {"similarity": made_up, "words": "leaves", "leaf_weight": 3}),
        (SPTK, reference.ptk, {"similarity": made_up, "words": "leaves", "max_length": 2}),
    ],
)
def test_the_pass_equals_the_definition(kernel, slow, parameters):
    xs = trees(1, LABELS if "similarity" in parameters else "ABC")
    expected = np.array([[slow(a, b, **parameters) for b in xs] for a in xs])
    gram = kernel(**parameters, normalize=False).gram(xs, xs)
    np.testing.assert_allclose(gram, expected, rtol=1e-11, atol=1e-15)
    norms = np.sqrt(np.diag(expected))
    scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)
    normalized = kernel(**parameters).gram(xs, xs)
    np.testing.assert_allclose(normalized, expected * np.outer(scales, scales), atol=1e-11)


@pytest.mark.parametrize("words", ["tagged", "leaves"])
def test_with_identity_similarity_the_smoothed_kernels_are_the_plain_ones(words):
    xs = trees(2, LABELS)

    def identity(a, b):
        return float(a == b)

    np.testing.assert_allclose(SPTK(identity, words=words).gram(xs), PTK().gram(xs), atol=1e-12)
    np.testing.assert_allclose(SSTK(identity, words=words).gram(xs), SST().gram(xs), atol=1e-12)


@pytest.mark.needs_jit
def test_the_values_of_svm_light_tk_and_kelp(data):
    with open(data / "reference" / "word-vectors.tsv") as file:
        vectors = {word: [float(v) for v in rest] for word, *rest in map(str.split, file)}
    with open(data / "reference" / "kernel-values.tsv") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    rows = [row for row in rows if row["kernel"] != "Sequence"]
    assert {row["kernel"] for row in rows} == {"ST", "SST", "PTK", "SPTK"}
    for row in rows:
        parameters = {name: float(row[name]) for name in ("lam", "mu", "leaf_weight") if row[name]}
        if row["max_length"]:
            parameters["max_length"] = int(row["max_length"])
        if row["kernel"] == "SPTK":
            parameters["similarity"] = WordVectors(vectors)
        kernel = getattr(tk.kernels, row["kernel"])(**parameters, normalize=False)
        assert kernel(row["a"], row["b"]) == pytest.approx(float(row["value"]), rel=5e-6), row


@pytest.mark.parametrize(
    ("name", "kernel"), [("sst", SST(leaf_weight=1)), ("ptk", PTK(leaf_weight=5))]
)
@pytest.mark.needs_jit
def test_kelps_scores_on_trec(data, name, kernel):
    expected = np.loadtxt(data / "reference" / f"kelp-{name}-scores.txt")
    gram = kernel.gram([x["grct"] for x, _ in tk.read(data / "trec" / "TREC_10.coarse.klp.gz")])
    np.testing.assert_allclose(np.diag(gram, 1)[: len(expected)], expected, atol=1e-6)


def counting(kernel, **parameters):
    extra = {"mu": 1} if kernel is PTK else {}
    return kernel(**{"lam": 1, "normalize": False, **extra, **parameters})


@pytest.mark.parametrize(
    ("kernel", "same", "different"), [(ST, 5, 2), (SST, 17, 10), (PTK, 48, 34)]
)
def test_fragment_counts(kernel, same, different):
    tree = tk.Tree.parse(CAT)
    assert counting(kernel)(tree, tree) == counting(kernel)(tree, CAT) == same
    assert counting(kernel)(CAT, DOG) == different


def test_leaves_count_with_a_leaf_weight():
    assert counting(SST, leaf_weight=1)(CAT, CAT) == 20


def test_there_is_no_cap_on_children():
    tree = tk.Tree("R", [f"w{i}" for i in range(25)])
    assert counting(PTK)(tree, tree) == 33_554_457


def copies(n):
    return tk.Tree("R", [tk.Tree("N", ["a"])] * n)


@pytest.mark.needs_jit
def test_huge_values_are_right_or_refused():
    assert counting(SST)(copies(300), copies(300)) == pytest.approx(2.0**300 + 90_000, rel=1e-12)
    assert SST(lam=1)(copies(600), copies(600)) == pytest.approx(1)
    for kernel in (SST, PTK):
        with pytest.raises(tk.InputError, match="lower `lam`"):
            counting(kernel)(copies(1100), copies(1100))


@pytest.mark.needs_jit
def test_a_deep_chain():
    chain = tk.Tree.parse("".join(f"(L{i} " for i in range(5000)) + "word" + ")" * 5000)
    assert counting(SST)(chain, chain) == 12_502_500
    model = tk.OnlineSVM()
    model.learn_one(chain, "deep")
    model.learn_one(CAT, "shallow")
    assert model.predict_one(chain) == "deep"


@pytest.mark.parametrize("lam", [1e-3, 0.4, 0.95])
@pytest.mark.parametrize("labels", ["ab", "abcdefghijkl", [f"w{i}" for i in range(400)]])
@pytest.mark.needs_jit
def test_wide_nodes_equal_the_whole_table(lam, labels):
    """Too wide for the definition, with children that match often, sometimes or seldom."""

    def slow(a, b):
        leaf = 0.4 * lam**2
        ends = leaf * np.equal.outer(a, b)
        for i, j in zip(*np.nonzero(ends), strict=True):
            ends[i, j] *= 1 + lam ** np.arange(i)[::-1] @ ends[:i, :j] @ lam ** np.arange(j)[::-1]
        return leaf * np.equal.outer(a, b).sum() + 0.4 * (lam**2 + ends.sum())

    rng = random.Random(0)
    rows = [rng.choices(labels, k=n) for n in (2, 7, 9, 17, 70, 110)]
    xs = [tk.Tree("R", row) for row in rows]
    expected = [[slow(a, b) for b in rows] for a in rows]
    np.testing.assert_allclose(PTK(lam, normalize=False).gram(xs, xs), expected, rtol=1e-11)


def test_a_lone_leaf_has_no_subset_trees():
    assert counting(SST)("(a)", "(a)") == SST()("(a)", "(a)") == 0


@pytest.mark.needs_jit
def test_a_long_row_of_children_against_a_short_one():
    """λ to the power of this many children underflows, which the quick method cannot take."""
    short, long = tk.Tree("R", ["a", "b"]), tk.Tree("R", ["x"] * 1500 + ["a", "b"])
    leaf = 0.4 * 0.4**2
    expected = 2 * leaf + 0.4 * (0.4**2 + 2 * leaf + leaf**2)
    kernel = PTK(normalize=False)
    assert kernel(long, short) == pytest.approx(expected) == kernel(short, long)


@pytest.mark.parametrize(
    "build",
    [
        lambda: SST(lam=0),
        lambda: ST(lam=1.5),
        lambda: PTK(mu=math.nan),
        lambda: PTK(leaf_weight=-1),
        lambda: PTK(max_length=0),
        lambda: SST(lam="0.4"),
        lambda: SPTK(made_up, words="all"),
        lambda: SSTK(None),
    ],
)
def test_parameters_that_give_no_kernel_are_refused(build):
    with pytest.raises(tk.InputError):
        build()
