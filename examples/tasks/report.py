"""What the task examples share: their options, their measures and the table that they print."""

import argparse
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from parsing import parse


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
        parser.error("name the folder of corpora with --data or ONLINE_TK_DATA: see docs/tasks.md")
    args.data, args.dev = Path(args.data), args.dev or args.quick
    if args.spacy is None and args.quick:
        args.spacy = env("ONLINE_TK_SPACY_MODEL", "en_core_web_sm")
    elif args.spacy is None:
        args.spacy = env("ONLINE_TK_SPACY_VECTORS", "en_core_web_lg")
    args.parse = functools.partial(parse, model=args.spacy, cache=args.cache)
    return args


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


def table(title: str, measure: Callable, results: Mapping[str, Sequence]) -> None:
    """Print each model's score, and its gain over the first, with 95% bootstrap intervals.

    A model's result has a row of counts for each independent unit, such as a question or a
    document, and `measure` turns their sum into the score. All models share the 2,000 resamples.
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
    for name, values in zip(results, scores, strict=True):
        gain = "" if values is scores[0] else "  gain " + interval(values - scores[0], "+.1f")
        print(f"  {name:<{max(map(len, results))}}  {interval(values, '4.1f')}{gain}", flush=True)
