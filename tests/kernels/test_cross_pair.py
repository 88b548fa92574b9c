import itertools
import math
import random
import re

import numpy as np
import pytest

from online_tk import InputError, Tree
from online_tk.kernels.cross_pair import CrossPair
from online_tk.trees.structures import placeholders


def sst(a, b, lam):
    def production(node):
        return node[0], [child if isinstance(child, str) else child[0] for child in node[1:]]

    def delta(n, m):
        if isinstance(n, str) or isinstance(m, str) or production(n) != production(m):
            return 0.0
        return lam * math.prod(1 + delta(c, d) for c, d in zip(n[1:], m[1:], strict=True))

    def inner(node):
        return [] if isinstance(node, str) else [node, *itertools.chain(*map(inner, node[1:]))]

    return sum(delta(n, m) for n in inner(a.to_tuple()) for m in inner(b.to_tuple()))


def renamed(tree, order):
    return Tree.parse(re.sub(r"#(\d)", lambda found: f"#{order[int(found[1]) - 1]}", str(tree)))


def reference(x, z, lam, limit, normalize):
    """Try every renaming of one pair's placeholders."""
    x, z = (placeholders(*pair, max_placeholders=limit) for pair in (x, z))
    norms = [
        2 * math.sqrt(sst(a, a, lam) * sst(b, b, lam)) if normalize else 1
        for a, b in zip(x, z, strict=True)
    ]
    return max(
        sum(
            sst(renamed(a, order), b, lam) / norm
            for a, b, norm in zip(x, z, norms, strict=True)
            if norm
        )
        for order in itertools.permutations(range(1, limit + 1))
    )


def random_pair(rng, words="cdefg", tagged=True):
    def tree():
        forest = [rng.choice(words) + "::n" for _ in range(rng.randint(2, 6))]
        forest = [Tree("N", [word]) if tagged else word for word in forest]
        while len(forest) > 1:
            at = rng.randrange(len(forest))
            label = rng.choice(["NP", "NP", "VP"]) if tagged else rng.choice(words) + "::n"
            stop = at + rng.randint(1, 3)
            forest[at:stop] = [Tree(label, forest[at:stop])]
        return forest[0]

    return tree(), tree()


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.parametrize(
    ("lam", "limit", "normalize"), [(1.0, 4, False), (0.4, 3, True), (0.7, 0, True)]
)
def test_agrees_with_trying_every_renaming(lam, limit, normalize, tagged):
    rng = random.Random(limit)
    pairs = [random_pair(rng, tagged=tagged) for _ in range(9)]
    expected = [[reference(x, z, lam, limit, normalize) for z in pairs] for x in pairs]
    kernel = CrossPair(lam, max_placeholders=limit, normalize=normalize)
    np.testing.assert_allclose(kernel.gram(pairs, pairs), expected, rtol=1e-12)
    index = kernel.new_index()
    diagonal = [index.probe(kernel.view(x)).diagonal for x in pairs]
    np.testing.assert_allclose(diagonal, np.diag(expected), rtol=1e-12)


def flat(words):
    return Tree("S", [Tree("NP", [Tree("N", [word])]) for word in words])


def test_all_seven_placeholders_find_their_partners():
    # Each text matches whole only if the numbers, which follow the hypotheses, are shuffled back.
    x, z = (flat("bcdefgh"), flat("bcdefgh")), (flat("bcdefgh"), flat("ehbgcfd"))
    kernel = CrossPair(1.0, max_placeholders=7, normalize=False)
    whole_text, hypothesis_below_root = 3**7 + 7 * 3, 7 * 3
    assert kernel(x, z) == whole_text + hypothesis_below_root


def test_it_sees_how_words_move_and_not_which_they_are():
    kernel = CrossPair()
    kept, swapped = (flat("bc"), flat("bc")), (flat("bc"), flat("cb"))
    assert kernel(kept, (flat("xy"), flat("xy"))) == kernel(swapped, (flat("xy"), flat("yx")))
    assert kernel(kept, (flat("xy"), flat("xy"))) > 1.2 * kernel(kept, (flat("xy"), flat("yx")))


def test_the_index_stays_exact_and_forgets_what_it_drops():
    rng = random.Random(1)
    kernel = CrossPair(max_placeholders=3)
    index, held = kernel.new_index(), []
    for step in range(30):
        x = random_pair(rng, ["c", "d", f"w{step}"])
        probe = index.probe(kernel.view(x))
        np.testing.assert_allclose(index.row(probe), [reference(x, z, 0.4, 3, True) for z in held])
        index.append(probe)
        held.append(x)
        if len(held) > 3:
            slot = rng.randrange(len(held))
            index.remove(slot)
            held[slot] = held[-1]
            held.pop()
    for _ in held:
        index.remove(0)
    assert len(index.vocabulary) == 0 and index.vocabulary.limit < 80


def test_examples_may_be_dicts_pairs_or_absent():
    pair = flat("bc"), flat("c")
    kernel = CrossPair(on=("t", "h"))
    assert kernel({"t": str(pair[0]), "h": pair[1]}, pair) == pytest.approx(1)
    assert kernel({"t": None, "h": pair[1]}, pair) == 0
    assert kernel((Tree("b"), Tree("b")), pair) == 0


def test_a_clone_is_equal():
    kernel = CrossPair(0.5, stop_words={"B", "a"}, on=["t", "h"])
    assert kernel.clone() == kernel != CrossPair(0.5)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: CrossPair(max_placeholders=8), "at most 7"),
        (lambda: CrossPair(0), "lam"),
        (lambda: CrossPair(on="text"), "on must name"),
        (lambda: CrossPair(stop_words="the"), "stop_words"),
        (lambda: CrossPair().gram([flat("b")]), "a pair of trees"),
        (lambda: CrossPair().gram([{"text": flat("b")}]), "no field 'hypothesis'"),
        (lambda: CrossPair().gram([(flat("b" * 400), flat("b"))]), "at most 1,000"),
    ],
)
def test_bad_input(use, message):
    with pytest.raises(InputError, match=message):
        use()
