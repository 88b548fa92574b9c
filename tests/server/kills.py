"""Kills a server at random moments under mixed load: `python -m tests.server.kills [KILLS] [SEED]`.

One client sends labels, corrections, erasures and renamings of classes, in order, and retries each
until it is acknowledged. Others ask for answers and explanations, and copy the file. Between two
servers the file is renamed, or replaced by a copy. Every file that is left or copied must have all
that was acknowledged, and the last must score as that of a server which was never killed.
"""

import http.client
import itertools
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import online_tk as tk
from online_tk.streaming.checkpoint import load_with
from tests.feeds.helpers import eventually
from tests.server.launcher import Server, launched

FLAGS = ("--budget", 60, "--checkpoint-every", 40)


def changes(rng):
    """Endless synthetic requests, each with the number of new labels that it brings."""
    labels = dict(enumerate("abc"))
    learned = []
    for number in itertools.count():
        draw = rng.random()
        if draw < 0.05 and learned:
            yield "/forget", {"id": learned.pop(rng.randrange(len(learned)))}, 0
        elif draw < 0.15 and learned:
            yield "/learn", {"id": rng.choice(learned), "label": rng.choice(labels)}, 0
        elif draw < 0.17 and number > 30:
            yield "/relabel", {labels[0]: f"a{number}"}, 0
            labels[0] = f"a{number}"
        else:
            batch = []
            for part in range(rng.choice([1, 1, 1, 5])):
                kind = rng.randrange(3)
                text = f"{question(rng, kind)} mark{number}x{part}z"
                batch.append({"id": f"{number}x{part}", "text": text, "label": labels[kind]})
            learned = [*learned, *(record["id"] for record in batch)][-100:]
            yield "/learn", batch, len(batch)


def question(rng, kind):
    return " ".join(f"w{rng.randrange(8 * kind, 8 * kind + 12)}" for _ in range(5))


def learned_in(path):
    return load_with(path, {})[1]["feed"]["counts"]["learned"]


class Load:
    def __init__(self, server, seed):
        self.server, self.seed = server, seed
        self.sent = []
        self.offered = self.acknowledged = 0
        self.done = threading.Event()
        self.moving = threading.Lock()

    def retried(self, path, body):
        while not self.done.is_set():
            try:
                return self.server.request(path, body)
            except (OSError, http.client.HTTPException):
                time.sleep(0.02)

    def change(self):
        for path, body, new in changes(random.Random(self.seed)):
            self.offered += new
            self.sent.append((path, body))
            if (reply := self.retried(path, body)) is None:
                return
            assert reply.status == 200 or "has no class" in reply.text, reply.text  # Done before.
            self.acknowledged += new

    def ask(self):
        rng = random.Random(self.seed)
        for number in itertools.count():
            batch = [{"id": f"q{number}", "text": question(rng, 1)}] * rng.choice([1, 1, 20])
            path, body = ("/predict", batch) if number % 5 else ("/explain", batch[0])
            if (reply := self.retried(path, body)) is None:
                return
            assert reply.status == 200, reply.text
            time.sleep(0.01)

    def copy(self):
        while not self.done.wait(0.5):
            with self.moving:
                least = self.acknowledged
                copy = shutil.copy(self.server.model, self.server.model.with_name("copy"))
            assert least <= learned_in(copy) <= self.offered


def survive(server, kills, seed):
    """Give the number of labels, and of the kills that left a journal."""
    rng = random.Random(seed)
    load = Load(server.start(*FLAGS, model=[]), seed)
    journals = 0
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(work) for work in (load.change, load.ask, load.copy)]
        try:
            for number in range(kills):
                before = len(load.sent)
                eventually(lambda n=before: len(load.sent) > n or any(c.done() for c in clients))
                time.sleep(rng.uniform(0, 0.2))
                assert server.end(signal.SIGKILL) == -signal.SIGKILL
                with load.moving:
                    old = server.model
                    server.model = old.with_name(f"m{number}.otk")
                    rng.choice([Path.rename, shutil.copy])(old, server.model)
                    old.unlink(missing_ok=True)
                assert load.acknowledged <= learned_in(server.model) <= load.offered
                journals += server.model.read_bytes().endswith(b"]")
                server.start(*FLAGS, "--port", server.port, model=[])
        finally:
            load.done.set()
        for client in clients:
            client.result()
    server.request(*load.sent[-1])
    server.end(signal.SIGKILL)
    survivor = server.model
    assert learned_in(survivor) == load.offered

    server.model = survivor.with_name("unbroken.otk")
    server.start(*FLAGS, model=[])
    for path, body in load.sent:
        server.request(path, body)
        if path == "/forget":
            assert f"mark{body['id']}z".encode() not in survivor.read_bytes()
    assert server.end() == 0
    model, unbroken = tk.load(survivor), tk.load(server.model)
    for kind in [0, 1, 2] * 10:
        x = question(rng, kind)
        assert model.decision_one(x) == pytest.approx(unbroken.decision_one(x), abs=1e-6)
    return load.offered, journals


if __name__ == "__main__":
    kills, seed = map(int, [*sys.argv[1:], *["200", "0"][len(sys.argv) - 1 :]])
    with tempfile.TemporaryDirectory() as folder, launched() as launcher:
        server = Server(launcher, Path(folder))
        try:
            labels, journals = survive(server, kills, seed)
        finally:
            if server.pid is not None:
                server.end(signal.SIGKILL)
    print(f"{kills} kills, of which {journals} left a journal; {labels:,} labels, each once")
