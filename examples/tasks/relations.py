"""Relation extraction on SemEval-2010 Task 8: how are two marked nouns related?

One pass over 8,000 sentences, tested on 2,717, with the parses and word vectors of spaCy's
en_core_web_lg. This builds a kernel by hand; `Classifier(spans=...)` needs none, and comes close.
"""

import random
from itertools import pairwise

import corpora
import report

import online_tk as tk
from online_tk.kernels import SPTK, Lexical, Linear, Sequence
from online_tk.trees import structures


def example(sentence, first, second):
    """The tree and the path between the two nouns, and the same words without them."""
    tree, words = sentence.view("lct")
    e1 = first[1] - 1
    e2 = second[1] - 1
    up, down = sentence.path(e1, e2)
    steps = path_steps(sentence, up, down)
    flat = flat_features(sentence, first, second)
    return {
        "tree": structures.path_enclosed(tree, e1, e2, words=words),
        "path": ["E1", *steps, "E2"],
        "flat": flat,
        "flat and path": flat | {f"path={steps}": 1} | {f"on path={step}": 1 for step in steps},
        "e1": [sentence.lemmas[e1]],
        "e2": [sentence.lemmas[e2]],
        "between": sentence.lemmas[first[1] : second[0]],
        "on path": [sentence.lemmas[word] for word in sorted({*up, *down} - {e1, e2})],
    }


def path_steps(sentence, up, down):
    """The arcs and the words between the ends of a path, as in "nsubj< produce >dobj"."""
    steps = []
    for word, head in pairwise(up):
        steps += [f"{sentence.relations[word]}<", sentence.lemmas[head]]
    for word in reversed(down[:-1]):
        steps += [f">{sentence.relations[word]}", sentence.lemmas[word]]
    return steps[:-1]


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
    similarity = report.word_vectors(args, [relation.sentence.lemmas for relation in train])
    train, test = ([(example(*r[:3]), r.label) for r in part] for part in (train, test))

    flat = Linear(on="flat", normalize=True)
    e1, e2, between, on_path = (
        Lexical(similarity, on=field) for field in ("e1", "e2", "between", "on path")
    )
    with_path = Linear(on="flat and path", normalize=True) + (e1 + e2 + (between + on_path) / 2) / 3
    structure = (SPTK(similarity, on="tree") + Sequence(0.7, max_length=3, on="path")) / 2
    # Squaring a sum multiplies each of its kernels by each other one.
    kernels = {
        "flat features": flat,
        "(flat + word vectors)²": (1 + flat + (e1 + e2 + between) / 3) ** 2 / 3,
        "the same with path features": (1 + with_path) ** 2 / 3,
        "the same with SPTK and sequence": (1 + with_path + structure) ** 2 / 5,
    }
    relations = sorted({label.partition("(")[0] for _, label in train} - {"Other"})
    results = {}
    for name, kernel in kernels.items():
        model = tk.OnlineSVM(kernel, C=4 if kernel is flat else 2, budget=None)
        for x, label in train:
            model.learn_one(x, label)
        results[name] = [counts(model.predict_one(x), label, relations) for x, label in test]
    report.table("Macro-F1 over sentences", report.f1, results, rivals=3)


if __name__ == "__main__":
    main()
