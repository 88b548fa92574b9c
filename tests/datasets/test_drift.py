import copy
import itertools
import pickle

import pytest

from online_tk import InputError, Tree
from online_tk.datasets import Drift, Questions
from online_tk.trees.tree import preorder


def cycle(labels, n):
    return list(zip(range(n), itertools.cycle(labels)))


def labels(stream):
    return "".join(y for _, y in stream)


def respelled(x, share=1.0):
    ((new, _),) = Drift([(x, "a")], at=0, new_words=share)
    return new


def test_by_default_two_classes_of_the_questions_trade_places():
    swap = {"person": "place", "place": "person"}
    plain = list(Questions(3).take(1200))
    expected = plain[:1000] + [(x, swap.get(y, y)) for x, y in plain[1000:]]
    assert list(Drift(seed=3).take(1200)) == expected
    assert Drift().changes(10**6) == [1000]
    assert Drift().changes(1000) == []
    assert Drift().classes == Questions.classes
    assert "Drift" in repr(Drift())


def test_an_abrupt_change_with_a_pair_or_a_dict():
    assert labels(Drift(cycle("abc", 9), at=3, swap=("a", "b"))) == "abcbacbac"
    assert labels(Drift(cycle("abc", 9), at=6, swap={"a": "z"})) == "abcabczbc"
    assert Drift(cycle("abc", 9), swap=("a", "b")).n_samples == 9


@pytest.mark.parametrize(("at", "every"), [(0, 1), (5, 7), (20, 3), (60, 2)])
def test_the_reported_changes_are_where_the_labels_change(at, every):
    stream = Drift(cycle("a", 50), at=at, every=every, swap=("a", "b"))
    pairs = itertools.pairwise("a" + labels(stream))
    assert [i for i, (before, after) in enumerate(pairs) if before != after] == stream.changes(50)


def test_a_gradual_change_is_linear_there_and_back():
    seen = labels(Drift(cycle("a", 14_000), at=1000, width=4000, every=6000, swap=("a", "b")))
    shares = [seen[i : i + 1000].count("b") / 1000 for i in range(0, 12_000, 1000)]
    up = [0.125, 0.375, 0.625, 0.875]
    assert shares == pytest.approx([0, *up, 1, 1, *up[::-1], 0], abs=0.05)
    assert (shares[0], shares[5], shares[6], shares[11]) == (0, 1, 1, 0)


def test_new_classes_come_and_go_and_positions_count_what_is_yielded():
    assert labels(Drift(cycle("abc", 12), at=4, new_classes=["c"])) == "ababcabcabc"
    assert labels(Drift(cycle("abc", 15), at=4, every=3, new_classes=["c"])) == "ababcabababc"


def test_changes_can_be_stacked():
    inner = Drift(cycle("abc", 9), at=3, swap=("a", "b"))
    assert labels(Drift(inner, at=6, swap=("b", "c"))) == "abcbaccab"


def test_new_words_replace_their_share_of_the_vocabulary_consistently():
    source = list(Questions().take(600))
    drifted = list(Drift(source, at=100, new_words=0.5))
    assert drifted[:100] == source[:100]
    spellings = set()
    for (old, y), (new, same_y) in zip(source[100:], drifted[100:], strict=True):
        assert y == same_y
        (before, arities), (after, same_arities) = preorder(old["tree"]), preorder(new["tree"])
        assert arities == same_arities
        assert all(a == b for a, b, n in zip(before, after, arities, strict=True) if n)
        spellings.update(zip(old["tree"].leaves(), new["tree"].leaves(), strict=True))
    assert len(spellings) == len(dict(spellings)) == len({new for _, new in spellings})
    assert sum(a != b for a, b in spellings) / len(spellings) == pytest.approx(0.5, abs=0.06)


def test_a_word_gets_the_same_spelling_in_every_kind_of_field():
    x = {
        "text": "(Cat, 2",
        "lct": Tree.parse("(LEX##cat::n POS##NN SYNT##root)"),
        "clct": Tree("COMP##nn<cat::n,cat::v>"),
        "brackets": "(N cat .)",
        "forest": [Tree("N", ["cat"]), None],
        "vector": {"cat": 1.0},
    }
    original, word = copy.deepcopy(x), respelled("cat")
    assert word != "cat"
    assert respelled(x) == {
        "text": f"({word.capitalize()}, 2",
        "lct": Tree.parse(f"(LEX##{word}::n POS##NN SYNT##root)"),
        "clct": Tree(f"COMP##nn<{word}::n,{word}::v>"),
        "brackets": f"(N {word} .)",
        "forest": [Tree("N", [word]), None],
        "vector": {"cat": 1.0},
    }
    assert x == original


def test_the_seed_decides_the_stream():
    def make(seed):
        return Drift(Questions(), at=5, width=30, new_words=0.5, swap=("time", "thing"), seed=seed)

    stream = make(1)
    first = list(stream.take(50))
    assert first == list(stream.take(50)) == list(pickle.loads(pickle.dumps(stream)).take(50))
    assert first != list(make(2).take(50))


def test_extra_items_of_an_example_pass_through():
    assert list(Drift([(0, "a", {"w": 2})], at=0, swap=("a", "b"))) == [(0, "b", {"w": 2})]


def test_an_iterator_is_not_silently_read_twice():
    stream = Drift(iter(cycle("ab", 4)), at=2, swap=("a", "b"))
    assert labels(stream) == "abba"
    with pytest.raises(InputError, match="only once"):
        list(stream)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": -1}, "at must"),
        ({"every": 0}, "every must"),
        ({"every": 5, "width": 6}, "width"),
        ({"new_words": 2}, "new_words"),
        ({"swap": "ab"}, "swap must"),
        ({"swap": ("time", "time")}, "swap must"),
        ({"swap": ("time", "Place")}, "no class 'Place'"),
        ({"new_classes": "time"}, "list of labels"),
        ({"new_classes": Questions.classes}, "at least one class"),
        ({"stream": "train.klp"}, "pairs"),
        ({"stream": [(0, "a")]}, "say what changes"),
        ({"stream": [(0, "a"), 42], "new_words": 1}, "example 2 is not"),
        ({"stream": [(0, {"a": True})], "at": 0, "swap": ("a", "b")}, "example 1: cannot swap"),
        ({"stream": itertools.repeat((0, "a")), "new_classes": ["a"]}, "in a row"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        list(Drift(**options).take(5))
