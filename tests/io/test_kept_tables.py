"""Parquet, workbooks and JSON arrays, which must read as the same table does from CSV."""

import csv
import datetime
import gzip
import io
import json
import random
import sys

import pytest

from online_tk import InputError, read
from online_tk.io.reading import records
from tests.io.samples import examples, skipping

HEADER = ("ID", "Message", "Seats", "Score", "Day", "Paid", "Category")
ROWS = [
    (1, 'The café said "no",\ntwice', 3, 0.1, datetime.date(2024, 1, 13), True, 1),
    (2, "10", None, 1200.25, datetime.date(2024, 2, 1), False, 0),
    (3, None, 12, 2.0, None, None, None),
]


def save_csv(path, header, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def save_json(path, header, rows):
    objects = [{k: v for k, v in zip(header, row, strict=True) if v is not None} for row in rows]
    path.write_text(json.dumps(objects, indent=1, default=str))


def save_parquet(path, header, rows):
    arrow = pytest.importorskip("pyarrow")
    table = arrow.table(dict(zip(header, map(list, zip(*rows, strict=True)), strict=True)))
    pytest.importorskip("pyarrow.parquet").write_table(table, path)


def save_xlsx(path, header, rows, notes=False):
    pytest.importorskip("python_calamine")
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [header, *rows]:
        book.active.append(row)
    if notes:
        book.create_sheet("Notes", 0).append(["Made in May"])
    book.save(path)


SAVE = {"json": save_json, "parquet": save_parquet, "xlsx": save_xlsx}
every_kind = pytest.mark.parametrize("kind", SAVE)


@every_kind
@pytest.mark.parametrize(
    "options", [{}, {"fields": ["seats", "score"]}, {"label_from": "paid", "text_from": "day"}]
)
def test_the_same_table_gives_the_same_examples(kind, options, tmp_path):
    save_csv(tmp_path / "t.csv", HEADER, ROWS)
    SAVE[kind](path := tmp_path / f"t.{kind}", HEADER, ROWS)
    expected = list(read(tmp_path / "t.csv", **options))
    assert len(expected) == 3
    assert list(read(path, **options)) == examples(path.read_bytes(), **options) == expected


@every_kind
def test_the_same_messages(kind, tmp_path):
    SAVE[kind](path := tmp_path / f"t.{kind}", ("tree", "label"), [("(S", "a"), ("(S b)", "b")])
    with pytest.raises(InputError, match="no column is called 'body'; there are 'tree', 'label'"):
        list(read(path, text_from="body"))
    bad, good = records(path)
    assert "line 2, column 1: field 'tree'" in str(bad.error)
    assert (bad.raw, bad.header.titles, good.y) == ("(S,a", ["tree", "label"], "b")


@pytest.mark.parametrize("kind", ["parquet", "xlsx"])
def test_damage_and_a_missing_extra_get_one_line(kind, tmp_path, monkeypatch):
    SAVE[kind](path := tmp_path / f"t.{kind}", HEADER, ROWS)
    data = path.read_bytes()
    for damaged in (data[: len(data) // 2], b"text,label\n", b""):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=rf"t\.{kind} is (a )?damaged.*\Z"):
            list(read(path))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ImportError, match=r"pip install .*\[(parquet|excel)\]"):
        list(read(path))


def test_parquet_with_lists_structures_and_an_index(tmp_path):
    arrow = pytest.importorskip("pyarrow")
    columns = {
        "data": [{"body": "Hi", "at": datetime.date(2024, 1, 2)}],
        "labels": [["a", "b"]],
        "weight": arrow.array([0.1], arrow.float32()),
        "time": arrow.array([1_000_000_001], arrow.timestamp("ns")),
        "picture": [b"\x89PNG"],
        "__index_level_0__": [5],
    }
    pytest.importorskip("pyarrow.parquet").write_table(arrow.table(columns), tmp_path / "t")
    x = {"data": {"at": "2024-01-02"}, "weight": 0.1, "time": "1970-01-01 00:00:01"}
    assert list(read(tmp_path / "t", text_from="data.body")) == [
        (x | {"picture": None, "text": "Hi"}, ("a", "b"))
    ]


def test_parquet_is_not_held_in_memory(tmp_path):
    arrow = pytest.importorskip("pyarrow")
    rng = random.Random(0)

    def peak(count):
        rows = [(rng.randbytes(1000).hex(), "a") for _ in range(count)]
        save_parquet(tmp_path / "t.parquet", ("text", "label"), rows)
        before = arrow.total_allocated_bytes()
        return max(arrow.total_allocated_bytes() - before for _ in read(tmp_path / "t.parquet"))

    assert peak(20_000) < 1.5 * peak(2_000)


def test_a_workbook_with_a_title_and_other_sheets(tmp_path, caplog):
    rows = [(), (None, "text", "label"), (None, "Hi", "a"), (None, "Bye", "b", "stray")]
    save_xlsx(path := tmp_path / "t.xlsx", ("Export of May",), rows, notes=True)
    good, bad = records(path)
    assert (good.x, good.y, good.line) == ({"text": "Hi"}, "a", 4) and "line 5" in str(bad.error)
    assert "leaving out 'Notes'" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_array_is_read_as_it_arrives(encoding, monkeypatch):
    monkeypatch.setattr("online_tk.io.sources.CHUNK", 7)
    monkeypatch.setattr("online_tk.io.json_array.PREVIEW", 2)
    objects = [{"text": f"café ] {i}", "label": "a"} for i in range(20)]
    file = io.BytesIO(
        json.dumps([*objects, {"text": "w", "n": 1}], ensure_ascii=False).encode(encoding)
    )
    found = read(file)
    assert next(found) == ({"text": "café ] 0"}, "a") and file.tell() < 200
    assert list(found)[-1] == ({"text": "w", "n": 1}, None)
    assert len(examples(gzip.compress(file.getvalue() * 2))) == 42


@pytest.mark.parametrize(
    ("end", "cause"),
    [("", "line 1: the array is cut short"), (',\n{"text" 1}]', "line 2: this is not JSON")],
)
def test_a_damaged_array(end, cause):
    with pytest.raises(InputError, match=cause):
        examples('[{"text": "w"}' + end)


def test_an_item_that_is_no_object_costs_only_itself():
    assert skipping('[{"text": "w"}, 12, {"text": "v"}]') == (
        [({"text": "w"}, None), ({"text": "v"}, None)],
        ["12"],
    )
