"""One side of `benchmarks.release`: it times whichever online_tk is on its path.

Each line of input is a method of `Worker` and its arguments, in JSON, and is answered by one line.
Trees come as text and are parsed anew before the clock starts, so none has been seen before.
"""

from __future__ import annotations

import json
import sys
import time
from typing import Any

import online_tk as tk

MODELS = {
    "OnlineSVM()": lambda: tk.OnlineSVM(),
    "OnlineSVM(SST(), budget=500)": lambda: tk.OnlineSVM(tk.kernels.SST(), budget=500),
    "OnlineSVM(budget=20000)": lambda: tk.OnlineSVM(budget=20_000),
    "OnlineSVM(budget=5)": lambda: tk.OnlineSVM(budget=5),
    "Classifier()": lambda: tk.Classifier(),
    "TableSVM()": lambda: tk.TableSVM(),
}


def parsed(x: Any) -> Any:
    return {**x, "tree": tk.Tree.parse(x["tree"])} if isinstance(x, dict) else x


class Worker:
    def new_model(self, name: str) -> None:
        self.model = MODELS[name]()

    def load(self, path: str) -> None:
        self.model = tk.load(path)

    def save(self, path: str) -> None:
        tk.save(self.model, path)

    def size(self) -> int:
        return len(self.model.support)

    def learn(self, examples: list[Any]) -> tuple[float, int]:
        """The seconds to predict and then learn each example, and the right answers."""
        examples = [(parsed(x), y) for x, y in examples]
        right = 0
        start = time.process_time()
        for x, y in examples:
            right += self.model.predict_one(x) == y
            self.model.learn_one(x, y)
        return time.process_time() - start, right

    def new_supports(self, kernel: str, trees: list[str], weights: list[float]) -> None:
        self.supports = tk.SupportSet(getattr(tk.kernels, kernel)())
        for tree, weight in zip(trees, weights, strict=True):
            self.supports.add(tree, [weight])

    def score(self, texts: list[str]) -> tuple[float, list[float]]:
        trees = [tk.Tree.parse(text) for text in texts]
        start = time.process_time()
        scores = [self.supports.score(tree) for tree in trees]
        return time.process_time() - start, [float(score[0]) for score in scores]


if __name__ == "__main__":
    worker = Worker()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), flush=True)
