import pytest

from online_tk import InputError, Tree
from online_tk.trees import View
from tests.io.samples import conll, examples, skipping

GOOD = conll(("Dogs", "NNS", 2), ("bark", "VBP", 0))
TREE = Tree.parse("(root (dep (NNS dogs::n)) (VBP bark::v))")


def test_views():
    assert examples(GOOD) == examples(GOOD.replace("\t", "  ")) == [({"tree": TREE}, None)]
    assert str(examples(GOOD, view="loct")[0][0]["tree"]) == "(bark::v dogs::n)"
    assert list(examples(GOOD, view=View(["lct", "bow"]))[0][0]) == ["lct", "bow"]
    assert examples(GOOD, view=None)[0][0]["parse"].heads == (2, 0)


def test_only_words_form_the_tree():
    text = "1-2\tDogsbark" + "\t_" * 8 + "\n" + GOOD + "2.1\tloudly" + "\t_" * 8 + "\n"
    assert examples(text) == examples(GOOD)


def test_several_roots():
    [(x, _)] = examples(
        conll(("Yes", "UH", 0), ("#", "NN", 3), ("New York", "NNP", 0)), view="loct"
    )
    assert x["tree"] == Tree("ROOT", ["yes::u", Tree("new york::n", ["#::n"])])


@pytest.mark.parametrize(
    ("body", "line", "cause"),
    [
        (conll(("a", "X", 0), ("b", "X", 3), ("c", "X", 2)), 6, "cycle"),
        (conll(("a", "X", 1)), 5, "cycle"),
        (conll(("a", "X", 0), ("b", "X", 3)), 6, "head of word 2 is 3"),
        (conll(("a", "X", "_")), 5, "not a number"),
        (GOOD + GOOD, 7, "blank line missing"),
        ("1\ta\ta\n", 5, "expected 10 columns"),
        ("", 4, "no words"),
    ],
)
def test_a_bad_sentence_is_named(body, line, cause):
    text = f"{GOOD}\n# sent_id = s2\n{body}\n{GOOD}"
    with pytest.raises(InputError, match=f"line {line}, column 1: sentence 's2': .*{cause}"):
        examples(text)
    assert skipping(text) == (examples(GOOD) * 2, [f"# sent_id = s2\n{body}".rstrip("\n")])


def test_an_endless_sentence_is_one_bad_record():
    good, bad = skipping(f"{GOOD * 11_000}\n{GOOD}")
    assert (good, len(bad)) == (examples(GOOD), 1)


@pytest.mark.parametrize(
    ("source", "labels"),
    [
        ("kind", ["q", None, "d"]),
        ("@document", ["one", "one", "two"]),
        ("@document:kind", ["q", "q", "d"]),
        ("meta::genre", ["news", "news", None]),
    ],
)
def test_labels(source, labels):
    text = (
        f"# newdoc id = one\n# meta::genre = news\n# kind = q\n{GOOD}\n{GOOD}\n"
        f"# newdoc id = two\n\n#kind=d\n{GOOD}"
    )
    assert [y for _, y in examples(text, label_from=source)] == labels


def test_a_document_keeps_its_label_when_its_first_sentence_is_bad():
    text = f"# newdoc id = a\n{GOOD}\n# newdoc id = b\n# text = é\n{GOOD}\n{GOOD}"
    good, _ = skipping(text.encode("latin-1"), label_from="@document")
    assert [y for _, y in good] == ["a", "b"]
