import math
import random
import re
from collections import Counter, defaultdict
from itertools import groupby, pairwise

import numpy as np
import pytest

from online_tk import InputError, Tree
from online_tk.features import occurrences
from online_tk.features.content import content_of, flat_tree
from online_tk.features.rarity import MAX_FEATURES, Rarity, Vector
from online_tk.kernels.vector import HashedCosine

SHARES = {"word": 0.42, "letters": 0.42, "shape": 0.16, "label": 1 / 6, "edge": 1 / 6}
SHARES |= {"production": 1 / 6, "three": 1 / 4, "head": 1 / 4}


def shape(word):
    sorts = (
        "X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word
    )
    return "".join(sort for sort, _ in groupby(sorts))


def text_features(text):
    words = re.findall(r"[^\W_]+|\S", text)
    lower = [word.lower() for word in words]
    found = [("word", word) for word in lower] + [("word", *p) for p in pairwise(["", *lower])]
    for word in (f" {word} " for word in lower):
        found += [("letters", word[i : i + n]) for n in (3, 4) for i in range(len(word) - n + 1)]
    shapes = ["", *map(shape, words), ""]
    found += [("shape", *pair) for pair in pairwise(shapes)]
    found += [("shape", *three) for three in zip(["", *shapes], shapes, shapes[1:], strict=False)]
    return [*found, ("shape", len(text) // 10)]


def head(tree):
    """The depth, the way down and the label of the last of the nearest leaves."""
    if tree.is_leaf:
        return 0, 0, tree.label
    depth, place, label = min((head(c)[0], -i, head(c)[2]) for i, c in enumerate(tree.children))
    return depth + 1, -place, label


def tree_features(tree):
    found = []
    for node in tree.subtrees():
        found.append(("label", node.label))
        labels = [child.label for child in node.children]
        depth, place, word = head(node)
        found += [("edge", node.label, label) for label in labels]
        found += [("production", node.label, *labels)] * bool(labels)
        found += [("three", "siblings", node.label, *pair) for pair in pairwise(labels)]
        found += [("head", "of", node.label, word)] * (depth > 1)
        for i, child in enumerate(node.children):
            found += [("three", node.label, child.label, c.label) for c in child.children]
            found += [("head", word, head(child)[2])] * (i != place)
    return found


def reference(features, having, n):
    parts = defaultdict(dict)
    for feature, count in Counter(features).items():
        rarity = 1 + math.log((n + 2) / (having[feature] + 2))
        parts[feature[0]][feature] = (1 + math.log(count)) * rarity
    total = sum(SHARES[part] for part in parts)
    return {
        feature: value * math.sqrt(SHARES[part] / total) / math.hypot(*values.values())
        for part, values in parts.items()
        for feature, value in values.items()
    }


def dot(a, b):
    return sum(value * b.get(key, 0.0) for key, value in a.items())


def as_dict(vector):
    return dict(zip(vector.keys.tolist(), vector.values.tolist(), strict=True))


def random_tree(rng, depth=3):
    children = [random_tree(rng, depth - 1) for _ in range(rng.randrange(4) * bool(depth))]
    return Tree(rng.choice(["A", "B", "é", "\x00", "한"]), children)


def test_vectors_have_the_inner_products_of_the_definition():
    rng = random.Random(0)
    words = ["a", "The", "the", "cat", "cats", "B52", "naïve", "Éire", "?", "don't", "12", "x_y"]
    rarity, having, fast, slow = Rarity(), Counter(), [], []
    for n in range(25):
        text, tree = " ".join(rng.choices(words, k=rng.randint(1, 9))), random_tree(rng)
        features = text_features(text) + tree_features(tree) * (n % 2)
        vector = content_of({"text": text, "tree": tree if n % 2 else None}).vector(rarity)
        fast.append(as_dict(vector))
        slow.append(reference(features, having, n))
        rarity.add(vector)
        having.update(set(features))
    grams = [[[dot(a, b) for a in vectors] for b in vectors] for vectors in (fast, slow)]
    np.testing.assert_allclose(*grams, atol=1e-5)


def test_keys_are_those_that_saved_models_hold():
    found = content_of({"text": "Où is 7?", "tree": "(S (N a) (V b c))"}).found
    assert found[:, 0].sum(dtype=np.int64) == 28520935067


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("我的卡 lost了", ["我", "的", "卡", "lost", "了"]),
        ("मेरा कार्ड", ["मेरा", "कार्ड"]),
        ("ok👍\tno\x00way", ["ok", "👍", "no", "way"]),
    ],
)
def test_words_in_other_scripts(text, words):
    assert [text[a:b] for a, b in occurrences.in_text(text)[1]] == words
    assert flat_tree(content_of(text), 9).leaves() == words


def test_thai_phrases_that_share_a_word_are_alike():
    a, b, c = (
        as_dict(content_of(t).vector(Rarity())) for t in ("บัตรเครดิตหาย", "ขอบัตรเครดิต", "โอนเงินไม่ได้")
    )
    assert dot(a, b) > dot(a, c) + 0.15


@pytest.mark.parametrize(
    ("x", "text", "tree"),
    [
        ("(so it goes)", "(so it goes)", None),
        ("(a) this or (b) that", "(a) this or (b) that", None),
        ("(S (N a))", None, "(S (N a))"),
        ({"text": "(S (N a))", "id": "(x (y))"}, "(S (N a))", None),
        ({"text": "cafe\u0301", "tree": "(N a)"}, "café", "(N a)"),
        ({"a": Tree("A"), "b": "(B (C d))", "c": "other"}, None, "(ROOT A (B (C d)))"),
    ],
)
def test_what_is_read(x, text, tree):
    content = content_of(x)
    assert (content.text, content.tree) == (text, tree and Tree.parse(tree))


@pytest.mark.parametrize(
    "x", [None, 3, b"a", "a\ud800", {"text": 1}, {"tree": "a"}, {"a": math.nan}]
)
def test_what_is_refused(x):
    with pytest.raises(InputError):
        content_of(x)


def test_counts_are_halved_and_go_on():
    rarity = Rarity()
    common, late = (content_of(text).vector(rarity) for text in ("common", "late"))
    for vector in [common] * 70_000 + [late] * 9:
        rarity.add(vector)
    weights = as_dict(content_of("common late new").vector(rarity))
    first = [content_of(word).found[:, 0][0] for word in ("common", "late", "new")]
    assert rarity.counts[-1] == 40_009
    assert weights[first[0]] < weights[first[1]] < weights[first[2]]


def test_a_huge_example_keeps_its_heaviest_features():
    vector = content_of(" ".join(f"w{i}" for i in range(20_000))).vector(Rarity())
    assert len(vector.keys) == MAX_FEATURES
    assert np.linalg.norm(vector.values) == pytest.approx(1, abs=1e-5)


def test_the_index_agrees_with_dot_products_through_removals():
    rng = np.random.default_rng(0)
    index, held = HashedCosine().new_index(), []
    for _ in range(600):
        keys = rng.choice(3000 if rng.random() < 0.3 else 60, rng.integers(50), replace=False)
        vector = Vector(keys.astype(np.int32) * 64, rng.random(len(keys), np.float32))
        probe = index.probe(vector.packed())
        expected = [dot(as_dict(vector), other) for other in held]
        np.testing.assert_allclose(index.row(probe), expected, atol=1e-9)
        index.append(probe)
        held.append(as_dict(vector))
        if len(held) > 40:
            slot = int(rng.integers(len(held)))
            index.remove(slot)
            held[slot] = held[-1]
            held.pop()
    assert index.nbytes < 1_000_000
