"""The server's throughput and latency on loopback, with and without checkpoints going on.

Run: python -m benchmarks.serving [SECONDS FOR EACH ROW]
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
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import online_tk as tk
from benchmarks.corpora import banking77
from benchmarks.timing import duration

CHECKPOINTS = {
    "None": ["--checkpoint-seconds", "none"],
    "Every second": ["--checkpoint-seconds", "1"],
}


@contextlib.contextmanager
def server(model: Path, flags: list[str]) -> Iterator[int]:
    """Gives the port."""
    command = [sys.executable, "-m", "online_tk", "serve", "--model", str(model), "--port", "0"]
    command += ["--checkpoint-every", "none", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            ready = next(line for line in process.stderr if "serving" in line)
            yield int(ready.rpartition(":")[2])
        finally:
            process.terminate()
            process.communicate()


async def client(port: int, route: str, bodies: Iterator[bytes], until: float) -> list[float]:
    """One request after another on one connection. A bare client leaves the server the CPU."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    seconds = []
    while (started := time.perf_counter()) < until:
        body = next(bodies)
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        headers = await reader.readuntil(b"\r\n\r\n")
        reply = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", headers)[0]))
        assert headers.startswith(b"HTTP/1.1 200"), reply
        seconds.append(time.perf_counter() - started)
    writer.close()
    return seconds


async def load(
    port: int, route: str, bodies: Iterator[bytes], clients: int, length: float
) -> list[float]:
    until = time.perf_counter() + length
    found = await asyncio.gather(*(client(port, route, bodies, until) for _ in range(clients)))
    return list(itertools.chain.from_iterable(found))


def checkpoints(port: int) -> int:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
        return int(re.findall(r"\nonline_tk_checkpoints_total (\d+)", reply.read().decode())[0])


def main(length: float = 4.0) -> None:
    examples = list(banking77("train"))
    random.Random(0).shuffle(examples)
    model = tk.Classifier()
    for x, y in examples:
        model.learn_one(x, y)
    test = list(banking77("test"))
    random.Random(0).shuffle(test)
    bodies = (
        json.dumps({"id": number, "text": x["text"], "label": y}).encode()
        for number, (x, y) in enumerate(itertools.cycle(test))
    )
    print(
        "| Checkpoints | Route | Clients | Requests a second | Median | 99th percentile | Worst |"
    )
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        trained = Path(folder, "trained.otk")
        tk.save(model, trained)
        for name, flags in CHECKPOINTS.items():
            with server(shutil.copy(trained, Path(folder, "served.otk")), flags) as port:
                for route, clients in itertools.product(("/predict", "/learn"), (1, 32)):
                    before = checkpoints(port)
                    started = time.perf_counter()
                    seconds = asyncio.run(load(port, route, bodies, clients, length))
                    rate = len(seconds) / (time.perf_counter() - started)
                    times = " | ".join(map(duration, np.percentile(seconds, [50, 99, 100])))
                    saves = f"{name} ({checkpoints(port) - before})"
                    print(
                        f"| {saves} | `{route}` | {clients} | {rate:,.0f} | {times} |", flush=True
                    )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
