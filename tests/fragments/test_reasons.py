"""An answer's reasons, as a person reads them: the words, the rival, and what is shown."""

import io
import json
from xml.etree import ElementTree

import pytest
from rich.console import Console

import online_tk as tk
from online_tk import Tree
from online_tk.fragments.explanation import explanation_values
from online_tk.io.models.file import encode
from online_tk.kernels import PTK, SST, Linear, SentenceVectors, Sequence
from tests import reference
from tests.fragments import brute


def exactly(value):
    return pytest.approx(value, rel=0, abs=1e-9)


def shares(why):
    return [word.share for word in why.words]


def by_definition(tree, node_shares):
    """Each node's share, divided equally among the leaves under it."""
    nodes = list(tree.subtrees())
    totals = {number: 0.0 for number, node in enumerate(nodes) if node.is_leaf}
    for number, (node, share) in enumerate(zip(nodes, node_shares, strict=True)):
        below = [leaf for leaf in totals if number <= leaf < number + len(node)]
        for leaf in below:
            totals[leaf] += share / len(below)
    return list(totals.values())


@pytest.mark.parametrize("kernel", [SST(), PTK(), 2 * SST() + PTK() + 1], ids=repr)
def test_the_words_share_the_lead_over_the_runner_up(kernel):
    model = brute.trained(kernel, bias=0.5, half_life=30)
    for tree in brute.small_trees(5, 6):
        why, scores = model.explain_one(tree), model.decision_one(tree)
        assert [why.label, why.rival] == sorted(scores, key=scores.get, reverse=True)[:2]
        assert why.lead == exactly(scores[why.label] - scores[why.rival])
        assert why.probabilities == exactly(model.predict_proba_one(tree))
        assert [word.text for word in why.words] == tree.leaves()
        nodes = [a - b for a, b in zip(why.shares[why.label], why.shares[why.rival], strict=True)]
        assert shares(why) == exactly(by_definition(tree, nodes))
        assert why.rest == exactly(why.parts["the bias"] + why.parts.get("the constant 1", 0))


def test_a_losing_label_is_set_against_the_winner():
    model, tree = brute.trained(PTK()), brute.small_trees(5, 6)[-1]
    scores = model.decision_one(tree)
    why = model.explain_one(tree, min(scores, key=scores.get))
    assert why.rival == model.predict_one(tree) and why.lead < 0
    assert f"Not {why.label} (" in str(why)


def test_the_fragments_are_those_that_part_the_two_labels():
    model = brute.trained(PTK())
    for tree in brute.small_trees(3, 6):
        why = model.explain_one(tree, n=2)
        ours, theirs = (brute.weights(model, label) for label in (why.label, why.rival))
        added = sorted(
            (ours.get(f, 0) - theirs.get(f, 0)) * value
            for f, value in brute.features(PTK(), tree).items()
            if len(f) > 1
        )
        expected = [v for v in added[::-1][:2] if v > 1e-12] + [v for v in added[:2] if v < -1e-12]
        assert [value for _, value in why.fragments] == exactly(expected)


@pytest.mark.parametrize(
    "kernel", [SST() * PTK(), (PTK() ** 3).normalized(), 3 * (SST() + PTK()) ** 2], ids=repr
)
def test_a_product_is_split_over_the_words_in_full(kernel):
    model = brute.trained(kernel, half_life=30)
    for tree in brute.small_trees(5, 6):
        why = model.explain_one(tree)
        assert sum(shares(why)) == exactly(why.lead)


@pytest.mark.parametrize(
    ("kernel", "constant"),
    [
        ((SST() + 0.5) ** 3, 0.125),
        ((SST() + 2) ** 2 * (0.5 * PTK() + 0.25), 1),
        ((SST() + 1) * PTK(), 0),
    ],
    ids=repr,
)
def test_of_a_product_only_its_constant_belongs_to_no_word(kernel, constant):
    model = brute.trained(kernel)
    totals = dict(zip(model.classes, sum(map(model.support.weights, model.support)), strict=True))
    for tree in brute.small_trees(5, 6):
        why = model.explain_one(tree)
        assert why.rest == exactly(constant * (totals[why.label] - totals[why.rival]))


def test_a_product_is_split_by_its_first_factor():
    first, second = "(S (A a) (B b))", "(S (A a) (B c))"
    model = tk.KernelPerceptron(SST(lam=1, normalize=False) * PTK(), average=False)
    model.learn_one(first, "y")
    other = reference.normalized(reference.ptk, Tree.parse(first), Tree.parse(second))
    # (A a) is rooted above the first word, and (S A B) and (S (A a) B) above both.
    assert shares(model.explain_one(second)) == exactly([2 * other, other])


