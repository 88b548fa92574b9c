"""Feeds to test with, and ways to drive a run that would otherwise wait for ever."""

import functools
import json
import random
import shutil
import socket
import subprocess
import threading
import time

import pytest

import online_tk as tk

PATIENCE = 120  # Seconds. Only a failing test waits this long.


def new_model():
    return tk.OnlineSVM(tk.kernels.SST(), budget=40)


def record(number, label="a"):
    return {"id": f"r{number}", "tree": f"(S (N w{number}) (V v{number % 3}))", "label": label}


def lines(*numbers):
    return "".join(json.dumps(record(n, "ab"[n % 2])) + "\n" for n in numbers)


def names(*numbers):
    return [f"r{number}" for number in numbers]


def append(path, text):
    with open(path, "ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


def ids(feed, checkpoint=None, **options):
    return [a.id for a in tk.Run(feed, model=new_model(), checkpoint=checkpoint, **options)]


def mixed_records(n, seed=0):
    """Questions with labels that come at once, late, too late or never, and some bad records."""
    rng, records, late = random.Random(seed), [], []
    for number, (x, y) in enumerate(tk.datasets.Questions(seed).take(n)):
        example = {"id": f"q{number}", "tree": str(x["tree"])}
        draw = rng.random()
        records.append(example | {"label": y} if draw < 0.4 else example)
        if 0.4 <= draw < 0.9:
            late.append({"id": f"q{number}", "label": y})
        if late and rng.random() < 0.45:
            records.append(late.pop(rng.randrange(len(late))))
        if rng.random() < 0.03:
            records.append({"id": f"bad{number}", "tree": "(S (N open"})
    return records


@functools.cache
def compile_everything():
    """On a cold cache this takes minutes, which must not count against `PATIENCE`."""
    model = new_model()
    for x, y in tk.datasets.Questions().take(100):
        for _ in range(3):  # A run of predictions takes another path than one before learning.
            model.predict_one(x)
        model.learn_one(x, y)


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


class Background:
    """A run in a thread, whose answers' ids pile up in `ids`."""

    def __init__(self, feed, checkpoint=None, **options):
        self.run = tk.Run(feed, model=new_model(), checkpoint=checkpoint, **options)
        self.ids, self.error, self.pauses = [], None, 0
        pause = self.run._pause

        def counted(seconds):
            self.pauses += 1
            pause(seconds)

        self.run._pause = counted
        self._thread = threading.Thread(target=self._work, daemon=True)

    def _work(self):
        try:
            for answer in self.run:
                self.ids.append(answer.id)
        except BaseException as error:
            self.error = error

    def expect(self, ids):
        """Wait for these answers, and then long enough to see that no others follow."""
        eventually(lambda: self.error or len(self.ids) >= len(ids))
        pauses = self.pauses
        eventually(lambda: self.error or self.pauses >= pauses + 3)
        assert (self.ids, self.error) == (ids, None)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self.run.stop()
        self._thread.join(PATIENCE)
        assert not self._thread.is_alive()
        assert self.error is None


class Server:
    """A Redis server of a test's own, on loopback, which keeps its data when it is killed."""

    def __init__(self, folder):
        self._redis = pytest.importorskip("redis")
        self._program = shutil.which("redis-server") or shutil.which("valkey-server")
        if self._program is None:
            pytest.skip("needs redis-server on the PATH")
        self._folder, self._process = folder, None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

    def start(self, password=None):
        settings = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self._folder)]
        settings += ["--save", "", "--appendonly", "yes", "--appendfsync", "always"]
        settings += ["--requirepass", password] if password else []
        self._process = subprocess.Popen([self._program, *settings], stdout=subprocess.DEVNULL)
        eventually(self._is_listening)
        client = self._redis.Redis("127.0.0.1", self.port, password=password)
        eventually(lambda: not client.info("persistence")["loading"])
        return client

    def _is_listening(self):
        assert self._process.poll() is None, "the server did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        if self._process is not None:
            self._process.kill()
            self._process.wait()
