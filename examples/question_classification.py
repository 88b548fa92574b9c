"""Classify the TREC questions in one pass, with kernels that know more and more about words.

Settings were chosen by test-then-train accuracy on the training questions: see docs/accuracy.md.
A row whose data or model is absent is left out, with the reason.
"""

import argparse
import os
import sys
import time
from itertools import islice, pairwise
from pathlib import Path

from river import linear_model, optim

import online_tk as tk
from online_tk.kernels import PTK, SPTK, SST, SSTK, Polynomial, Superconcepts, WordVectors

MINILM = "Xenova/all-MiniLM-L6-v2"
ON_GRCT = PTK(leaf_weight=5, on="grct")
ON_SENTENCES = Polynomial(3, gamma=0.5, coef0=0.5, on="vector")  # ((1 + cosine) / 2)³


def smoothed(vectors):
    """A threshold makes the kernel indefinite, and on this task that costs accuracy."""
    return SPTK(vectors.clone({"threshold": 0}), lam=0.1, mu=1, on="lct")


def combined(vectors):
    return 0.4 * smoothed(vectors) + 0.4 * ON_SENTENCES + 0.2 * SST(leaf_weight=1, on="grct")


def svm(kernel, budget=None):
    return tk.OnlineSVM(kernel, C=4, steps=30, budget=budget)


def main():
    args = options()
    questions = [list(islice(tk.datasets.TREC(split), args.limit)) for split in ("train", "test")]
    parsed = optional("constituency trees", lambda: constituency(args))
    fine = optional("the 50 fine classes", lambda: fine_labels(args, questions))
    wordnet = optional("WordNet", lambda: Superconcepts(path=args.wordnet))
    vectors = encoder = None
    if args.quick:
        print("Left out: word and sentence vectors, because of --quick.", file=sys.stderr)
    else:
        trees = [x["lct"] for x, _ in questions[0]]
        vectors = optional("word vectors", lambda: WordVectors(args.vectors, center=trees))
        encoder = optional("sentence vectors", lambda: tk.kernels.SentenceEncoder(args.encoder))
    if encoder:
        embed = tk.kernels.SentenceVectors(encoder, on="quest")
        questions = [
            list(zip(embed.transform_many([x for x, _ in part]), [y for _, y in part], strict=True))
            for part in questions
        ]

    heading("Six classes, dependency trees", questions)
    river("River baseline", questions, lambda x: x["bow"] | word_pairs(x["quest"].split()), 88.8)
    report("PTK on GRCT", svm(ON_GRCT), questions)
    report("PTK on LOCT", svm(PTK(on="loct")), questions)
    report("PTK on LCT", svm(PTK(lam=0.1, mu=1, on="lct")), questions, 90.8)
    if vectors:
        report("SPTK on LCT, default λ and μ", svm(SPTK(vectors, on="lct")), questions)
        report("SPTK on LCT", svm(smoothed(vectors)), questions, 94.8)
    if encoder:
        river(
            "River on sentence vectors", questions, lambda x: dict(enumerate(x["vector"].tolist()))
        )
        report("Sentence vectors alone", svm(ON_SENTENCES), questions)
    if vectors and encoder:
        report("SPTK + SST + sentence vectors", svm(combined(vectors)), questions)
        report("The same, budget 1,000", svm(combined(vectors), budget=1000), questions)

    if parsed:
        heading("Six classes, constituency trees", parsed)
        river("River baseline", parsed, words_and_pairs, 88.8)
        report("SST", svm(SST(lam=0.2, leaf_weight=1)), parsed, 91.2)
        report("PTK", svm(PTK(leaf_weight=5)), parsed)
        if wordnet:
            report("SSTK with WordNet", svm(SSTK(wordnet, lam=0.05)), parsed, 92.6)

    if fine:
        questions = [
            [(x, y) for (x, _), y in zip(part, labels, strict=True)]
            for part, labels in zip(questions, fine, strict=True)
        ]
        heading("Fine classes, dependency trees", questions)
        river("River baseline", questions, lambda x: x["bow"] | word_pairs(x["quest"].split()))
        report("PTK on GRCT", svm(ON_GRCT), questions)
        if vectors:
            report("SPTK on LCT", svm(smoothed(vectors)), questions)
        if encoder:
            report("Sentence vectors alone", svm(ON_SENTENCES), questions)
        if vectors and encoder:
            report("SPTK + SST + sentence vectors", svm(combined(vectors)), questions)


