"""How much of the harm of wrong labels is undone by taking them back.

500 of the last 2,000 examples get a wrong label, and are then forgotten or corrected, one call at a
time. `python -m benchmarks.taking_back` prints test accuracy, and a call's cost in learning steps.
"""

from __future__ import annotations

import argparse
import copy
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import online_tk as tk
from benchmarks import corpora
from benchmarks.corpora import Examples

LEARNERS: dict[str, Callable[[], Any]] = {
    "Classifier": tk.Classifier,
    "TableSVM": tk.TableSVM,
    "OnlineSVM": tk.OnlineSVM,
    "OnlineSVM-500": lambda: tk.OnlineSVM(budget=500),
    "KernelPerceptron": tk.KernelPerceptron,
    "PassiveAggressive": tk.PassiveAggressive,
    "Blend": lambda: tk.Blend([tk.TableSVM(), tk.OnlineSVM(tk.kernels.SST())]),
}


def corpus(name: str, held_out: bool) -> tuple[Examples, Examples]:
    """Shuffled training examples with ids, and a test set or else a fifth of the former."""
    if name == "banking77":
        train, test = corpora.banking77(), corpora.banking77("test")
    else:
        train, test = (
            [({"tree": x["grct"], "text": x["quest"]}, y) for x, y in corpora.trec(split)]
            for split in ("train", "test")
        )
    train = [(x | {"id": id}, y) for id, (x, y) in enumerate(train)]
    random.Random(0).shuffle(train)
    cut = len(train) // 5
    return (train[cut:], train[:cut]) if held_out else (train, test)


def taught(model: Any, examples: Examples) -> Any:
    for x, y in examples:
        model.predict_one(x)
        model.learn_one(x, y)
    return model


def accuracy(model: Any, test: Examples) -> float:
    said = model.predict_many([x for x, _ in test], threads=1)
    return 100 * sum(label == y for label, (_, y) in zip(said, test, strict=True)) / len(test)


def reloaded(model: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        tk.save(model, Path(folder, "model.otk"))
        return tk.load(Path(folder, "model.otk"))


def burst(make: Callable[[], Any], train: Examples, test: Examples, kind: str) -> dict[str, float]:
    """Random labels are "scattered" or come "last"; or the last are "shifted" by one class."""
    rng = random.Random(1)
    labels = sorted({y for _, y in train})
    early, late = train[:-2000], train[-2000:]
    places = rng.sample(range(2000), 500) if kind == "scattered" else list(range(1500, 2000))
    wrong = {place: rng.choice([y for y in labels if y != late[place][1]]) for place in places}
    if kind == "shifted":
        wrong = {place: labels[labels.index(late[place][1]) - 1] for place in places}
    start = taught(make(), early)
    never = taught(copy.copy(start), [own for i, own in enumerate(late) if i not in wrong])
    began = time.process_time()
    clean = taught(copy.copy(start), late)
    step = (time.process_time() - began) / len(late)
    spoiled = taught(start, [(x, wrong.get(i, y)) for i, (x, y) in enumerate(late)])
    row = {"never seen": accuracy(never, test), "left in": accuracy(spoiled, test)}

    forgotten = reloaded(spoiled)
    began = time.process_time()
    for place in places:
        forgotten.forget({"id": late[place][0]["id"]})
    cost = (time.process_time() - began) / len(places) / step
    row |= {"forgotten": accuracy(forgotten, test), "steps a call": cost}
    for place in places:
        spoiled.correct(*late[place])
    return row | {"all right": accuracy(clean, test), "corrected": accuracy(spoiled, test)}


def trickle(make: Callable[[], Any], train: Examples, test: Examples) -> dict[str, float]:
    """One label in 50 is wrong, and is corrected 10 examples later."""
    rng = random.Random(1)
    labels = sorted({y for _, y in train})
    model = make()
    for i, (x, y) in enumerate(train):
        model.learn_one(x, y if i % 50 != 25 else rng.choice([z for z in labels if z != y]))
        if i % 50 == 35:
            model.correct(*train[i - 10])
    return {"clean": accuracy(taught(make(), train), test), "corrected": accuracy(model, test)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", nargs="+", default=list(LEARNERS), choices=LEARNERS)
    parser.add_argument("--corpora", nargs="+", default=["trec", "banking77"])
    parser.add_argument("--kinds", nargs="+", default=["scattered", "last", "shifted", "trickle"])
    parser.add_argument("--held-out", action="store_true", help="leave the test sets unread")
    args = parser.parse_args()
    for name in args.corpora:
        train, test = corpus(name, args.held_out)
        for learner in args.learners:
            if name == "banking77" and learner not in ("Classifier", "TableSVM"):
                continue  # It has no trees.
            for kind in args.kinds:
                make = LEARNERS[learner]
                row = (
                    trickle(make, train, test)
                    if kind == "trickle"
                    else burst(make, train, test, kind)
                )
                figures = ", ".join(f"{what} {value:.1f}" for what, value in row.items())
                print(f"{name}, {learner}, {kind}: {figures}", flush=True)


if __name__ == "__main__":
    main()
