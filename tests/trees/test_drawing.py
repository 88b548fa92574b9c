import io
import itertools
import random
import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from rich.console import Console

from online_tk import Tree
from online_tk.trees import drawing
from online_tk.trees.drawing import dag_svg, dag_text, draw_svg, draw_text
from online_tk.trees.tree import preorder
from online_tk.utils.text import printable

SVG = "{http://www.w3.org/2000/svg}"
CAT, DOG = (Tree.parse(f"(S (NP (D a) (N {noun})) (V sleeps))") for noun in ("cat", "dog"))
HOSTILE = Tree("<b>", ["[red]", "\x1b[31m", '"&', "a\nb", "\uffff", "\u202e"])
SHOWN = ["<b>", "[red]", r"\x1b[31m", '"&', r"a\nb", r"\uffff", r"\u202e"]
NAMES = [f"tree {number}" for number in range(100)]
HUGE = {
    "deep": Tree.parse("(a " * 19_999 + "b" + ")" * 19_999),
    "wide": Tree("a", map(str, range(5000))),
    "bushy": Tree("a", [Tree("b", [Tree(f"c{i}", ["d"] * 25) for i in range(25)])] * 25),
}


def random_trees(n):
    rng = random.Random(0)

    def tree(depth):
        label = rng.choice(["a", "bb", "ccccccc"])
        return Tree(label, [tree(depth - 1) for _ in range(rng.randint(0, depth))])

    return [tree(4) for _ in range(n)]


def boxes(svg):
    """Each box's text and attributes, after checking that all are in view and none overlap."""
    root = ElementTree.fromstring(svg)
    found = [(g.find(SVG + "text").text, g.find(SVG + "rect").attrib) for g in root.iter(SVG + "g")]
    spans = sorted([float(box[key]) for key in ("y", "x", "width")] for _, box in found)
    for y, x, width in spans:
        assert -4 <= x <= float(root.get("width")) - 4 - width
        assert 0 <= y <= float(root.get("height")) - 22
    for (y, x, width), (next_y, next_x, _) in itertools.pairwise(spans):
        assert y < next_y or x + width < next_x
    return found


def on_a_terminal(text):
    console = Console(file=io.StringIO(), force_terminal=True, color_system="truecolor", width=200)
    console.no_color = False
    console.print(text)
    return console.file.getvalue()


