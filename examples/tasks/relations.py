"""Relation extraction on SemEval-2010 Task 8: how are two marked nouns related?"""

import random

import corpora
import report

import online_tk as tk
from online_tk.kernels import LSA, SPTK, Lexical, Linear, WordVectors
from online_tk.trees import structures


def example(sentence, first, second):
    """The path-enclosed tree between the two nouns, and the same words without the tree."""
    tree, words = sentence.view("lct")
    return {
        "tree": structures.path_enclosed(tree, first[1] - 1, second[1] - 1, words=words),
        "flat": flat_features(sentence, first, second),
        "e1": [sentence.lemmas[first[1] - 1]],
        "e2": [sentence.lemmas[second[1] - 1]],
        "between": sentence.lemmas[first[1] : second[0]],
    }


def flat_features(sentence, first, second):
    """The nouns, their neighbours, and the words and tags between them."""
    lemmas, between = ["^", *sentence.lemmas, "$"], slice(first[1] + 1, second[0] + 1)
    names = [f"between={lemma}" for lemma in lemmas[between]]
    names += [f"phrase={' '.join(lemmas[between])}", f"gap={min(second[0] - first[1], 8)}"]
    names += ["tags=" + "".join(tag[0] for tag in sentence.tags[first[1] : second[0]])]
    for name, (start, stop) in (("e1", first), ("e2", second)):
        names += [f"{name}={lemmas[stop]}", f"{name} ends {lemmas[stop][-3:]}"]
        names += [f"before {name}={lemmas[start]}", f"after {name}={lemmas[stop + 1]}"]
    return dict.fromkeys(names, 1)


def counts(predicted, true, relations):
    """The task's rule: a hit needs the right direction too, and Other is no class."""
    found = [(predicted.startswith(name), true.startswith(name)) for name in relations]
    return [(said and predicted == true, said, holds) for said, holds in found]


def main():
    args = report.options(__doc__)
    train = corpora.semeval(args.data, "TRAIN_FILE", args.parse, 200 if args.quick else None)
    random.Random(0).shuffle(train)
    if args.dev:
        train, test = train[: len(train) * 13 // 16], train[len(train) * 13 // 16 :]
    else:
        test = corpora.semeval(args.data, "TEST_FILE_FULL", args.parse)
    texts = [" ".join(relation.sentence.lemmas) for relation in train]
    # The small spaCy model has no word vectors.
    similarity = LSA(texts, dimensions=20) if args.quick else WordVectors(args.spacy, center=texts)
    train, test = ([(example(*r[:3]), r.label) for r in part] for part in (train, test))

    flat = Linear(on="flat", normalize=True)
    e1, e2, between = (Lexical(similarity, on=field) for field in ("e1", "e2", "between"))
    kernels = {
        "flat features": flat,
        "flat + word vectors": flat + 0.3 * (e1 + e2 + between),
        "flat + SPTK": flat + SPTK(similarity, on="tree"),
    }
    relations = sorted({label.partition("(")[0] for _, label in train} - {"Other"})
    results = {}
    for name, kernel in kernels.items():
        model = tk.OnlineSVM(kernel, C=4, budget=None)
        for x, label in train:
            model.learn_one(x, label)
        results[name] = [counts(model.predict_one(x), label, relations) for x, label in test]
    report.table("Macro-F1 over sentences", report.f1, results)
    del results["flat features"]
    report.table("What the tree adds to word vectors", report.f1, results)


if __name__ == "__main__":
    main()
