import pytest

from online_tk import InputError, Tree
from online_tk.trees import structures as s

# Ada wrote a note on it
PENN = Tree.parse(
    "(S (NP (NNP Ada)) (VP (VBD wrote) (NP (NP (DT a) (NN note)) (PP (IN on) (NP (PRP it))))))"
)
# Ada wrote a note
GRCT = Tree.parse("(root (nsubj (NNP ada::n)) (VBD write::v) (obj (det (DT a::d)) (NN note::n)))")
LCT = Tree.parse("(write::v (ada::n NNP nsubj) (note::n (a::d DT det) NN obj) VBD root)")
LCT_WORDS = [1, 0, 5, 4]
LOCT = Tree.parse("(write::v ada::n (note::n a::d))")
LOCT_WORDS = [1, 0, 3, 2]


def texts(trees):
    return [str(tree) for tree in trees]


def test_paf():
    assert str(s.paf(PENN, 1, 0)) == "(S (NP (NNP Ada)) (VP (VBD wrote)))"
    assert str(s.paf(GRCT, 1, 0)) == "(root (nsubj (NNP ada::n)) (VBD write::v))"
    assert str(s.paf(LCT, 1, 0, words=LCT_WORDS)) == "(write::v (ada::n NNP nsubj) VBD root)"


def test_marked_paf_tells_nested_candidates_apart():
    inner, outer = (str(s.paf(PENN, 1, span, marked=True)) for span in [(2, 4), (2, 6)])
    assert inner == "(VP (VBD wrote) (NP (ARG-NP (DT a) (NN note))))"
    assert outer == "(VP (VBD wrote) (ARG-NP (NP (DT a) (NN note)) (PP (IN on) (NP (PRP it)))))"


def test_a_mark_goes_above_a_word():
    marked = s.paf(LCT, 1, 0, marked=True, words=LCT_WORDS)
    assert str(marked) == "(write::v (ARG (ada::n NNP nsubj)) VBD root)"


def test_paf_of_an_argument_that_governs_its_predicate():
    tree = "(obj (det (DT a::d)) (amod (VBG sleep::v)) (NN cat::n))"
    assert str(s.paf(tree, 1, 2, marked=True)) == "(obj (amod (VBG sleep::v)) (ARG-NN cat::n))"


def test_scf():
    assert str(s.scf(PENN, 1)) == "(VP (VBD wrote) NP)"
    assert str(s.scf(GRCT, 1)) == "(root nsubj (VBD write::v) obj)"
    assert str(s.scf(LCT, 1, words=LCT_WORDS)) == "(write::v ada::n note::n VBD root)"
    assert s.scf(LOCT, 0, words=LOCT_WORDS) == Tree("ada::n")
    assert str(s.scf("(S (NP (N Ada)) (VP (V left)))", 1)) == "(VP (V left))"
    phrasal = "(VP (V gave) (PRT (RP up)) (NP (N hope)))"
    assert str(s.scf(phrasal, (0, 2))) == "(VP (V gave) (PRT (RP up)) NP)"


def test_pas():
    assert str(s.pas(PENN, 1, {"A1": (2, 6), "A0": 0})) == "(PAS (A0 Ada) (V wrote) (A1 note))"
    assert str(s.pas(PENN, 1, [("M", 0), ("M", (4, 6))])) == "(PAS (M Ada) (V wrote) (M it))"
    for tree, words in [(GRCT, None), (LCT, LCT_WORDS), (LOCT, LOCT_WORDS)]:
        found = s.pas(tree, 1, {"A0": 0, "A1": (2, 4)}, words=words)
        assert str(found) == "(PAS (A0 ada::n) (V write::v) (A1 note::n))"


