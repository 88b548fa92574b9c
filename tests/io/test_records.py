"""The incremental reader that live feeds are built on."""

import json
import os

import pytest

from online_tk import Tree
from online_tk.io import read
from online_tk.io.formats.base import Options
from online_tk.io.records import Reader, parse_entry
from tests.io.samples import SAMPLES, conll, piped

every_sample = pytest.mark.parametrize("text", SAMPLES.values(), ids=SAMPLES)


@every_sample
def test_nothing_is_read_ahead(text):
    taken = []

    def lines():
        for line in text.encode().splitlines(keepends=True):
            taken.append(line)
            yield line

    found = [(r, len(b"".join(taken))) for r in Reader("pipe").records(lines())]
    assert len(found) == 3
    for record, size in found:
        assert record.offset == size and record.error is None
        assert "\n".join(text.split("\n")[record.line - 1 :]).startswith(record.raw + "\n")


def test_a_real_pipe_is_answered_before_it_closes():
    out, into = os.pipe()
    os.set_blocking(out, False)  # Waiting for more would end the stream instead of hanging.
    with open(out, "rb") as source, open(into, "wb", buffering=0) as sink:
        stream = read(source)
        for label in "ab":
            sink.write(f"{label}\t(A a)\n".encode())
            assert next(stream)[1] == label


@every_sample
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_resuming_after_any_record(text, encoding):
    data = (text + '(\t{"(\n\n' + text).encode(encoding)

    def seen(records):
        return [record._replace(error=str(record.error)) for record in records]

    reader = Reader("feed")
    steps = [(record, json.dumps(reader.position)) for record in reader.records([data])]
    assert len(steps) >= 6
    for i, (record, saved) in enumerate(steps):
        position = json.loads(saved)
        assert position["offset"] == record.offset
        rest = Reader("feed", position=position).records([data[record.offset :]])
        assert seen(rest) == seen(record for record, _ in steps[i + 1 :])


def test_resuming_keeps_the_document():
    sentence = conll(("a", "X", 0)) + "\n"
    options = Options(label_from="@document")
    reader = Reader("feed", options=options)
    [first] = reader.feed(f"# newdoc id = d\n# sent_id = s\n{sentence}".encode())
    [second] = Reader("feed", options=options, position=reader.position).feed(sentence.encode())
    assert (first.id, first.y, second.id, second.y) == ("s", "d", None, "d")


def test_a_half_written_line_waits():
    reader = Reader("feed")
    assert list(reader.feed(b"a\t(A caf\xc3")) == [] and reader.position["offset"] == 0
    assert [record.x for record in reader.feed(b"\xa9)\n")] == [{"tree": Tree("A", ["café"])}]


def test_late_labels():
    assert piped('{"id": 3, "label": "a"}')[0][:3] == (None, "a", 3)
    assert piped("id,label,text\n3,a,\n")[0][:3] == (None, "a", "3")


def test_an_entry_alone():
    record = parse_entry({b"id": b"07", b"tree": b"(A a)", b"n": b"2", b"label": b"1"})
    assert record[:3] == ({"id": "07", "tree": Tree("A", ["a"]), "n": 2}, "1", "07")
    assert parse_entry({"text": "=1", "y": "2"}, options=Options(float, "y"))[:2] == (
        {"text": "=1"},
        2,
    )
    for fields in ({b"tree": b"(A"}, {b"text": b"\xff"}, {}):
        record = parse_entry(fields, name="entry 1-0")
        assert str(record.error).startswith("entry 1-0: ") and len(json.loads(record.raw)) == len(
            fields
        )
