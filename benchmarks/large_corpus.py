"""Which way to train on a large corpus: the 63,322 health headlines, shuffled, with one thread.

    python -m benchmarks.large_corpus [--size 60000] [--cap 300] [--only planes,exact]

Every model has its defaults, and is tested on the last 3,322. The headlines are parsed as for
`benchmarks.health_news`. The cap needs a Unix system.
"""

from __future__ import annotations

import argparse
import random
import signal
import time
from pathlib import Path

import numpy as np

import online_tk as tk
from benchmarks.health_news import headlines

TESTED = 3322


def one_pass(model, xs, ys):
    for x, y in zip(xs, ys, strict=True):
        model.learn_one(x, y)
    return model


WAYS = {
    "table": ("`TableSVM`, one pass", lambda *corpus: one_pass(tk.TableSVM(), *corpus)),
    "classifier": ("`Classifier`, one pass", lambda *corpus: one_pass(tk.Classifier(), *corpus)),
    "passes": ("`OnlineSVM.fit`, 3 epochs", lambda *corpus: tk.OnlineSVM().fit(*corpus, epochs=3)),
    "planes": ("`CuttingPlaneSVM.fit`", lambda *c: tk.CuttingPlaneSVM().fit(*c, threads=1)),
    "exact": ("`OnlineSVM.fit`", lambda *c: tk.OnlineSVM(budget=None).fit(*c, threads=1)),
}


def give_up(*_):
    raise TimeoutError


def measured(train, xs, ys, cap: float) -> str:
    """A row's cells: the CPU seconds of training, and the accuracy."""
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, cap)
    try:
        model = train(xs[:-TESTED], ys[:-TESTED])
    except TimeoutError:
        return f"over {cap:.0f} | "
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = time.process_time() - start
    answers = model.predict_many(xs[-TESTED:], threads=1)
    return f"{seconds:.0f} | {100 * np.mean(np.equal(answers, ys[-TESTED:])):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--parsed", type=Path, default=Path(".cache/health-news.jsonl"))
    parser.add_argument("--size", type=int, default=60_000, help="how many headlines to learn")
    parser.add_argument("--cap", type=float, default=300, help="CPU seconds for each model")
    parser.add_argument("--only", default=",".join(WAYS), help=f"some of {','.join(WAYS)}")
    args = parser.parse_args()
    examples = headlines(args.parsed)
    random.Random(0).shuffle(examples)
    xs, ys = zip(*examples[:-TESTED][: args.size], *examples[-TESTED:], strict=True)
    signal.signal(signal.SIGPROF, give_up)
    print("| Training | CPU seconds | Accuracy |\n|---|---|---|")
    for name in args.only.split(","):
        title, train = WAYS[name]
        train(xs[:100], ys[:100])  # Compiling is not timed.
        print(f"| {title} | {measured(train, xs, ys, args.cap)} |", flush=True)


if __name__ == "__main__":
    main()
