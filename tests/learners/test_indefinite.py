import random
import warnings

import numpy as np
import pytest

import online_tk as tk
from online_tk.kernels import SST, SSTK, CrossPair, Lexical, Superconcepts, WordNet, indefinite
from tests.toy_wordnet import write_wordnet

WORDS = [f"w{i}" for i in range(60)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_wordnet(tmp_path_factory.mktemp("wordnet"), WORDS)


def corpus(size):
    rng = random.Random(0)
    pairs = [rng.sample(range(len(WORDS)), 2) for _ in range(size)]
    return [(f"(S (A w{a}) (B w{b}))", a % 2) for a, b in pairs]


def fit(kernel, C):
    tk.OnlineSVM(kernel, C=C).fit(*zip(*corpus(200), strict=True))


def stream(kernel, C):
    model = tk.OnlineSVM(kernel, C=C, budget=200)
    for x, y in corpus(indefinite.FIRST_CHECK):
        model.learn_one(x, y)


def rank(kernel, C):
    ranker = tk.Ranker(kernel, C=C, budget=100, steps=1)
    odd, even = ([x for x, y in corpus(2200) if y == side] for side in (1, 0))
    for pair in zip(odd, even, strict=False):
        ranker.learn_one(pair, [1, 0])


@pytest.mark.parametrize("train", [fit, stream, rank])
def test_a_harmfully_indefinite_kernel_is_reported(train, folder):
    with pytest.warns(RuntimeWarning, match="indefinite.*Superconcepts"):
        train(SSTK(WordNet(path=folder)), C=4)


@pytest.mark.parametrize("train", [fit, stream])
def test_valid_and_harmlessly_indefinite_kernels_are_not(train, folder):
    with warnings.catch_warnings(action="error"):
        train(SSTK(Superconcepts(path=folder, threshold=0.01)), C=4)
        train(SSTK(WordNet(path=folder)), C=0.01)


def test_only_the_part_of_the_weights_along_a_negative_eigenvector_distorts():
    # σ(a, b) = σ(b, c) = 1 and σ(a, c) = 0. The eigenvalue of (1, -√2, 1) is 1 - √2.
    kernel = Lexical(lambda v, w: float("b" in (v, w)))
    views = [((word, 1.0),) for word in "abc"]
    along = np.array([[1, -np.sqrt(2), 1]])
    expected = (np.sqrt(2) - 1) * np.sqrt(np.mean(along**2))
    assert indefinite.distortion(kernel, views, along) == pytest.approx(expected)
    assert indefinite.distortion(kernel, views, np.array([[1.0, 0, -1]])) == pytest.approx(0)


def test_kernels_that_are_valid_by_construction_need_no_check(folder):
    valid = SSTK(Superconcepts(path=folder))
    assert not indefinite.may_be_indefinite((valid + SST()) ** 2)
    for part in (CrossPair(), SSTK(WordNet(path=folder)), Lexical(lambda a, b: 0.5)):
        assert indefinite.may_be_indefinite((valid * part + 1) ** 2)
