"""Pairs, spans, a table and several labels: the default models beside the simplest strong rivals.

It needs the extras spacy, encoder and sklearn. The last two tables need corpora that are fetched by
hand (docs/records.md), and are left out where those are absent.
"""

from __future__ import annotations

import csv
import functools
import gzip
import os
import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

import numpy as np

import online_tk as tk
from benchmarks import corpora, harness, rivals
from benchmarks.harness import Examples, Stream, header, percent_right, remembered, row
from online_tk.learners.ranking_metrics import RankingMetrics
from online_tk.trees.structures import STOP_WORDS

Measure = Callable[[list[Any], Examples], Any]


def opened(path: str) -> Any:
    opener: Any = gzip.open if path.endswith(".gz") else open
    return opener(corpora.folder() / path, "rt", encoding="utf-8", errors="replace", newline="")


def parser() -> Any:
    return tk.trees.SpacyParser(os.environ.get("ONLINE_TK_SPACY_MODEL", "en_core_web_sm"))


def ours(stream: Stream, measure: Measure, model: Any) -> Any:
    """One pass, and the figure on the test set. Examples are read in batches, which is quicker."""
    readings = model.reader.examples([x for x, _ in stream.train])
    for reading, (_, y) in zip(readings, stream.train, strict=True):
        model.learn_example(reading, y)
    return measure(model.predict_many([x for x, _ in stream.test]), stream.test)


def theirs(stream: Stream, measure: Measure, model: Any) -> Any:
    model.fit(*map(list, zip(*stream.train, strict=True)))
    return measure(list(model.predict([x for x, _ in stream.test])), stream.test)


def table(title: str, figure: Callable[..., Any], ways: dict[str, Any], *, raw: bool) -> None:
    """`figure` takes whether the tree kernel is in, and the model's arguments.

    Unless it makes a tree of `raw` text, only a model with a parser has a tree kernel to lose.
    """
    header(title, "Whole", "Less the tree kernel")
    for name, arguments in ways.items():
        measure = functools.partial(figure, **arguments)
        both = (True, False) if raw or "prepare" in arguments else (True,)
        cells = [remembered(f"{title}, {name}, {trees}", measure, trees) for trees in both]
        row(name, *[*cells, ""][:2])


def ways(*, parsed: bool) -> dict[str, dict[str, Any]]:
    found = {"Raw text": {}, "With the encoder": {"encoder": corpora.ENCODER}}
    if parsed:
        found["Parsed"] = {"prepare": parser()}
        found["Parsed, with the encoder"] = found["Parsed"] | found["With the encoder"]
    return found


def classifier(stream: Stream, measure: Measure, kind: Any = tk.Classifier, **layout: Any) -> Any:
    def figure(trees: bool, **arguments: Any) -> Any:
        model = kind(**layout, **arguments)
        return ours(stream, measure, model if trees else harness.without_trees(model))

    return figure


def on(view: Callable[[Any], Any], model: Any) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    return make_pipeline(FunctionTransformer(lambda xs: list(map(view, xs))), model)


def entailment() -> None:
    def part(name: str) -> Examples:
        rows = csv.DictReader(opened(f"sick/{name}.tsv.gz"), delimiter="\t", quoting=csv.QUOTE_NONE)
        return corpora.taken(
            ({"a": own["sentence_A"], "b": own["sentence_B"]}, own["entailment_judgment"])
            for own in rows
        )

    def difference(x: dict[str, str]) -> str:
        a, b = (rivals.words(x[side]) for side in "ab")
        marked = [f"a_{w}" if w not in b else "both" for w in a]
        return " ".join(marked + [f"b_{w}" if w not in a else "both" for w in b])

    stream = Stream(corpora.shuffled(part("train") + part("dev")), part("test"))
    table(
        "SICK, accuracy",
        classifier(stream, percent_right, pair=("a", "b")),
        ways(parsed=False),
        raw=True,
    )
    rival = theirs(stream, percent_right, on(difference, rivals.batch_svm(text=False)))
    row("Batch `LinearSVC` on the words that differ", rival, "")


def relations() -> None:
    def part(name: str) -> Iterator[tuple[Any, str]]:
        text = opened(f"semeval2010/{name}.TXT.gz").read()
        for marked, y in re.findall(r'^\d+\t"(.*)"\s*\n(\S+)', text, re.MULTILINE):
            pieces = re.split("</?e[12]>", marked)
            ends = list(accumulate(map(len, pieces)))
            yield {"text": "".join(pieces), "spans": [ends[:2], ends[2:4]]}, y

    def macro_f1(said: list[str], test: Examples) -> float:
        """The task's rule: a hit needs the right direction too, and Other is no class."""
        pairs = [(own, y) for own, (_, y) in zip(said, test, strict=True)]
        scores = []
        for name in {y.partition("(")[0] for _, y in test} - {"Other"}:
            hits = sum(own == y and y.startswith(name) for own, y in pairs)
            scores.append(2 * hits / sum(y.startswith(name) for pair in pairs for y in pair))
        return 100 * float(np.mean(scores))

    def stretch(x: dict[str, Any]) -> str:
        text, ((a, b), (c, d)) = x["text"], x["spans"]
        return f"e1_{text[a:b]} E1{text[b:c]}E2 e2_{text[c:d]}"

    train, test = (corpora.taken(part(name)) for name in ("TRAIN_FILE", "TEST_FILE_FULL"))
    stream = Stream(corpora.shuffled(train), test)
    table(
        "SemEval-2010, macro F1",
        classifier(stream, macro_f1, spans="spans"),
        ways(parsed=True),
        raw=False,
    )
    rival = theirs(stream, macro_f1, on(stretch, rivals.batch_svm()))
    row("Batch `LinearSVC` on the spans and what is between", rival, "")