PARSE = tk.trees.DependencyParse(
    ["The", "cards", "were", "n't", "sent", "!"],
    heads=[2, 5, 5, 5, 0, 5],
    relations=["det", "nsubj", "aux", "neg", "root", "punct"],
    lemmas=["the", "card", "be", "not", "send", "!"],
    tags=["DT", "NNS", "VBD", "RB", "VBN", "."],
)


@pytest.mark.parametrize("view", ["grct", "lct", "loct", "lpst", "bow"])
@pytest.mark.parametrize(
    ("lemma", "word"), [("card", "cards"), ("be", "weren't"), ("not", "weren't"), ("send", "sent")]
)
def test_a_lemma_in_any_view_is_credited_to_its_word(view, lemma, word):
    tree = getattr(tk.trees, view)(PARSE)
    (label,) = {node.label for node in tree.subtrees() if node.label.split("::")[0] == lemma}
    model = tk.KernelPerceptron(PTK(on="tree"), average=False)
    model.learn_one({"tree": Tree(label)}, "y")
    why = model.explain_one({"text": "The cards  weren't sent!", "tree": tree})
    assert [own.text for own in why.words] == ["The", "cards", "weren't", "sent", "!"]
    assert [own.text for own in why.words if abs(own.share) > 1e-9] == [word]
    assert all(why.text[own.start : own.stop] == own.text for own in why.words)


def test_a_tree_of_another_sentence_is_not_credited_to_the_text():
    model = tk.OnlineSVM(SST(on="a") + SST(on="b"))
    x = {"a": "(S (A red) (N cat))", "b": "(S (V go) (R home))"}
    model.learn_one(x, "y")
    assert model.explain_one(x).text == "red cat go home"
    why = model.explain_one(x | {"text": "Red cat"})
    assert why.rest == exactly(why.terms[1].scores["y"]) and why.rest > 0


def test_brackets_are_a_tree_or_a_text_as_the_model_reads_them():
    for model, words in [(tk.OnlineSVM(), ["b"]), (tk.TableSVM(), ["(", "A", "b", ")"])]:
        model.learn_one("(A b)", "y")
        assert [word.text for word in model.explain_one("(A b)").words] == words


def letters(text):
    return [text.count(letter) for letter in "acelorst"]


@pytest.mark.parametrize(
    "model",
    [tk.OnlineSVM(Sequence()), tk.OnlineSVM(Linear() + 1, prepare=SentenceVectors(letters))],
    ids=["sequence", "vectors"],
)
def test_under_other_kernels_a_word_gets_what_is_lost_without_it(model):
    for text, label in [("lost card", "card"), ("euro rate", "rate"), ("card stolen", "card")]:
        model.learn_one(text, label)
    why = model.explain_one("lost my card")
    without = [model.decision_one(text) for text in ("my card", "lost card", "lost my")]
    assert shares(why) == exactly([why.lead - (s[why.label] - s[why.rival]) for s in without])
    long = model.explain_one("lost card " * 40)
    assert len(long.words) == 80 and long.rest == long.lead


def test_labels_that_do_not_compete_have_no_rival():
    model = tk.MultiLabelSVM(SST())
    model.learn_one("(S (A good))", ["x"])
    model.learn_one("(S (A bad))", ["y"])
    why = model.explain_one("(S (A good))", "y")
    assert why.rival is None and sum(shares(why)) == exactly(why.scores["y"])
    assert why.probabilities["y"] == exactly(model.predict_proba_one("(S (A good))")["y"][True])
    assert "words against y" in str(why)


TICKETS = [
    ("My card has not arrived", "card"),
    ("What is the exchange rate?", "rates"),
    ("I was charged twice", "billing"),
    ("Where is my new card?", "card"),
    ("The euro rate looks wrong", "rates"),
    ("Why was I charged a fee?", "billing"),
]


def parsed(text):
    words = [Tree("W", [f"{word.lower()}::n"]) for word in text.split()]
    return Tree("S", [Tree("L", words[:2]), Tree("R", words[2:])])


FORMS = {
    "text": lambda text: text,
    "tree": parsed,
    "both": lambda text: {"text": text, "tree": parsed(text)},
}


