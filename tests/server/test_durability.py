import errno
import http.client
import itertools
import json
import os
import random
import resource
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import online_tk as tk
from online_tk.cli import main
from online_tk.io.formats.base import Options
from online_tk.streaming.checkpoint import Checkpoint, Schedule, load_with
from online_tk.streaming.labels import Labels
from online_tk.streaming.server.requests import read_body
from online_tk.streaming.server.service import Service
from online_tk.streaming.tasks import task_of
from tests.feeds.helpers import PATIENCE, eventually, new_model, record
from tests.server import kills

KILLS, CLIENTS = 6, 4


def test_killed_under_mixed_load_it_ends_as_a_server_that_never_was(server):
    kills.survive(server, kills=8, seed=1)


def test_of_many_clients_labels_a_kill_loses_none_and_learns_none_twice(server, capsys):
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
    return [read_body(json.dumps(records).encode(), Options())]


@pytest.fixture
def service(tmp_path):
    with Checkpoint(tmp_path / "m.otk") as checkpoint:
        task = task_of(new_model(), Labels())
        with Service(task, checkpoint, Schedule(None, None), window=10) as own:
            yield own


def labelled(service, *labels):
    """Learn an example for each label. Give the size of the file before and after each."""
    path = Path(service.checkpoint.path)
    sizes = [path.stat().st_size]
    for label in labels:
        service.learn(body(record(ord(label), label)))
        sizes.append(path.stat().st_size)
    return path, sizes


def test_a_file_cut_at_any_byte_of_its_journal_has_all_the_whole_records(service, tmp_path):
    path, sizes = labelled(service, "a", "b")
    data = path.read_bytes()
    for cut in range(sizes[0], len(data) + 1):
        (tmp_path / "cut").write_bytes(data[:cut])
        assert tk.load(tmp_path / "cut").classes == ["a", "b"][: sum(s <= cut for s in sizes[1:])]
    (tmp_path / "cut").write_bytes(data[:-30] + bytes(50))  # As a power cut may leave it.
    assert tk.load(tmp_path / "cut").classes == ["a"]


def test_a_changed_byte_anywhere_is_an_error_that_says_what_to_do(service, tmp_path):
    path, sizes = labelled(service, "a", "b")
    data = path.read_bytes()
    for at in [*range(60), *range(60, sizes[0], 23), *range(sizes[0] - 1, len(data))]:
        whole = max((size for size in sizes if size <= at), default=None)
        cause = f"of its journal.*head -c {whole}$" if whole else "damaged.*backup"
        for byte in {data[at] ^ 1, 0} - {data[at]}:
            (tmp_path / "bad").write_bytes(data[:at] + bytes([byte]) + data[at + 1 :])
            with pytest.raises(tk.InputError, match="not an|newer|damaged" if at < 12 else cause):
                tk.load(tmp_path / "bad")


def test_a_full_disk_loses_nothing_that_was_acknowledged(server):
    def allow(size):
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux, to limit the size of another process's files")
    server.start().request("/learn", record(1, "a"))
    allow(server.model.stat().st_size + 20)
    for number in (2, 3):
        assert server.request("/learn", record(number, f"c{number}")).status == 503
    assert server.request("/health").status == 503
    assert server.request("/predict", record(4, None)).status == 200
    assert tk.load(server.model).classes == ["a"]
    allow(resource.RLIM_INFINITY)
    assert server.request("/learn", [record(2, "c2"), record(5, "e")]).status == 200
    server.end(signal.SIGKILL)
    assert tk.load(server.model).classes == ["a", "c2", "e"]
    assert kills.learned_in(server.model) == 3


def test_a_sync_that_fails_is_not_tried_again_but_made_up_for(service, monkeypatch):
    fsync, failures = os.fsync, [OSError(errno.EIO, "Input/output error")]

    def once(descriptor):
        if failures:
            raise failures.pop()
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", once)
    path, _ = labelled(service, "a")
    assert (service.checkpoints, tk.load(path).classes) == (2, ["a"])


class Held:
    """Holds up a function in any thread but the main one, for as long as it is entered."""

    def __init__(self, monkeypatch, owner, name, call):
        self.reached, self.freed, self.call = threading.Event(), threading.Event(), call
        function = getattr(owner, name)

        def held(*arguments, **named):
            if threading.current_thread() is not threading.main_thread():
                self.reached.set()
                assert self.freed.wait(PATIENCE)
            return function(*arguments, **named)

        monkeypatch.setattr(owner, name, held)

    def __enter__(self):
        self.future = ThreadPoolExecutor(1).submit(self.call)
        assert self.reached.wait(PATIENCE)

    def __exit__(self, *error):
        self.freed.set()
        self.future.result()


