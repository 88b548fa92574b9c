import pickle
from collections import Counter

import pytest
from river import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import SVC

from online_tk import InputError, Tree
from online_tk.datasets import Questions, questions
from online_tk.kernels import SST

ASKS_FOR = {
    word: label
    for label, words in {
        "number": "how price cost fee sum",
        "person": "who whose painter king captain poet merchant",
        "place": "where city island valley harbour castle",
        "reason": "why reason purpose motive cause",
        "thing": "ship book statue engine violin",
        "time": "when year century month decade",
    }.items()
    for word in words.split()
}


@pytest.fixture(scope="module")
def clean():
    return list(Questions(noise=0).take(4000))


def test_it_is_a_river_dataset_of_trees(clean):
    assert isinstance(Questions(), datasets.base.SyntheticDataset)
    assert "∞" in repr(Questions())
    assert all(list(x) == ["tree"] and isinstance(x["tree"], Tree) for x, _ in clean)
    counts = Counter(y for _, y in clean)
    assert sorted(counts) == list(Questions.classes)
    assert min(counts.values()) > 580
    assert len({x["tree"] for x, _ in clean}) > 3900


def test_the_seed_decides_the_stream():
    stream = Questions(7)
    first = list(stream.take(20))
    assert first == list(stream.take(20)) == list(pickle.loads(pickle.dumps(stream)).take(20))
    assert first != list(Questions(8).take(20))
    assert list(Questions(None).take(20)) != list(Questions(None).take(20))


def test_noise_changes_its_share_of_labels_and_no_tree(clean):
    noisy = list(Questions(noise=0.2).take(len(clean)))
    assert [x for x, _ in noisy] == [x for x, _ in clean]
    wrong = sum(a[1] != b[1] for a, b in zip(noisy, clean, strict=True))
    assert wrong / len(clean) == pytest.approx(0.2, abs=0.02)


def test_the_class_is_that_of_the_phrase_that_asks(clean):
    for x, y in clean[:1000]:
        phrases = {subtree.label: subtree for subtree in x["tree"].subtrees()}
        asking = next(phrases[name] for name in ("NP-PRD", "WHNP", "WHADVP") if name in phrases)
        assert next((ASKS_FOR[w] for w in asking.leaves() if w in ASKS_FOR), "thing") == y


def test_the_deciding_words_occur_in_every_class(clean):
    seen = {(word, y) for x, y in clean for word in x["tree"].leaves()}
    for word in ASKS_FOR.keys() - {"how", "whose"}:
        assert all((word, label) in seen for label in Questions.classes), word


def test_a_tree_kernel_beats_word_pairs_but_needs_more_than_100_examples():
    xs, ys = zip(*Questions(seed=5).take(1200), strict=True)
    sentences = [" ".join(x["tree"].leaves()) for x in xs]
    vectors = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\S+").fit_transform(sentences)
    words, trees = (vectors @ vectors.T).toarray(), SST().gram(list(xs))

    def accuracy(gram, n):
        model = SVC(kernel="precomputed", C=4).fit(gram[:n, :n], ys[:n])
        return model.score(gram[800:, :n], ys[800:])

    assert accuracy(trees, 800) > max(0.85, accuracy(words, 800) + 0.1)
    assert accuracy(trees, 100) < 0.75


def test_new_words_keep_coming_while_a_few_are_frequent(clean):
    early = Counter(word for x, _ in clean[:3000] for word in x["tree"].leaves())
    late = {word for x, _ in clean[3000:] for word in x["tree"].leaves()}
    assert len(late - early.keys()) > 300
    assert early[questions.coin(1).capitalize()] > 300
    assert len({questions.coin(number) for number in range(20_000)}) == 20_000


@pytest.mark.parametrize("options", [{"noise": 1.5}, {"noise": "a"}, {"seed": -1}, {"seed": 0.5}])
def test_bad_parameters_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Questions(**options)
