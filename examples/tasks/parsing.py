"""Parsing raw text with spaCy, once: the parses are kept in a cache folder."""

import gzip
import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import online_tk as tk


class Sentence(NamedTuple):
    """Parallel lists, one entry a word. Heads count from 1, and 0 is the root."""

    words: list[str]
    lemmas: list[str]
    tags: list[str]
    heads: list[int]
    relations: list[str]

    def view(self, name: str, punctuation: bool = True) -> tuple[tk.Tree, list[int | None]]:
        """A dependency view, such as "grct", and the node of each word in it."""
        parse = tk.trees.DependencyParse(
            self.words,
            heads=self.heads,
            relations=self.relations,
            lemmas=self.lemmas,
            tags=self.tags,
        )
        tree = getattr(tk.trees, name)(parse, punctuation=punctuation)
        return tree, parse.word_nodes(name, punctuation=punctuation)

    def ancestors(self, word: int) -> list[int]:
        """The positions of a word, its head, that word's head, and so on to the root."""
        chain = [word]
        while self.heads[chain[-1]]:
            chain.append(self.heads[chain[-1]] - 1)
        return chain

    def path(self, first: int, second: int) -> tuple[list[int], list[int]]:
        """The words from each of two up to their common ancestor, which ends both lists."""
        up, down = self.ancestors(first), self.ancestors(second)
        while len(up) > 1 and len(down) > 1 and up[-2] == down[-2]:
            del up[-1], down[-1]
        return up, down


def parse(texts: list[str], model: str, cache: Path) -> list[Sentence]:
    """Parse each text as one sentence."""
    texts = [" ".join(text.split()) for text in texts]
    digest = hashlib.sha256(json.dumps([model, texts]).encode()).hexdigest()[:16]
    path = cache / f"sentences-{digest}.json.gz"
    if not path.exists():
        rows = json.dumps(list(_run_spacy(texts, model)))
        cache.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(gzip.compress(rows.encode()))
        path.with_suffix(".part").replace(path)
    return [Sentence(*row) for row in json.loads(gzip.decompress(path.read_bytes()))]


def _run_spacy(texts: list[str], model: str):
    import spacy

    nlp = spacy.load(model)

    def unsplit(text):
        doc = nlp.make_doc(text)
        for token in doc[1:]:
            token.is_sent_start = False
        return doc

    for doc in nlp.pipe(map(unsplit, texts), batch_size=128):
        yield Sentence(
            [token.text for token in doc],
            [token.lemma_.lower() for token in doc],
            [token.tag_ for token in doc],
            [0 if token.head == token else token.head.i + 1 for token in doc],
            [token.dep_.lower() for token in doc],
        )
