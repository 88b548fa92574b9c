"""Textual entailment on RTE-2: does the hypothesis follow from the text?"""

import math
import random
from collections import Counter
from itertools import pairwise

import corpora
import numpy as np
import report

import online_tk as tk
from online_tk.kernels import PTK, CrossPair, Linear
from online_tk.trees import structures


def example(text, hypothesis, rarity):
    x = {
        "text": text.view("grct", punctuation=False)[0],
        "hypothesis": hypothesis.view("grct", punctuation=False)[0],
        "overlap": overlap(text, hypothesis, rarity),
    }
    x["rel h"], x["rel t"] = structures.relational_tags(x["hypothesis"], x["text"], within=0)
    return x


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


def main():
    args = report.options(__doc__)
    if args.quick:
        pairs = corpora.rte(args.data, "rte2_dev", args.parse, 80)
        train, test = pairs[:60], pairs[60:]
    else:
        *parts, last = ["rte3_dev", "rte3_test", "rte2_dev", *([] if args.dev else ["rte2_test"])]
        train = [pair for part in parts for pair in corpora.rte(args.data, part, args.parse)]
        test = corpora.rte(args.data, last, args.parse)
    random.Random(0).shuffle(train)
    rarity = rarities(train)
    train, test = ([(example(*p[:2], rarity), p.holds) for p in part] for part in (train, test))
    # Features far from zero act as a large bias, which makes one pass swing between the classes.
    mean = np.mean([x["overlap"] for x, _ in train], axis=0)
    for x, _ in train + test:
        x["overlap"] = np.array(x["overlap"]) - mean

    words, trees = 4 * Linear(on="overlap"), PTK(on="rel h") + 0.5 * PTK(on="rel t")
    kernels = {
        "overlap": words,
        "overlap + trees": words + trees,
        "overlap + trees + cross-pair": words + trees + 0.5 * CrossPair(0.7),
    }
    results = {}
    for name, kernel in kernels.items():
        model = tk.OnlineSVM(kernel, C=0.15, steps=100, bias=0.1, budget=None)
        for x, holds in train:
            model.learn_one(x, holds)
        results[name] = [(model.predict_one(x) == holds, 1) for x, holds in test]
    report.table("Accuracy over pairs", report.ratio, results)


if __name__ == "__main__":
    main()
