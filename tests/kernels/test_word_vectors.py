import gzip
import itertools
import pickle
import re
from importlib import import_module

import numpy as np
import pytest

from online_tk.kernels.similarity.function import as_similarity
from online_tk.kernels.similarity.vectors import LSA, WordVectors
from online_tk.trees import Tree
from online_tk.utils.errors import InputError

TABLE = {"cat": [1, 0.5, 0], "café": [0.25, 1, -1], "1984": [1, 1, 1], ",": [0, 2, 0.5]}
TEXT = "".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in TABLE.items())


def cosine(a, b):
    value = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    return value if value >= 0.01 else 0


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(
        import_module("online_tk.kernels.similarity.vectors"), "MAX_SAVED_BYTES", 10
    )


@pytest.mark.parametrize("size", [1, 16, 300])
@pytest.mark.parametrize("center", [False, True, ["a b", Tree("N", ["c"]), ["a", "zebra"]]])
def test_the_cosine_after_centring(size, center):
    matrix = np.random.default_rng(size).normal(0.5, size=(8, size))
    similarity = WordVectors((list("abcdefgh"), matrix), center=center)
    matrix -= 0 if center is False else matrix[: 8 if center is True else 3].mean(axis=0)
    for (a, u), (b, v) in itertools.combinations(zip("abcdefgh", matrix, strict=True), 2):
        assert similarity(a, b) == pytest.approx(cosine(u, v), abs=3e-7)


def test_look_up_order():
    vectors = WordVectors({"run::v": [1, 0], "run": [0, 1], "LEX##go::v": [1, 0], "Oslo": [0, 1]})
    assert vectors("LEX##run::v", "go::v") == vectors("RUN::n", "oslo::n") == 1
    assert "go::v" in vectors and "go" not in vectors and "go::n" not in vectors


def test_zero_tiny_and_huge_vectors():
    table = {"a": [0, 0], "b": [0, 0], "c": [1e-30, 0], "d": [1e38, 0], "e": [3e38, 0]}
    assert WordVectors(table)("c", "d") == 1
    assert WordVectors(table)("a", "c") == WordVectors(table, center=True)("a", "b") == 0
    assert WordVectors({"a": [1, 2], "b": [1, 2]}, center=True)("a", "b") == 0


def test_the_table_is_copied_once():
    matrix = np.ones((2, 2), np.float32)
    vectors = WordVectors((["a", "b"], matrix))
    matrix[0] = -1
    assert vectors("a", "b") == pytest.approx(1)
    assert vectors.clone({"center": True}).table is vectors.table


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({}, "empty"),
        ({"a": [1, 2], "b": [1]}, "'b' has the shape"),
        ({"a": [1], "b": ["x"]}, "'b' must be a list of numbers"),
        ({"a": [1], "b": [np.nan]}, "'b' has a number"),
        ({"a": [1e60]}, "'a' has a number"),
        ({1: [1]}, "a word must be text"),
        ((["a"], np.ones((2, 2))), "each of 1 words"),
        (np.ones((3, 2)), "a pair"),
        ("no/such/file.txt", "no such file"),
        ("json", "not the folder of one spaCy model"),
    ],
)
def test_bad_sources(source, message):
    with pytest.raises(InputError, match=message):
        WordVectors(source)


@pytest.mark.parametrize("center", ["cat", None, ["zebra"], [3]])
def test_bad_centres(center):
    with pytest.raises(InputError, match="center"):
        WordVectors(TABLE, center=center)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        ("4 3\n" + TEXT.replace("\n", " \n")).encode(),
        gzip.compress(TEXT.encode()),
        gzip.compress(TEXT.encode("utf-16")),
        TEXT.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        TEXT.replace("1984", "\ufeff1984").replace(" ", "\t").strip().encode(),
        TEXT.replace("é", "e\u0301").replace(" ", "  ").encode(),
        TEXT.replace(" ", "\t").replace(".", ",").encode(),
        TEXT.replace(".", ",").encode(),
        re.sub(r"\S+", r'"\g<0>"', TEXT).replace(" ", "\t").encode(),
        (";0;1;2\n" + TEXT.replace(" ", ";")).encode(),
        TEXT.replace(" ", ";").replace(".", ",").encode(),
        TEXT.replace(",", '","').replace(" ", ",").encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    assert WordVectors(tmp_path / "vectors") == WordVectors(TABLE)


