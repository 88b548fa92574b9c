"""Semantic roles on Universal Propositions: find a predicate's arguments, then name them."""

import random

import corpora
import report

import online_tk as tk
from online_tk.kernels import SST, Polynomial
from online_tk.trees import structures


def candidates(sentence, roles):
    """Each phrase within three arcs of a predicate, as ((predicate, head), example, role)."""
    tree, words = sentence.view("grct")
    phrases = [set() for _ in words]
    for word in range(len(words)):
        for head in sentence.ancestors(word):
            phrases[head].add(word)
    for predicate, arguments in roles.items():
        frame = structures.scf(tree, predicate, words=words)
        for head, phrase in enumerate(phrases):
            up, down = sentence.path(predicate, head)
            if 0 < len(up) + len(down) - 2 <= 3 and sentence.relations[head] != "punct":
                span = head if predicate in phrase else phrase  # As "cat" in "a sleeping cat".
                x = {
                    "paf": structures.paf(tree, predicate, span, words=words),
                    "marked": structures.paf(tree, predicate, span, words=words, marked=True),
                    "scf": frame,
                    "flat": flat_features(sentence, predicate, head, up, down),
                }
                yield (predicate, head), x, arguments.get(head)


def flat_features(sentence, predicate, head, up, down):
    relations = [[sentence.relations[word] for word in side[:-1]] for side in (up, down)]
    names = [f"path={relations}", f"arcs={len(up), len(down)}", f"before={head < predicate}"]
    for name, word in (("predicate", predicate), ("head", head)):
        names += [f"{name} lemma={sentence.lemmas[word]}", f"{name} tag={sentence.tags[word]}"]
        names += [f"{name} relation={sentence.relations[word]}"]
    for word, above in enumerate(sentence.heads):
        if above == head + 1 and sentence.relations[word] in ("case", "mark"):
            names += [f"marker={sentence.lemmas[word]}"]
    return dict.fromkeys(names, 1)


def learned(kernel, stream):
    model = tk.OnlineSVM(kernel, C=4, budget=4000)
    for x, y in stream:
        model.learn_one(x, y)
    return model


def main():
    args = report.options(__doc__)
    train = corpora.propositions(args.data, "dev")
    random.Random(0).shuffle(train)
    if args.dev:
        train, test = (train[:20], train[-10:]) if args.quick else (train[:-250], train[-250:])
    else:
        test = corpora.propositions(args.data, "test")
    stream = [(x, role) for sentence in train for _, x, role in candidates(*sentence)]
    asked = [{key: x for key, x, _ in candidates(*sentence)} for sentence in test]
    # Every true argument counts, also one that is too far away to be a candidate.
    truths = [
        {(p, head): role for p, roles in sentence.roles.items() for head, role in roles.items()}
        for sentence in test
    ]

    flat = Polynomial(2, on="flat", normalize=True)
    paf, marked = SST(0.2, on="paf"), SST(0.2, on="marked")
    found, results = {}, {}
    for name, kernel in {"flat features": flat, "PAF": paf, "marked PAF": marked}.items():
        model = learned(kernel, ((x, role is not None) for x, role in stream))
        found[name] = [{key for key, x in xs.items() if model.predict_one(x)} for xs in asked]
        results[name] = [*map(report.matches, found[name], map(set, truths))]
    report.table("Boundaries, F1 over sentences", report.f1, results)
    del results["flat features"]
    report.table("What marking adds", report.f1, results)

    scf = SST(0.2, on="scf", leaf_weight=1)
    kernels = {
        "flat features": flat,
        "marked PAF": marked,
        "marked PAF + SCF": marked + 0.3 * scf,
        "flat + marked PAF + SCF": flat + 0.5 * (marked + 0.3 * scf),
    }
    results = {}
    for name, kernel in kernels.items():
        model = learned(kernel, ((x, role) for x, role in stream if role))
        results[name] = [
            report.matches({(key, model.predict_one(xs[key])) for key in keys}, set(truth.items()))
            for keys, xs, truth in zip(found["marked PAF"], asked, truths, strict=True)
        ]
    report.table("Roles of the arguments that marked PAF found, F1", report.f1, results)


if __name__ == "__main__":
    main()
