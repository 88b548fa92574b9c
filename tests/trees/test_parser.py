import os
import pickle

import pytest

from online_tk import InputError, Tree
from online_tk.trees import DependencyParse, SpacyParser, View, grct, loct
from online_tk.trees.sources import spacy_parser as parser

TEXTS = ["Who wrote Hamlet?", "(AP) It rained.\n\nWe stayed  in.", "", "café"]


@pytest.fixture(scope="module")
def model():
    pytest.importorskip("spacy")
    return os.environ.get("ONLINE_TK_SPACY_MODEL") or pytest.skip("set ONLINE_TK_SPACY_MODEL")


def test_text_becomes_a_view(model):
    x = SpacyParser(model, view=View("lct", punctuation=False)).transform_one(
        {"text": TEXTS[0], "n": 1}
    )
    tree = Tree.parse("(write::v (who::w WP nsubj) (hamlet::n NNP dobj) VBD root)")
    assert x == {"text": TEXTS[0], "n": 1, "tree": tree}


def test_several_sentences_are_one_example(model):
    tree = SpacyParser(model).transform_one("It rained all day.\n\nWe stayed  at home.")["tree"]
    assert [tree.label, *(child.label for child in tree.children)] == ["ROOT", "root", "root"]
    assert len(tree.leaves()) == 10


def test_batches_equal_single_texts(model):
    spacy_parser = SpacyParser(model, batch_size=3)
    single = [spacy_parser.transform_one(text) for text in TEXTS]
    assert spacy_parser.transform_many([single[0], *TEXTS]) == [single[0], *single]
    pairs = spacy_parser.transform_stream(zip(TEXTS, "abcd", strict=True))
    assert list(pairs) == list(zip(single, "abcd", strict=True))
    assert len(pickle.dumps(spacy_parser)) < 1000


@pytest.fixture(scope="module")
def nlp(model):
    return pytest.importorskip("spacy").load(model, exclude=["ner"])


def test_the_tokenizer_gets_no_long_run_of_marks_and_no_large_batch(nlp):
    batches = []

    class Watched:
        def pipe(self, texts, batch_size):
            batches.append(list(texts))
            return [nlp("Fine.")] * len(texts)

    link = "https://example.org/" + "page/" * 40
    texts = ["wow" + "!" * 4000, "😀" * 4000, "a" + "'s" * 2000, link, "a:" * 2000]
    assert len(SpacyParser(Watched()).transform_many([*texts, *["word " * 4000] * 9])) == 14
    assert max(sum(map(len, batch)) for batch in batches) <= parser.MAX_TEXT
    given = batches[0][:5]
    assert [text.replace(" ", "") for text in given] == texts
    assert [max(map(len, text.split())) for text in given] == [23, 20, 21, len(link), 1000]


def test_words_are_made_plain_unless_a_model_was_saved_without(model):
    for fold, word in [(True, "fish"), (False, "ﬁ\xadsh")]:
        x = SpacyParser(model, view=None, fold=fold).transform_one("ﬁ\xadsh")
        assert x["parse"].words == (word,)


def test_a_frame_gets_a_column_of_trees(model):
    frame = pytest.importorskip("pandas").DataFrame({"text": [TEXTS[0], None]})
    trees = SpacyParser(model).transform_many(frame)["tree"].tolist()
    assert trees == [SpacyParser(model).transform_one(TEXTS[0])["tree"], None]


def test_docs_and_spans(nlp):
    doc = nlp("She said  that\ndogs barked.")
    assert DependencyParse.from_spacy(doc).words == ("She", "said", "that", "dogs", "barked", ".")
    assert str(loct(doc[-3:-1])) == "(bark::v dog::n)"
    assert SpacyParser("absent").transform_one(doc) == {"text": doc.text, "tree": grct(doc)}
    with pytest.raises(InputError, match="has a parser"):
        grct(nlp.make_doc("no parse"))


def test_a_pipeline_that_has_seen_too_many_words_is_replaced(model):
    old = parser._pipeline(model)
    parser._pipelines[model] = old, len(old.vocab.strings)
    SpacyParser(model).transform_one("Zyxqvish")
    assert "Zyxqvish" not in parser._pipeline(model).vocab.strings


@pytest.mark.parametrize("name", ["absent", "pytest"])
def test_only_a_model_is_loaded(model, name):
    with pytest.raises(InputError, match="no spaCy model is called"):
        SpacyParser(name).transform_one("text")


def test_what_is_parsed_needs_no_model():
    tree, parse = Tree.parse("(S (N a))"), DependencyParse(["a"], heads=[0])
    for x in (tree, str(tree), {"tree": tree}):
        assert SpacyParser("absent").transform_one(x) == {"tree": tree}
    assert SpacyParser("absent").transform_one({"parse": parse}) == {"tree": grct(parse)}
    assert SpacyParser("absent").transform_one({"text": None}) == {"text": None, "tree": None}


@pytest.mark.parametrize("x", [42, {"body": "text"}, "a" * 50_001, "\ud800"], ids=range(4))
def test_bad_input(x):
    with pytest.raises(InputError, match="text"):
        SpacyParser("absent").transform_one(x)