def test_odd_words_and_encodings(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("a 1 0\n. . . 1 0\n\xa0 1 0\na 0 1\né 1 0\n", "latin-1")
    with pytest.raises(InputError, match=r"line 3 .*`encoding`"):
        WordVectors(path)
    vectors = WordVectors(str(path), encoding="latin-1")
    assert vectors("a", ". . .") == vectors("\xa0", "é") == 1


@pytest.mark.parametrize("header", [b"", b"4 2\n"])
@pytest.mark.parametrize("word", [b" ", b"", b"\t", b"\r", "日本".encode()[:-1], b"na\xc3"])
def test_blank_and_cut_words_do_not_refuse_a_file(tmp_path, header, word, caplog):
    (tmp_path / "v").write_bytes(header + b"owl 3 4\n%s 0.5 1\n%s 1 1\nhen 4 3\n" % (word, word))
    assert WordVectors(tmp_path / "v")("owl", "hen") == pytest.approx(0.96)
    assert ("cannot be decoded" in caplog.text) == (not word.isascii())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no vectors"),
        (b"a 1 2\nb 1\n", "line 2: expected a word and 2 numbers, found 1"),
        (b"a 1 2\nb 1 2 3\n", "line 2: expected a word and 2 numbers, found 3"),
        (b"a\t1,2,3\n", "line 1"),
        (b"a 1,2,3\n", "line 1"),
        (b"a 1 2\nb 1 x\n", "line 2"),
        (b"a 1 2\n\nb 1 nan\n", "line 3: a number"),
        (b"2 2\na 1 2 3\nb 1 2 3\n", "line 3: expected a word and 2 numbers"),
        (b"3 2\na 1 2\n", "promises 3 words"),
        (b"1 2\na " + np.ones(2, np.float32).tobytes(), "binary"),
        (gzip.compress(TEXT.encode())[:-9], "cut short"),
        (b"PK\x03\x04", "zip archive"),
    ],
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(InputError, match=rf"v\.txt.*{message}"):
        WordVectors(tmp_path / "v.txt")


def test_under_a_header_a_phrase_may_end_in_a_number(tmp_path):
    (tmp_path / "v").write_text("3 2\nroute 66 1 0\nweb 2.0 0 1\nroute 1 1\n")
    expected = WordVectors({"route 66": [1, 0], "web 2.0": [0, 1], "route": [1, 1]})
    assert WordVectors(tmp_path / "v") == expected


def test_a_small_table_is_saved_whole(tmp_path):
    (tmp_path / "v").write_text(TEXT, "utf-8")
    vectors = WordVectors(tmp_path / "v", center=["cat café"])
    state = vectors.__saved__()
    (tmp_path / "v").unlink()
    loaded = WordVectors.__loaded__(state, None)
    assert loaded == vectors and loaded.center == ["café", "cat"]
    with pytest.raises(InputError, match="given differ"):
        WordVectors.__loaded__(state, {"cat": [1, 0, 0]})


