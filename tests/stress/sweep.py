"""Learn real files under a memory cap: find . -name "*.xml" | python -m tests.stress.sweep

One `Classifier` learns each file that standard input names, with its kind as its class. A file may
be refused with an `InputError`; anything else is a fault, and ends the run.
"""

import re
import resource
import sys
import time
from collections import Counter
from pathlib import Path

import online_tk as tk
from online_tk.trees.sources.documents import ENDINGS

MEMORY = 2 << 30


def main():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    model = tk.Classifier(budget=200)
    for tree in ("(a (b c))", "(a (b d))", "(e (f g))"):  # Compile before the clock starts.
        model.learn_one(tree, tree)
    outcomes = Counter()
    nodes = Counter()
    seconds = Counter()
    for path in sys.stdin.read().splitlines():
        kind = ENDINGS[Path(path).suffix.lower()]
        start = time.process_time()
        try:
            ((x, _),) = tk.read(path, format=kind)
            model.learn_one(x, kind)
        except tk.InputError as error:
            cause = re.sub(r"0x\w+ ", "", str(error).removeprefix(path).partition(": ")[2])
            outcomes[f"{kind} refused: {cause}"] += 1
            continue
        outcomes[f"{kind} learned"] += 1
        digits = len(str(len(x["tree"])))
        nodes[digits] += len(x["tree"])
        seconds[digits] += time.process_time() - start
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:6,} {outcome}")
    for digits in sorted(nodes):
        each = 1e6 * seconds[digits] / nodes[digits]
        print(f"from {10 ** (digits - 1):,} nodes: {each:.1f} µs a node")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")


if __name__ == "__main__":
    main()
