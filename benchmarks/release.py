"""This version's speed against an earlier one's, in two processes that take turns.

    mkdir ../earlier && git archive 0f3a986 | tar x -C ../earlier
    python -m benchmarks.release ../earlier [--cache FOLDER] [ROW ...]

All rows take about five minutes. The first run takes longer: it parses the texts, and has the
earlier version fill a budget of 20,000, and keeps both in the cache.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import online_tk as tk
from benchmarks import baseline, corpora, peers, streams
from benchmarks.corpora import Examples
from benchmarks.timing import duration, ratio

HERE = Path(__file__).resolve().parent
ROUNDS = 5
TURN = 200  # The examples that one side learns before the other does.
FULL = 20_000

Learn = Callable[[Examples], tuple[float, int]]


class Version:
    """A worker process, with the online_tk that is in a folder."""

    def __init__(self, folder: Path, **environment: str) -> None:
        self.folder = folder.resolve()
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(HERE / "worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": str(self.folder)} | environment,
        )

    def __enter__(self) -> Version:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def ask(self, method: str, *arguments: Any) -> Any:
        print(json.dumps([method, *arguments], default=str), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise SystemExit(f"The version in {self.folder} failed.")
        return json.loads(answer)

    def learn(self, examples: Examples) -> tuple[float, int]:
        return self.ask("learn", examples)

    def learner(self, model: str, examples: Examples) -> Learn:
        """A new model, whose code another has already compiled or loaded."""
        if model != "TableSVM()":
            self.ask("new_model", "OnlineSVM(budget=5)")  # It evicts at once.
            self.learn(examples[:50])
        self.ask("new_model", model)
        self.learn(examples[:TURN])
        self.ask("new_model", model)
        return self.learn


def peer_learner(peer: Any) -> Learn:
    """A peer in this process. Its features are made before the clock starts."""

    def learn(examples: Examples) -> tuple[float, int]:
        prepared = [(peer.prepare(x), y) for x, y in examples]
        start = time.process_time()
        right = sum(baseline.hits(peer, prepared))
        return time.process_time() - start, right

    return learn


def report(work: str, against: str, theirs: np.ndarray, ours: np.ndarray, note: str = "") -> None:
    cells = work, against, duration(theirs), duration(ours), ratio(theirs, ours), note
    print(f"| {' | '.join(cells)} |", flush=True)


def race(work: str, examples: Examples, ours: Learn, rivals: dict[str, Learn]) -> None:
    """One pass over a stream. A round is every fifth turn, so that each spans the whole stream."""
    sides = [ours, *rivals.values()]
    turn = min(TURN, len(examples) // (2 * ROUNDS))
    seconds = np.zeros((len(sides), ROUNDS))
    counts = np.zeros(ROUNDS)
    right = np.zeros(len(sides))
    for number, start in enumerate(range(0, len(examples), turn)):
        some = examples[start : start + turn]
        counts[number % ROUNDS] += len(some)
        for side, learn in enumerate(sides):
            taken, hits = learn(some)
            seconds[side, number % ROUNDS] += taken
            right[side] += 100 * hits / len(examples)
    for side, name in enumerate(rivals, 1):
        accuracy = f"{right[side]:.1f} and {right[0]:.1f}"
        report(work, name, seconds[side] / counts, seconds[0] / counts, accuracy)


def only_trees(examples: Examples) -> Examples:
    return [({"tree": x["tree"] if isinstance(x, dict) else x}, y) for x, y in examples]


class Rows:
    """Each public method prints some rows of the table."""

    def __init__(self, earlier: Version, this: Version, cache: Path) -> None:
        self._earlier = earlier
        self._this = this
        self._cache = cache

    def trec(self) -> None:
        model = "OnlineSVM(SST(), budget=500)"
        examples = only_trees(corpora.trec_view())
        river = peers.River(examples)
        features = {
            id(x): baseline.trec_features(whole)
            for (x, _), (whole, _) in zip(examples, corpora.trec(), strict=True)
        }
        river.prepare = lambda x: features[id(x)]
        rivals = {
            "Earlier": self._earlier.learner(model, examples),
            "The River baseline": peer_learner(river),
        }
        race(f"TREC, `{model}`", examples, self._this.learner(model, examples), rivals)

    def banking(self) -> None:
        model = "OnlineSVM()"
        examples = only_trees(streams.load("BANKING77", self._cache).train)
        rivals = {"Earlier": self._earlier.learner(model, examples)}
        race(
            f"BANKING77's parses, `{model}`", examples, self._this.learner(model, examples), rivals
        )

    def classifier(self) -> None:
        for name in "TREC", "BANKING77":
            examples = streams.load(name, self._cache).train
            earlier = self._earlier.learner("OnlineSVM()", examples)
            ours = self._this.learner("Classifier()", examples)
            race(
                f"{name}, parsed, `Classifier()`",
                examples,
                ours,
                {"Earlier `OnlineSVM()`": earlier},
            )

    def table(self) -> None:
        examples = streams.load("BANKING77").train
        rivals = {"Vowpal Wabbit, given tokens": peer_learner(peers.VowpalWabbit(examples))}
        ours = self._this.learner("TableSVM()", examples)
        race("BANKING77's text, `TableSVM()`", examples, ours, rivals)

    def sst(self) -> None:
        self._score("TREC", "SST", corpora.trec_view()[:5000], corpora.trec_view("grct", "test"))

    def ptk(self) -> None:
        for name, load, n_queries in (
            ("INEX", corpora.inex, 500),
            ("GUM constituency", corpora.gum_constituency, 200),
            ("blanked sentiment", streams.sentiment, 20),
        ):
            self._score(name, "PTK", load("train"), load("test")[:n_queries])

    def _score(self, name: str, kernel: str, supports: Examples, queries: Examples) -> None:
        weights = np.random.default_rng(0).normal(size=len(supports)).tolist()
        versions = self._earlier, self._this
        trees = [x for x, _ in queries]
        for version in versions:
            version.ask("new_supports", kernel, [x for x, _ in supports], weights)
        scores = [version.ask("score", trees)[1] for version in versions]
        np.testing.assert_allclose(*scores, rtol=1e-9, atol=1e-9)
        seconds = [[v.ask("score", trees)[0] / len(trees) for v in versions] for _ in range(9)]
        work = f"Score with {kernel} against {len(supports):,} {name} trees"
        report(work, "Earlier", *np.array(seconds).T)

    def budget(self) -> None:
        model = "OnlineSVM(budget=20000)"
        path = self._cache / f"full-{FULL}.otk"
        if not path.exists():
            stream = noisy_questions(0)
            self._earlier.ask("new_model", model)
            while self._earlier.ask("size") < FULL:
                self._earlier.learn(list(islice(stream, TURN)))
            self._earlier.ask("save", path.resolve())
        examples = list(islice(noisy_questions(1), 1000))
        for version in self._earlier, self._this:
            version.ask("load", path.resolve())
            version.learn(examples[:400])  # A loaded model has no rows in its cache.
        work = f"Synthetic questions, `{model}`, full"
        race(work, examples[400:], self._this.learn, {"Earlier": self._earlier.learn})

    def start(self) -> None:
        models = "OnlineSVM()", "Classifier()"
        runs = [(self._earlier.folder, models[0]), *((self._this.folder, m) for m in models)]
        earlier, *ours = np.array([[cold_start(*run) for run in runs] for _ in range(3)]).T
        for model, seconds in zip(models, ours, strict=True):
            work = f"Import and learn 20 trees with an empty cache, `{model}`"
            report(work, "Earlier `OnlineSVM()`", earlier, seconds)


def noisy_questions(seed: int) -> Iterator[tuple[Any, Any]]:
    """Noisy labels make most examples supports, so that a budget fills and stays busy."""
    return (({"tree": x["tree"]}, y) for x, y in tk.datasets.Questions(noise=0.3, seed=seed))


def cold_start(folder: Path, model: str) -> float:
    """The seconds, by the wall clock, of one process that has to compile everything."""
    examples = only_trees(list(tk.datasets.Questions().take(20)))
    with tempfile.TemporaryDirectory() as empty:
        start = time.perf_counter()
        with Version(folder, NUMBA_CACHE_DIR=empty) as version:
            version.ask("new_model", model)
            version.learn(examples)
            return time.perf_counter() - start


def main() -> None:
    names = [name for name in vars(Rows) if not name.startswith("_")]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("earlier", type=Path, help="a folder with the earlier online_tk in it")
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(names)}; by default, all")
    parser.add_argument(
        "--cache", type=Path, default=Path(tempfile.gettempdir()) / "online-tk-benchmarks"
    )
    args = parser.parse_intermixed_args()
    if not (args.earlier / "online_tk").is_dir():
        parser.error(f"{args.earlier} has no folder online_tk")
    if unknown := set(args.rows) - set(names):
        parser.error(f"there is no row {unknown.pop()}: choose from {', '.join(names)}")
    args.cache.mkdir(parents=True, exist_ok=True)
    print("| Work | Against | Its time | Ours | Times as fast | Its accuracy and ours |")
    print("|---|---|---|---|---|---|")
    with Version(args.earlier) as earlier, Version(HERE.parent) as this:
        rows = Rows(earlier, this, args.cache)
        for name in args.rows or names:
            getattr(rows, name)()


if __name__ == "__main__":
    main()