@pytest.mark.parametrize(
    ("phrase", "head"),
    [
        ("(NP-SBJ (DT the) (NN cat) (NN flap))", "flap"),
        ("(NP (NP (NN cat)) (, ,) (NP (NN tabby)))", "cat"),
        ("(NP (NP (NN cat) (POS 's)) (NN tail))", "tail"),
        ("(VP (VBZ has) (VP (VBN slept) (ADVP (RB well))))", "slept"),
        ("(SBAR (IN that) (S (NP (PRP it)) (VP (VBD ran))))", "ran"),
        ("(FRAG (NP (NN cat)) (. .))", "cat"),
        ("(SBAR (SUB (NN cat::n)) (VBD run::v) (VMOD (RB off::r)))", "run::v"),
        ("(PP (IN on::i) (NP (NN mat::n)))", "mat::n"),
    ],
)
def test_head_words(phrase, head):
    length = len(Tree.parse(phrase).leaves())
    assert s.pas(f"(S {phrase} (V is))", length, {"A": (0, length)}).leaves() == [head, "is"]


def test_path_enclosed():
    assert str(s.path_enclosed(PENN, 3, 5)) == (
        "(NP (NP (E1-NN note)) (PP (IN on) (E2-NP (PRP it))))"
    )
    assert str(s.path_enclosed(GRCT, (2, 4), 0)) == (
        "(root (E2-nsubj (NNP ada::n)) (VBD write::v) (E1-obj (det (DT a::d)) (NN note::n)))"
    )
    assert str(s.path_enclosed(LCT, 0, 1, words=LCT_WORDS)) == (
        "(E2 (write::v (E1 (ada::n NNP nsubj)) VBD root))"
    )


def test_path_enclosed_leaves_out_a_word_that_hangs_from_outside():
    # A talk is planned on cats: "on cats" belongs to "talk".
    tree = "(plan::v (talk::n a::d (cat::n on::i)) be::v)"
    found = s.path_enclosed(tree, 1, 5, words=[2, 1, 5, 0, 4, 3])
    assert str(found) == "(E1 (talk::n (E2 (cat::n on::i))))"


def test_mentions_of_one_node_both_leave_their_marks():
    assert str(s.path_enclosed("(S (NP (N a)) (V b))", 0, 0)) == "(E1-E2-NP (N a))"


def test_coreference_subtree():
    assert str(s.coreference_subtree(PENN, 5, 0)) == (
        "(S (ANTE-NP (NNP Ada)) (VP VBD (NP NP (PP IN (ANA-NP (PRP it))))))"
    )
    text = Tree("TEXT", [GRCT, Tree.parse("(root (nsubj (PRP it::p)) (VBD help::v))")])
    assert str(s.coreference_subtree(text, 4, (2, 4))) == (
        "(TEXT (root nsubj VBD (ANTE-obj det (NN note::n))) (root (ANA-nsubj (PRP it::p)) VBD))"
    )


def test_mention_context():
    assert s.mention_context(PENN, (2, 4), window=1) == ["wrote", "a", "note", "on"]
    assert s.mention_context(PENN.leaves(), 0) == ["Ada", "wrote", "a"]
    assert s.mention_context(PENN, 5, marked=True) == ["note", "on", "<m>", "it", "</m>"]


QUESTION = "(S (WP Who) (VP (VBD wrote) (NP (DT a) (NN Note))) (. ?))"


def test_relational_tags_skip_stop_words_and_ignore_case():
    assert texts(s.relational_tags(QUESTION, PENN)) == [
        "(S (WP Who) (REL-VP (REL-VBD wrote) (REL-NP (DT a) (REL-NN Note))) (. ?))",
        "(S (NP (NNP Ada)) (REL-VP (REL-VBD wrote)"
        " (NP (REL-NP (DT a) (REL-NN note)) (PP (IN on) (NP (PRP it))))))",
    ]


def test_relational_tags_prune_the_answer():
    question, answer = s.relational_tags(QUESTION, PENN, within=1, stop_words=["a", "Wrote"])
    assert str(question) == "(S (WP Who) (VP (VBD wrote) (REL-NP (DT a) (REL-NN Note))) (. ?))"
    assert str(answer) == "(S (VP (NP (REL-NP (DT a) (REL-NN note)) (PP (IN on)))))"
    assert s.relational_tags("(S (N dogs) (. ?))", QUESTION, within=3)[1] == Tree("S")


