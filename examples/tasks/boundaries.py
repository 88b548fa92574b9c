"""Semantic roles on Universal Propositions: which phrases are a predicate's arguments?

The parses are the corpus's own, and predicates are given. The models make one pass over its
development part, and are tested on 1,538 sentences. The candidates are the phrases within three
arcs of the predicate, and an argument further away counts as missed. The flat features include
the path of relations to the candidate. Marking is published to gain 6.9 points on PropBank.
"""

import functools
import random

import corpora
import report

import online_tk as tk
from online_tk.kernels import SST, Polynomial
from online_tk.trees import structures


def examples_of(sentence):
    """A function from the positions of a predicate and a phrase's head to their example."""
    tree, words = sentence.view("grct")
    phrases = [set() for _ in words]
    for word in range(len(words)):
        for head in sentence.ancestors(word):
            phrases[head].add(word)
    frame = functools.cache(lambda predicate: structures.scf(tree, predicate, words=words))

    def example(predicate, head):
        span = head if predicate in phrases[head] else phrases[head]  # "cat" in "a sleeping cat".
        return {
            "paf": structures.paf(tree, predicate, span, words=words),
            "marked": structures.paf(tree, predicate, span, words=words, marked=True),
            "scf": frame(predicate),
            "flat": flat_features(sentence, predicate, head),
        }

    return example


def candidates(sentence, roles):
    """The example of each phrase within three arcs of a predicate, by (predicate, head)."""
    example = examples_of(sentence)
    found = {}
    for predicate in roles:
        for head, relation in enumerate(sentence.relations):
            up, down = sentence.path(predicate, head)
            if 0 < len(up) + len(down) - 2 <= 3 and relation != "punct":
                found[predicate, head] = example(predicate, head)
    return found


def arguments(roles):
    """Every true (predicate, head), also one that is too far apart to be a candidate."""
    return {(predicate, head) for predicate, heads in roles.items() for head in heads}


def flat_features(sentence, predicate, head):
    up, down = sentence.path(predicate, head)
    relations = [[sentence.relations[word] for word in side[:-1]] for side in (up, down)]
    names = [f"path={relations}", f"arcs={len(up), len(down)}", f"before={head < predicate}"]
    for name, word in (("predicate", predicate), ("head", head)):
        names += [f"{name} lemma={sentence.lemmas[word]}", f"{name} tag={sentence.tags[word]}"]
        names += [f"{name} relation={sentence.relations[word]}"]
    for word, above in enumerate(sentence.heads):
        if above == head + 1 and sentence.relations[word] in ("case", "mark"):
            names += [f"marker={sentence.lemmas[word]}"]
    return dict.fromkeys(names, 1)


def split(args):
    """The sentences to learn from, and those to test on. The corpus has no training part."""
    train = corpora.propositions(args.data, "dev")
    random.Random(0).shuffle(train)
    if args.quick:
        return train[:20], train[-10:]
    if args.dev:
        return train[:-250], train[-250:]
    return train, corpora.propositions(args.data, "test")


def main():
    train, test = split(report.options(__doc__))
    stream = [
        (x, head in roles[predicate])
        for sentence, roles in train
        for (predicate, head), x in candidates(sentence, roles).items()
    ]
    asked = [(candidates(sentence, roles), arguments(roles)) for sentence, roles in test]
    kernels = {
        "flat features": Polynomial(2, on="flat", normalize=True),
        "PAF": SST(0.2, on="paf"),
        "marked PAF": SST(0.2, on="marked"),
    }
    results = {}
    for name, kernel in kernels.items():
        model = tk.OnlineSVM(kernel, C=4, budget=4000)
        for x, is_argument in stream:
            model.learn_one(x, is_argument)
        results[name] = [
            report.matches({key for key, x in xs.items() if model.predict_one(x)}, truth)
            for xs, truth in asked
        ]
    report.table("Boundaries, F1 over sentences", report.f1, results, rivals=2)


if __name__ == "__main__":
    main()
