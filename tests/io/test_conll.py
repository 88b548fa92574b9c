import io

import pytest

from online_tk import InputError, Tree, write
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


def rewritten(text):
    write(examples(text, view=None), file := io.StringIO(), format="conllu")
    return file.getvalue()


def test_multiword_tokens_and_empty_nodes_are_written_back_in_their_places():
    rows = [
        "0.1 we we PRON _ _ _ _ 1:nsubj _",
        "1-2 Vámonos _ _ _ _ _ _ _ _",
        "1 Vamos ir VERB _ _ 0 root 0:root _",
        "2 nos yo PRON _ _ 1 obj 1:obj _",
        "2.1 vamos ir VERB _ _ _ _ 1:conj _",
        "2.2 nos yo PRON _ _ _ _ 2.1:obj _",
        "3-4 al _ _ _ _ _ _ _ SpaceAfter=No",
        "3 a a ADP _ _ 4 case 4:case _",
        "4 el el DET _ _ 1 obl 2.1:obl _",
    ]
    text = "# sent_id = 1\n# text = Vámonos al\n" + "\n".join(rows).replace(" ", "\t") + "\n\n"
    assert rewritten(text) == text


@pytest.mark.parametrize(
    "rows",
    [
        ["1 Dogs _ NNS O 2 dep", "2 bark _ VBP O 0 root"],
        ["1 Dogs _ _ NNS NN n=p _ 2 0 dep x _ _", "2 bark _ _ VBP VB n=p _ 0 1 root x Y bark.01"],
        ["1 Dogs _ _ _ NNS _ _ _ 2 _ dep _ _", "2 bark _ _ _ VBP _ _ _ 0 _ root _ _"],
        ["1 Dogs _ NNS NNS Dogs _ NNS 2 dep _", "2 bark _ VBP VBP bark _ VBP 0 root bark.01"],
    ],
    ids=["CoreNLP", "2009", "2009, predicted", "2008"],
)
def test_other_dialects(rows):
    assert examples("\n".join(rows).replace(" ", "\t")) == examples(GOOD)


def test_declared_columns_hold_for_the_whole_file():
    sentence = "dep\t2\tDogs\tNNS\tB-X\nroot\t0\tbark\tVBP\tO\n\n"
    text = "# global.columns = DEPREL HEAD FORM XPOS MY:SPAN\n" + sentence * 2
    assert examples(text) == examples(rewritten(text)) == examples(GOOD) * 2
    assert examples(rewritten(text), view=None)[1][0]["parse"].extras[0] == ("_", "_", "B-X")
    with pytest.raises(InputError, match="must name FORM and HEAD"):
        examples("# global.columns = ID FORM\n1\tDogs\n")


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
