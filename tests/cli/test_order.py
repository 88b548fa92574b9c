"""Files that are sorted by class, shuffling in bounded memory, and the holdout."""

import csv
import gzip
import itertools
import random
import tracemalloc
from collections import Counter
from pathlib import Path

import pytest

import online_tk as tk
from online_tk.io.spool import Spool
from online_tk.streaming import order
from online_tk.streaming.order import Order

TABLE = ("--learner", "table", "--json")


def is_sorted(labels):
    found = Order()
    for label in labels:
        found.add(label)
    return found.is_sorted


def mixed(classes, n=3000):
    return random.Random(0).choices(range(classes), k=n)


def in_parts(labels, size):
    return [y for i in range(0, len(labels), size) for y in sorted(labels[i : i + size])]


def drawn(chance_of_true, n=3000):
    draws = random.Random(0)
    return [draws.random() < chance_of_true(i / n) for i in range(n)]


def bursts(classes, length, n=3000):
    draws = random.Random(0)
    return [y for y in mixed(classes, n // length) for _ in range(draws.randint(1, 2 * length))]


SORTED = {
    "two classes": sorted(mixed(2)),
    "ten examples": [0] * 5 + [1] * 5,
    "a rare class last": [0] * 990 + [1] * 10,
    "tiny classes": [i // 3 for i in range(3000)],
    "ten parts": in_parts(mixed(6), 300),
    "the last fifth": mixed(6)[:2400] + sorted(mixed(6)[2400:]),
    "new classes after mixed ones": mixed(5) + [y + 5 for y in sorted(mixed(5))],
    "some labels mended": [y + (i % 70 == 35) for i, y in enumerate(sorted(mixed(6)))],
    "sets of labels": [{"a": True, "b": y == 1} for y in sorted(mixed(2))],
}
IN_TIME = {
    "nothing": [],
    "one class": [0] * 500,
    "mixed": mixed(6),
    "a rare class": drawn(lambda t: 0.01),
    "a gradual change": drawn(lambda t: t),
    "a quick change": drawn(lambda t: 15 * (t - 0.5)),
    "a common and a rare label swap": drawn(lambda t: 0.1 if t < 0.5 else 0.9),
    "classes come and go": [y + i // 500 for i, y in enumerate(mixed(2))],
    "one class alone at first": [0] * 500 + mixed(6),
    "bursts of two classes": bursts(2, 5),
    "bursts of many classes": bursts(12, 10),
}


@pytest.mark.parametrize("name", SORTED | IN_TIME)
def test_a_sorted_file_is_told_from_a_stream(name):
    assert is_sorted((SORTED | IN_TIME)[name]) == (name in SORTED)


def test_a_long_file_is_judged_a_piece_at_a_time(monkeypatch):
    monkeypatch.setattr(order, "_STRETCHES", 500)
    assert is_sorted(sorted(mixed(6)) + mixed(6)) and not is_sorted(mixed(6))


def test_real_files(data):
    def labels(path, column, **dialect):
        with gzip.open(data / path, "rt", encoding="utf-8", newline="") as file:
            return [row[column] for row in csv.reader(file, **dialect)][1:]

    assert is_sorted(labels("banking77/train.csv.gz", 1))
    news = labels("health-news/headlines.tsv.gz", 1, delimiter="\t", quoting=csv.QUOTE_NONE)
    assert not any(is_sorted(news[:n]) for n in (1000, 5000, None))


def spooled(items, seed):
    with Spool(seed) as spool:
        for item in items:
            spool.add(item)
        return tuple(spool)


def test_every_order_is_as_likely_from_the_disk(monkeypatch):
    monkeypatch.setattr("online_tk.io.spool.MEMORY", 10)  # Two or three small numbers.
    assert spooled(range(9), None) == tuple(range(9))
    counts = Counter(spooled(range(4), seed) for seed in range(2400))
    assert counts.keys() == set(itertools.permutations(range(4)))
    assert min(counts.values()) > 60 and max(counts.values()) < 140


def test_a_spool_holds_little_of_what_it_is_given(monkeypatch):
    monkeypatch.setattr("online_tk.io.spool.MEMORY", 100_000)
    tracemalloc.start()
    try:
        with Spool(0) as spool:
            for i in range(1000):
                spool.add((i, "x" * 10_000))
            assert sorted(i for i, _ in spool) == list(range(1000))
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()


def write(name, rows):
    Path(name).write_text("label,text\n" + "".join(f"{y},{text}\n" for y, text in rows))


@pytest.fixture
def rows(cli):
    draws = random.Random(0)
    found = [
        (f"topic{y}", " ".join(f"w{draws.randrange(10 * y, 10 * y + 40)}" for _ in range(4)))
        for y in sorted(mixed(4, 200))
    ]
    write("sorted.csv", found)
    return found


def test_a_sorted_file_is_learned_as_if_it_had_been_shuffled(cli, rows):
    result = cli("learn", "sorted.csv", "--model", "m", *TABLE)
    assert "in order of class" in result.err
    kept = cli("learn", "sorted.csv", "--no-shuffle", *TABLE)
    assert kept.err == "" and kept.json["accuracy"] > result.json["accuracy"]

    random.Random(0).shuffle(rows)
    write("mixed.csv", rows)
    expected = cli("learn", "mixed.csv", "--model", "expected", *TABLE)
    assert expected.err == "" and expected.json["accuracy"] == result.json["accuracy"]
    assert tk.load("m").decision_one("w25 w31") == tk.load("expected").decision_one("w25 w31")


def test_a_sorted_pipe_is_learned_again_unless_it_is_too_long(cli, rows, monkeypatch):
    text = Path("sorted.csv").read_text()
    for name in ("file", "pipe"):
        cli("learn", "-", "--model", name, *TABLE, stdin="label,text\ntopic1,w1\n")
    expected = cli("learn", "sorted.csv", "--model", "file", "--resume", *TABLE)
    piped = cli("learn", "-", "--model", "pipe", "--resume", *TABLE, stdin=text)
    assert (piped.err, piped.json["classes"]) == (expected.err, expected.json["classes"])
    assert Path("pipe").read_bytes() == Path("file").read_bytes()
    monkeypatch.setattr("online_tk.io.spool.MEMORY", 3000)
    assert "give --shuffle" in cli("learn", "-", *TABLE, stdin=text).err
    assert cli("learn", "-", "--shuffle", *TABLE, stdin=text).err == ""


def test_a_sorted_pipe_keeps_the_preparation_that_its_first_example_needs(cli):
    parses = "".join(
        Path(f"streams/{name}.conll").read_text().replace("\n\n1\t", f"\n\n# label = {name}\n1\t")
        for name in ("person", "place")
    )
    words = ("--kernel", "sst", "--on", "lct", "--format", "conllu", "--bad-records", "skip")
    assert "in order of class" in cli("learn", "-", *words, "--model", "m", stdin=parses).err
    assert set(cli("predict", "streams/place.conll", "--model", "m").lines) == {"place"}


def test_looking_at_the_order_repeats_no_message_and_no_reject(cli, rows):
    Path("bad.txt").write_text("".join(f"{y}\t(S {text})\n" for y, text in rows) + "a\t(())\n")
    result = cli("learn", "bad.txt", "--rejects", "r", *TABLE)
    assert result.json["skipped"] == 1 and len(Path("r").read_text().splitlines()) == 1
    assert max(Counter(result.err.splitlines()).values()) == 1


def test_a_file_past_the_memory_is_shuffled_on_the_disk(cli, rows, monkeypatch):
    monkeypatch.setattr("online_tk.io.spool.MEMORY", 3000)
    report = cli("learn", "sorted.csv", "--holdout", 0.3, *TABLE).json
    assert report["examples"] + report["holdout_examples"] == 200 and report["accuracy"] < 0.7
    monkeypatch.setattr("tempfile.tempdir", "missing")
    assert "TMPDIR" in cli("learn", "sorted.csv", "--shuffle", *TABLE).error


def test_copies_of_a_text_are_on_one_side_of_a_holdout(cli):
    copies = ["text {} here", "Text {} HERE", "text  {} here"]
    write("copies.csv", [(f"class{i}", copy.format(i)) for copy in copies for i in range(60)])
    sides = []
    for seed in (0, 1):
        report = cli("learn", "copies.csv", "--holdout", 0.3, "--seed", seed, *TABLE).json
        sides.append(report["holdout_classes"].keys())
        assert 8 < len(sides[-1]) < 30 and sides[-1].isdisjoint(report["classes"])
    assert sides[0] != sides[1]