def test_relational_tags_on_dependency_views():
    grct, lct = s.relational_tags(GRCT, "(note::v (we::p PRP nsubj) VBP root)")
    assert str(grct.children[2]) == "(REL-obj (det (DT a::d)) (REL-NN note::n))"
    assert str(lct) == "(note::v (we::p PRP nsubj) REL-VBP REL-root)"
    _, loct = s.relational_tags("(X (N Ada))", LOCT, within=1, words=(None, LOCT_WORDS))
    assert str(loct) == "(write::v (REL ada::n))"


def test_relational_tags_with_a_stemmer():
    tagged = s.relational_tags("(X (N cats))", "(X (N cat))", lemma=lambda w: w.removesuffix("s"))
    assert texts(tagged) == ["(REL-X (REL-N cats))", "(REL-X (REL-N cat))"]


def test_placeholders_climb_to_the_phrases_they_head():
    hypothesis = "(S (NP (DT a) (NN note)) (VP (VBZ is) (PP (IN by) (NP (NNP Ada)))))"
    assert texts(s.placeholders(PENN, hypothesis)) == [
        "(S (NP#2 (NNP#2 Ada)) (VP (VBD wrote)"
        " (NP#1 (NP#1 (DT a) (NN#1 note)) (PP (IN on) (NP (PRP it))))))",
        "(S (NP#1 (DT a) (NN#1 note)) (VP (VBZ is) (PP#2 (IN by) (NP#2 (NNP#2 Ada)))))",
    ]


def test_placeholders_go_to_the_highest_words_first():
    found = [s.placeholders(tree, tree, max_placeholders=2)[0] for tree in (GRCT, LCT, LOCT)]
    assert texts(found) == [
        "(root#1 (nsubj#2 (NNP#2 ada::n)) (VBD#1 write::v) (obj (det (DT a::d)) (NN note::n)))",
        "(write::v (ada::n NNP#2 nsubj#2) (note::n (a::d DT det) NN obj) VBD#1 root#1)",
        "(write::v#1 ada::n#2 (note::n a::d))",
    ]


def test_labelled_spans():
    words = ["the", "Bank", "of", "Italy", Tree("V", ["fell"])]
    spans = [(3, 4, "LOC"), (1, 4, "ORG"), (3, 4, "NAME")]
    assert str(s.labelled_spans(words, spans)) == (
        "(ROOT the (ORG Bank of (LOC (NAME Italy))) (V fell))"
    )
    assert s.labelled_spans([], []) == Tree("ROOT")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: s.paf(PENN, 9, 0), "the predicate 9 is not within"),
        (lambda: s.paf(PENN, 1, (3, 2)), r"the argument \(3, 2\) holds no word"),
        (lambda: s.pas(PENN, 1, {"A0": 9}), "the argument 'A0' 9"),
        (lambda: s.pas(PENN, 1, [0, 2]), r"list of \(role, span\)"),
        (lambda: s.path_enclosed(PENN, 0, None), "the second mention must be"),
        (lambda: s.mention_context("a cat", 0), "list of words"),
        (lambda: s.mention_context(PENN, 0, window=-1), "window"),
        (lambda: s.labelled_spans(list("abc"), [(0, 2, "X"), (1, 3, "Y")]), "cross"),
        (lambda: s.labelled_spans(list("abc"), [(0, 4, "X")]), "not within"),
        (lambda: s.labelled_spans(list("abc"), [(0, 1, None)]), "label must be text"),
        (lambda: s.labelled_spans(list("abc"), ["B", "I", "O"]), "start, stop, label"),
        (lambda: s.relational_tags(PENN, PENN, stop_words="the"), "stop_words"),
        (lambda: s.relational_tags(PENN, PENN, within=-1), "within"),
        (lambda: s.relational_tags(PENN, PENN, words=LCT_WORDS), "pair of lists"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(InputError, match=message):
        build()
