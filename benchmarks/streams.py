"""The streams that judge the default model, with their parses and sentence vectors cached."""

from __future__ import annotations

import json
import os
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import online_tk as tk
from benchmarks import corpora
from benchmarks.corpora import Examples
from online_tk.trees.tree import fold

ENCODER = "Xenova/all-MiniLM-L6-v2"
MOST_TREES = 6000
TEXTS = {
    "TREC": "trec",
    "BANKING77": "banking77",
    "Sentiment": "sentiment",
    "Health news": "health-news",
}
TREES = ("Sentiment trees", "Glycans", "Python functions", "GUM", "INEX")


class Stream(NamedTuple):
    train: Examples
    test: Examples


def shuffled(examples: Examples) -> Examples:
    examples = list(examples)
    random.Random(0).shuffle(examples)
    return examples


def splits(name: str) -> tuple[str, ...]:
    return ("train",) if name == "Health news" else ("train", "test")


def sentiment(split: str) -> Examples:
    """The trees that are not neutral, in two classes, with their inner labels blanked."""
    trees = [x["tree"] for x, _ in tk.read(corpora.folder() / "sentiment" / f"{split}.txt.gz")]
    return [
        (fold(tree, lambda label, below: tk.Tree("X" if below else label, below)), mood)
        for tree in trees
        if (mood := {"0": "neg", "1": "neg", "3": "pos", "4": "pos"}.get(tree.label))
    ]


def raw_texts(name: str, split: str) -> Examples:
    folder = corpora.folder() / TEXTS[name]
    if name == "TREC":
        found = tk.read(folder / f"text-{split}.txt.gz", format="labelled", encoding="latin-1")
        return [(x["text"], y.partition(":")[0]) for x, y in found]
    if name == "Sentiment":
        return [(" ".join(tree.leaves()), y) for tree, y in sentiment(split)]
    if name == "BANKING77":
        found = tk.read(folder / f"{split}.csv.gz", label_from="category")
    else:
        found = tk.read(folder / "headlines.tsv.gz")
    return [(x["text"], y) for x, y in found]


def parsed_texts(name: str, split: str, cache: Path) -> Examples:
    path = cache / f"{TEXTS[name]}-{split}.jsonl"
    if not path.exists():
        parser = tk.trees.SpacyParser(os.environ.get("ONLINE_TK_SPACY_MODEL", "en_core_web_sm"))
        parsed = parser.transform_stream(raw_texts(name, split))
        records = [{"label": y, "text": x["text"], "tree": str(x["tree"])} for x, y in parsed]
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    records = map(json.loads, path.read_text().splitlines())
    return [({"text": r["text"], "tree": tk.Tree.parse(r["tree"])}, r["label"]) for r in records]


def load(name: str, cache: Path | None = None) -> Stream:
    """A stream and its test set. Text is parsed if there is a `cache` to keep the parses in."""
    if name in TEXTS:
        train, *test = (
            raw_texts(name, split) if cache is None else parsed_texts(name, split, cache)
            for split in splits(name)
        )
        return Stream(shuffled(train), test[0]) if test else Stream(train, [])
    if name == "Glycans":
        found = tk.read(corpora.folder() / "glycans" / "kingdoms.tsv.gz")
        glycans = shuffled([(x["tree"], y) for x, y in found])
        return Stream(glycans[:MOST_TREES], glycans[MOST_TREES : MOST_TREES + 2000])
    if name == "Python functions":
        return Stream(corpora.python_functions(values=False, text=False)[:MOST_TREES], [])
    read = {"Sentiment trees": sentiment, "GUM": corpora.gum, "INEX": corpora.inex}[name]
    return Stream(shuffled(read("train"))[:MOST_TREES], read("test"))


def cached_encoder(name: str, cache: Path, weights: str = "model") -> Callable[[str], Any]:
    """The encoder's vectors of a stream's texts, looked up by text."""
    vectors = {}
    for split in splits(name):
        texts = [text for text, _ in raw_texts(name, split)]
        kind = "minilm" if weights == "model" else weights
        path = cache / f"{TEXTS[name]}-{split}.{kind}.npy"
        if not path.exists():
            encoder = tk.kernels.SentenceEncoder(ENCODER, weights=f"onnx/{weights}.onnx")
            encoded = tk.kernels.SentenceVectors(encoder).transform_many(texts)
            np.save(path, np.array([x["vector"] for x in encoded], np.float32))
        vectors |= dict(zip(map(squeezed, texts), np.load(path), strict=True))
    return lambda text: vectors[squeezed(text)]


def squeezed(text: str) -> str:
    return "".join(filter(str.isascii, "".join(text.split())))
