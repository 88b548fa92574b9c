"""The default model under drift, corrections, partitions, many classes and an endless stream.

Run: python -m benchmarks.classifier_in_use [swap corrections partitions memory endless large]
"""

from __future__ import annotations

import argparse
import copy
import gc
import itertools
import random
import tempfile
import time
import tracemalloc
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from river import drift

import online_tk as tk
from benchmarks import corpora, curves, streams
from benchmarks.baseline import held_out_accuracy, hits, stream_accuracy


def swap(args: argparse.Namespace) -> None:
    """As benchmarks.drift: the two commonest labels swap halfway."""
    models = {
        "`OnlineSVM`, ADWIN": tk.OnlineSVM(drift_detector=drift.ADWIN()),
        "`Classifier`, ADWIN": tk.Classifier(drift_detector=drift.ADWIN()),
        "`TableSVM`, ADWIN": tk.TableSVM(drift_detector=drift.ADWIN()),
        "`Classifier`": tk.Classifier(),
    }
    rows = [[name] for name in models]
    for corpus in (corpora.trec_view(), corpora.inex()):
        half = len(corpus) // 2
        pair = [label for label, _ in Counter(y for _, y in corpus).most_common(2)]
        for row, model in zip(rows, models.values(), strict=True):
            runs = []
            for seed in range(args.seeds):
                stream = random.Random(seed).sample(corpus, half + 1000)
                swapped = tk.datasets.Drift(stream[half:], at=0, swap=pair)
                runs.append(hits(model.clone(), [*stream[:half], *swapped])[half:])
            row += [f"{100 * np.mean(part):.1f}" for part in (np.array(runs)[:, :300], runs)]
    header = [f"{name}, first {n}" for name in ("TREC", "INEX") for n in ("300", "1,000")]
    curves.table(["Accuracy after the swap", *header], rows)


def corrections(args: argparse.Namespace) -> None:
    """A test question gets a wrong label, and after some more questions, the right one."""
    train, test = streams.load("BANKING77")
    rows = []
    for model in (tk.TableSVM(), tk.Classifier()):
        model.learn_many(*zip(*train[:-1000], strict=True))
        rng = random.Random(0)
        before = after = 0
        for number, (x, y) in enumerate(rng.sample(test, 100)):
            model.learn_one(x, rng.choice([label for label in model.classes if label != y]))
            model.learn_many(*zip(*train[-1000:][10 * number : 10 * number + 10], strict=True))
            before += model.predict_one(x) == y
            model.correct(x, y)
            after += model.predict_one(x) == y
        rows.append([f"`{type(model).__name__}`", str(before), str(after)])
    curves.table(["Right, of 100", "After the wrong label", "After `correct`"], rows)


def partitions(args: argparse.Namespace) -> None:
    from distributed import Client

    from benchmarks.distributed import cluster

    rows = []
    with cluster(1) as local, Client(local) as client:
        for name in args.streams:
            train, test = streams.load(name, args.cache)
            parts = [train[first::4] for first in range(4)]
            for kind in (tk.TableSVM, tk.Classifier):
                alone = kind()
                alone.learn_many(*zip(*train, strict=True))
                models = alone, tk.dask.train(client, kind(), parts)
                figures = [f"{held_out_accuracy(model, test):.1f}" for model in models]
                rows.append([f"{name}, `{kind.__name__}`", *figures])
                print(rows[-1], flush=True)
    curves.table(["Test accuracy", "One machine", "Four partitions"], rows)


def ever_new(n_classes: int) -> Iterator[tuple[str, int]]:
    """Synthetic texts: six common words, four that never come again, and two of the class's cues.

    A class has 20 cues, of which one is replaced by a new word every 2,500 texts.
    """
    rng = random.Random(0)

    def word() -> str:
        return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(4, 8)))

    common = [word() for _ in range(500)]
    cues = [[word() for _ in range(20)] for _ in range(n_classes)]
    for number in itertools.count(1):
        if number % 2500 == 0:
            cues = [[*own[1:], word()] for own in cues]
        label = rng.randrange(n_classes)
        words = rng.choices(common, k=6) + [word() for _ in range(4)] + rng.sample(cues[label], 2)
        yield " ".join(rng.sample(words, len(words))), label


def file_size(model: object) -> int:
    with tempfile.TemporaryDirectory() as folder:
        tk.save(model, Path(folder, "model.otk"))
        return Path(folder, "model.otk").stat().st_size


def memory(args: argparse.Namespace) -> None:
    """All that Python and numpy have allocated for a model of 150 classes."""
    stream = list(itertools.islice(ever_new(150), 20_000))
    stream_accuracy(tk.Classifier(budget=5), stream[:50])
    model = tk.Classifier()
    stream_accuracy(model, stream[:-2500])
    tracemalloc.start()
    model = copy.copy(model)
    held = []
    for start in range(-2500, 0, 250):
        stream_accuracy(model, stream[start:][:250])
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    model._journal = None
    gc.collect()
    sizes = tracemalloc.get_traced_memory()[0], max(held), file_size(model)
    tracemalloc.stop()
    header = ["150 classes", "Memory", "With the copy that undoes a step, at most", "File"]
    curves.table(header, [["`Classifier`", *(f"{size / 1e6:.0f} MB" for size in sizes)]])


def endless(args: argparse.Namespace) -> None:
    model = getattr(tk, args.model)()
    stream = ever_new(10)
    rows = []
    for tenth in range(1, 11):
        right = stream_accuracy(model, itertools.islice(stream, args.texts // 10))
        size = file_size(model)
        gc.collect()
        sizes = (f"{n / 1e6:.0f} MB" for n in (psutil.Process().memory_info().rss, size))
        rows.append([f"{tenth * args.texts // 10:,}", f"{right:.1f}", *sizes])
        print(rows[-1], flush=True)
    curves.table(["Texts", "Accuracy since the last row", "Process", "File"], rows)


def large(args: argparse.Namespace) -> None:
    model = tk.Classifier()
    stream_accuracy(model, tk.datasets.Questions().take(50))
    rows = []
    for nodes in (10_000, 100_000, 1_000_000):
        items = [tk.Tree("li", [tk.Tree("a", [f"w{i}"]), "text"]) for i in range(nodes // 4)]
        tree = tk.Tree("ul", items)
        start = time.process_time()
        hits(model, [(tree, "person")])
        rows.append([f"{nodes:,}", f"{(time.process_time() - start) / nodes * 1e6:.1f} µs"])
    curves.table(["Nodes", "Predict and learn, for each node"], rows)


def main() -> None:
    parts = {
        part.__name__: part for part in (swap, corrections, partitions, memory, endless, large)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--cache", type=Path, default=Path(".cache"))
    parser.add_argument("--seeds", type=int, default=2, help="for swap")
    parser.add_argument(
        "--streams", nargs="+", default=["TREC", "BANKING77"], help="for partitions"
    )
    parser.add_argument("--model", default="Classifier", help="for endless")
    parser.add_argument("--texts", type=int, default=1_000_000, help="for endless")
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args)


if __name__ == "__main__":
    main()
