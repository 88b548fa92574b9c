import itertools
import math
import os
import shutil
from collections import Counter

import numpy as np
import pytest

import online_tk as tk
from online_tk.kernels import SST, SSTK, Forest, Lexical, Superconcepts, WordNet
from online_tk.utils.errors import InputError
from tests.toy_wordnet import write_wordnet

WORDS = {
    "n": "cat dogs geese Paris river banks idea entity axes hot_dog xyzzy",
    "v": "ran walking be inhibit restrain think ate xyzzy",
    "a": "big larger red",
    "r": "quickly rapidly often",
}
CORPUS = ["Cats chase geese, and dogs chase cats.", "The river ran past the banks."]


@pytest.fixture(scope="module")
def real():
    folder = os.environ.get("ONLINE_TK_WORDNET")
    if not folder:
        pytest.skip("needs WordNet: set ONLINE_TK_WORDNET")
    return WordNet("wup", path=folder, threshold=0.01)


@pytest.fixture(scope="module")
def reader(real, tmp_path_factory):
    """NLTK's reader, over a copy with the file of category names that Debian leaves out."""
    import nltk
    from nltk.corpus.reader import WordNetCorpusReader

    class Reader(WordNetCorpusReader):
        def map_wn(self, version="wordnet"):  # This would look for NLTK's own download.
            return None

    folder = shutil.copytree(real.path, tmp_path_factory.mktemp("nltk") / "wordnet")
    (folder / "lexnames").write_text("".join(f"{i} name{i} 0\n" for i in range(45)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nltk.data, "path", [str(folder.parent)])
        with pytest.warns(UserWarning, match="multilingual"):
            reader = Reader(str(folder), None)
        yield reader


def check(similarity, reader, measure, parts=WORDS):
    """σ is the best value over pairs of senses, for all pairs of the words."""
    for part in parts:
        for a, b in itertools.combinations(WORDS[part].split(), 2):
            senses = itertools.product(reader.synsets(a, part), reader.synsets(b, part))
            best = max([measure(s, t) or 0 for s, t in senses], default=0)
            expected = best if best >= 0.01 else 0
            assert similarity(f"{a}::{part}", f"{b}::{part}") == pytest.approx(expected), (a, b)


def test_path_equals_nltk(real, reader):
    similarity = real.clone({"measure": "path"})
    check(similarity, reader, lambda s, t: s.path_similarity(t, simulate_root=False))


def test_wu_palmer_equals_nltk_on_single_inheritance_and_the_definition_elsewhere(real, reader):
    compared = []

    def measure(s, t):
        if len(s.hypernym_paths()) == len(t.hypernym_paths()) == 1:
            compared.append(s)
            return s.wup_similarity(t, simulate_root=False)
        return max(
            (
                2 * (c.max_depth() + 1) / (2 * (c.max_depth() + 1) + up + down)
                for c, up in s.hypernym_distances()
                for other, down in t.hypernym_distances()
                if c == other
            ),
            default=0,
        )

    check(real, reader, measure, "nar")
    assert len(compared) > 500
    senses = reader.synset("walk.v.01"), reader.synset("swim.v.01")
    first = real.clone({"senses": 1})
    assert first("walk::v", "swim::v") == senses[0].wup_similarity(senses[1], simulate_root=False)


@pytest.mark.filterwarnings("ignore:Discarded redundant search")
def test_resnik_and_lin_equal_nltk_given_the_same_counts(real, reader):
    own = Counter(reader.all_synsets("v"))
    counts = {"walk::v": 30, "ate::v": 7.5, "think::v": 2}
    for word, count in counts.items():
        senses = set(reader.synsets(word[:-3], "v"))
        own.update(dict.fromkeys(senses, count / len(senses)))
    under = Counter({0: own.total()})
    for synset, count in own.items():
        for node in {synset, *synset.closure(lambda s: s.hypernyms())}:
            under[node.offset()] += count
    content, largest = {"v": under}, math.log(own.total())
    lin = real.clone({"measure": "lin", "corpus": counts})
    check(lin, reader, lambda s, t: s.lin_similarity(t, content), "v")
    resnik = lin.clone({"measure": "resnik"})
    check(resnik, reader, lambda s, t: s.res_similarity(t, content) / largest, "v")


def test_words_tags_and_senses(real):
    assert real("car::n", "LEX##Automobiles::NNS") == real("car::n", "car::v") == 0
    assert real("car::NOUN", "Automobiles::NOUN") == real("big::j", "large::j") == 1
    assert real("in::i", "inch::i") == real("cat", "xyzzy") == 0
    assert "hot dogs" in real and "xyzzy" not in real
    assert real.clone({"senses": 1})("cats", "dog") == pytest.approx(6 / 7)
    lin = real.clone({"measure": "lin"})
    assert lin("cat::n", "dog::n") > 0.7 > lin("cat::n", "idea::n")
    assert lin("entity::n", "cat::n") == 0


def test_superconcepts_equal_the_cosine_of_vectors_built_with_nltk(real, reader):
    def unit(weights):
        length = math.hypot(*weights.values())
        return {node: weight / length for node, weight in weights.items()}

    def vector(word):
        total = Counter()
        for rank, sense in enumerate(dict.fromkeys(reader.synsets(word, "n")), 1):
            above = {sense, *sense.closure(lambda s: s.hypernyms() + s.instance_hypernyms())}
            links = {c: min(d for s, d in sense.hypernym_distances() if s == c) for c in above}
            weights = unit({node: 1 / (1 + count) for node, count in links.items()})
            total.update({node: weight / rank for node, weight in weights.items()})
        return unit(total)

    similarity = Superconcepts("path", path=real.path)
    vectors = {word: vector(word) for word in WORDS["n"].split()}
    for (a, u), (b, v) in itertools.combinations(vectors.items(), 2):
        expected = sum(weight * v.get(node, 0) for node, weight in u.items())
        assert similarity(f"{a}::n", f"{b}::n") == pytest.approx(expected), (a, b)


@pytest.mark.parametrize("measure", ["path", "wup", "resnik", "lin"])
def test_superconcepts_give_a_valid_kernel_where_the_best_senses_do_not(measure, tmp_path):
    words = [f"w{i}" for i in range(60)]
    folder = write_wordnet(tmp_path, words)
    trees = [f"(N {word})" for word in [*words, "unknown"]]

    def least_eigenvalue(kind):
        return np.linalg.eigvalsh(SSTK(kind(measure, path=folder)).gram(trees))[0]

    assert least_eigenvalue(Superconcepts) > -1e-12
    assert least_eigenvalue(WordNet) < -0.1 or measure == "resnik"  # It is below 1 for synonyms.


def test_the_default_is_the_cosine_of_superconcepts(tmp_path):
    words = [f"w{i}" for i in range(30)]
    trees, folder = [f"(N {word})" for word in words], write_wordnet(tmp_path, words)
    gram = SSTK(WordNet(path=folder)).gram(trees)
    assert np.array_equal(gram, SSTK(Superconcepts(path=folder)).gram(trees))
    assert np.linalg.eigvalsh(gram)[0] > -1e-12 and np.count_nonzero(gram) > len(words)


@pytest.mark.parametrize("learner", [tk.OnlineSVM, tk.Ranker, tk.OnlineSVR, tk.CuttingPlaneSVM])
def test_a_learner_refuses_an_indefinite_measure_in_any_part(learner, tmp_path):
    best = WordNet("wup", path=write_wordnet(tmp_path, ["x", "y"]))
    for kernel in (SSTK(best), (SST() + Lexical(best)) ** 2, Forest(SSTK(best))):
        with pytest.raises(InputError, match=r"wup is not a valid kernel.*use WordNet\(\)"):
            learner(kernel)
    learner(SSTK(best.clone({"allow_indefinite": True})))


def test_information_by_hand(tmp_path):
    write_wordnet(tmp_path, [])
    (tmp_path / "data.noun").write_text(
        "1 00 n 01 thing 0 000 | a\n"
        "2 00 n 01 pet 0 001 @ 1 n 0000 | b\n"
        "3 00 n 01 cat 0 001 @ 2 n 0000 | c\n"
        "4 00 n 01 dog 0 001 @i 2 n 0000 | d\n"
    )
    (tmp_path / "index.noun").write_text("cat n 1 0 1 0 3\ndog n 1 0 1 0 4\nthing n 1 0 1 0 1\n")
    (tmp_path / "cntlist.rev").write_text("cat%1:00:00:: 1 2\nthing%1:00:00:: 1 4\n")
    # With 1 each to begin with: cat 3, dog 1, at or under pet 5, and 10 in all.
    for corpus in (None, ["Cats, cat!", "thing " * 4], {"cat": 2, "thing::n": 4}):
        lin = WordNet("lin", path=tmp_path, corpus=corpus)
        assert lin("cat", "dog") == pytest.approx(2 * math.log(2) / math.log(10 / 3 * 10))
        assert lin.clone({"measure": "resnik"})("cat", "dog") == pytest.approx(math.log10(2))
    # Under Lin's weights a sense counts 1 for itself, and the root, which tells nothing, 0.
    cat, dog = (2 * math.log(2) / math.log(2 * 10 / count) for count in (3, 1))
    cosine = cat * dog / math.hypot(1, cat) / math.hypot(1, dog)
    assert Superconcepts(path=tmp_path)("cat", "dog") == pytest.approx(cosine)
    assert Superconcepts(path=tmp_path)("cat", "thing") == 0


def test_a_missing_moved_or_different_database(tmp_path):
    similarity = WordNet(path=write_wordnet(tmp_path / "a", ["x", "y"]))
    state = similarity.__saved__()
    (tmp_path / "a").rename(tmp_path / "b")
    with pytest.raises(InputError, match=r"needs WordNet.*data\.noun is not in"):
        WordNet.__loaded__(state, None)
    assert WordNet.__loaded__(state, tmp_path / "b") == similarity
    write_wordnet(tmp_path / "a", ["x", "y"], seed=1)
    with pytest.raises(InputError, match="differs"):
        WordNet.__loaded__(state, None)
    (tmp_path / "a" / "index.verb").write_text("x v one\n")
    with pytest.raises(InputError, match=r"damaged: index\.verb, line 1"):
        WordNet(path=tmp_path / "a")


@pytest.mark.parametrize(
    "arguments",
    [
        {"measure": "jcn"},
        {"measure": "wup", "corpus": CORPUS},
        {"measure": "lin", "corpus": "one text"},
        {"measure": "lin", "corpus": {"cat": -1}},
        {"senses": 0},
        {"path": 3},
    ],
)
def test_bad_parameters(arguments):
    with pytest.raises(InputError, match=r"measure|corpus|count|senses|path must"):
        WordNet(**arguments)
