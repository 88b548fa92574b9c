import math
import random
from importlib import import_module

import numpy as np
import pytest

from online_tk.kernels.lexical import MAX_WORDS, Lexical
from online_tk.kernels.similarity.vectors import WordVectors
from online_tk.trees import Tree
from online_tk.utils.errors import InputError

RNG = np.random.default_rng(0)
VECTORS = WordVectors({f"w{i}": RNG.normal(0.3, size=5) for i in range(30)})
WORDS = [f"w{i}{tag}" for i in range(35) for tag in ("", "::n", "::v")]


def plain(a, b):
    return sum(VECTORS(v, w) for v in a for w in b)


def test_score_and_row_equal_the_plain_sum_as_supports_come_and_go():
    rng, kernel = random.Random(0), Lexical(VECTORS, normalize=False)
    index, bags, weights = kernel.new_index(), [], []
    index.reset(2)
    for step in range(150):
        bag = rng.choices(WORDS, k=rng.randrange(7))
        probe = index.probe(kernel.view(bag))
        row = np.array([plain(bag, other) for other in bags])
        assert probe.diagonal == pytest.approx(plain(bag, bag))
        np.testing.assert_allclose(index.row(probe), row, atol=1e-12)
        expected = row @ np.reshape(weights, (-1, 2))
        np.testing.assert_allclose(index.score(probe), expected, atol=1e-11)
        index.append(probe)
        bags.append(bag)
        weights.append(np.array([rng.gauss(0, 1), rng.gauss(0, 1)]))
        index.reweight(np.array([len(bags) - 1]), weights[-1][None])
        while len(bags) > (0 if step % 50 == 49 else 10):
            slot = rng.randrange(len(bags))
            index.reweight(np.array([slot]), -weights[slot][None])
            index.remove(slot)
            bags[slot], weights[slot] = bags[-1], weights[-1]
            del bags[-1], weights[-1]


def test_memory_levels_off_under_ever_new_words():
    kernel = Lexical(VECTORS)
    index, sizes = kernel.new_index(), []
    for i in range(600):
        index.append(index.probe(kernel.view([f"a{i}", f"b{i}::{i:03}", "w1"])))
        if i >= 5:
            index.remove(i % 5)
        sizes.append(index.nbytes)
    assert max(sizes[100:]) <= max(sizes[:100])


@pytest.mark.parametrize(
    "x",
    [
        "w2 w1\tw1",
        ("w1", "w2", "w1"),
        {"w1": 2, "w2": 1, "w3": 0},
        "(S (A w1) (B w1 w2))",
        Tree("S", ["w1", "w1", "w2"]),
        {"text": "w1 w1 w2", "length": 3, "vector": [0.5]},
        {"bow": {"w1": 2, "w2": 1}},
    ],
)
def test_every_form_of_a_bag(x):
    a, b = ["w1", "w1", "w2"], ["w4", "w5"]
    assert Lexical(VECTORS)(x, b) == pytest.approx(
        plain(a, b) / math.sqrt(plain(a, a) * plain(b, b))
    )


def test_fields_tagged_trees_and_empty_bags():
    kernel = Lexical(lambda a, b: 0.5, normalize=False, on="lct")
    x = {"lct": "(go::v (cat::n NN nsubj) VB root)", "text": "cat goes"}
    assert kernel(x, ["cat::n", "run::v", "NN"]) == 1.5
    assert kernel({"lct": None}, x) == kernel("", x) == kernel.normalized()([], []) == 0


def test_a_long_bag_is_compared_in_blocks(monkeypatch):
    monkeypatch.setattr(import_module("online_tk.kernels.lexical"), "_BLOCK", 8)
    a, b = WORDS[:30], WORDS[20:45]
    assert Lexical(VECTORS)(a, b) == pytest.approx(
        plain(a, b) / math.sqrt(plain(a, a) * plain(b, b))
    )


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (42, "expected text"),
        (["a", 1], "a word must be text"),
        ({"a": -1}, "count of 'a'"),
        ({"bow": {"a": math.nan}}, "field 'bow': the count"),
        ({"a": "x", "b": "y"}, "choose one with `on`"),
        ({"a": [0.5]}, "no field holds words"),
        ([str(i) for i in range(MAX_WORDS + 1)], "distinct words"),
    ],
)
def test_bad_examples(x, message):
    with pytest.raises(InputError, match=message):
        Lexical(VECTORS)(x, "a")
