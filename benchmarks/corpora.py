"""The public corpora that the benchmarks use, as lists of (x, y), from `ONLINE_TK_DATA`."""

from __future__ import annotations

import functools
import os
import random
from pathlib import Path
from typing import Any

import online_tk as tk
from online_tk.datasets.functions import PACKAGES, sources_of
from online_tk.trees.sources.documents import functions_of, tree_of

Examples = list[tuple[Any, Any]]


def folder() -> Path:
    path = os.environ.get("ONLINE_TK_DATA")
    if not path or not Path(path).is_dir():
        raise SystemExit("Set ONLINE_TK_DATA to the folder of public corpora (streams/README.md).")
    return Path(path)


@functools.cache
def trec(split: str = "train") -> Examples:
    """TREC questions in six classes; x has the fields grct, lct, loct, bow and quest."""
    folder()
    return list(tk.datasets.TREC(split))


def trec_view(view: str = "grct", split: str = "train") -> Examples:
    return [(x[view], y) for x, y in trec(split)]


def trec_constituency(split: str = "train", fine: bool = False) -> Examples:
    examples = tk.read(folder() / "trec" / f"constituency-{split}.tsv.gz")
    return [(x["tree"], y if fine else y.partition(":")[0]) for x, y in examples]


@functools.cache
def banking77(split: str = "train") -> Examples:
    """Customers' questions in 77 intents, as raw text in the field text."""
    return list(tk.read(folder() / "banking77" / f"{split}.csv.gz", label_from="category"))


def gum(split: str = "train") -> Examples:
    """GUM sentences as GRCT trees, labelled with their sentence type."""
    examples = tk.read(folder() / "gum" / f"{split}.conllu.gz", label_from="s_type")
    return [(x["tree"], y) for x, y in examples]


def gum_constituency(split: str = "train") -> Examples:
    trees = [x["tree"] for x, _ in tk.read(folder() / "gum" / f"{split}.ptb.gz")]
    return list(zip(trees, [y for _, y in gum(split)], strict=True))


def inex(split: str = "train") -> Examples:
    return [(x["tree"], y) for x, y in tk.read(folder() / "inex" / f"2005-{split}.tsv.gz")]


def python_files(**options: bool) -> Examples:
    """The files of eight standard-library packages, shuffled. Options: `DocumentParser`."""
    parser = tk.trees.DocumentParser("python", **options)
    examples = [
        (tree_of(parser, path.read_bytes()), package)
        for package in PACKAGES
        for path in sources_of(package)
    ]
    random.Random(0).shuffle(examples)
    return examples


def python_functions(**options: bool) -> Examples:
    """The functions of the same files, shuffled."""
    parser = tk.trees.DocumentParser("python", **options)
    examples = [
        (function.tree, package)
        for package in PACKAGES
        for path in sources_of(package)
        for function in functions_of(parser, path.read_bytes())
    ]
    random.Random(0).shuffle(examples)
    return examples
