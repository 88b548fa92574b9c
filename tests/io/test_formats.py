"""What the records of each line format mean, and what is said about bad ones."""

import pytest

from online_tk import InputError, Tree
from online_tk.io import read
from tests.io.samples import SAMPLES, examples, piped, skipping

T = Tree.parse


def trees(text):
    return [x["tree"] for x, _ in examples(text)]


def test_spellings_of_one_tree():
    text = "(S(A(a))(B(b)))\n(S (A a)(B b))\n(S\n  (A a)\n\n  (B b)\n)\n(S\n(A a)\n(B b))\n"
    assert trees(text) == [Tree("S", [Tree("A", ["a"]), Tree("B", ["b"])])] * 4


def test_wrappers_and_spaces():
    assert trees("( (S (N a)) )\n( (S (N a)) (. .) )") == [
        T("(S (N a))"),
        T("(ROOT (S (N a)) (. .))"),
    ]
    found = trees("(CD 3\xa01/2)\n(NP New York)\n")
    assert [tree.leaves() for tree in found] == [["3\xa01/2"], ["New", "York"]]


@pytest.mark.parametrize(
    "template",
    ["@", "y\t@", "y |BT:t| @ |ET|", "1 |BT| @ |ET|", "label,tree\ny,@", '{"tree": "@"}'],
)
@pytest.mark.parametrize("tree", ["(S (X :)))", "(())"])
def test_a_bad_tree_is_an_error_or_a_skip(template, tree, tmp_path):
    *header, row = template.split("\n")
    lines = [*header, *(row.replace("@", text) for text in ("(A (a))", tree, "(B (b))"))]
    (path := tmp_path / "f").write_text("\n".join(lines))
    with pytest.raises(InputError, match=rf"f, line {len(lines) - 1}, column \d+"):
        list(read(path))
    good, bad = skipping(path.read_bytes())
    assert [next(iter(x.values())).label for x, _ in good] == ["A", "B"]
    assert bad == [lines[-2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(A a)\nlabel\t(S (X :)))", "line 2, column 16: '\\)' follows"),
        ("(S\n  (A a)\n  (() b))", "line 3, column 3: a bracket has no label"),
        ("(A a)\n(S (A a)", "line 2, column 9: .*still open"),
        ("(A a)\nplain words", "line 2, column 1: expected a tree"),
        ("y |BV:v| a:1 b:nan |EV|", "column 14: expected name:number"),
        ("y |BDV:v| 1 x |EDV|", "column 13: expected a number"),
        ("y |BT:t| (A a)", r"column 3: no \|ET\|"),
        ("y |BS:t| a |ES| |BS:t| b |ES|", "two fields are called 't'"),
        ("y |BX:t| a |EX|", "type must be"),
        ("y |<| |BS:t| a |ES| |>|", "out of place"),
        ("1 |BT| (A a) |ET| 1:1 |EV| more", "column 28"),
        ("1 |BT| (A a) |ET|\nstray", "line 2, column 1"),
        ('{"text": "a",}', "column 1[34]: not one whole JSON"),
        ('{"text": "a"}\n[{"text": "a"}]', "not an array"),
        ('{"n": 1e999}', "not finite"),
        ('{"text": "\\ud800"}', "half a character"),
        ('{"n": ' + "[" * 100_000, "nested too deeply"),
        ('{"label": "a"}', "no fields"),
        ('{"label": {}, "text": "a"}', "a label must be"),
        ('{"id": 3, "label": "a"}', "without its example"),
        ("A:a one two\nB:b three\nA:a\n", "line 3.*expected a label, a space and a text"),
    ],
    ids=lambda value: value[:30],
)
def test_messages(text, message):
    with pytest.raises(InputError, match=message):
        examples(text)


@pytest.mark.parametrize("label", ["", "y\t"])
@pytest.mark.parametrize("before", [0, 5])
def test_an_unclosed_tree_costs_only_itself(label, before):
    good, broken = f"{label}(S (A a))\n", f"{label}(S (A a)"
    found, bad = skipping(good * before + broken + "\n" + good * 4)
    assert (len(found), bad) == (before + 4, [broken])


def test_an_unclosed_indented_tree_costs_only_itself():
    found, bad = skipping("(S\n  (A a)\n(S\n  (B b))\n")
    assert (found, bad) == ([({"tree": T("(S (B b))")}, None)], ["(S\n  (A a)"])


def test_labels_before_trees():
    text = "two words\t(A a)\nword (A a)\n(A a)\n\t(A a)\n1\t(A a)\nlabel\t(A\n  a)\n"
    assert [y for _, y in examples(text)] == ["two words", "word", None, None, "1", "label"]


