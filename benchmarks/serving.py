"""The server's throughput and latency on loopback, with checkpoints or a large request going on.

Run: python -m benchmarks.serving [throughput] [beside]

The empty route is served by the same HTTP stack. It reads the body, and answers `{}`.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import json
import random
import re
import shutil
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
from benchmarks.corpora import Examples, banking77
from benchmarks.harness import duration

SECONDS = 4.0  # For each row of throughput.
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


def server(trained: Path, flags: list[str]) -> contextlib.AbstractContextManager[int]:
    """On a copy of the model."""
    model = shutil.copy(trained, trained.with_name("served.otk"))
    words = ["serve", "--model", str(model), "--port", "0", "--checkpoint-every", "none", *flags]
    return started("-m", "online_tk", *words)


@contextlib.contextmanager
def started(*words: str) -> Iterator[int]:
    """Gives the port."""
    command = [sys.executable, *words]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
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


def figures(port: int, route: str, bodies: Iterator[bytes], clients: int) -> str:
    begun = time.perf_counter()
    seconds = asyncio.run(load(port, route, bodies, clients, SECONDS))
    rate = len(seconds) / (time.perf_counter() - begun)
    times = " | ".join(map(duration, np.percentile(seconds, [50, 99, 100])))
    return f"{clients} | {rate:,.0f} | {times}"


def throughput(trained: Path, test: Examples) -> None:
    bodies = labelled(test)
    print(
        "| Checkpoints | Route | Clients | Requests a second | Median | 99th percentile | Worst |"
    )
    print("|---" * 7 + "|")
    with started("-c", "from benchmarks.serving import serve_nothing; serve_nothing()") as port:
        for clients in (1, 32):
            print(f"| | An empty route | {figures(port, '/', bodies, clients)} |", flush=True)
    for name, flags in CHECKPOINTS.items():
        with server(trained, flags) as port:
            for route, clients in itertools.product(("/predict", "/learn"), (1, 32)):
                before = checkpoints(port)
                row = figures(port, route, bodies, clients)
                print(f"| {name} ({checkpoints(port) - before}) | `{route}` | {row} |", flush=True)


async def during(port: int, route: str, large: Any, small: Iterator[bytes]) -> list[list[float]]:
    """The time of one large request, and those of the small answers meanwhile."""
    one = asyncio.create_task(client(port, route, iter([json.dumps(large).encode()]), lambda: True))
    return await asyncio.gather(one, client(port, "/predict", small, lambda: not one.done()))


def beside(trained: Path, test: Examples) -> None:
    rng = random.Random(0)
    texts = [x["text"] for x, _ in test]

    def text_of(size: int) -> dict[str, str]:
        return {"text": " ".join(rng.choices(texts, k=size // 20))[:size]}

    requests = {
        "`/predict`, 1,000 texts of 4 kB": ("/predict", [text_of(4000) for _ in range(1000)]),
        "`/explain`, a text of 1 MB": ("/explain", text_of(1_000_000)),
        "`/forget`, 100 ids": ("/forget", [{"id": id} for id in rng.sample(range(1000), 100)]),
    }
    small = (json.dumps({"text": text}).encode() for text in itertools.cycle(texts))
    print("| Large request | Its time | Small answers | Median | 99th percentile | Share | Worst |")
    print("|---" * 7 + "|")
    with server(trained, CHECKPOINTS["None"]) as port:
        asyncio.run(client(port, "/learn", itertools.islice(labelled(test), 1000), lambda: True))
        for name, (route, large) in requests.items():
            [whole], seconds = asyncio.run(during(port, route, large, small))
            median, high, worst = np.percentile(seconds, [50, 99, 100])
            cells = [name, duration(whole), len(seconds), duration(median), duration(high)]
            print("|", *(f"{cell} |" for cell in [*cells, f"{high / whole:.1%}", duration(worst)]))


def main(names: list[str]) -> None:
    train, test = list(banking77("train")), list(banking77("test"))
    random.Random(0).shuffle(train)
    random.Random(0).shuffle(test)
    model = tk.Classifier()
    for x, y in train:
        model.learn_one(x, y)
    parts = {"throughput": throughput, "beside": beside}
    with tempfile.TemporaryDirectory() as folder:
        tk.save(model, Path(folder, "trained.otk"))
        for name in names or parts:
            parts[name](Path(folder, "trained.otk"), test)


if __name__ == "__main__":
    main(sys.argv[1:])