def options():
    env = os.environ.get
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="300 questions, and no vectors")
    parser.add_argument("--limit", type=int, help="use only the first questions of each file")
    parser.add_argument(
        "--vectors",
        default=env("ONLINE_TK_SPACY_VECTORS", "en_core_web_lg"),
        help="word vectors: a spaCy model's name or path, or a GloVe or word2vec text file",
    )
    parser.add_argument(
        "--encoder",
        default=env("ONLINE_TK_ENCODER", MINILM),
        help="an ONNX sentence encoder: its folder, or its name on the Hugging Face hub",
    )
    parser.add_argument("--wordnet", help="WordNet's dict folder, if it is not in a usual place")
    args = parser.parse_args()
    if args.limit is not None and args.limit < 1:
        parser.error("--limit must be at least 1")
    if args.quick and args.limit is None:
        args.limit = 300
    return args


def optional(name, load):
    try:
        return load()
    except (ImportError, OSError, tk.InputError) as error:
        print(f"Left out: {name}: {error}", file=sys.stderr)
        return None


def read(name, args, **options):
    """The training and the test part of another form of the corpus."""
    if not (folder := os.environ.get("ONLINE_TK_DATA")):
        raise FileNotFoundError("ONLINE_TK_DATA does not name a folder of corpora")
    paths = [Path(folder, "trec", name.format(split)) for split in ("train", "test")]
    return [list(islice(tk.read(path, **options), args.limit)) for path in paths]


def constituency(args):
    parts = read("constituency-{}.tsv.gz", args)
    return [[(x["tree"], coarse(y)) for x, y in part] for part in parts]


def fine_labels(args, questions):
    """The raw text's labels, such as NUM:date. Its questions are in the same order."""
    parts = read("text-{}.txt.gz", args, format="labelled", encoding="latin-1")
    for part, known in zip(parts, questions, strict=True):
        if [coarse(y) for _, y in part] != [y for _, y in known]:
            raise tk.InputError("the raw questions are not in the order of the parsed ones")
    return [[y for _, y in part] for part in parts]


def coarse(label):
    return label.partition(":")[0]


def word_pairs(words):
    return {f"{a} {b}": 1.0 for a, b in pairwise(["<s>", *map(str.lower, words)])}


def words_and_pairs(tree):
    return {word.lower(): 1.0 for word in tree.leaves()} | word_pairs(tree.leaves())


def heading(title, parts):
    print(f"\n{title}: {len(parts[0]):,} to learn, {len(parts[1]):,} to test\n")
    print("| Model | Stream | Test | Published, batch | Seconds |\n|---|---|---|---|---|")


def river(name, parts, features, published=""):
    model = linear_model.SoftmaxRegression(optimizer=optim.AdaGrad(0.3))
    report(name, model, [[(features(x), y) for x, y in part] for part in parts], published)


def report(name, model, parts, published=""):
    """Predict each training question and then learn it. After that, predict the test questions."""
    train, test = parts
    start, right = time.process_time(), 0
    for x, y in train:
        right += model.predict_one(x) == y
        model.learn_one(x, y)
    seconds = time.process_time() - start
    held_out = sum(model.predict_one(x) == y for x, y in test)
    accuracies = f"{100 * right / len(train):.1f} | {100 * held_out / len(test):.1f}"
    print(f"| {name} | {accuracies} | {published} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
