"""What the task examples share: their options, their measures and the table that they print."""

import argparse
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from parsing import parse

from online_tk.kernels import LSA, WordVectors


def options(description: str) -> argparse.Namespace:
    """Read the command line. The result's `parse` turns texts into sentences."""
    env = os.environ.get
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", default=env("ONLINE_TK_DATA"), help="the folder of corpora")
    parser.add_argument("--dev", action="store_true", help="score development data, not the test")
    parser.add_argument("--quick", action="store_true", help="a small part of --dev, in seconds")
    parser.add_argument("--spacy", help="the name or path of a spaCy model")
    cache = Path(env("XDG_CACHE_HOME") or Path.home() / ".cache") / "online_tk"
    parser.add_argument("--cache", type=Path, default=cache, help="where parses are kept")
    args = parser.parse_args()
    if not args.data or not Path(args.data).is_dir():
        parser.error(
            "name the corpora's folder with --data or ONLINE_TK_DATA: see docs/accuracy.md"
        )
    args.data, args.dev = Path(args.data), args.dev or args.quick
    if args.spacy is None and args.quick:
        args.spacy = env("ONLINE_TK_SPACY_MODEL", "en_core_web_sm")
    elif args.spacy is None:
        args.spacy = env("ONLINE_TK_SPACY_VECTORS", "en_core_web_lg")
    args.parse = functools.partial(parse, model=args.spacy, cache=args.cache)
    return args


def word_vectors(args: argparse.Namespace, corpus: list) -> LSA | WordVectors:
    """The spaCy model's vectors, centred on a corpus. The small model of --quick has none."""
    return LSA(corpus, dimensions=20) if args.quick else WordVectors(args.spacy, center=corpus)


def folds(units: Sequence, count: int) -> list[tuple[list, list]]:
    """The units to learn from and those to test on, for each fold. They take turns in order."""
    return [
        ([unit for i, unit in enumerate(units) if i % count != fold], list(units[fold::count]))
        for fold in range(count)
    ]


def pooled(results: Sequence[Mapping[str, list]]) -> dict[str, list]:
    """Each model's rows from all the folds."""
    return {name: [row for result in results for row in result[name]] for name in results[0]}


def ratio(sums: np.ndarray) -> float:
    """The measure for rows of (score, count): accuracy, or a mean."""
    return sums[0] / max(sums[1], 1)


def f1(sums: np.ndarray) -> float:
    """The measure for rows of (right, predicted, true). With such a triple a class, it is macro."""
    right, predicted, true = sums.reshape(-1, 3).T
    return np.mean(2 * right / np.maximum(predicted + true, 1))


def matches(predicted: set, true: set) -> tuple[int, int, int]:
    """A row for `f1`."""
    return len(predicted & true), len(predicted), len(true)


def table(title: str, measure: Callable, results: Mapping[str, Sequence], rivals: int = 1) -> None:
    """Print each model's score, and its gain over each of the first `rivals`, with 95% intervals.

    A model's result has a row of counts for each independent unit, such as a question or a
    document, and `measure` turns their sum into the score. All models share the 2,000
    bootstrap resamples, so the gains are paired.
    """
    counts = [np.array(rows, float).reshape(len(rows), -1) for rows in results.values()]
    n = len(counts[0])
    times = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), 2000)
    times = np.vstack([np.ones(n), times])  # The first row is the sample itself.
    scores = [100 * np.array([measure(sums) for sums in times @ rows]) for rows in counts]

    def interval(values: np.ndarray, form: str) -> str:
        low, high = np.percentile(values[1:], [2.5, 97.5])
        return f"{values[0]:{form}} [{low:{form}}, {high:{form}}]"

    print(f"\n{title} (n = {n:,})")
    width = max(map(len, results))
    for place, (name, values) in enumerate(zip(results, scores, strict=True)):
        gains = [f"  gain {interval(values - rival, '+.1f')}" for rival in scores[:place][:rivals]]
        print(f"  {name:<{width}}  {interval(values, '4.1f')}{''.join(gains)}", flush=True)
