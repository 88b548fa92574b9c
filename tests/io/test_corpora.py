"""The sample feeds, and the public corpora."""

from collections import Counter
from pathlib import Path

import pytest

from online_tk import InputError
from online_tk.io import read, write
from online_tk.io.reading import records

STREAMS = Path(__file__).parents[2] / "streams"


@pytest.mark.parametrize("ending", ["klp", "dat", "jsonl", "csv", "tsv", "txt", "conllu"])
def test_the_sample_feeds_hold_the_same_questions(ending):
    expected, found = (list(read(STREAMS / f"questions.{e}")) for e in ("trees", ending))
    assert len(found) == 300
    for (x, y), (wanted, label) in zip(found, expected, strict=True):
        assert y == (label == "person" if ending == "dat" else label)
        assert ending in ("txt", "conllu") or x["tree"] == wanted["tree"]


def test_the_other_sample_feeds():
    for name in ("unlabelled.ptb", "unlabelled.txt"):
        assert [y for _, y in read(STREAMS / name)] == [None] * 20
    assert Counter(y for _, y in read(STREAMS / "place.conll", label_from="@file")) == {"place": 38}
    late = Counter((r.x is None, r.y is None) for r in records(STREAMS / "late-labels.jsonl"))
    assert late == {(True, False): 300, (False, True): 300}


@pytest.mark.parametrize(
    ("pattern", "options", "count", "classes"),
    [
        ("trec/*.klp.gz", {}, 5452 + 500, 6),
        ("trec/constituency-*", {}, 5399 + 500, 50),
        ("trec/text-*", {"encoding": "latin-1"}, 5452 + 500, 50),
        ("gum/*.conllu.gz", {"label_from": "meta::genre", "view": None}, 4636, 6),
        ("gum/*.ptb.gz", {}, 4636, 1),
        ("up-ewt/*", {}, 2002 + 2077, 1),
        ("inex/*", {}, 4820 + 4811, 11),
        ("health-news/*", {}, 63_322, 16),
        ("reference/svmlight-tk/*.dat", {}, 104, 2),
    ],
)
def test_counts(data, pattern, options, count, classes):
    labels = Counter(y for path in data.glob(pattern) for _, y in read(path, **options))
    assert (labels.total(), len(labels)) == (count, classes)


def test_latin_1_is_named(data):
    with pytest.raises(InputError, match=r"line 66, .*encoding option"):
        list(read(data / "trec/text-train.txt.gz"))


@pytest.mark.parametrize(
    ("name", "endings"),
    [
        ("trec/TREC_10.coarse.klp.gz", ["klp", "jsonl", "csv", "tsv"]),
        ("gum/dev.conllu.gz", ["conllu"]),
        ("reference/svmlight-tk/forest.dat", ["dat", "jsonl"]),
    ],
)
def test_round_trips(data, tmp_path, name, endings):
    pairs = list(read(data / name, view=None))
    for ending in endings:
        write(pairs, tmp_path / f"copy.{ending}")
        assert list(read(tmp_path / f"copy.{ending}", view=None)) == pairs
