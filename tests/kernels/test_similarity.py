"""The laws that every similarity and its lexicon obey, and functions as similarities."""

import copy
import math
import pickle
import random
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import online_tk as tk
from online_tk.kernels.similarity.base import Lexicon
from online_tk.kernels.similarity.function import FunctionSimilarity, as_similarity
from online_tk.kernels.similarity.vectors import LSA, WordVectors
from online_tk.kernels.similarity.wordnet import Superconcepts, WordNet
from online_tk.kernels.similarity.words import lemma, part_of_speech, words_of
from online_tk.utils.errors import InputError
from tests.toy_wordnet import write_wordnet

LEMMAS = [f"w{i}" for i in range(60)]
LABELS = [
    form.format(word)
    for word in [*LEMMAS, "unknown", "unheard"]
    for form in ("{}", "{}::n", "{}::v", "LEX##{}::n")
]


def scrambled(a, b):
    return zlib.crc32(f"{a} {b}".encode()) / 2**31 - 1


@pytest.fixture(
    params=["vectors", "lsa", "function", "small cache", "path", "lin", "superconcepts"]
)
def similarity(request, tmp_path):
    rng = np.random.default_rng(0)
    match request.param:
        case "vectors":
            return WordVectors((LEMMAS, rng.normal(size=(60, 21))), center=True, threshold=0.1)
        case "lsa":
            return LSA(rng.choice(LEMMAS, (40, 6)).tolist(), dimensions=5)
        case "function":
            return FunctionSimilarity(scrambled)
        case "small cache":
            return FunctionSimilarity(scrambled, cache_size=20)
        case "superconcepts":
            return Superconcepts(path=write_wordnet(tmp_path, LEMMAS))
    return WordNet(request.param, path=write_wordnet(tmp_path, LEMMAS), allow_indefinite=True)


def test_the_lexicon_agrees_with_single_pairs_as_words_come_and_go(similarity):
    rng, lexicon, columns = random.Random(0), Lexicon(similarity), {}
    between = 0
    for step in range(40):
        for label in rng.sample(LABELS, 12):
            if label in columns:
                lexicon.remove(label)
                del columns[label]
            else:
                columns[label] = lexicon.add(label)
        queries = rng.sample(LABELS, step % 14)
        found = lexicon.compare(queries)
        assert found.flags.c_contiguous and found.dtype == np.float64
        for row, query in zip(found, queries, strict=True):
            for label, column in columns.items():
                if part_of_speech(label) == part_of_speech(query):
                    assert abs(row[column] - similarity(query, label)) < 1e-14
                    assert row[column] == 1 or label != query
                    between += 0 < row[column] < 1
    assert between > 500


def test_among_is_symmetric_bounded_and_zero_across_parts_of_speech(similarity):
    values = similarity.among(LABELS)
    tags = np.array([part_of_speech(label) or "" for label in LABELS])
    assert (values == values.T).all() and (values.diagonal() == 1).all()
    assert ((values == 0) | ((values >= similarity.threshold) & (values <= 1))).all()
    assert not values[tags[:, None] != tags].any()
    assert similarity.among([]).shape == (0, 0)


def test_memory_levels_off_under_ever_new_words(similarity):
    lexicon, sizes = Lexicon(similarity), []
    stream = [f"new{i}::{'n' if i % 2 else i}" for i in range(400)]
    for i, label in enumerate(stream):
        assert lexicon.add(label) <= 10
        if i >= 10:
            lexicon.remove(stream[i - 10])
        sizes.append(lexicon.nbytes)
    assert max(sizes[100:]) <= max(sizes[:100])


def test_threads_compare_together(similarity):
    lexicon = Lexicon(similarity)
    nouns = [label for label in LABELS if label.endswith("::n")]
    for label in nouns:
        lexicon.add(label)
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda label: lexicon.compare([label])[0], nouns * 2))
    np.testing.assert_allclose(rows, np.tile(similarity.among(nouns), (2, 1)), atol=1e-14)


def test_copies_share_and_saved_forms_agree(similarity):
    assert copy.deepcopy(similarity) is similarity.clone(similarity._get_params()) is similarity
    given = scrambled if isinstance(similarity, FunctionSimilarity) else None
    expected = similarity.among(LABELS)
    for other in (
        pickle.loads(pickle.dumps(similarity)),
        type(similarity).__loaded__(similarity.__saved__(), given),
    ):
        assert other == similarity and repr(other) == repr(similarity)
        assert (other.among(LABELS) == expected).all()
        stricter = other.clone({"threshold": 0.4})
        assert stricter != similarity
        assert (stricter.among(LABELS) == expected * (expected >= 0.4)).all()


