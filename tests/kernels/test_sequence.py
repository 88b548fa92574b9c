import csv
import math
import random

import numpy as np
import pytest

from online_tk import InputError, Tree
from online_tk.kernels import Sequence
from online_tk.kernels.sequence import MAX_LENGTH, MAX_TOKENS
from tests.kernel_list import sequence

TREE = "(S (NP (D a) (N cat)) (V sleeps))"


def test_reference_values(data):
    with open(data / "reference" / "kernel-values.tsv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    rows = [row for row in rows if row["kernel"] == "Sequence"]
    assert rows
    for row in rows:
        kernel = Sequence(float(row["lam"]), max_length=int(row["max_length"]), normalize=False)
        assert kernel(row["a"], row["b"]) == pytest.approx(float(row["value"]), rel=5e-6)


@pytest.mark.parametrize("max_length", [1, 2, 4])
@pytest.mark.parametrize("alphabet", ["ab", "abcdefgh"])  # Many matches, and few.
def test_values_are_those_of_the_definition(alphabet, max_length):
    rng = random.Random(0)
    xs = [rng.choices(alphabet + rng.choice("xyz"), k=length) for length in (0, 1, 5, 12, 15, 16)]
    expected = [[sequence(a, b, 0.8, max_length) for b in xs] for a in xs]
    kernel = Sequence(0.8, max_length=max_length, normalize=False)
    assert kernel.gram(xs, xs) == pytest.approx(np.array(expected), rel=1e-12)


@pytest.mark.parametrize(
    ("over", "x", "tokens"),
    [
        ("words", " a\tcat\nsleeps", ["a", "cat", "sleeps"]),
        ("words", TREE, ["a", "cat", "sleeps"]),
        ("words", {"tree": Tree.parse(TREE), "n": 1, "vector": [1.0]}, ["a", "cat", "sleeps"]),
        ("words", "(AP) Up (again)", ["(AP)", "Up", "(again)"]),
        ("words", "cafe\u0301", ["caf\u00e9"]),
        ("words", np.array([3, 1]), [3, 1]),
        ("characters", TREE, list("a cat sleeps")),
        ("characters", ["a", "cat"], ["a", "cat"]),
        ("tags", TREE, ["D", "N", "V"]),
        ("tags", "(S (NP New York) wins)", ["NP", "NP", "S"]),
        ("tags", Tree("leaf"), []),
    ],
)
def test_tokens(over, x, tokens):
    assert list(Sequence(over=over).view(x)) == tokens


def test_the_worst_input_stays_finite():
    n = 1500
    expected = sum(math.comb(n, length) ** 2 for length in range(1, MAX_LENGTH + 1))
    kernel = Sequence(1, max_length=MAX_LENGTH, over="characters", normalize=False)
    assert kernel("a" * n, "a" * n) == pytest.approx(expected)
    assert MAX_LENGTH * math.comb(MAX_TOKENS, MAX_LENGTH) ** 2 < 1e150


def test_the_longest_input():
    tokens = list(range(MAX_TOKENS))
    assert Sequence(0.5, normalize=False)(tokens, tokens[::-1]) == MAX_TOKENS * 0.25


@pytest.mark.parametrize(
    ("over", "x", "message"),
    [
        ("characters", "a" * (MAX_TOKENS + 1), "at most 5,000 tokens"),
        ("words", ["a"] * 10**6, "at most 5,000 tokens"),
        ("tags", "plain text", "tags come from a tree"),
        ("words", [["a"]], "hashable"),
        ("words", [math.nan], "NaN"),
        ("words", {"a": "x", "b": ["y"]}, "several fields"),
        ("words", {"a": 1}, "no field holds"),
    ],
    ids=range(7),
)
def test_bad_examples_are_refused(over, x, message):
    with pytest.raises(InputError, match=message):
        Sequence(over=over)(x, ["a"])


@pytest.mark.parametrize(
    "bad", [{"lam": 0}, {"lam": 2}, {"max_length": 0}, {"max_length": 21}, {"over": "letters"}]
)
def test_bad_parameters_are_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        Sequence(**bad)


def test_ever_new_words_level_off():
    index, sizes = Sequence().new_index(), []
    for step in range(1500):
        index.append(index.probe(("the", f"new{step:05}", "word")))
        if step >= 50:
            index.remove(step % 50)
        sizes.append(index.nbytes)
    assert max(sizes[500:]) <= 1.05 * max(sizes[:500])
