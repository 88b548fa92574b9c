"""Spot trees unlike any seen before, with no labels.

    python examples/novelty.py [--quick]

A OneClassSVM reads synthetic questions, none of which asks for a reason. Then it scores more of
the same, some that do ask for a reason, and some whose phrases a faulty parser has put in the wrong
order. Broken structure stands out. A new topic in familiar grammar stands out much less.
"""

import argparse
import itertools
import random
import statistics

import online_tk as tk


def garbled(tree, rng):
    """The same words and labels, with the children of about half of the nodes in reverse."""
    rebuilt = {}
    for node in reversed(list(tree.subtrees())):
        children = [rebuilt[child] for child in node.children]
        rebuilt[node] = tk.Tree(node.label, children[:: rng.choice([1, -1])])
    return rebuilt[tree]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="learn from fewer questions")
    n_normal = 600 if parser.parse_args().quick else 5000

    questions = iter(tk.datasets.Questions(noise=0.0))
    normal = (x["tree"] for x, kind in questions if kind != "reason")
    reasons = (x["tree"] for x, kind in questions if kind == "reason")

    detector, scores = tk.OneClassSVM(tk.kernels.SST(), budget=500), []
    for tree in itertools.islice(normal, n_normal):
        scores.append(detector.score_one(tree))  # Before it is learned, as a new tree would be.
        detector.learn_one(tree)
    threshold = statistics.quantiles(scores[-n_normal // 4 :], n=20)[-1]  # For 5% of false alarms.

    rng = random.Random(0)
    kinds = {
        "more of the same": normal,
        "asking for a reason": reasons,
        "garbled": (garbled(tree, rng) for tree in normal),
    }
    print(f"Flagged, with a score above {threshold:.2f}, and the strangest of each kind:")
    for name, source in kinds.items():
        trees = list(itertools.islice(source, 200))
        scores = detector.score_many(trees)
        flagged = statistics.mean(score > threshold for score in scores)
        strangest = trees[scores.index(max(scores))]
        print(f"  {name:<20}{flagged:5.0%}  {max(scores):5.2f} ", *strangest.leaves())


if __name__ == "__main__":
    main()
