import gzip
import io
import os

import online_tk as tk
from tests.feeds.helpers import Background, append, eventually, ids, lines, names, new_model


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
