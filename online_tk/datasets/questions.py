"""An endless stream of synthetic parsed questions."""

from __future__ import annotations

import random
from collections.abc import Iterator

from river.datasets import base

from online_tk.datasets import grammar
from online_tk.trees import Tree
from online_tk.utils.errors import check_count, check_number


class Questions(base.SyntheticDataset):
    """An endless stream of synthetic parsed questions, labelled by the kind of answer they want.

    The classes are `number`, `person`, `place`, `reason`, `thing` and `time`, all equally likely.
    A word's place in the tree decides the class: "name the city of the painter" wants a place,
    and "name the painter from the city" a person. Names follow a Zipf law with no last word, so
    new ones keep coming. Each example is `({"tree": tree}, label)`, and each iteration starts
    the same stream again.

    Parameters
    ----------
    seed
        Chooses the stream. With `None`, each iteration is different.
    noise
        The share of labels that are replaced by a wrong one. It does not change the trees.

    Examples
    --------
    >>> for x, y in Questions(noise=0).take(10):
    ...     if len(x["tree"]) < 35:
    ...         print(y, "|", *x["tree"].leaves())
    person | what was the Ledipen poet from the famous city ?
    """

    classes = grammar.CLASSES

    def __init__(self, seed: int | None = 0, *, noise: float = 0.05) -> None:
        super().__init__(task=base.MULTI_CLF, n_features=1, n_classes=len(self.classes))
        self.seed = None if seed is None else check_count("seed", seed, at_least=0)
        self.noise = check_number("noise", noise, at_least=0, at_most=1)

    def __iter__(self) -> Iterator[tuple[dict[str, Tree], str]]:
        # Of the generator's methods, only `random` is promised to stay the same in later Pythons.
        draw = random.Random(self.seed).random
        classes, n = self.classes, len(self.classes)
        while True:
            right = int(draw() * n)
            wrong = (right + 1 + int(draw() * (n - 1))) % n
            tree = Tree.parse(grammar.question(classes[right], draw))
            yield {"tree": tree}, classes[wrong if draw() < self.noise else right]
