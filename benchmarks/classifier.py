"""The default model's accuracy on texts and trees, beside the linear rivals.

It needs the extras spacy, encoder and sklearn. Vowpal Wabbit is left out unless the package
vowpalwabbit is installed. Health news, which is long, is neither parsed nor encoded.
"""

from __future__ import annotations

import argparse
import functools
from collections.abc import Callable, Iterable
from typing import Any

import online_tk as tk
from benchmarks import corpora, harness
from benchmarks.harness import Stream, both, header, one_pass, remembered, row
from benchmarks.rivals import RIVALS

DEFAULT = "`Classifier()`"
Measure = Callable[[Stream], dict[str, float]]


def of(make: Callable[[], Any]) -> Measure:
    return lambda stream: one_pass(make(), stream)


COMMON = RIVALS | {"`TableSVM()`": of(tk.TableSVM), DEFAULT: of(tk.Classifier)}
NO_TREES = of(lambda: harness.without_trees(tk.Classifier()))
PARSED = {"Parsed": of(tk.Classifier), "Parsed, less the tree kernel": NO_TREES}
ENCODED = {"With the encoder": of(lambda: tk.Classifier(encoder=corpora.ENCODER))}


def table(title: str, streams: Iterable[str], models: dict[str, Measure]) -> None:
    names = [name for name in streams if name in (harness.options.streams or streams)]
    load = functools.cache(corpora.stream)

    def figures(model: str, name: str) -> dict[str, float]:
        if name == "Health news" and model in PARSED | ENCODED:
            return {}
        return remembered(f"{name}, {model}", lambda: models[model](load(name, model in PARSED)))

    header(title, *names)
    found = {}
    for model in models:
        found[model] = [figures(model, name) for name in names]
        row(model, *map(both, found[model]))
    row(f"Calibration error of {DEFAULT}", *(f"{own['calibration']:.3f}" for own in found[DEFAULT]))


def texts() -> None:
    table("Text", corpora.TEXTS, COMMON | PARSED | ENCODED)


def trees() -> None:
    table("Trees", corpora.TREES, COMMON | {"Less the tree kernel": NO_TREES})


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--streams", nargs="+", choices=corpora.TEXTS | corpora.TREES)


TABLES = [texts, trees]
