"""Readers for the public corpora of the task examples. docs/accuracy.md credits them."""

import gzip
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from parsing import Sentence

import online_tk as tk

Parser = Callable[[list[str]], list[Sentence]]
Span = tuple[int, int]


def _text(path: Path) -> str:
    """A file's text, from `path` or from the same with `.gz`."""
    packed = path.with_name(path.name + ".gz")
    raw = path.read_bytes() if path.exists() else gzip.decompress(packed.read_bytes())
    return raw.decode("utf-8-sig").replace("\r\n", "\n")


def _conllu(path: Path) -> Iterator[tuple[str, Sentence, list[list[str]]]]:
    """Each sentence with its comments and its words' columns."""
    for block in _text(path).strip("\n").split("\n\n"):
        lines = block.split("\n")
        rows = [line.split("\t") for line in lines if re.match(r"\d+\t", line)]
        words, lemmas, tags, heads, relations = ([row[i] for row in rows] for i in (1, 2, 4, 6, 7))
        lemmas = [lemma.lower() for lemma in lemmas]
        sentence = Sentence(words, lemmas, tags, [*map(int, heads)], relations)
        yield "\n".join(line for line in lines if line.startswith("#")), sentence, rows


class Relation(NamedTuple):
    sentence: Sentence
    first: Span
    second: Span
    label: str


def semeval(data: Path, name: str, parse: Parser, limit: int | None = None) -> list[Relation]:
    """The examples of TRAIN_FILE or TEST_FILE_FULL of SemEval-2010 Task 8."""
    text = _text(data / "semeval2010" / f"{name}.TXT")
    records = re.findall(r'^\d+\t"(.*)"\s*\n(\S+)', text, re.M)[:limit]
    pieces = [re.split("</?e[12]>", marked) for marked, _ in records]
    relations = []
    for (_, label), parts, sentence in zip(
        records, pieces, parse([" ".join(parts) for parts in pieces]), strict=True
    ):
        # Spaces stand where the marks did, so each mark falls between two words.
        cuts, word = [], 0
        for part in parts[:4]:
            letters = len("".join(part.split()))
            while letters > 0:
                letters -= len(sentence.words[word])
                word += 1
            cuts.append(word)
        relations.append(Relation(sentence, (cuts[0], cuts[1]), (cuts[2], cuts[3]), label))
    return relations


class Entailment(NamedTuple):
    text: Sentence
    hypothesis: Sentence
    holds: bool
    application: str  # Where the pair comes from, such as "QA" or "SUM".


def rte(data: Path, name: str, parse: Parser, limit: int | None = None) -> list[Entailment]:
    """The pairs of one file, such as rte2_dev."""
    pairs = ElementTree.fromstring(_text(data / "rte" / f"{name}.xml")).findall("pair")[:limit]
    parsed = parse([pair.findtext(side) for pair in pairs for side in "th"])
    labels = [pair.get("entailment", pair.get("value")) in ("YES", "TRUE") for pair in pairs]
    applications = [pair.get("task") for pair in pairs]
    return [*map(Entailment, parsed[::2], parsed[1::2], labels, applications)]


class Propositions(NamedTuple):
    sentence: Sentence
    roles: dict[int, dict[int, str]]  # By the positions of the predicate and the argument's head.


def propositions(data: Path, part: str) -> list[Propositions]:
    """The sentences of the dev or test part of Universal Propositions that have a predicate."""
    found = []
    for _, sentence, rows in _conllu(data / "up-ewt" / f"en_ewt-up-{part}.conllu"):
        predicates = [i for i, row in enumerate(rows) if row[10] not in ("_", "")]
        roles = {
            predicate: {i: row[k] for i, row in enumerate(rows) if row[k] not in ("_", "V", "C-V")}
            for k, predicate in enumerate(predicates, 11)
        }
        if roles:
            found.append(Propositions(sentence, roles))
    return found


class Mention(NamedTuple):
    sentence: int
    span: Span
    head: int
    entity: str  # The same for all the mentions of a chain.
    kind: str


class Document(NamedTuple):
    sentences: list[Sentence]
    trees: list[tk.Tree]
    mentions: list[Mention]  # In the order of their heads.


def gum(data: Path, part: str) -> list[Document]:
    """The documents of train, dev or test, with their constituency trees and their mentions."""
    path = data / "gum" / f"{part}.ptb"
    trees = (x["tree"] for x, _ in tk.read(path if path.exists() else f"{path}.gz"))
    documents: list[Document] = []
    for (comments, sentence, rows), tree in zip(
        _conllu(path.with_suffix(".conllu")), trees, strict=True
    ):
        if "# newdoc" in comments:
            documents.append(Document([], [], []))
        documents[-1].mentions.extend(_mentions(len(documents[-1].sentences), sentence, rows))
        documents[-1].sentences.append(sentence)
        documents[-1].trees.append(tree)
    return documents


def _mentions(number: int, sentence: Sentence, rows: list[list[str]]) -> list[Mention]:
    """Read `Entity=(3-person-...` where a mention opens, and `3)` where it closes."""
    opened, mentions = defaultdict(list), []
    for i, row in enumerate(rows):
        marks = "".join(re.findall(r"(?:^|\|)Entity=([^|]*)", row[9]))
        for opens, entity, kind, closes in re.findall(r"(\(?)(\d+)(?:-(\w+)[^()]*)?(\)?)", marks):
            if opens:
                opened[entity].append((i, kind))
            if closes and opened[entity]:
                start, kind = opened[entity].pop()
                outward = [w for w in range(start, i + 1) if not start < sentence.heads[w] <= i + 1]
                head = next((w for w in outward if sentence.relations[w] != "punct"), outward[0])
                mentions.append(Mention(number, (start, i + 1), head, entity, kind))
    return sorted(mentions, key=lambda mention: (mention.head, mention.span[0] - mention.span[1]))