def test_label_options(tmp_path):
    assert examples("1.5\t(A a)", label=float)[0][1] == 1.5
    with pytest.raises(InputError, match=r"line 2.*label 'x' cannot be converted"):
        examples("1\t(A a)\nx\t(A a)", label=float)
    assert examples("a, b\t(A a)", multilabel=True)[0][1] == {"a": True, "b": True}
    (path := tmp_path / "spam.txt").write_text("buy this now\n")
    assert list(read(path, label_from="@file")) == [({"text": "buy this now"}, "spam")]
    with pytest.raises(InputError, match="no column or comment 'genre'"):
        examples("(A a)", label_from="genre")


def test_kelp():
    line = "|BT:t| (S(A(a))) |ET| |BV:v| a::n:1 b:2e-1 |EV| |BDV| 1,2;3 |EDV| |BS:s| a | b |ES|"
    x = {"t": T("(S (A a))"), "v": {"a::n": 1.0, "b": 0.2}, "2": (1.0, 2.0, 3.0), "s": "a | b"}
    text = f"1 {line}\nA B {line}\n{line}\n"
    assert examples(text) == [(x, "1"), (x, ("A", "B")), (x, None)]
    assert [y for _, y in examples(text, multilabel=True)][:2] == [
        {"1": True},
        {"A": True, "B": True},
    ]


def test_kelp_pairs():
    text = "y |<| |BS:s| a |ES| |,| z |BS:s| b |ES| |>| |BDV:d| 1 |EDV|"
    assert examples(text) == [({"left.s": "a", "right.s": "b", "d": (1.0,)}, "y")]


def test_svmlight_labels():
    text = "".join(f"{y} |BT| (# (#)) |ET| # why\n" for y in ("1", "+1", "-1", "0.5"))
    assert examples(text) == [({"tree": T("(# #)")}, y) for y in (True, True, False, "0.5")]
    assert [y for _, y in examples(text, label=float)] == [1.0, 1.0, -1.0, 0.5]


def test_svmlight_forests():
    first, second = examples("1 |BT| (A a) |ET|\n-1 qid:4 |BT| |BT| (B b) |ET| 1:2 |BV| 3:4\n")
    assert first[0] == {"tree": T("(A a)"), "vector": {}, "trees": [T("(A a)")], "vectors": []}
    assert second[0] == {
        "tree": None,
        "tree2": T("(B b)"),
        "trees": [None, T("(B b)")],
        "qid": "4",
        "vector": {"1": 2},
        "vector2": {"3": 4},
        "vectors": [{"1": 2}, {"3": 4}],
    }
    assert examples("-1 1:0.5 7:2\n")[0][0]["vector"] == {"1": 0.5, "7": 2}


def test_json_fields():
    text = '{"ID": 7, "Label": 1, "text": "(a b)", "other": "(A a)", "note": "(a) b", "n": 2}'
    x = {"id": "7", "text": "(a b)", "other": T("(A a)"), "note": "(a) b", "n": 2}
    assert examples(text) == [(x, "1")]
    assert examples('{"tree": ["A", "a"], "label": false}') == [({"tree": T("(A a)")}, False)]
    found = examples('{"body": "hi", "tags": ["a", "b"]}', label_from="tags", text_from="body")
    assert found == [({"text": "hi"}, ("a", "b"))]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("NUM:dist How far, roughly?\nHUM Who is it?\n", ["NUM:dist", "HUM"]),
        ("spam Buy now\nham See you\n", [None, None]),
        ("Sport Team wins\nMoney Bank fails\n" * 2, ["Sport", "Money"] * 2),
        ("__label__a __label__b some text\n", [("a", "b")]),
        ("What is it?\nWhat is that?\n" * 2, [None] * 4),
        ("Hello, world\n", [None]),
        ("(Reuters) Shares fell\nRain is due\n", [None] * 2),
    ],
)
def test_a_first_word_is_a_label_only_if_it_looks_like_one(text, labels):
    assert [y for _, y in examples(text)] == labels


def test_a_named_format_overrides_the_guess():
    assert examples("Who is it", format="labelled") == [({"text": "is it"}, "Who")]
    assert examples("# A (b)", format="text") == [({"text": "# A (b)"}, None)]


@pytest.mark.parametrize("name", ["brackets", "kelp", "jsonl"])
def test_a_bad_first_line_does_not_decide_the_format(name):
    text = "Oops it broke\n" + SAMPLES[name]
    assert skipping(text) == (examples(SAMPLES[name]), ["Oops it broke"])
    assert [(record.x, record.y) for record in piped(text)[1:]] == examples(SAMPLES[name])
