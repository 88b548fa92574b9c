import collections
import contextlib
import datetime
import gzip
import io
import itertools
import json
import os
import queue
import signal
import sqlite3
import threading

import pytest

import online_tk as tk
from online_tk.streaming.checkpoint import load_with
from tests.feeds.helpers import (
    PATIENCE,
    Background,
    append,
    eventually,
    ids,
    lines,
    names,
    new_model,
    record,
)


def test_each_line_of_a_pipe_is_answered_before_the_next_is_written(checkpoint):
    reading, writing = os.pipe()
    with (
        open(reading, "rb") as pipe,
        open(writing, "wb", buffering=0) as writer,
        Background(pipe, checkpoint, checkpoint_seconds=0.01) as live,
    ):
        writer.write((lines(1) + lines(2)[:10]).encode())
        eventually(lambda: live.ids == names(1))
        writer.write(lines(2)[10:].encode())
        eventually(lambda: live.ids == names(1, 2))
        eventually(lambda: tk.load(checkpoint).summary().seen == 2)


def test_a_stop_leaves_the_rest_of_a_pipe_for_the_next_run(checkpoint, monkeypatch):
    monkeypatch.setattr("online_tk.io.sources.CHUNK", 500)
    reading, writing = os.pipe()
    with open(writing, "w") as writer:
        writer.write(lines(*range(50)))
    with open(reading, "rb", buffering=0) as pipe:
        run = tk.Run(pipe, model=new_model(), checkpoint=checkpoint)
        first = [(answer.id, run.stop())[0] for answer in run]
        assert 1 < len(first) < 50
        assert first + ids(pipe, checkpoint) == names(*range(50))


def test_a_followed_named_pipe_outlives_its_writers(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with Background(tk.Feed(path, follow=True)) as live:
        for number in (1, 2):
            append(path, lines(number))
            eventually(lambda: len(live.ids) == number)  # noqa: B023
    assert live.ids == names(1, 2)


def test_open_files_of_text_bytes_and_compressed_bytes(feed, monkeypatch):
    text = lines(*range(5))
    append(feed, text)
    monkeypatch.setattr("sys.stdin", io.StringIO(text))
    with open(feed) as file:
        for source in (
            file,
            io.BytesIO(text.encode()),
            io.BytesIO(gzip.compress(text.encode())),
            "-",
        ):
            assert ids(source) == names(*range(5))


@pytest.mark.parametrize("keep_text", [True, False])
def test_what_a_pipe_has_given_is_in_the_file_with_no_checkpoint_due(keep_text, checkpoint):
    reading, writing = os.pipe()
    model = tk.OnlineSVM(tk.kernels.SST(), keep_text=keep_text)
    tk.save(model, checkpoint)
    with (
        open(reading, "rb") as pipe,
        open(writing, "w", buffering=1) as writer,
        Background(pipe, checkpoint, checkpoint_seconds=None) as live,
    ):
        writer.write(lines(1, 2) + json.dumps(record(3, None)) + '\n{"id": "r3", "label": "c"}\n')
        eventually(lambda: tk.load(checkpoint).classes == ["b", "a", "c"])
        counts = load_with(checkpoint, {})[1]["feed"]["counts"]
        assert counts | {"waiting": 0} == live.run.counts


def test_the_rows_of_a_database_are_a_feed(checkpoint, caplog):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        database.execute("create table t (id, text, label)")
        rows = [(1, "card late", None), (1, None, "pin"), (1, None, "card"), (2, "card?", None)]
        database.executemany("insert into t values (?, ?, ?)", rows)
        more = [{"text": "fee", "at": datetime.date(2025, 1, 31), "label": "fee"}, "no dict"]
        records = itertools.chain(database.execute("select * from t"), more)
        run = tk.Run(records, model=tk.TableSVM(), checkpoint=checkpoint)
        assert [(a.id, a.label) for a in run] == [(1, None), (2, "card"), (3, "card")]
    assert [run.counts[name] for name in ("joined", "corrected", "rejected")] == [1, 1, 1]
    assert "record 6: expected a dict" in caplog.text
    assert tk.load(checkpoint).predict_one("fee") == "fee"


def test_plain_rows_named_tuples_pairs_and_a_frame_are_the_same_feed():
    pandas = pytest.importorskip("pandas")
    columns = ["id", "text", "label"]
    rows = [(1, "card late", None), (1, None, "card"), (2, "fee", "fee"), (3, "card?", None)]
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute("create table t (id, text, label)")
        database.executemany("insert into t values (?, ?, ?)", rows)
        for feed in (
            database.execute("select * from t"),
            map(collections.namedtuple("Row", columns)._make, rows),
            [({"id": id, "text": text}, label) for id, text, label in rows],
            pandas.DataFrame(rows, columns=columns),
        ):
            answers = [(a.id, a.label) for a in tk.Run(feed, model=tk.TableSVM())]
            assert answers == [(1, None), (2, "card"), (3, "card")]


def test_an_iterator_that_blocks_has_its_labels_in_the_file_and_a_signal_ends_it(checkpoint):
    seen = []

    def records():
        yield record(1)
        seen.extend(tk.load(checkpoint).classes)
        threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGTERM)).start()
        yield queue.Queue().get(timeout=PATIENCE)

    run = tk.Run(records(), model=new_model(), checkpoint=checkpoint)
    assert ([answer.id for answer in run], seen, run.stopped) == (names(1), ["a"], True)