def test_a_model_file_restores_the_similarity(similarity, tmp_path):
    model = tk.OnlineSVM(kernel=tk.kernels.Lexical(similarity))
    for i in range(10):
        model.learn_one(LABELS[7 * i : 7 * i + 5], i % 3)
    tk.save(model, tmp_path / "model.otk")
    given = {"similarity": scrambled} if isinstance(similarity, FunctionSimilarity) else {}
    loaded = tk.load(tmp_path / "model.otk", **given)
    assert loaded.kernel == model.kernel
    assert loaded.decision_one(LABELS[100:110]) == pytest.approx(
        model.decision_one(LABELS[100:110])
    )


def test_a_similarity_cannot_be_changed(similarity):
    with pytest.raises(AttributeError, match="clone"):
        similarity.threshold = 0.5
    with pytest.raises(InputError, match="threshold"):
        similarity.clone({"threshold": math.nan})
    with pytest.raises(InputError, match="no parameter 'cutoff'"):
        similarity.clone({"cutoff": 1})


@pytest.mark.parametrize(
    ("label", "word", "tag"),
    [
        ("cat::n", "cat", "n"),
        ("LEX##$::$", "$", "$"),
        ("::::", ":", ":"),
        ("a::b::n", "a::b", "n"),
        ("cat::", "cat::", None),
        ("LEX##::n", "::n", None),
        ("LEX##cat", "cat", None),
        ("COMP##det<cat::n,a::d>", "COMP##det<cat::n,a::d>", None),
    ],
)
def test_labels_split(label, word, tag):
    assert (lemma(label), part_of_speech(label)) == (word, tag)


def test_prose_in_brackets_is_text_but_a_broken_tree_is_an_error():
    assert words_of("(AP) Up (again)") == ["(AP)", "Up", "(again)"]
    with pytest.raises(InputError):
        words_of("(S (N cat)")


def test_a_function_sees_each_pair_once_sorted_and_unprefixed():
    calls = []
    similarity = as_similarity(lambda a, b: calls.append((a, b)) or 0.5)
    assert similarity("LEX##b::n", "a::n") == similarity("a::n", "b::n") == 0.5
    assert (similarity("a::n", "b::v"), similarity("a::n", "LEX##a::n")) == (0, 1)
    assert calls == [("a::n", "b::n")]


def test_a_kept_row_asks_only_about_new_words_and_the_caches_are_bounded():
    calls = []
    similarity = FunctionSimilarity(lambda a, b: calls.append((a, b)) or 0.5, cache_size=10)
    lexicon = Lexicon(similarity)
    for word in LEMMAS:
        lexicon.add(word)
    lexicon.compare(["q"])
    lexicon.add("late")
    calls.clear()
    lexicon.compare(["q"])
    assert calls == [("late", "q")]
    lexicon.compare([f"q{i}" for i in range(50)])
    calls.clear()
    lexicon.compare(["q"])
    assert len(calls) == len(LEMMAS) + 1


@pytest.mark.parametrize(("result", "value"), [(None, 0), (-1, 0), (0.009, 0), (1.000001, 1)])
def test_a_function_s_results_are_clipped(result, value):
    assert as_similarity(lambda a, b: result)("a", "b") == value


@pytest.mark.parametrize("result", [math.nan, 2, "0.5", [0.5], np.ones(2)])
def test_a_function_s_bad_results_name_the_words(result):
    with pytest.raises(InputError, match="for 'a' and 'b'"):
        as_similarity(lambda a, b: result)("a", "b")


def test_a_function_that_fails_or_is_missing():
    with pytest.raises(InputError, match="failed on 'a' and 'b': KeyError"):
        as_similarity(lambda a, b: {}[a])("a", "b")
    with pytest.raises(InputError, match="function 'scrambled'"):
        FunctionSimilarity.__loaded__(as_similarity(scrambled).__saved__(), None)
    for value in (None, "glove.txt", {"a": [1]}, WordNet):
        with pytest.raises(InputError, match="similarity must be"):
            as_similarity(value)
