"""Question classification on TREC: what does WordNet add to the subset-tree kernel?

The exact SVM learns 5,399 constituency trees, and is tested on 500. λ = 0.05 is the published
setting, with which SSTK gets 92.6. The measure and the senses were chosen by cross-validation.
"""

from itertools import pairwise

import report

import online_tk as tk
from online_tk.kernels import SST, SSTK, Linear, WordNet

FOLDS = 5


def questions(data, part):
    """Each question's constituency tree and its words and word pairs, with its coarse class."""
    for x, label in tk.read(data / "trec" / f"constituency-{part}.tsv.gz"):
        words = [word.lower() for word in x["tree"].leaves()]
        pairs = [f"{a} {b}" for a, b in pairwise(["<s>", *words])]
        yield {"tree": x["tree"], "words": dict.fromkeys(words + pairs, 1)}, label.partition(":")[0]


def judged(kernel, train, test):
    """A row of (right, 1) for each test question, from the exact SVM."""
    model = tk.OnlineSVM(kernel, C=4, budget=None).fit(*zip(*train, strict=True))
    answers = model.predict_many([x for x, _ in test])
    return [(said == label, 1) for said, (_, label) in zip(answers, test, strict=True)]


def main():
    args = report.options(__doc__)
    train = list(questions(args.data, "train"))[: 200 if args.quick else None]
    if args.dev:
        splits = report.folds(train, 2 if args.quick else FOLDS)
    else:
        splits = [(train, list(questions(args.data, "test")))]
    smoothed = SSTK(WordNet(), lam=0.05)
    with_leaves = SST(0.2, leaf_weight=1)
    kernels = {
        "SST": SST(0.05),
        "words and word pairs": Linear(on="words", normalize=True),
        "SST with leaves": with_leaves,
        "SSTK with WordNet": smoothed,
        "the sum of those two": smoothed + with_leaves,
    }
    results = report.pooled(
        [{name: judged(kernel, *split) for name, kernel in kernels.items()} for split in splits]
    )
    report.table("Accuracy over questions", report.ratio, results, rivals=2)


if __name__ == "__main__":
    main()