def read_diagram(picture):
    """Rebuild a tree from its picture, by following the lines."""
    rows, below = picture.split("\n"), {}
    for y in reversed(range(0, len(rows), 2)):
        level = {m.start() + len(m[0]) // 2: [m[0]] for m in re.finditer(r"\S+", rows[y])}
        for line in re.finditer(r"\S+", rows[y + 1] if below else ""):
            marks = dict(enumerate(line[0], start=line.start()))
            (parent,) = (x for x, mark in marks.items() if mark in "│┴┼├┤")
            level[parent] += [below.pop(x) for x, mark in marks.items() if mark in "│┌┬┼┐├┤"]
        assert not below
        below = level
    (root,) = below.values()
    return Tree.from_tuple(root)


def test_a_diagram_can_be_read_back():
    for tree in random_trees(200):
        assert read_diagram(tree.draw(width=10_000)) == tree


def test_wide_and_combining_characters_are_aligned():
    picture = Tree.parse("(S (名詞 猫 q\u0301) (V 😀))").draw()
    for wide, narrow in [("名詞", "NNNN"), ("猫", "cc"), ("q\u0301", "q"), ("😀", "ee")]:
        picture = picture.replace(wide, narrow)
    assert picture == Tree.parse("(S (NNNN cc q) (V ee))").draw()


def test_a_tree_that_is_too_wide_becomes_an_outline():
    width = max(map(len, CAT.draw().splitlines()))
    assert CAT.draw(width) == CAT.draw()
    assert CAT.draw(width - 1) == "S\n├─ NP\n│  ├─ D ─ a\n│  └─ N ─ cat\n└─ V ─ sleeps"
    assert Tree("leaf").draw() == Tree("leaf").draw(1) == "leaf"


def test_the_svg_has_a_box_for_each_node_and_a_line_for_each_edge():
    for tree in random_trees(100):
        svg = tree._repr_svg_()
        assert Counter(text for text, _ in boxes(svg)) == Counter(preorder(tree)[0])
        assert len(re.findall(r"M\d+ \d+L", svg)) == len(tree) - 1


def test_shares_shade_their_own_nodes():
    shares = [0, 0, 0, -2, 1, 2, 0, 0]
    drawn = dict(boxes(draw_svg(CAT, shares=shares)))
    colours = [drawn[label]["fill"] for label in ("S", "a", "cat", "V")]
    assert colours == [drawing.PLAIN, drawing.AGAINST, drawing.FOR, drawing.PLAIN]
    assert drawing.FOR < drawn["N"]["fill"] < drawing.PLAIN
    assert "stroke-dasharray" in drawn["a"] and "stroke-dasharray" not in drawn["cat"]

    text = draw_text(CAT, shares=shares)
    assert all(part in text.plain for part in ("a -2", "N +1", "cat +2"))
    assert "48;2;79;168;232mcat" in on_a_terminal(text)
    assert draw_svg(CAT, shares=[0] * 8) == draw_svg(CAT)


def test_labels_stay_text_in_svg():
    assert [text for text, _ in boxes(draw_svg(HOSTILE))] == SHOWN
    for svg in (draw_svg(HOSTILE, shares=[1] * 7), dag_svg([HOSTILE], names=["<i>"])):
        assert set(SHOWN) <= {text for text, _ in boxes(svg)}
        tags = {element.tag.removeprefix(SVG) for element in ElementTree.fromstring(svg).iter()}
        assert tags <= {"svg", "g", "path", "rect", "text", "title"}


def test_labels_stay_text_in_a_terminal():
    for text in (draw_text(HOSTILE), draw_text(HOSTILE, width=1), dag_text([HOSTILE], names=NAMES)):
        printed = on_a_terminal(text)
        assert all(label in printed for label in SHOWN)
        assert printed.replace("\n", "").isprintable()


def test_printable_keeps_what_is_harmless_and_escapes_the_rest():
    harmless = "café 猫 \\ 3\u00a01/2 می\u200cروم 👩\u200d🔬"
    assert printable(harmless) == harmless
    assert printable("\t\r\x7f\x9b\u2028\u202e\udce9") == r"\t\r\x7f\x9b\u2028\u202e\udce9"
    assert printable(("a", 1)) == "('a', 1)"


@pytest.mark.parametrize("tree", HUGE.values(), ids=HUGE)
def test_a_huge_tree_shows_its_top_and_accounts_for_the_rest(tree):
    nodes = drawing.visible(tree, [1] * len(tree))
    hidden = [int(re.sub(r"\D", "", node.label)) for node in nodes if "more" in node.label]
    assert len(nodes) - len(hidden) + sum(hidden) == len(tree)
    assert sum(node.share for node in nodes) == len(tree)
    assert len(tree.draw().splitlines()) <= 2 * drawing.MAX_SHOWN
    assert len(boxes(draw_svg(tree))) == len(nodes) <= 2 * drawing.MAX_SHOWN
    assert len(boxes(dag_svg([tree, tree], names=NAMES[:2]))) < 200
    assert len(dag_text([tree, tree], names=NAMES).plain) < 10_000


def test_a_long_label_is_cut():
    assert Tree("x" * 10**6).draw() == "x" * 39 + "…"


def test_the_dag_has_each_distinct_subtree_once():
    trees = random_trees(90)
    for some in zip(trees[::3], trees[1::3], trees[2::3], strict=True):
        counts = Counter(subtree for tree in some for subtree in tree.subtrees())
        expected = [s.label + f" ×{n}" * (n > 1) for s, n in counts.items()]
        drawn = boxes(dag_svg(some, names=NAMES[:3]))
        assert Counter(text for text, _ in drawn[3:-2]) == Counter(expected)
        assert all((box["fill"] == drawing.FOR) == ("×" in text) for text, box in drawn)
        assert drawn[-2][0] == f"3 trees: {sum(map(len, some))} nodes, stored as {len(counts)}"


def test_the_listing_expands_to_the_trees():
    trees = random_trees(11)
    trees.append(trees[0])
    rows = [line.split(" = ") for line in dag_text(trees, names=NAMES).plain.splitlines()[1:]]
    shared = {name.split()[0]: body for name, body in rows[12:]}
    assert len(shared) > 3
    for tree, (_, text) in zip(trees, rows, strict=False):
        while "#" in text:
            text = re.sub(r"#\d+", lambda reference: shared[reference[0]], text)
        assert text == (tree.label if tree.is_leaf else str(tree))


def test_the_dag_of_no_trees_and_of_many():
    assert dag_text([], names=[]).plain == "0 trees: 0 nodes, stored as 0"
    assert boxes(dag_svg([], names=[]))[0][0] == "0 trees: 0 nodes, stored as 0"
    many = dag_text([CAT, DOG] * 50, names=NAMES)
    assert many.plain.startswith("the first 12 of 100 trees: 96 nodes")


def test_every_edge_of_the_dag_is_drawn_and_points_down():
    trees = random_trees(3)
    ends = re.findall(r"M\d+ (\d+)L\d+ (\d+)", dag_svg(trees, names=NAMES[:3]))
    distinct = {subtree for tree in trees for subtree in tree.subtrees()}
    assert len(ends) == 3 + sum(len(subtree.children) for subtree in distinct)
    assert all(int(top) < int(bottom) for top, bottom in ends)
