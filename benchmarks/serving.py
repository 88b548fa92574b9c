"""The server's throughput and latency on loopback, with checkpoints or a large request going on.

The test questions come round again once all are sent. The empty route is served by the same HTTP
stack: it reads the body, and answers `{}`.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import itertools
import json
import random
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import online_tk as tk
from benchmarks.corpora import stream
from benchmarks.harness import Examples, duration, header, row, size

ROOT = Path(__file__).parents[1]
SECONDS = 3.0  # For each row of throughput.
CHECKPOINTS = {
    "None": ["--checkpoint-seconds", "none"],
    "Every second": ["--checkpoint-seconds", "1"],
}


async def empty_route(scope: Any, receive: Any, send: Any) -> None:
    await receive()
    await send(
        {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]}
    )
    await send({"type": "http.response.body", "body": b"{}"})


def serve_nothing() -> None:
    from online_tk.streaming.server import listening

    with listening.bound_socket("127.0.0.1", 0, has_token=False) as listener:
        listening.serve(empty_route, listener, lambda url: print("serving", url, file=sys.stderr))


@functools.cache
def trained() -> tuple[tk.Classifier, Examples]:
    """A model that has learned BANKING77, and that corpus's test questions."""
    train, test = stream("BANKING77")
    model = tk.Classifier()
    model.learn_many(*zip(*train, strict=True))
    return model, random.Random(0).sample(test, len(test))


@contextlib.contextmanager
def server(flags: list[str]) -> Iterator[int]:
    with tempfile.TemporaryDirectory() as folder:
        tk.save(trained()[0], path := Path(folder, "served.otk"))
        words = ["--model", str(path), "--port", "0", "--checkpoint-every", "none", *flags]
        with started("-m", "online_tk", "serve", *words) as port:
            yield port


@contextlib.contextmanager
def started(*words: str) -> Iterator[int]:
    """Gives the port."""
    command = [sys.executable, *words]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=ROOT) as process:
        try:
            assert process.stderr is not None
            ready = next(line for line in process.stderr if "serving" in line)
            yield int(ready.rpartition(":")[2])
        finally:
            process.terminate()
            process.communicate()


async def client(
    port: int, route: str, bodies: Iterator[bytes], goes_on: Callable[[], bool]
) -> list[float]:
    """One request after another on one connection. A bare client leaves the server the CPU."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    seconds = []
    while goes_on() and (body := next(bodies, None)):
        begun = time.perf_counter()
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        headers = await reader.readuntil(b"\r\n\r\n")
        reply = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", headers)[0]))
        assert headers.startswith(b"HTTP/1.1 200"), reply
        seconds.append(time.perf_counter() - begun)
    writer.close()
    return seconds


async def load(
    port: int, route: str, bodies: Iterator[bytes], clients: int, length: float
) -> list[float]:
    until = time.perf_counter() + length
    working = (
        client(port, route, bodies, lambda: time.perf_counter() < until) for _ in range(clients)
    )
    found = await asyncio.gather(*working)
    return list(itertools.chain.from_iterable(found))


def checkpoints(port: int) -> int:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
        return int(re.findall(r"\nonline_tk_checkpoints_total (\d+)", reply.read().decode())[0])


def labelled(test: Examples) -> Iterator[bytes]:
    for number, (x, y) in enumerate(itertools.cycle(test)):
        yield json.dumps({"id": number, "text": x["text"], "label": y}).encode()


def figures(port: int, route: str, bodies: Iterator[bytes], clients: int) -> list[Any]:
    begun = time.perf_counter()
    seconds = asyncio.run(load(port, route, bodies, clients, size(SECONDS, 0.1)))
    rate = round(len(seconds) / (time.perf_counter() - begun))
    return [clients, rate, *map(duration, np.percentile(seconds, [50, 99, 100]))]


def throughput() -> None:
    bodies = labelled(trained()[1])
    times = "Median", "99th percentile", "Worst"
    header("Checkpoints", "Route", "Clients", "Requests a second", *times)
    with started("-c", "from benchmarks.serving import serve_nothing; serve_nothing()") as port:
        for clients in (1, 32):
            row("", "An empty route", *figures(port, "/", bodies, clients))
    for name, flags in list(CHECKPOINTS.items())[: size(2, 1)]:
        with server(flags) as port:
            crowds = (1, 32) if name == "None" else (32,)
            for route, clients in itertools.product(("/predict", "/learn"), crowds):
                before = checkpoints(port)
                cells = figures(port, route, bodies, clients)
                row(f"{name} ({checkpoints(port) - before})", f"`{route}`", *cells)


async def during(port: int, route: str, large: Any, small: Iterator[bytes]) -> list[list[float]]:
    """The time of one large request, and those of the small answers meanwhile."""
    one = asyncio.create_task(client(port, route, iter([json.dumps(large).encode()]), lambda: True))
    return await asyncio.gather(one, client(port, "/predict", small, lambda: not one.done()))


def beside() -> None:
    rng = random.Random(0)
    test = trained()[1]
    texts = [x["text"] for x, _ in test]
    many, few = size(1000, 20), size(100, 2)

    def text_of(length: int) -> dict[str, str]:
        return {"text": " ".join(rng.choices(texts, k=length // 20))[:length]}

    requests = {
        f"{many:,} texts of 4 kB": ("/predict", [text_of(4000) for _ in range(many)]),
        f"a text of {many:,} kB": ("/explain", text_of(1000 * many)),
        f"{few} ids": ("/forget", [{"id": id} for id in rng.sample(range(many), few)]),
    }
    small = (json.dumps({"text": text}).encode() for text in itertools.cycle(texts))
    times = "Median", "99th percentile", "As a share", "Worst"
    header("Large request", "Its time", "Small answers", *times)
    with server(CHECKPOINTS["None"]) as port:
        asyncio.run(client(port, "/learn", itertools.islice(labelled(test), many), lambda: True))
        for name, (route, large) in requests.items():
            [whole], seconds = asyncio.run(during(port, route, large, small))
            median, high, worst = np.percentile(seconds, [50, 99, 100])
            cells = duration(median), duration(high), f"{high / whole:.1%}", duration(worst)
            row(f"`{route}`, {name}", duration(whole), len(seconds), *cells)


TABLES = [throughput, beside]