def routing(model, form=FORMS["text"]):
    for number, (text, label) in enumerate(TICKETS):
        x = form(text)
        model.learn_one({"id": f"t{number}", "text": x} if isinstance(x, str) else x, label)
    return model


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", [tk.TableSVM, tk.Classifier])
def test_the_words_hold_all_the_lead_that_depends_on_them(kind, form):
    model, x = routing(kind(), FORMS[form]), FORMS[form]("Has the card come yet")
    before = encode(model)
    why = model.explain_one(x)
    assert why.label == "card" and why.scores == exactly(model.decision_one(x))
    assert [word.text.lower() for word in why.words] == ["has", "the", "card", "come", "yet"]
    assert max(why.words, key=lambda word: word.share).text in ("card", "has", "Has")
    unlike = model.explain_one({"size": 1.0}).terms  # Here a kernel has only its constant.
    constants = [term.scores for term in unlike if term.kernel.parts()]
    constant = sum(scores[why.label] - scores[why.rival] for scores in constants)
    assert sum(shares(why)) == pytest.approx(why.lead - constant, abs=1e-6)
    assert sum(why.parts.values()) == exactly(why.lead)
    for label, score in why.scores.items():
        parts = [t.scores[label] if t.tree is None else sum(t.shares[label]) for t in why.terms]
        assert sum(parts) + why.bias[label] == exactly(score)
    assert why.neighbors == model.neighbors_one(x) and why.neighbors[0].label == "card"
    assert (why.tree is None) == (form == "text")
    assert encode(model) == before


def test_a_blend_is_the_weighted_sum_of_its_members_even_if_one_lacks_a_class():
    early = tk.OnlineSVM(SST(on="tree"), bias=0.3, budget=2, eviction="stop")
    model = routing(tk.Blend([tk.TableSVM(), early, tk.Blend([tk.TableSVM()])]), FORMS["both"])
    assert "billing" not in model.models[1].classes
    x = FORMS["both"]("I was charged for my card")
    why = model.explain_one(x)
    for label, score in model.decision_one(x).items():
        assert sum(term.scores[label] for term in why.terms) + why.bias[label] == exactly(score)
    assert why.rest == exactly(why.parts["the bias"])


def test_the_words_have_a_share_in_the_sentence_vectors_too():
    model = routing(tk.Classifier(encoder=letters))
    why = model.explain_one("Has the card come yet")
    # A cascade answers from the rows that it learns with, which are in single precision.
    assert sum(why.parts.values()) == pytest.approx(why.lead, abs=1e-6)
    assert abs(why.rest - why.parts["the sentence vectors"]) > 1e-3


@pytest.mark.parametrize("x", ["", " ", "?", "卡片 没到", {"size": 2.0}, "word " * 3000], ids=len)
def test_odd_examples_are_explained_and_shown(x):
    model = routing(tk.Classifier())
    model.learn_one({"size": 1.0}, "card")
    why = model.explain_one(x)
    assert why.label == model.predict_one(x)
    assert sum(why.parts.values()) == exactly(why.lead)
    assert len(str(why)) < 10_000
    json.dumps(explanation_values(why), allow_nan=False)


def test_the_sentence_comes_first_then_the_probabilities_the_examples_and_the_tree():
    model = tk.Classifier()
    for number, (text, label) in enumerate(TICKETS):
        model.learn_one({"id": f"t{number}"} | FORMS["both"](text), label)
    why = model.explain_one(FORMS["both"]("Where is the card?"))
    page = " ".join("".join(ElementTree.fromstring(why._repr_html_()).itertext()).split())
    for text in (str(why), page):
        marks = [
            "Where is the card?",
            "rather than",
            "Probabilities",
            "t3",
            "Where is my new card?",
        ]
        places = [text.index(mark) for mark in [*marks, "The tree", "fragments for card"]]
        assert places == sorted(places) and places[0] == 0


def test_texts_that_are_not_kept_are_not_shown():
    why = routing(tk.Classifier(keep_text=False)).explain_one("Where is the card?")
    assert why.text == "Where is the card?" and "t3" in str(why)
    assert "new" not in str(why)


def test_users_text_stays_text():
    hostile = '<img src=x onerror="go()"> [bold red]\x1b[2J\u202e card'
    model = routing(tk.Classifier())
    model.learn_one({"id": "<i>1</i>", "text": hostile}, "<script>")
    why = model.explain_one(hostile)
    page = ElementTree.fromstring(why._repr_html_())
    assert not {"img", "i", "script"} & {element.tag for element in page.iter()}
    console = Console(file=io.StringIO(), width=120)
    console.print(why)
    for text in (str(why), console.file.getvalue(), "".join(page.itertext())):
        assert "\x1b" not in text and "\u202e" not in text
        assert text.count('<img src=x onerror="go()"> [bold red]') == 2 and "<i>1</i>" in text
