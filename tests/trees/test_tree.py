import copy
import enum
import itertools
import pickle
import random
import sys

import nltk
import numpy as np
import pytest

from online_tk import InputError, Tree
from online_tk.trees import syntax
from online_tk.trees.syntax import MAX_CHILDREN
from online_tk.trees.tree import fold, preorder, subtree_sizes, unfold

TEXT = "(S (NP (D a) (N cat)) (V sleeps))"
NESTED = ("S", ("NP", ("D", "a"), ("N", "cat")), ("V", "sleeps"))


def random_nested(rng, depth=4):
    children = [random_nested(rng, depth - 1) for _ in range(rng.randint(0, depth))]
    label = rng.choice("abc")
    return (label, *children) if children else label


def slow_subtrees(nested):
    yield nested
    if isinstance(nested, tuple):
        for child in nested[1:]:
            yield from slow_subtrees(child)


def test_every_way_to_build_a_tree_gives_the_same_one():
    noun_phrase = Tree("NP", (Tree("D", ["a"]), Tree("N", [Tree("cat")])))
    trees = [
        Tree.parse(TEXT),
        Tree("S", iter([noun_phrase, Tree("V", ["sleeps"])])),
        Tree.from_tuple(NESTED),
        Tree.from_tuple(["S", noun_phrase, ["V", ("sleeps",)]]),
        Tree.from_nltk(nltk.Tree.fromstring(TEXT)),
    ]
    assert len(set(trees)) == 1
    assert [(str(tree), len(tree)) for tree in trees] == [(TEXT, 8)] * 5


def test_the_views_agree_with_nested_tuples():
    rng = random.Random(0)
    for _ in range(300):
        nested = random_nested(rng)
        tree, subtrees = Tree.from_tuple(nested), list(slow_subtrees(nested))
        assert tree.to_tuple() == nested
        assert [subtree.to_tuple() for subtree in tree.subtrees()] == subtrees
        assert tuple(child.to_tuple() for child in tree.children) == tuple(nested[1:])
        assert tree.leaves() == [s for s in subtrees if isinstance(s, str)]
        assert tree.is_leaf == isinstance(nested, str)
        assert subtree_sizes(tree) == [len(list(slow_subtrees(s))) for s in subtrees]
        assert preorder(tree) == (
            tuple(s[0] for s in subtrees),
            tuple(len(s) - 1 for s in subtrees),
        )
        assert Tree(tree.label, tree.children) == tree
        assert Tree.from_nltk(tree.to_nltk()) == tree


def test_equality_depends_on_shape_and_order():
    texts = ["(a b c)", "(a (b c))", "(a c b)", r"(a b\ c)"]
    assert len({Tree.parse(text) for text in texts}) == 4
    assert Tree.parse(TEXT) != TEXT


def test_a_tree_cannot_be_changed():
    tree = Tree.parse(TEXT)
    for name in ("label", "_labels", "other"):
        with pytest.raises(AttributeError):
            setattr(tree, name, "x")
        with pytest.raises(AttributeError):
            delattr(tree, name)
    tree.leaves().clear()
    tree.__init__("other")
    assert str(tree) == TEXT


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("tree", [Tree("leaf"), Tree("a b", [":)", "\\", "'é\n"])], ids=len)
def test_pickle_and_repr_give_the_tree_back(tree, protocol):
    assert pickle.loads(pickle.dumps(tree, protocol)) == tree
    assert eval(repr(tree)) == tree


def test_a_chain_of_5000_labels_goes_through_every_method():
    text = "".join(f"(n{i} " for i in range(5000)) + "word" + ")" * 5000
    tree = Tree.parse(text)
    assert (len(tree), tree.label, tree.leaves(), str(tree)) == (5001, "n0", ["word"], text)
    assert text in repr(tree)
    assert [len(subtree) for subtree in tree.subtrees()] == list(range(5001, 0, -1))
    assert fold(tree, lambda label, depths: 1 + max(depths, default=0)) == 5001
    assert "more" in tree.draw() and "more" in tree._repr_svg_()
    for same in (
        copy.copy(tree),
        copy.deepcopy({"tree": tree})["tree"],
        pickle.loads(pickle.dumps(tree)),
        Tree("n0", tree.children),
        Tree.from_tuple(tree.to_tuple()),
        Tree.from_nltk(tree.to_nltk()),
    ):
        assert same == tree and hash(same) == hash(tree)


