import pytest

from online_tk import InputError, Tree
from online_tk.trees import Clean, clean

TEXT = "(S-TPC=2 (NP-SBJ-1 (NP (-NONE- *T*-1))) (-LRB- -LRB-) (NP-TMP (PRP$ My) (NN X-RAY)))"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "(S (-LRB- -LRB-) (NP (PRP$ My) (NN X-RAY)))"),
        ({"traces": False, "function_tags": False}, TEXT),
        ({"lowercase": True}, "(S (-LRB- -lrb-) (NP (PRP$ my) (NN x-ray)))"),
        ({"max_depth": 2, "lowercase": True}, "(S (-LRB- -lrb-) (NP PRP$ NN))"),
        ({"max_depth": 0}, "(S)"),
    ],
)
def test_options(options, expected):
    assert str(clean(TEXT, **options)) == expected
    assert Clean(**options).clone().transform_one(TEXT) == {"tree": Tree.parse(expected)}


def test_edge_cases():
    assert clean("(S-1 (NP (-NONE- *)))") == Tree("S")
    assert str(clean("(well-known::j very::r)")) == "(well-known::j very::r)"
    assert len(clean("(A-B " * 5000 + "x" + ")" * 5000)) == 5001


def test_the_historical_corpora_lose_their_own_marks():
    text = "( (IP-MAT (CODE <P_3>) (NP-SBJ *con*) (VBD sang) (CP-THT (C 0) (NUM 0))) (ID SONG,3.2))"
    assert str(clean(text)) == "(IP (VBD sang) (CP (NUM 0)))"
    assert str(clean("(IP (NP-SBJ *ICH*-2) (VBD sang))")) == "(IP (VBD sang))"
    assert "(ID SONG,3.2)" in str(clean(text, traces=False))
    for text in ("(S (SYM *) (C 0) (RB *so*))", "(call (ID f) (ID x))"):
        assert str(clean(text)) == text


def test_fields():
    tree = Tree.parse("(A-B c)")
    x = {"a": tree, "b": tree, "text": "(so-so it)"}
    assert Clean().transform_one(x) == x | {"a": clean(tree), "b": clean(tree)}
    assert Clean("b").transform_one(x) == x | {"b": clean(tree)}
    for bad in ({"text": "words"}, "words", 42):
        with pytest.raises(InputError):
            Clean().transform_one(bad)
