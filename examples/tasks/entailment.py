"""Textual entailment on RTE-1, 2 and 3: does the hypothesis follow from the text?

The exact SVM learns from the 1,767 development pairs, on which the settings were cross-validated,
and is tested on each challenge's 800 pairs. The published gain on RTE-2 is 3.5 points. It needs
WordNet and spaCy's en_core_web_lg.
"""

import math
from collections import Counter
from itertools import pairwise

import corpora
import numpy as np
import report

import online_tk as tk
from online_tk.kernels import RBF, CrossPair, Linear, WordNet

CHALLENGES = ("rte1", "rte2", "rte3")
FOLDS = 5


def content_words(sentence):
    """The position of each noun, verb, adjective and adverb, with the word as `lemma::p`."""
    return {
        i: f"{lemma}::{tag[0].lower()}"
        for i, (lemma, tag) in enumerate(zip(sentence.lemmas, sentence.tags, strict=True))
        if tag.startswith(("NN", "VB", "JJ", "RB")) and lemma not in ("be", "have", "do")
    }


def aligned(text, hypothesis, wordnet):
    """The text, with the hypothesis's lemma in place of a related word, so that the two join."""
    missing = {
        hypothesis.lemmas[i]: word
        for i, word in content_words(hypothesis).items()
        if hypothesis.lemmas[i] not in text.lemmas
    }
    lemmas = list(text.lemmas)
    for i, word in content_words(text).items():
        if lemmas[i] in hypothesis.lemmas:
            continue
        for lemma, wanted in missing.items():
            if lemma[:5] == lemmas[i][:5] or wordnet(word, wanted):
                lemmas[i] = lemma
                break
    return text._replace(lemmas=lemmas)


def view(sentence):
    """The `grct` tree with short tags, so that "bid" and "bids" share a production."""
    tags = [tag[:2] for tag in sentence.tags]
    return sentence._replace(tags=tags).view("grct", punctuation=False)


def example(pair, rarity, wordnet):
    text = aligned(pair.text, pair.hypothesis, wordnet)
    tree, nodes = view(text)
    # Most of a text says nothing about its hypothesis, and would hide the part that does.
    words = [*content_words(text), *(i for i, tag in enumerate(text.tags) if tag == "CD")]
    shared = [nodes[i] for i in words if nodes[i] and text.lemmas[i] in pair.hypothesis.lemmas]
    exact = overlap(pair.text, pair.hypothesis, rarity)
    return {
        "text": tk.trees.prune(tree, shared or [0]),
        "hypothesis": view(pair.hypothesis)[0],
        "exact overlap": exact,
        "overlap": exact + overlap(text, pair.hypothesis, rarity)[:2],
        "application": {pair.application: 1},
    }


def overlap(text, hypothesis, rarity):
    """How much of the hypothesis the text covers, and whether a name, number or "not" differs."""
    tagged = zip(hypothesis.lemmas, hypothesis.tags, strict=True)
    words, tags = zip(*((word, tag) for word, tag in tagged if word[0].isalnum()), strict=True)
    stems, weights = {lemma[:4] for lemma in text.lemmas}, [*map(rarity, words)]
    whole, stem = [word in text.lemmas for word in words], [word[:4] in stems for word in words]
    missing = {tag[:3] for tag, found in zip(tags, stem, strict=True) if not found}
    negated = [not {"not", "no", "never"}.isdisjoint(s.lemmas) for s in (text, hypothesis)]
    neighbours = set(pairwise(text.lemmas))
    return [
        np.mean(whole),
        np.average(whole, weights=weights),
        np.average(stem, weights=weights),
        np.mean([pair in neighbours for pair in pairwise(hypothesis.lemmas)]),
        *(flag / 2 for flag in ("NNP" in missing, "CD" in missing, negated[0] != negated[1])),
    ]


def rarities(pairs):
    """A word's inverse document frequency among the texts."""
    counts = Counter(lemma for pair in pairs for lemma in set(pair.text.lemmas))
    return lambda lemma: math.log((len(pairs) + 2) / (counts[lemma] + 1))


def models():
    """Each kernel with its C."""
    words = 4 * Linear(on="overlap") + 0.3
    same_application = (Linear(on="application") + 1) / 2
    rewriting = CrossPair() * RBF(on="overlap")
    return {
        "overlap": (4 * Linear(on="exact overlap"), 0.3),
        "overlap, WordNet, application": (words * same_application, 0.3),
        "the same + cross-pair": ((words + rewriting) * same_application, 1),
    }


def judged(train, test, wordnet):
    """For each model, a row of (right, 1) for each test pair."""
    rarity = rarities(train)
    xs = [example(pair, rarity, wordnet) for pair in train]
    asked = [example(pair, rarity, wordnet) for pair in test]
    for field in ("exact overlap", "overlap"):  # Features far from zero act as a large bias.
        mean = np.mean([x[field] for x in xs], axis=0)
        for x in xs + asked:
            x[field] = np.array(x[field]) - mean
    results = {}
    for name, (kernel, C) in models().items():
        model = tk.OnlineSVM(kernel, C=C, bias=0.1, budget=None)
        answers = model.fit(xs, [pair.holds for pair in train]).predict_many(asked)
        results[name] = [(said == p.holds, 1) for said, p in zip(answers, test, strict=True)]
    return results


def main():
    args = report.options(__doc__)
    wordnet = WordNet("path", senses=3, threshold=0.5)  # Synonyms, and words one link apart.
    limit = 25 if args.quick else None
    train = [
        pair
        for challenge in CHALLENGES
        for pair in corpora.rte(args.data, f"{challenge}_dev", args.parse, limit)
    ]
    if args.dev:
        folds = report.folds(train, 2 if args.quick else FOLDS)
        results = report.pooled([judged(rest, fold, wordnet) for rest, fold in folds])
        parts = {"Development sets, cross-validated": slice(None)}
    else:
        test = []
        parts = {}
        for challenge in CHALLENGES:
            start = len(test)
            test += corpora.rte(args.data, f"{challenge}_test", args.parse)
            parts[challenge.upper()] = slice(start, len(test))
        parts["Pooled"] = slice(None)
        results = judged(train, test, wordnet)
    for title, part in parts.items():
        rows = {name: result[part] for name, result in results.items()}
        report.table(f"{title}: accuracy over pairs", report.ratio, rows, rivals=2)


if __name__ == "__main__":
    main()