def test_a_large_table_is_named_and_fingerprinted(tmp_path, large):
    path = tmp_path / "v"
    path.write_text(TEXT, "utf-8")
    vectors = WordVectors(path, center=True)
    state = vectors.__saved__()
    assert "matrix" not in state and WordVectors.__loaded__(state, None) == vectors
    for changed in (TEXT.replace("0.5", "0.6"), TEXT.replace("cat", "cot")):
        path.write_text(changed, "utf-8")
        with pytest.raises(InputError, match="have changed"):
            WordVectors.__loaded__(state, None)
    with pytest.raises(InputError, match="given differ"):
        WordVectors.__loaded__(state, path)
    path.unlink()
    with pytest.raises(InputError, match=r"needs the word vectors.*no such file"):
        WordVectors.__loaded__(state, None)
    assert WordVectors.__loaded__(state, WordVectors(TABLE)) == vectors
    with pytest.raises(InputError, match="too large to save"):
        WordVectors.__loaded__(WordVectors(TABLE).__saved__(), None)


def test_spacy_by_object_path_and_name(tmp_path, monkeypatch):
    spacy = pytest.importorskip("spacy")
    nlp = spacy.blank("en")
    with pytest.raises(InputError, match="has no word vectors"):
        WordVectors(nlp)
    with pytest.raises(InputError, match="must be WordVectors"):
        as_similarity(nlp)
    for word, vector in {**TABLE, "agent": [1, 0, 0]}.items():  # spaCy numbers "agent" specially.
        nlp.vocab.set_vector(word, np.array(vector, np.float32))
    package = tmp_path / "xx_toy"
    package.mkdir()
    (package / "__init__.py").write_text("raise SystemExit('imported')")
    nlp.to_disk(package / "xx_toy-1.0")
    monkeypatch.syspath_prepend(tmp_path)
    expected = WordVectors({**TABLE, "agent": [1, 0, 0]}, center=True)("Cat::n", "agent::n")
    assert 0 < expected < 1
    for source in (nlp, nlp.vocab, package, package / "xx_toy-1.0", "xx_toy"):
        vectors = WordVectors(source, center=True)
        loaded = WordVectors.__loaded__(vectors.__saved__(), None)
        for same in (vectors, loaded, pickle.loads(pickle.dumps(vectors))):
            assert same("Cat::n", "agent::n") == expected and same("cat", "zebra") == 0
    monkeypatch.setattr(
        import_module("online_tk.kernels.similarity.vectors"), "MAX_SAVED_BYTES", 10
    )
    assert WordVectors.__loaded__(vectors.__saved__(), nlp) == vectors
    assert WordVectors.__loaded__(vectors.__saved__(), None) == vectors


@pytest.mark.parametrize("dense_side", [0, 500])
@pytest.mark.parametrize(("n_words", "n_documents"), [(20, 50), (50, 20)])
def test_lsa_equals_a_full_decomposition(monkeypatch, dense_side, n_words, n_documents):
    monkeypatch.setattr(
        import_module("online_tk.kernels.similarity.vectors"), "_DENSE_SIDE", dense_side
    )
    counts = np.random.default_rng(1).poisson(0.6, (n_words, n_documents))
    words = np.array([f"w{i}" for i in range(n_words)])
    similarity = LSA((" ".join(words.repeat(column)) for column in counts.T), dimensions=4)
    weights = np.log1p(counts) * np.log1p(n_documents / (counts > 0).sum(axis=1, keepdims=True))
    left, values, _ = np.linalg.svd(weights)
    vectors = left[:, :4] * values[:4]
    for i, j in itertools.combinations(range(n_words), 2):
        expected = cosine(vectors[i], vectors[j])
        assert similarity(words[i], words[j]) == pytest.approx(expected, abs=1e-6)


def test_lsa_on_trees_rare_words_and_small_corpora():
    lsa = LSA(["(eat::v cat::n NN)", "(eat::v (cat::n DT) fish::n)", ""], min_count=2)
    assert "LEX##cat::n" in lsa and "fish::n" not in lsa and "NN" not in lsa
    assert "fish::n" in lsa.clone({"min_count": 1})
    assert LSA(["a b c", "a b c", "x y"], dimensions=1)("x", "y") == 0
    assert LSA(["one document"])("one", "document") == 1
    for corpus in ([], ["", "..."], "a text", [7]):
        with pytest.raises(InputError, match="corpus"):
            LSA(corpus)
