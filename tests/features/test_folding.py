import itertools
import random
import unicodedata

import numpy as np
import pytest

import online_tk as tk
from online_tk.features.content import content_of, flat_tree
from online_tk.features.occurrences import HASH_BITS, SHAPES
from online_tk.utils import unicode
from online_tk.utils.unicode import folded, nfc, plain

SAME = [
    ("scanner", "ｓｃａｎｎｅｒ"),
    ("scanner", "𝐬𝐜𝐚𝐧𝐧𝐞𝐫"),
    ("scanner", "ⓢⓒⓐⓝⓝⓔⓡ"),
    ("scanner", "\ufeffscan\xadn\u200ber\u200e"),
    ("office", "oﬃce"),
    ("ガス", "ｶﾞｽ"),
    ("kapı", "KAPI"),
    ("izmir", "İZMİR"),
    ("izmir", "İzmir".lower()),
    ("straße", "STRASSE"),
    ("οδός", "ΟΔΟΣ"),
    ("don't", "don’t"),
    ("µm", "μm"),
    ("café", "cafe\xad\u0301"),
    ("❤", "❤\ufe0f"),
    ("ไป ไหน", "ไป\u200bไหน"),
]
DIFFERENT = [("1½", "11⁄2"), ("10²", "102"), ("Acme™", "AcmeTM"), ("cote", "côte")]
AWKWARD = "aiIİıßΣς1² ½ｶﾞ가\u1100\u1161\xad\u200b\u0301\u0307\u0316\u0344\u0345\u0f73℃ﬃ😍´ก"


def spellings(text, **options):
    keys = content_of(text, **options).found[:, 0]
    return keys[keys >> HASH_BITS != SHAPES].tolist()


@pytest.mark.parametrize(("usual", "other"), SAME)
def test_spellings_of_a_word_match(usual, other):
    assert folded(usual) == folded(other)
    assert spellings(usual) == spellings(other)


def test_without_folding_only_simple_case_is_ignored():
    assert spellings("CAFÉ", fold=False) == spellings("café")
    assert spellings("ｓｃａｎ", fold=False) != spellings("scan")


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_different_words_stay_apart(one, other):
    assert plain(one) == one
    assert spellings(one) != spellings(other)


def test_ascii_has_the_same_features_either_way():
    text = "".join(map(chr, range(128))) + " It's I"
    assert np.array_equal(content_of(text).found, content_of(text, fold=False).found)


def test_spans_are_in_the_text_as_it_was_given():
    content = content_of("\u200boﬃce ｶﾞｽ  Stra\xadße 20 ℃ ok")
    words = [content.words[start:end] for start, end in content.spans]
    assert words == ["oﬃce", "ｶﾞ", "ｽ", "Stra\xadße", "20", "℃", "℃", "ok"]
    assert flat_tree(content, 9).leaves() == ["office", "ガ", "ス", "strasse", "20", "°", "c", "ok"]


def test_spans_of_any_text_are_in_order_and_within_it():
    rng = random.Random(0)
    for _ in range(500):
        content = content_of("".join(rng.choices(AWKWARD, k=rng.randrange(12))))
        starts, ends = content.spans.T
        assert (np.diff(starts) >= 0).all()
        assert ((starts >= 0) & (starts < ends) & (ends <= len(content.words))).all()


def test_a_model_knows_other_spellings_and_explains_them_in_place():
    model = tk.Classifier()
    for text, label in [("kapı açık", "door"), ("scanner jam", "office")] * 3:
        model.learn_one(text, label)
    assert [model.predict_one(text) for text in ("KAPI", "𝐬𝐜𝐚𝐧𝐧𝐞𝐫")] == ["door", "office"]
    why = model.explain_one("ﬃ ﬃ \u200b ｓｃａｎ\xadｎｅｒ xyz")
    assert max(why.words, key=lambda word: word.share).text == "ｓｃａｎ\xadｎｅｒ"


def test_nfc_is_unicodes_also_for_long_runs_of_marks():
    rng = random.Random(0)
    marks = "\u0301\u0316\u0323\u0344\u0345\u0f73\u05b0\u0338"
    for _ in range(200):
        text = "".join(rng.choice(AWKWARD) + "".join(rng.choices(marks, k=60)) for _ in "ab")
        assert nfc(text) == unicodedata.normalize("NFC", text)


@pytest.mark.parametrize("read", [content_of, tk.Tree, plain, folded])
@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0301\xad\u0316", "\u0301ﾞ", "\u0f73"])
def test_python_is_never_left_to_sort_a_long_run_of_marks(read, marks, monkeypatch):
    def watched(form, text):
        classes = [unicodedata.combining(c) for d in text for c in unicodedata.normalize("NFD", d)]
        assert sum(a > b > 0 for a, b in itertools.pairwise(classes)) < 40
        return unicodedata.normalize(form, text)

    folded("é")  # The tables are built once.
    monkeypatch.setattr(unicode, "normalize", watched)
    read("a" + marks * 200)
