"""The public corpora in `ONLINE_TK_DATA`, as lists of (x, y), and the streams made of them."""

from __future__ import annotations

import functools
import itertools
import json
import os
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import online_tk as tk
from benchmarks import harness
from benchmarks.harness import Examples, Stream

ENCODER = "Xenova/all-MiniLM-L6-v2"
TINY = 60
MOST_TREES = 6000


def folder() -> Path:
    path = os.environ.get("ONLINE_TK_DATA")
    if not path or not Path(path).is_dir():
        raise SystemExit("Set ONLINE_TK_DATA to the folder of public corpora (docs/accuracy.md).")
    return Path(path)


def taken(examples: Iterable[Any]) -> list[Any]:
    """All of them, or with --tiny the first few."""
    return list(itertools.islice(examples, harness.size(None, TINY)))


def read(path: str, **options: Any) -> Examples:
    return taken(tk.read(folder() / path, **options))


def shuffled(examples: Iterable[Any], seed: int = 0) -> list[Any]:
    examples = list(examples)
    random.Random(seed).shuffle(examples)
    return examples


def parsed(examples: Examples, name: str) -> Examples:
    """The examples with a `tree` beside each `text`, from spaCy. They are kept in --cache."""
    path = harness.options.cache / f"{name}-{len(examples)}.json"
    if not path.exists():
        parser = tk.trees.SpacyParser(os.environ.get("ONLINE_TK_SPACY_MODEL", "en_core_web_sm"))
        trees = [str(x["tree"]) for x, _ in parser.transform_stream(examples)]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(trees))
    trees = map(tk.Tree.parse, json.loads(path.read_text()))
    return [(x | {"tree": tree}, y) for (x, y), tree in zip(examples, trees, strict=True)]


# Texts: x is a dict with the field "text".


def trec_text(split: str = "train", fine: bool = False) -> Examples:
    """Questions in six classes, or in fifty `fine` ones."""
    found = read(f"trec/text-{split}.txt.gz", format="labelled", encoding="latin-1")
    return [(x, y if fine else y.partition(":")[0]) for x, y in found]


def banking77(split: str = "train") -> Examples:
    """Customers' questions in 77 intents, sorted by class."""
    examples = list(tk.read(folder() / "banking77" / f"{split}.csv.gz", label_from="category"))
    return examples[:: harness.size(1, len(examples) // TINY)]


def sentiment(split: str = "train") -> Examples:
    return [({"text": " ".join(tree.leaves())}, y) for tree, y in sentiment_trees(split)]


def health_news() -> Examples:
    """Headlines in time order, labelled by outlet."""
    return [({"text": x["text"]}, y) for x, y in read("health-news/headlines.tsv.gz")]


# Trees: x is a tree, except in `trec`.


def trec(split: str = "train") -> Examples:
    """The questions with KeLP's parses: x has the fields grct, lct, loct, bow and quest."""
    folder()
    return taken(tk.datasets.TREC(split))


def trec_view(view: str = "grct", split: str = "train") -> Examples:
    return [(x[view], y) for x, y in trec(split)]


def trees(path: str, **options: Any) -> Examples:
    return [(x["tree"], y) for x, y in read(path, **options)]


def sentiment_trees(split: str = "train") -> Examples:
    """The film reviews that are not neutral, in two classes, with their inner labels blanked."""
    moods = {"0": "neg", "1": "neg", "3": "pos", "4": "pos"}

    def blanked(tree: tk.Tree) -> tk.Tree:
        return tree if tree.is_leaf else tk.Tree("X", [blanked(own) for own in tree.children])

    found = trees(f"sentiment/{split}.txt.gz")
    return [(blanked(tree), moods[tree.label]) for tree, _ in found if tree.label in moods]


def gum(split: str = "train") -> Examples:
    """Sentences in the GRCT view, labelled with their sentence type."""
    return trees(f"gum/{split}.conllu.gz", label_from="s_type")


def inex(split: str = "train") -> Examples:
    """The structure of XML documents, in 11 classes."""
    return trees(f"inex/2005-{split}.tsv.gz")


def python_functions() -> Examples:
    """The functions of eight packages of the standard library, shuffled, labelled by package."""
    packages = harness.size({}, {"packages": ("json", "html")})
    return [(x["tree"], y) for x, y in taken(tk.datasets.PythonFunctions(**packages))]


# Streams.

TEXTS = {
    "TREC": trec_text,
    "TREC, 50 classes": functools.partial(trec_text, fine=True),
    "BANKING77": banking77,
    "Sentiment": sentiment,
    "Health news": None,
}
TREES = {
    "Sentiment trees": sentiment_trees,
    "Glycans": None,
    "Python functions": None,
    "GUM": gum,
    "INEX": inex,
}


def stream(name: str, parse: bool = False) -> Stream:
    """One of `TEXTS` or `TREES`. It is shuffled, unless it has an order in time."""
    if name == "Health news":
        found = Stream(health_news(), [])
    elif name == "Python functions":
        found = Stream(python_functions(), [])
    elif name == "Glycans":
        glycans = shuffled(trees("glycans/kingdoms.tsv.gz"))
        cut = harness.size(MOST_TREES, TINY // 2)
        found = Stream(glycans[:cut], glycans[cut : cut + 2000])
    else:
        load = (TEXTS | TREES)[name]
        most = MOST_TREES if name in TREES else None
        found = Stream(shuffled(load("train"))[:most], load("test"))
    corpus = name.partition(",")[0]
    return Stream(*(part and parsed(part, corpus) for part in found)) if parse else found