def answers() -> None:
    def part(name: str) -> Iterator[tuple[list[Any], list[bool]]]:
        """The questions that have both right and wrong answers, as raw text."""
        for block in opened(f"trecqa/{name}.xml.gz").read().split("<QApairs")[1:]:
            found = re.findall(r"<(question|positive|negative)>\n(.*?)\n", block)
            (_, asked), *rest = [(kind, words.replace("\t", " ")) for kind, words in found]
            rest.sort(key=lambda own: own[1])  # The file lists the right answers first.
            if len({kind for kind, _ in rest}) > 1:
                group = [{"question": asked, "answer": answer} for _, answer in rest]
                yield group, [kind == "positive" for kind, _ in rest]

    train, test = (list(part(name))[: harness.size(None, 2)] for name in ("TRAIN", "TEST"))

    def figure(trees: bool, **arguments: Any) -> float:
        ranker = tk.Ranker(pair=("question", "answer"), **arguments)
        ranker = ranker if trees else harness.without_trees(ranker)
        for group, right in train:
            ranker.learn_one(group, right)
        return 100 * ranker.evaluate(test)["map"]

    def untrained(score: Callable[[list[Any]], Any]) -> float:
        metrics = RankingMetrics()
        for group, right in test:
            metrics.update(right, score(group))
        return 100 * metrics.get()["map"]

    def overlaps(group: list[Any]) -> list[float]:
        asked = set(filter(str.isalnum, rivals.words(group[0]["question"]))) - STOP_WORDS
        return [len(asked.intersection(rivals.words(x["answer"]))) for x in group]

    def cosines(group: list[Any]) -> list[float]:
        vectors = encoder.encode([group[0]["question"], *(x["answer"] for x in group)])
        return (vectors[1:] @ vectors[0] / np.linalg.norm(vectors[1:], axis=1)).tolist()

    encoder = tk.kernels.SentenceEncoder(corpora.ENCODER)
    table("TrecQA, MAP", figure, ways(parsed=False), raw=True)
    row("Shared words, less stop words", untrained(overlaps), "")
    row("The encoder's cosine", untrained(cosines), "")


def columns() -> None:
    """The age rating of a film or a series. A fifth of the rows, at random, are the test set."""
    import pandas as pd
    from sklearn.compose import ColumnTransformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
    from sklearn.svm import LinearSVC

    texts = ["title", "director", "cast", "country", "duration", "listed_in", "description"]
    fields = ["type", "release_year", *texts]
    rows = csv.DictReader(opened("netflix/netflix_titles.csv"))
    rated = [(own, own["rating"]) for own in rows if own["rating"] and "min" not in own["rating"]]
    rated = corpora.taken(corpora.shuffled(rated))
    stream = Stream(rated[: -(len(rated) // 5)], rated[-(len(rated) // 5) :])
    table(
        "Netflix, accuracy",
        classifier(stream, percent_right, fields=fields),
        {"Raw text": {}},
        raw=False,
    )
    parts = [(own, TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)), own) for own in texts]
    parts.append(("type", OneHotEncoder(handle_unknown="ignore"), ["type"]))
    parts.append(("year", StandardScaler(), ["release_year"]))
    svm = GridSearchCV(LinearSVC(random_state=0), {"C": [0.1, 0.3, 1]}, cv=3)
    model = make_pipeline(FunctionTransformer(pd.DataFrame), ColumnTransformer(parts), svm)
    row("Batch `ColumnTransformer` and `LinearSVC`", theirs(stream, percent_right, model), "")


def labels() -> None:
    """The 28 emotions of a comment. The rival's C did best on the development set."""
    from sklearn.metrics import f1_score

    names = list(map(str, range(28)))

    def part(name: str) -> Examples:
        rows = csv.reader(opened(f"goemotions/{name}.tsv"), delimiter="\t", quoting=csv.QUOTE_NONE)
        return corpora.taken((text, found.split(",")) for text, found, _ in rows)

    def f1(said: list[dict[str, bool]], test: Examples) -> str:
        true = [[name in y for name in names] for _, y in test]
        given = [[own.get(name, False) for name in names] for own in said]
        both = [f1_score(true, given, average=way, zero_division=0) for way in ("micro", "macro")]
        return " / ".join(f"{100 * value:.1f}" for value in both)

    def rival() -> str:
        model = rivals.batch_svm(class_weight="balanced", C=0.1)
        train = model[0].fit_transform([x for x, _ in stream.train])
        test = model[0].transform([x for x, _ in stream.test])
        seen = sorted({name for _, y in stream.train for name in y})
        said = [model[1].fit(train, [n in y for _, y in stream.train]).predict(test) for n in seen]
        return f1([dict(zip(seen, own, strict=True)) for own in np.transpose(said)], stream.test)

    stream = Stream(corpora.shuffled(part("train"))[:15_000], part("test"))
    figure = classifier(stream, f1, tk.MultiLabelClassifier)
    table("GoEmotions, micro / macro F1", figure, ways(parsed=False), raw=False)
    row("Batch `LinearSVC`, balanced", remembered("GoEmotions, rival", rival), "")


def _has(name: str) -> bool:
    return os.path.isdir(os.path.join(os.environ.get("ONLINE_TK_DATA", ""), name))


TABLES = [entailment, relations, answers]
TABLES += [own for own, name in [(columns, "netflix"), (labels, "goemotions")] if _has(name)]
