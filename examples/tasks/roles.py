"""Semantic roles on Universal Propositions: which role does each argument of a predicate play?

The models make one pass over the corpus's development part, and label the true arguments of 1,538
test sentences. The marked frame is the predicate's dependents, with their function words and with
the argument marked. SCF × polynomial is published to gain 2.7 points.
"""

import boundaries
import report

import online_tk as tk
from online_tk.kernels import PTK, SST, Lexical, Polynomial


def dependents(sentence, word):
    """The positions of a word's dependents, but for punctuation."""
    below = [i for i, head in enumerate(sentence.heads) if head == word + 1]
    return [i for i in below if sentence.relations[i] != "punct"]


def marked_frame(sentence, predicate, argument):
    """The predicate among its dependents, each with its function words, and the argument marked.

    The plain frame is the same for all the arguments of a predicate, so it tells none apart.
    """

    def slot(word):
        relation = sentence.relations[word]
        if word == predicate:
            return tk.Tree("V", [tk.Tree(sentence.tags[word], [sentence.lemmas[word]])])
        markers = [
            i for i in dependents(sentence, word) if sentence.relations[i] in ("case", "mark")
        ]
        if relation in ("aux", "aux:pass", "cop", "mark"):
            markers = [word]
        tree = tk.Tree(relation, [sentence.lemmas[i] for i in markers])
        return tk.Tree("ARG", [tree]) if word == argument else tree

    return tk.Tree("FRAME", map(slot, sorted([predicate, *dependents(sentence, predicate)])))


def frame_features(sentence, predicate):
    """The frame as flat features."""
    relations = [sentence.relations[word] for word in dependents(sentence, predicate)]
    passive = any("pass" in relation for relation in relations)
    whole = {f"frame={relations}": 1, f"passive={passive}": 1}
    return whole | {f"has {relation}": 0.5 for relation in relations}


def arguments(sentence, roles):
    """Each true argument in a sentence, as (example, role)."""
    example = boundaries.examples_of(sentence)
    for predicate, heads in roles.items():
        for head, role in heads.items():
            x = example(predicate, head)
            x["frame"] = marked_frame(sentence, predicate, head)
            x["flat and frame"] = x["flat"] | frame_features(sentence, predicate)
            x["predicate"] = [sentence.lemmas[predicate]]
            x["head"] = [sentence.lemmas[head]]
            yield x, role


def main():
    args = report.options(__doc__)
    train, test = boundaries.split(args)
    similarity = report.word_vectors(args, [part.sentence.lemmas for part in train])
    stream = [pair for sentence in train for pair in arguments(*sentence)]
    asked = [pairs for sentence in test if (pairs := list(arguments(*sentence)))]

    flat = Polynomial(2, on="flat", normalize=True)
    vectors = Lexical(similarity, on="predicate") + Lexical(similarity, on="head")
    strongest = (Polynomial(1, on="flat and frame", normalize=True) + 0.2 * vectors) ** 2 / 2
    frame = PTK(leaf_weight=3, on="frame")
    kernels = {
        "flat features": flat,
        "flat, frame features, word vectors": strongest,
        "marked PAF": SST(0.2, on="marked"),
        "flat × (1 + SCF)": flat * (1 + SST(0.2, leaf_weight=1, on="scf")),
        "flat × (1 + marked frame)": flat * (1 + frame),
        "strongest flat × (1 + marked frame)": strongest * (1 + frame),
    }
    results = {}
    for name, kernel in kernels.items():
        model = tk.OnlineSVM(kernel, C=4, budget=None)
        for x, role in stream:
            model.learn_one(x, role)
        results[name] = [
            (sum(model.predict_one(x) == role for x, role in pairs), len(pairs)) for pairs in asked
        ]
    report.table("Roles of the true arguments, over sentences", report.ratio, results, rivals=2)


if __name__ == "__main__":
    main()
