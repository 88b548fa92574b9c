import random

import pytest

from online_tk import InputError, Tree, trees
from online_tk.trees import DependencyParse, View

HAMLET = DependencyParse(
    ["Who", "wrote", "Hamlet", "?"],
    heads=[2, 0, 2, 2],
    relations=["nsubj", "root", "obj", "punct"],
    lemmas=["who", "write", "Hamlet", "?"],
    tags=["WP", "VBD", "NNP", "."],
    universal_tags=["PRON", "VERB", "PROPN", "PUNCT"],
)
VIEWS = {
    "grct": "(root (nsubj (WP who::w)) (VBD write::v) (obj (NNP hamlet::n)))",
    "lct": "(write::v (who::w WP nsubj) (hamlet::n NNP obj) VBD root)",
    "loct": "(write::v who::w hamlet::n)",
    "lpst": "(ROOT (WP who::w) (VBD write::v) (NNP hamlet::n))",
    "bow": "(BOW (who *) (write *) (hamlet *))",
    "bop": "(BOP (WP *) (VBD *) (NNP *))",
}


@pytest.mark.parametrize("view", VIEWS)
def test_each_view(view):
    assert str(getattr(trees, view)(HAMLET, punctuation=False)) == VIEWS[view]
    assert View(view, punctuation=False).transform_one(HAMLET) == {"tree": Tree.parse(VIEWS[view])}


def test_choices():
    tree = trees.lpst(HAMLET, word="form", tags="universal")
    assert str(tree) == "(ROOT (PRON who::p) (VERB wrote::v) (PROPN hamlet::n) (PUNCT ?::.))"
    parse = DependencyParse(["a"] * 4, heads=[0] * 4, universal_tags=["ADJ", "ADV", "ADP", "AUX"])
    assert trees.lpst(parse).leaves() == ["a::j", "a::r", "a::i", "a::v"]


def by_definition(parse, view, keep):
    def below(head):
        direct = [i for i, h in enumerate(parse.heads) if h == head + 1]
        return sorted(j for i in direct for j in ([i] if keep[i] else below(i)))

    def node(i):
        word = f"{parse.words[i]}::{parse.tags[i][0].lower()}"
        if view == "grct":
            parts = sorted([*below(i), i])
            tagged = Tree(parse.tags[i], [word])
            return Tree(parse.relations[i], [tagged if j == i else node(j) for j in parts])
        extra = [parse.tags[i], parse.relations[i]] if view == "lct" else []
        return Tree(word, [*map(node, below(i)), *extra])

    roots = [node(i) for i in below(-1)]
    return roots[0] if len(roots) == 1 else Tree("ROOT", roots)


@pytest.mark.parametrize("view", ["grct", "lct", "loct"])
@pytest.mark.parametrize("punctuation", [True, False])
def test_random_parses_against_the_definition(view, punctuation):
    rng = random.Random(1)
    for size in [rng.randrange(9) for _ in range(200)]:
        order, heads = rng.sample(range(1, size + 1), size), [0] * size
        for place, word in enumerate(order):
            heads[word - 1] = rng.choice([0, *order[:place]])
        tags = rng.choices(["NN", "VB", ","], k=size)
        words, relations = [f"w{i}" for i in range(size)], rng.choices("abc", k=size)
        parse = DependencyParse(words, heads=heads, relations=relations, tags=tags)
        keep = [punctuation or tag != "," for tag in tags]
        tree = getattr(trees, view)(parse, punctuation=punctuation)
        assert tree == by_definition(parse, view, keep)
        labels = [node.label.partition("::")[0] for node in tree.subtrees()]
        carried = [
            n if n is None else labels[n] for n in parse.word_nodes(view, punctuation=punctuation)
        ]
        assert carried == [word if kept else None for word, kept in zip(words, keep, strict=True)]


def test_a_long_chain_needs_no_recursion():
    assert len(trees.grct(DependencyParse(["a"] * 5000, heads=range(5000)))) == 15_000


@pytest.mark.parametrize("heads", [[0], [2, 1], [0, 3], [0, -1], [0, "1"]])
def test_bad_heads(heads):
    with pytest.raises(InputError, match="head"):
        DependencyParse(["a", "b"], heads=heads)


def test_the_transformer():
    x = {"p": HAMLET, "n": 1}
    view = View(["grct", "bow"], into="q.").clone()
    out = view.transform_one(x)
    assert out == {"n": 1, "q.grct": trees.grct(HAMLET), "q.bow": trees.bow(HAMLET)}
    assert view.transform_one(out) == out and x == {"p": HAMLET, "n": 1}
    assert View().transform_one({"parse": None}) == {"tree": None}
    assert View().transform_one(out["q.bow"]) == {"tree": out["q.bow"]}
    assert list(View(on="b").transform_one({"a": HAMLET, "b": HAMLET})) == ["a", "tree"]
    for bad in ({"a": HAMLET, "b": HAMLET}, "raw text", 42, {}):
        with pytest.raises(InputError, match="parse"):
            View().transform_one(bad)
    with pytest.raises(InputError, match="view must be one of"):
        View("tree")
