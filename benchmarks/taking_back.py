"""How much of the harm of wrong labels is undone by taking them back.

500 of the last 2,000 examples get a wrong label, and are then forgotten or corrected, one call at a
time. The figures are test accuracies. TREC has its texts and their trees; BANKING77 is raw text.
"""

from __future__ import annotations

import copy
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import online_tk as tk
from benchmarks import corpora
from benchmarks.harness import Examples, header, remembered, row, size

LEARNERS: dict[str, Callable[[], Any]] = {
    "`Classifier()`": tk.Classifier,
    "`TableSVM()`": tk.TableSVM,
    "`OnlineSVM()`": tk.OnlineSVM,
    "`KernelPerceptron()`": tk.KernelPerceptron,
    "`PassiveAggressive()`": tk.PassiveAggressive,
}


def corpus(name: str) -> tuple[Examples, Examples]:
    """Shuffled training examples with ids, and a test set."""
    if name == "BANKING77":
        train, test = corpora.banking77(), corpora.banking77("test")
    else:
        train, test = (
            [({"tree": x["grct"], "text": x["quest"]}, y) for x, y in corpora.trec(split)]
            for split in ("train", "test")
        )
    train = [(x | {"id": id}, y) for id, (x, y) in enumerate(train)]
    random.Random(0).shuffle(train)
    return train, test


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
    """Random labels are "scattered" over the last 2,000, or are the "last" 500."""
    rng = random.Random(1)
    labels = sorted({y for _, y in train})
    n = size(2000, 20)
    early, late = train[:-n], train[-n:]
    places = rng.sample(range(n), n // 4) if kind == "scattered" else list(range(n - n // 4, n))
    wrong = {place: rng.choice([y for y in labels if y != late[place][1]]) for place in places}
    start = taught(make(), early)
    never = taught(copy.copy(start), [own for i, own in enumerate(late) if i not in wrong])
    began = time.process_time()
    clean = taught(copy.copy(start), late)
    step = (time.process_time() - began) / len(late)
    spoiled = taught(start, [(x, wrong.get(i, y)) for i, (x, y) in enumerate(late)])
    found = {"never seen": accuracy(never, test), "left in": accuracy(spoiled, test)}

    forgotten = reloaded(spoiled)
    began = time.process_time()
    for place in places:
        forgotten.forget({"id": late[place][0]["id"]})
    cost = (time.process_time() - began) / len(places) / step
    found["forgotten"] = accuracy(forgotten, test)
    for place in places:
        spoiled.correct(*late[place])
    found |= {"all right": accuracy(clean, test), "corrected": accuracy(spoiled, test)}
    return found | {"steps a call": cost}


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


def bursts() -> None:
    """A model is saved and loaded before its examples are forgotten."""
    cases = [(name, "TREC", "scattered") for name in LEARNERS]
    cases[1:1] = [("`Classifier()`", "BANKING77", kind) for kind in ("scattered", "last")]
    titles = "Never seen", "Left in", "Forgotten", "All right", "Corrected", "Steps a call"
    header("Model", "Wrong labels", *titles)
    for model, name, kind in cases:
        key = f"taking back, {model}, {name}, {kind}"
        found = remembered(key, burst, LEARNERS[model], *corpus(name), kind)
        row(model, f"{name}, {kind}", *found.values())


def trickles() -> None:
    header("One label in 50", "Never wrong", "Wrong, then corrected")
    for name in ("TREC", "BANKING77"):
        row(name, *remembered(f"trickle, {name}", trickle, tk.Classifier, *corpus(name)).values())


TABLES = [bursts, trickles]