def test_answers_and_labels_go_on_while_a_checkpoint_is_written(service, monkeypatch):
    path, _ = labelled(service, "a")
    with Held(monkeypatch, os, "fsync", service.save):
        assert service.predict(body(record(1, None)))[0][0]["label"] == "a"
        labelled(service, "b")
        assert tk.load(path).classes == ["a", "b"]
    assert (service.checkpoints, tk.load(path).classes) == (2, ["a", "b"])


@pytest.mark.parametrize(
    ("method", "route", "sent"),
    [
        ("erase", "forget", body({"id": "r98"})),
        ("correct", "learn", body({"id": "r98", "label": "a"})),
        ("relabel", "relabel", {"b": "a"}),
        ("learn_one", "learn", body(record(9, "a") | {"note": "long " * 10_000})),
    ],
)
def test_answers_go_on_while_the_model_is_held_for_long(method, route, sent, service, monkeypatch):
    labelled(service, "a", "b")
    with Held(
        monkeypatch, type(service.live.task.model), method, lambda: getattr(service, route)(sent)
    ):
        assert service.predict(body({"id": "new", "tree": "(S (N w98))"}))[0][0]["label"] == "b"
    assert service.learn(body({"id": "new", "label": "c"}))[0][0]["status"] == "learned"


def test_requests_that_wait_together_are_answered_as_if_each_came_alone(service, monkeypatch):
    labelled(service, "a", "b")
    model = service.live.task.model
    good = [body(record(97, None), record(98, None)), body(record(3, None)), body()]
    expected = [[model.predict_proba_one(r.x) for r in own.records] for [own] in good]

    def chances(outcomes):
        return [[pytest.approx(answer["probabilities"]) for answer in own] for own in outcomes]

    with monkeypatch.context() as patch:
        patch.setattr(type(model), "predict_proba_one", lambda *_: pytest.fail("scored alone"))
        assert chances(service.predict([own for [own] in good])) == expected
    bad = body(record(4, None), {"size": 3})
    first, refusal, *rest = service.predict([own for [own] in (good[0], bad, *good[1:])])
    assert chances([first, *rest]) == expected
    assert (refusal.status, str(refusal)[:9]) == (422, "record 2:")
    assert service.counts()["answered"] == 6


def test_labels_that_wait_together_share_one_sync_before_any_is_acknowledged(service, monkeypatch):
    on_the_disk = []
    path = service.checkpoint.path
    monkeypatch.setattr(os, "fsync", lambda _: on_the_disk.append(tk.load(path).classes))
    first, refusal, last = service.learn(
        body(record(1, "a")) + body({"id": "gone", "label": "x"}) + body(record(2, "b"))
    )
    assert (first[0]["status"], refusal.status, last[0]["status"]) == ("learned", 404, "learned")
    assert on_the_disk == [["a", "b"]]


def test_no_other_writer_can_replace_a_served_model(service):
    path, _ = labelled(service, "a")
    with pytest.raises(tk.InputError, match="in use"):
        tk.save(new_model(), path)
    assert tk.load(path).classes == ["a"]


@pytest.mark.parametrize("move", [shutil.copyfile, os.replace, lambda _, path: path.unlink()])
def test_a_file_that_is_changed_under_a_server_gets_its_whole_model_again(move, service, tmp_path):
    tk.save(tk.OnlineSVR(), tmp_path / "other")
    path, _ = labelled(service, "a")
    move(tmp_path / "other", path)
    service.learn(body(record(2, "b")))
    assert tk.load(path).classes == ["a", "b"]


@pytest.fixture
def killed(tmp_path):
    """A model and its journal, as a server of format 2 left them."""
    shutil.copytree(
        Path(__file__).parents[1] / "compatibility/format-2/killed-server", tmp_path / "k"
    )
    return tmp_path / "k/m.otk"


def test_a_journal_of_format_2_is_taken_in_and_then_removed(killed):
    expected = json.loads(killed.with_name("expected.json").read_text())
    for _ in range(2):
        model, extra = load_with(killed, {})
        waiting = {"waiting": len(extra["feed"]["waiting"])}
        assert extra["feed"]["counts"] | waiting == expected["counts"]
        for tree, scores in expected["scores"].items():
            assert model.decision_one(tree) == pytest.approx(scores, abs=1e-6)
        list(tk.Run([], checkpoint=killed))
    assert sorted(path.name for path in killed.parent.iterdir()) == ["expected.json", "m.otk"]


def test_a_damaged_journal_of_format_2_is_an_error_and_goes_with_its_model(killed):
    [journal] = killed.parent.glob("*journal*")
    journal.write_bytes(journal.read_bytes().replace(b'"label"', b'"label', 1))
    with pytest.raises(tk.InputError, match="line 3 of its journal"):
        tk.load(killed)
    tk.save(new_model(), killed)
    assert not journal.exists()
