"""What showing progress costs a run, on synthetic texts of 100 classes with ever-new words.

Run: python -m benchmarks.watching
"""

from __future__ import annotations

import contextlib
import json
import os
import random
import tempfile
from pathlib import Path

from benchmarks.timing import duration, interleaved, ratio
from online_tk.cli import main

RECORDS = 4000
CLASSES = 100


def write_feed(path: Path) -> None:
    rng = random.Random(0)
    with open(path, "w") as file:
        for number in range(RECORDS):
            label = rng.randrange(CLASSES)
            words = [f"c{label}-{rng.randrange(5)}" for _ in range(3)]
            words += [f"new{number}-{i}" for i in range(9)]
            tree = f"(S {' '.join(f'(W {word})' for word in words)})"
            print(json.dumps({"text": " ".join(words), "tree": tree, "label": label}), file=file)


def run(feed: Path, *flags: str) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        open(os.devnull, "w") as nowhere,
        contextlib.redirect_stdout(nowhere),
        contextlib.redirect_stderr(nowhere),
    ):
        assert main(["run", str(feed), "--model", os.path.join(folder, "m.otk"), *flags]) == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        feed = Path(folder, "feed.jsonl")
        write_feed(feed)
        print("| Flags | A record, with `--quiet` | Watched, against that |\n|---|---|---|")
        for flags in ([], ["--kernel", "sst"]):
            seconds = interleaved(
                {
                    "quiet": lambda flags=flags: run(feed, *flags, "--quiet"),
                    "watched": lambda flags=flags: run(feed, *flags),
                },
                rounds=3,
            )
            cells = (
                duration(seconds["quiet"] / RECORDS),
                ratio(seconds["watched"], seconds["quiet"]),
            )
            print(f"| {' '.join(flags) or 'None'} | {' | '.join(cells)} |", flush=True)