BUILDERS = [
    Tree,
    lambda label: Tree("X", [label]),
    lambda label: Tree.from_tuple(("X", (label, "a"))),
    lambda label: Tree.from_nltk(nltk.Tree("X", [nltk.Tree(label, ["a"])])),
    lambda label: unfold(label, lambda node: (node, ())),
]


@pytest.mark.parametrize("build", BUILDERS)
def test_labels_are_plain_composed_strings(build):
    Word = enum.Enum("Word", {"CAFE": "cafe\u0301"}, type=str)
    for label in ("cafe\u0301", np.str_("cafe\u0301"), Word.CAFE):
        assert build(label) == build("caf\u00e9")
    assert {type(label) for label in preorder(build(np.str_("a")))[0]} == {str}


@pytest.mark.parametrize("build", BUILDERS)
@pytest.mark.parametrize("label", ["", None, 3, b"a", "caf\udce9"], ids=ascii)
def test_a_label_that_is_not_text_is_refused(build, label):
    with pytest.raises(InputError, match="label"):
        build(label)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Tree("N", "cat"), "children must be a list"),
        (lambda: Tree("N", Tree("cat")), "children must be a list"),
        (lambda: Tree.parse(b"(a b)"), "expected bracketed text"),
        (lambda: Tree.from_tuple(("a", ())), "label"),
        (lambda: Tree.from_tuple(nltk.Tree("NP", ["a", "cat"])), "use Tree.from_nltk"),
        (lambda: Tree.from_nltk(NESTED), "expected an nltk.Tree"),
        (lambda: Tree.from_nltk(nltk.Tree("", [])), "label"),
    ],
)
def test_the_wrong_kind_of_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("text", [TEXT, "( (S (N a)) )", "( (S (N a)) (. .) )", "(a)", "( (a) )"])
def test_nltk_reads_text_as_we_do(text):
    assert Tree.from_nltk(nltk.Tree.fromstring(text)) == Tree.parse(text)


def test_nltk_trees_with_tagged_leaves_parents_or_a_wrapped_word():
    chunked = nltk.Tree("S", [nltk.Tree("NP", [("a", "D"), ("cat", "N")]), ("sleeps", "V")])
    assert str(Tree.from_nltk(chunked)) == TEXT
    assert str(Tree.from_nltk(Tree.parse(TEXT).to_nltk(nltk.ParentedTree))) == TEXT
    assert Tree.from_nltk(nltk.Tree("", ["word"])) == Tree("word")
    assert Tree.parse(TEXT).to_nltk() == nltk.Tree.fromstring(TEXT)


def test_only_the_default_factory_needs_nltk(monkeypatch):
    monkeypatch.setitem(sys.modules, "nltk", None)
    tree = Tree.parse(TEXT)
    assert tree.to_nltk(lambda label, children: (label, *children)) == NESTED
    with pytest.raises(ImportError, match="pip install nltk"):
        tree.to_nltk()


@pytest.mark.parametrize("build", [Tree, lambda label, rest: Tree.from_tuple((label, *rest))])
def test_the_limit_is_exact(build, monkeypatch):
    monkeypatch.setattr(syntax, "MAX_TREE", 30_000)
    assert len(build("a", ["b"] * 29_999)) == 30_000
    with pytest.raises(InputError, match="limit"):
        build("a", ["b"] * 30_000)


def test_endless_input_is_refused_at_the_limit(monkeypatch):
    monkeypatch.setattr(syntax, "MAX_TREE", 30_000)
    cycle = ["a"]
    cycle.append(cycle)
    with pytest.raises(InputError, match="limit"):
        Tree.from_tuple(cycle)
    with pytest.raises(InputError, match="limit"):
        Tree("a", itertools.repeat("b"))

    calls = []
    with pytest.raises(InputError, match="limit"):
        unfold("a", lambda node: calls.append(node) or (node, [node] * MAX_CHILDREN))
    assert len(calls) <= 30_000 // MAX_CHILDREN


def test_labels_with_zero_bytes_and_wide_characters_stay_apart():
    labels = ["\0", "a\0b", "\xff", "猫", "a", "b\0"]
    tree = Tree(labels[0], [Tree(labels[1], labels[2:4]), *labels[4:]])
    assert [node.label for node in tree.subtrees()] == list(preorder(tree)[0]) == labels
    assert Tree.parse(str(tree)) == Tree.from_tuple(tree.to_tuple()) == tree
    assert Tree("a\0b", ["c"]) != Tree("a", ["b\0c"])
