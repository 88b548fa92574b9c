import errno
import http.client
import itertools
import json
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import online_tk as tk
from online_tk.cli import main
from online_tk.io.formats.base import Options
from online_tk.streaming.checkpoint import Checkpoint, Schedule
from online_tk.streaming.labels import Labels
from online_tk.streaming.server.requests import read_body
from online_tk.streaming.server.service import Service
from online_tk.streaming.tasks import task_of
from tests.feeds.helpers import PATIENCE, eventually, new_model, record

KILLS, CLIENTS = 20, 4


def test_killed_20_times_it_loses_no_acknowledged_label_and_learns_none_twice(server, capsys):
    flags = ["--budget", 40, "--checkpoint-every", 10]
    acknowledged, numbers, done = [], itertools.count(), threading.Event()

    def client():
        while not done.is_set():
            sent = record(next(numbers), random.choice("abc"))
            while True:  # It cannot know whether a request that failed was learned.
                try:
                    assert server.request("/learn", sent).json["status"] != "corrected"
                    break
                except (OSError, http.client.HTTPException):
                    time.sleep(0.02)
            acknowledged.append(sent)

    server.start(*flags)
    rng = random.Random(0)
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client) for _ in range(CLIENTS)]
        try:
            for _ in range(KILLS):
                enough = len(acknowledged) + 3
                eventually(lambda n=enough: len(acknowledged) >= n)
                time.sleep(rng.uniform(0, 0.08))
                assert server.end(signal.SIGKILL) == -signal.SIGKILL
                server.start(*flags, "--port", server.port)
        finally:
            done.set()
        for each in clients:
            each.result()
    server.end(signal.SIGKILL)

    server.start(*flags)
    for start in range(0, len(acknowledged), 1000):
        again = server.request("/learn", acknowledged[start : start + 1000]).json
        assert {result["status"] for result in again} == {"repeated"}
    assert server.end() == 0
    assert main(["inspect", str(server.model), "--json", "--top", "0"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["examples"] == len(acknowledged)
    for row in found["classes"]:
        assert row["examples"] == sum(sent["label"] == row["label"] for sent in acknowledged)


def body(*records):
    return read_body(json.dumps(records).encode(), Options(), labelled=True)


@pytest.fixture
def service(tmp_path):
    with Checkpoint(tmp_path / "m.otk") as checkpoint:
        task = task_of(new_model(), Labels())
        with Service(task, checkpoint, Schedule(None, None), window=10) as own:
            yield own


def learned_after_a_kill(folder):
    """Open a copy of the files as they are now."""
    copy = folder / "copy"
    copy.mkdir()
    for file in folder.glob("m.otk*"):
        (copy / file.name).write_bytes(file.read_bytes())
    with tk.Run("-", checkpoint=copy / "m.otk") as run:
        return run.model.classes


def test_a_full_disk_refuses_the_label_and_spoils_no_later_one(service, tmp_path, monkeypatch):
    write = os.write

    def half(descriptor, data):
        write(descriptor, data[:20])
        raise OSError(errno.ENOSPC, "No space left on device")

    service.learn(body(record(1, "a")))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "write", half)
        service.learn(body(record(2, "lost")))
    service.learn(body(record(3, "c")))
    assert service.live.task.model.classes == learned_after_a_kill(tmp_path) == ["a", "c"]


def test_answers_and_labels_go_on_while_a_checkpoint_is_written(service, tmp_path, monkeypatch):
    replace, writing, finish = os.replace, threading.Event(), threading.Event()

    def slowly(*paths):
        if threading.current_thread() is not threading.main_thread():
            writing.set()
            assert finish.wait(PATIENCE)
        replace(*paths)

    service.learn(body(record(1, "a")))
    monkeypatch.setattr(os, "replace", slowly)
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(service.save)
        assert writing.wait(PATIENCE)
        assert service.predict(body(record(1, None)))[0]["label"] == "a"
        service.learn(body(record(2, "b")))
        finish.set()
        saving.result()
    assert tk.load(tmp_path / "m.otk").classes == ["a"]
    assert learned_after_a_kill(tmp_path) == ["a", "b"]


def test_a_journal_is_not_replayed_into_another_model(service, tmp_path, caplog):
    service.learn(body(record(1, "a")))
    tk.save(new_model(), tmp_path / "m.otk")
    assert learned_after_a_kill(tmp_path) == []
    assert "has since been replaced" in caplog.text
