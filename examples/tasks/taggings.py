"""Reranking on GUM's entities: which of a simple tagger's ten best taggings is right?

An averaged perceptron tags the innermost mentions with ten kinds of entity. A Ranker orders its
taggings by the tagger's score plus SPTK, and learns from the lists of taggers that have not seen
those documents. It is tested on 491 sentences. The gain probably comes from word similarity more
than from shape: on development data SST, which matches words exactly, gained next to nothing.
"""

import random

import corpora
import numpy as np
import report
from tagger import Tagger

import online_tk as tk
from online_tk.kernels import SPTK, Linear
from online_tk.trees import structures

FOLDS = 3


def entities(documents):
    """Each sentence with its mentions that hold no other, as (start, stop, kind)."""
    for document in documents:
        for number, sentence in enumerate(document.sentences):
            kinds = {m.span: m.kind for m in document.mentions if m.sentence == number}
            spans, taken = set(), set()
            for start, stop in sorted(kinds, key=lambda span: span[1] - span[0]):
                if taken.isdisjoint(range(start, stop)):
                    spans.add((start, stop, kinds[start, stop]))
                    taken.update(range(start, stop))
            yield sentence, spans


def hypotheses(tagger, sentence, truth):
    """The tagger's best taggings as examples, and how each matches the truth."""
    best = tagger.n_best(sentence, 10)
    words = sentence.view("lpst")[0].leaves()
    examples = []
    for score, spans in best:
        # The words outside every span would only make the root costly to compare.
        nodes = [
            node for node in structures.labelled_spans(words, spans).children if not node.is_leaf
        ]
        examples.append({"tree": tk.Tree("ROOT", nodes), "score": [(score - best[0][0]) / 10]})
    return examples, [report.matches(spans, truth) for _, spans in best]


def lists(taught, documents):
    """The lists for some documents, from a tagger that has learned from other ones."""
    kinds = sorted({mention.kind for document in taught for mention in document.mentions})
    tagger = Tagger(kinds, list(entities(taught)))
    return [hypotheses(tagger, *example) for example in entities(documents)]


def relevance(matches):
    """The fewer spans a tagging gets wrong or misses, the better."""
    return [2 * right - predicted - true for right, predicted, true in matches]


def main():
    args = report.options(__doc__)
    train, test = (
        corpora.gum(args.data, part) for part in ("train", "dev" if args.dev else "test")
    )
    if args.quick:
        train, test = (
            [d._replace(sentences=d.sentences[:5]) for d in p[::4]] for p in (train, test)
        )
    stream = []
    for fold in range(FOLDS):
        stream += lists([d for i, d in enumerate(train) if i % FOLDS != fold], train[fold::FOLDS])
    random.Random(0).shuffle(stream)
    asked = lists(train, test)

    texts = [" ".join(sentence.lemmas) for sentence, _ in entities(train)]
    similarity = report.word_vectors(args, texts)
    trees = SPTK(similarity, lam=0.2, leaf_weight=25, max_length=1, normalize=False, on="tree")
    ranker = tk.Ranker(Linear(on="score") + trees, C=2, steps=1, budget=3000)
    for examples, matches in stream:
        ranker.learn_one(examples, relevance(matches))

    results = {
        "the tagger's first choice": [matches[0] for _, matches in asked],
        "reranked": [matches[np.argmax(ranker.predict_one(xs))] for xs, matches in asked],
        "the best of the ten": [matches[np.argmax(relevance(matches))] for _, matches in asked],
    }
    report.table("Entities, F1 over sentences", report.f1, results)


if __name__ == "__main__":
    main()
