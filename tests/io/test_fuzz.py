"""Whatever the bytes, a reader gives examples or an InputError."""

import bz2
import gzip
import lzma
import random

import pytest

from online_tk import InputError
from online_tk.io.detect import FORMATS
from tests.io.samples import SAMPLES, skipping

PIECES = [
    *(bytes([byte]) for byte in b"()[]{}\\\"',;:|#=-._ \t\n\r\x00\xff019"),
    *b"|BT| |ET| |BV| |EV| |<| |,| |>| nan 1e999 null label tree id \\u 1-2 __label__".split(),
    *(text.encode() for text in ("\ufeff", "\xa0", "²", "\u2028", "\n\n", "9" * 5000)),
]


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        at, size = rng.randrange(len(data) + 1), rng.choice([0, 1, 1, 3, 20, 1000])
        start = rng.randrange(len(data) + 1)
        data[at : at + size] = rng.choice([b"", rng.choice(PIECES), data[start : start + 15]])
    return bytes(data)


@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_files(name):
    rng, good, bad = random.Random(name), 0, 0
    for _ in range(600):
        format = rng.choice([None, name if name in FORMATS else None, rng.choice(list(FORMATS))])
        try:
            found, rejected = skipping(mutated(SAMPLES[name].encode(), rng), format=format)
        except InputError:
            continue
        assert all(isinstance(x, dict) and x for x, _ in found)
        good, bad = good + len(found), bad + len(rejected)
    assert good > 100 and bad > 100


@pytest.mark.parametrize("piece", ["_", "(", '"', "|B", "1 ", "a:", "(a\n", "(a\n(b c)\n"])
def test_long_repetitions_do_not_hang(piece):
    good, bad = skipping(piece * (20_000 if "\n" in piece else 200_000) + "! b")
    assert good or bad


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_mutated_archives(compress):
    rng, refused = random.Random(0), 0
    data = compress(SAMPLES["kelp"].encode())
    for _ in range(150):
        try:
            skipping(mutated(data, rng))
        except InputError:
            refused += 1
    assert refused > 50
