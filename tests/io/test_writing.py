import csv
import io
import os
import random

import numpy as np
import pytest

from online_tk import InputError, Tree
from online_tk.io import read, write
from online_tk.io.detect import ENDINGS, FORMATS
from tests.io.samples import SAMPLES, examples

AWKWARD = [":)", "f(x)", "\\", "a b", "=1+1", "'", '"', "a,b;c", "<b>", "\x1b[0m", "#", "é"]


def written(pairs, format):
    file = io.BytesIO()
    assert write(pairs, file, format=format) == len(pairs)
    return file.getvalue()


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_round_trips(format):
    pairs = examples(SAMPLES[format], view=None)
    assert examples(written(pairs, format), view=None) == pairs


@pytest.mark.parametrize("format", ["brackets", "kelp", "svmlight", "jsonl", "csv", "tsv"])
def test_awkward_leaves_round_trip(format):
    breaks = [] if format in ("kelp", "svmlight") else ["a\nb", "\n", "a\r\nb", "x\n(y", "\t"]
    pairs = [({"tree": Tree("S", [leaf, Tree(leaf, [leaf])])}, "y") for leaf in AWKWARD + breaks]
    assert examples(written(pairs, format)) == pairs


@pytest.mark.parametrize("format", [name for name in FORMATS if "conll" not in name])
def test_what_is_written_is_read_back_or_refused(format):
    rng, accepted = random.Random(0), 0
    pieces = [*AWKWARD, "\n", "\t", "|ET|", "|", "1", "1,5", "-", "true", "[1]", "w", "w", "w"]

    def text():
        return "".join(rng.choices(pieces, k=rng.randint(1, 3))).strip() or "w"

    for _ in range(400):
        x = {} if format in ("text", "labelled", "fasttext") else {"tree": Tree(text(), [text()])}
        if format not in ("brackets", "svmlight"):
            x["text"] = text()
        if format in ("jsonl", "csv", "tsv"):
            x |= {"note": text(), "n": rng.random(), "v": {text(): 1.0}, "id": text()}
        pairs = [(x, None if format == "text" else "y" + text())] * 2
        try:
            data = written(pairs, format)
        except InputError:
            continue
        assert examples(data, format=format) == pairs
        accepted += 1
    assert accepted > 100


@pytest.mark.parametrize("format", ["csv", "tsv"])
def test_cells_stay_text_in_a_spreadsheet(format):
    texts = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "'=1", "''=1", "", "12", "a;=1"]
    pairs = [({"text": text, "=note": text, "n": -2}, "=label") for text in texts]
    data = written(pairs, format)
    assert examples(data) == pairs
    rows = csv.reader(io.StringIO(data.decode()), delimiter="," if format == "csv" else "\t")
    assert {cell for row in rows for cell in row if cell.strip()[0] in "=+-@"} == {"-2"}


@pytest.mark.parametrize("format", ["brackets", "kelp", "jsonl", "csv", "labelled", "fasttext"])
def test_several_labels_round_trip(format):
    x = {"text": "some words"} if format in ("labelled", "fasttext") else {"tree": Tree("A", ["a"])}
    data = written([(x, {"a": True, "b": False, "c": True})], format)
    assert examples(data, multilabel=True) == [(x, {"a": True, "c": True})]


def test_other_programs_get_the_syntax_they_need():
    x = {"tree": "(S (A a b))", "v": {10: 1, 9: np.float32(0.5)}}
    assert written([(x, True)], "svmlight") == b"+1 |BT| (S (A (a)(b))) |ET| 9:0.5 10:1.0 |EV|\n"
    assert written([({"d": np.ones(2)}, 3)], "kelp") == b"3 |BDV:d| 1.0 1.0 |EDV|\n"


@pytest.mark.parametrize("ending", [".klp.gz", ".jsonl.bz2", ".CSV.xz", ".trees"])
def test_the_name_chooses_format_and_compression(ending, tmp_path):
    pairs, path = examples(SAMPLES["brackets"]), tmp_path / f"out{ending}"
    write(pairs, path)
    write(read(path), path)
    assert list(read(path, format=ENDINGS["." + ending.split(".")[1].lower()])) == pairs
    magic = {"gz": b"\x1f\x8b", "bz2": b"BZh", "xz": b"\xfd7z", "trees": b"A\t(S"}
    assert path.read_bytes().startswith(magic[ending.rpartition(".")[2]])


def test_a_failure_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.trees").write_text("old")
    with pytest.raises(InputError, match=r"out.trees, example 2: .*one tree"):
        write([("(A a)", "y"), ({"text": "no tree"}, "y")], path)
    with pytest.raises(InputError, match="give the format"):
        write([], tmp_path / "out.what")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_file_that_a_reader_has_open_as_on_windows(tmp_path, monkeypatch):
    (path := tmp_path / "out.trees").write_text("old")
    refusals = iter(range(3))

    def replace(draft, target, replace=os.replace):
        if next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied", str(draft))
        replace(draft, target)

    monkeypatch.setattr(os, "replace", replace)
    write([("(A a)", None)], path)
    refusals = iter(range(1000))
    monkeypatch.setattr("online_tk.utils.atomic.PATIENCE", 0.05)
    with pytest.raises(PermissionError, match=r"out\.trees'"):
        write([("(B b)", None)], path)
    assert path.read_text() == "(A a)\n" and list(tmp_path.iterdir()) == [path]


def test_a_column_cannot_appear_late():
    with pytest.raises(InputError, match="no field 'n'"):
        written([({"text": "a"}, "y"), ({"text": "a", "n": 1}, "y")], "csv")


@pytest.mark.parametrize("stem", ["x" * 249, "é" * 124, "x" + "é" * 124])
def test_a_name_may_be_as_long_as_the_system_allows(stem, tmp_path):
    path = tmp_path / f"{stem}.trees"
    assert write([("(A b)", "yes")], path) == 1
    assert list(tmp_path.iterdir()) == [path]
