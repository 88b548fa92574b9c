"""What every benchmark shares: its options, a pass over a stream, timings, and tables."""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")
Examples = list[tuple[Any, Any]]
BINS = 10
BATCH = 500

options = argparse.Namespace(tiny=False, results=None, cache=Path(".cache"))


class Stream(NamedTuple):
    train: Examples
    test: Examples  # Empty where a corpus has no test set.


def size(full: T, tiny: T) -> T:
    """A count or a length of time, which is smaller with --tiny."""
    return tiny if options.tiny else full


def remembered(name: str, measure: Callable[..., Any], *arguments: Any) -> Any:
    """`measure(*arguments)`, unless --results has it. So a long run can be taken up again."""
    if options.results is None or options.tiny:
        return measure(*arguments)

    def known() -> dict[str, Any]:
        return json.loads(options.results.read_text()) if options.results.exists() else {}

    if name not in known():
        result = measure(*arguments)
        options.results.write_text(json.dumps(known() | {name: result}, indent=1))
    return known()[name]


# Accuracy.


def answers(model: Any, examples: Iterable[tuple[Any, Any]]) -> list[Any]:
    """Predict each example, and then learn it."""
    said = []
    for x, y in examples:
        said.append(model.predict_one(x))
        model.learn_one(x, y)
    return said


def percent_right(said: Sequence[Any], examples: Examples) -> float:
    return 100 * float(np.mean([label == y for label, (_, y) in zip(said, examples, strict=True)]))


def stream_accuracy(model: Any, examples: Examples) -> float:
    return percent_right(answers(model, examples), examples)


def held_out_accuracy(model: Any, examples: Examples) -> float:
    return percent_right([model.predict_one(x) for x, _ in read_ahead(model, examples)], examples)


def read_ahead(model: Any, examples: Examples) -> Iterator[tuple[Any, Any]]:
    """An encoder is quicker on a batch, and a model remembers the vectors that it has made."""
    for start in range(0, len(examples), BATCH):
        batch = examples[start : start + BATCH]
        if getattr(model, "encoder", None) is not None:
            model.reader.examples([x for x, _ in batch])
        yield from batch


def one_pass(model: Any, stream: Stream) -> dict[str, float]:
    """The accuracy on the `stream`, and afterwards on the `test` set.

    A model with probabilities also gets its `calibration` error on the stream.
    """
    if hasattr(model, "predict_proba_one"):
        right, confidence = [], []
        for x, y in read_ahead(model, stream.train):
            odds = model.predict_proba_one(x)
            right.append(max(odds, key=odds.get, default=None) == y)
            confidence.append(max(odds.values(), default=0.0))
            model.learn_one(x, y)
        found = {
            "stream": 100 * float(np.mean(right)),
            "calibration": calibration_error(np.array(confidence), np.array(right)),
        }
    else:
        found = {"stream": stream_accuracy(model, stream.train)}
    return found | ({"test": held_out_accuracy(model, stream.test)} if stream.test else {})


def both(figures: Mapping[str, float]) -> str:
    """A cell with "stream / test", or whichever there is."""
    stream = f"{figures['stream']:.1f}" if "stream" in figures else "–"
    return f"{stream} / {figures['test']:.1f}" if "test" in figures else stream


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The gap between confidence and accuracy in ten bins of equal width, weighted by size."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def without_trees(model: T) -> T:
    """A new `Classifier` or the like, for whose tree kernel every tree is too large."""
    model.start_anew(model.recipe | {"max_nodes": 1})
    return model


# Time.


def interleaved(
    runs: Mapping[str, Callable[[], object]],
    rounds: int = 5,
    clock: Callable[[], float] = time.process_time,
    warm_up: bool = True,
) -> dict[str, np.ndarray]:
    """The seconds that each run took in each round. A first round warms up and is not counted.

    The runs take turns, so that a busy moment slows both sides of a ratio alike.
    """
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(size(rounds, 1) + warm_up):
        for name, run in runs.items():
            start = clock()
            run()
            seconds[name].append(clock() - start)
    return {name: np.array(times[warm_up:]) for name, times in seconds.items()}


def ratio(slow: np.ndarray, fast: np.ndarray) -> str:
    """The median of the rounds' ratios, with the least and the greatest."""
    ratios = slow / fast
    digits = 2 if np.median(ratios) < 3 else 1 if np.median(ratios) < 30 else 0
    low, middle, high = (f"{r:.{digits}f}" for r in np.percentile(ratios, [0, 50, 100]))
    return f"{middle}× ({low}–{high})"


def duration(seconds: float | np.ndarray) -> str:
    """The median, to three figures."""
    value = float(np.median(seconds))
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{float(f'{value * scale:.3g}'):g} {unit}"


# Tables.


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells: object) -> None:
    """A float gets one decimal place, and a whole number its commas."""

    def shown(cell: object) -> str:
        if isinstance(cell, float):
            return f"{cell:.1f}"
        return f"{cell:,}" if isinstance(cell, int) else str(cell)

    print("|", " | ".join(map(shown, cells)), "|", flush=True)
