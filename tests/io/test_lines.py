"""Encodings, line endings, compression and limits, for every reader."""

import bz2
import gzip
import io
import itertools
import lzma
import sys
import tracemalloc
import unicodedata

import pytest

from online_tk import InputError
from online_tk.io import read
from online_tk.io.records import Reader
from online_tk.utils.lines import MAX_LINE
from tests.io.samples import SAMPLES, examples, skipping

COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress]
SAVED = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: f"\n \n{text}\n\t\n\n".encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "utf-16-le": lambda text: f"\ufeff{text}".replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bz2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}
every_sample = pytest.mark.parametrize("text", SAMPLES.values(), ids=SAMPLES)


class Trickle(io.BytesIO):
    def read1(self, size):
        return self.read(1)


@every_sample
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_however_it_is_saved(text, save):
    clean = examples(text)
    assert len(clean) == 3
    assert examples(save(text)) == clean
    assert list(read(Trickle(save(text)))) == clean


@every_sample
@pytest.mark.parametrize("save", ["mark", "utf-16-le", "gzip", "bz2", "xz"])
def test_files_joined_by_cat(text, save):
    assert examples(SAVED[save](text) * 2) == examples(text) * 2


@every_sample
@pytest.mark.parametrize("encoding", ["latin-1", "utf-16-le"])
def test_an_unmarked_encoding_needs_the_option(text, encoding):
    with pytest.raises(InputError, match=r"line \d+, column \d+: .*encoding option"):
        examples(text.encode(encoding))
    assert examples(text.encode(encoding), encoding=encoding) == examples(text)


def test_only_a_newline_ends_a_line():
    text = "Is \u010a\u0a00\u0100 or \u2028 or \x85 one line?"
    for encoding in ("utf-8", "utf-16"):
        assert examples(f"{text}\n".encode(encoding)) == [({"text": text}, None)]


def test_sources(tmp_path, monkeypatch):
    text, path = SAMPLES["brackets"], tmp_path / "no ending"
    path.write_bytes(gzip.compress(text.encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    with open(path, "rb") as binary, gzip.open(path, "rt", encoding="utf-8") as decoded:
        for source in (path, str(path), binary, decoded, io.StringIO(text), "-"):
            assert list(read(source)) == examples(text)
        assert not binary.closed
    assert examples("") == examples("\n\n") == examples("# only a comment\n") == []


@pytest.mark.parametrize(
    "options",
    [{"format": "pdf"}, {"encoding": "hex"}, {"label": "y"}, {"view": "x"}, {"columns": "a,b"}],
)
def test_bad_options_are_refused_before_reading(options):
    with pytest.raises(InputError, match=next(iter(options))):
        read(io.BytesIO(), **options)


def test_bad_sources_are_refused_before_reading(tmp_path):
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "absent")
    with pytest.raises(InputError, match="expected a path"):
        read(42)


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_damaged_compression(compress):
    data = compress(SAMPLES["kelp"].encode())
    with pytest.raises(InputError, match="cut short"):
        examples(data[:-6])
    with pytest.raises(InputError, match="damaged"):
        examples(data[:30] + bytes(20) + data[50:] + b"junk" * 9)


def test_a_workbook_is_named():
    with pytest.raises(InputError, match="workbook"):
        examples(b"PK\x03\x04" + bytes(40))


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_bomb_is_refused_before_any_example(compress):
    with pytest.raises(InputError, match="expands more than 250 times"):
        next(read(io.BytesIO(compress(b"(A b)\n" * 200_000) * 100)))


def test_an_endless_line_is_refused_at_the_limit():
    pieces = iter([b"(" * (1 << 20)] * 100)
    assert "longer than 8 MiB" in str(next(Reader("pipe").records(pieces)).error)
    assert len(list(pieces)) == 91


def test_reading_goes_on_after_a_long_line():
    data = b"a\t(A b)\nb\t(" + b"x" * (MAX_LINE + 200_000) + b")\nc\t(C d)\n"
    good, bad = skipping(data)
    assert [y for _, y in good] == ["a", "c"] and len(bad) == 1
    reader = Reader("pipe")
    list(itertools.islice(reader.feed(data[: MAX_LINE + 100]), 2))
    resumed = Reader("pipe", position=reader.position)
    assert [(r.y, r.line) for r in resumed.records([data[reader.position["offset"] :]])] == [
        ("c", 3)
    ]


@every_sample
def test_memory_does_not_grow_with_the_file(text, monkeypatch):
    monkeypatch.setattr("online_tk.io.sources.CHUNK", 1024)

    def peak(copies):
        file = io.BytesIO("".join(text.replace("tea", f"tea{i}") for i in range(copies)).encode())
        tracemalloc.start()
        try:
            assert sum(1 for _ in read(file)) == 3 * copies
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    examples(text * 500)  # Fills the interpreter's free lists, which would count as growth.
    limit = peak(100) + 20_000
    assert peak(500) < limit or peak(500) < limit  # Python may once enlarge a table of its own.
