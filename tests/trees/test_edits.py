import random

import pytest

from online_tk import InputError, Tree
from online_tk.trees.edits import mark, node_for_span, prune

PENN = Tree.parse("(S (NP (D a) (N cat)) (VP (V sees) (NP (P it))))")
GRCT = Tree.parse("(root (nsubj (det (DT a::d)) (NN cat::n)) (VBZ see::v) (obj (PRP it::p)))")
LCT = Tree.parse("(see::v (cat::n (a::d DT det) NN nsubj) (it::p PRP obj) VBZ root)")
LCT_WORDS = [2, 1, 0, 7]


def label_at(tree, node):
    return list(tree.subtrees())[node].label


@pytest.mark.parametrize(
    ("span", "penn", "grct", "lct"),
    [
        ((0, 2), "NP", "nsubj", "cat::n"),
        (1, "N", "NN", "cat::n"),
        (3, "NP", "obj", "it::p"),
        (range(2, 4), "VP", "root", "see::v"),
        ([1, 3], "S", "root", "see::v"),
        ({0, 3}, "S", "root", "see::v"),
    ],
)
def test_node_for_span(span, penn, grct, lct):
    assert label_at(PENN, node_for_span(PENN, span)) == penn
    assert label_at(GRCT, node_for_span(GRCT, span)) == grct
    assert label_at(LCT, node_for_span(LCT, span, words=LCT_WORDS)) == lct


def test_words_of_a_bare_lct_are_counted_in_preorder():
    labels = [label_at(LCT, node_for_span(LCT, position)) for position in range(4)]
    assert labels == ["see::v", "cat::n", "a::d", "it::p"]


def test_words_that_a_view_drops_keep_their_positions():
    words = [None, *LCT_WORDS, None]
    assert node_for_span(LCT, (0, 3), words=words) == 1
    with pytest.raises(InputError, match="leaves out every word"):
        node_for_span(LCT, 5, words=words)


def test_node_for_span_agrees_with_a_search_over_all_subtrees():
    rng = random.Random(0)
    for _ in range(100):
        forest = [Tree(f"w{i}") for i in range(rng.randint(1, 8))]
        length = len(forest)
        while len(forest) > 1 or rng.random() < 0.3:
            at, width = rng.randrange(len(forest)), rng.randint(1, 3)
            forest[at : at + width] = [Tree("X", forest[at : at + width])]
        start = rng.randrange(length)
        stop = rng.randint(start + 1, length)
        wanted = {f"w{i}" for i in range(start, stop)}
        holders = [
            (len(subtree.leaves()), node)
            for node, subtree in enumerate(forest[0].subtrees())
            if wanted <= set(subtree.leaves())
        ]
        assert node_for_span(forest[0], (start, stop)) == min(holders)[1]


def test_mark():
    assert str(mark(PENN, [1, 6], "X")) == "(S (X-NP (D a) (N cat)) (X-VP (V sees) (NP (P it))))"
    assert str(mark("(a::n b::n)", [0, 1, 1], "X", above=True)) == "(X (a::n (X b::n)))"
    assert mark(PENN, [], "X") == PENN


def test_prune():
    assert str(prune(PENN, [5, 9])) == "(S (NP (N cat)) (VP NP))"
    assert str(prune(PENN, [8, 11], reroot=True)) == "(VP (V sees) (NP (P it)))"
    assert prune(PENN, []) == Tree("S")
    assert prune(PENN, range(len(PENN))) == PENN


def test_a_pruned_word_keeps_its_tag_and_relation():
    assert str(prune(LCT, 1)) == "(see::v (cat::n NN nsubj) VBZ root)"


def test_depth_is_no_danger():
    chain = Tree.parse("(X " * 5000 + "word" + ")" * 5000)
    assert node_for_span(chain, 0) == 0
    assert len(mark(chain, range(5001), "M", above=True)) == 10002
    assert len(prune(chain, 2499)) == 2500


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: node_for_span(PENN, 4), "not within the sentence's 4 words"),
        (lambda: node_for_span(PENN, -1), "not within"),
        (lambda: node_for_span(PENN, (0, 10**30)), "not within"),
        (lambda: node_for_span(PENN, (1, 1)), "holds no word"),
        (lambda: node_for_span(PENN, "cat"), "must be a word's position"),
        (lambda: node_for_span(PENN, True), "must be a word's position"),
        (lambda: node_for_span(PENN, 0, words=["a", "cat"]), "no node 'a'"),
        (lambda: node_for_span(None, 0), "expected a Tree"),
        (lambda: mark(PENN, 12, "X"), "no node 12"),
        (lambda: mark(PENN, 0, ""), "a mark must be text"),
        (lambda: prune(PENN, [1.5]), "no node 1.5"),
    ],
)
def test_bad_input(edit, message):
    with pytest.raises(InputError, match=message):
        edit()
