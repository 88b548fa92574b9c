"""The recommended novelty detector."""

from __future__ import annotations

from typing import Any

from river import base

from online_tk.engines.coding import Coding
from online_tk.engines.nearest import Nearest
from online_tk.features.content_reader import ContentReader, content_recipe
from online_tk.features.rarity import Rarity
from online_tk.learners.base import Learner, Parts, Recipe
from online_tk.learners.parameters import estimator
from online_tk.utils.text import printable


@estimator
class NoveltyDetector(Learner, base.AnomalyDetector):
    """The recommended detector of examples unlike those that it has learned.

    The score is 1 minus the mean cosine between an example and its nearest neighbours among the
    latest ones, over words, spellings and small fragments that are weighted by their rarity. It is
    near 0 for a familiar example, and 1 for one that has nothing in common with any.

    `x` is a tree, bracketed text, raw text, or a dict with `text`, `tree` or both.

    Parameters
    ----------
    false_alarms
        The share of usual examples that `flag_one` may flag. Each example is scored before it is
        learned, and the `threshold` is that quantile of the later half of those scores. So the rate
        holds if new examples come from the same source, in no particular order.
    n_neighbors
        How many neighbours the mean is over.
    budget
        How many of the latest examples are held. What has not come since is new again.
    prepare, keep_text
        As for `OnlineSVM`.

    References
    ----------
    Angiulli and Pizzuti (2002). Fast outlier detection in high dimensional spaces.

    Laxhammar and Falkman (2014). Online learning and sequential anomaly detection in trajectories.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.NoveltyDetector()
    >>> for user in range(100):
    ...     model.learn_one(tk.Tree.from_json({"event": "login", "user": user % 7}))
    >>> model.flag_one(tk.Tree.from_json({"event": "export", "rows": 90000}))
    True
    """

    false_alarms: float = 0.05
    n_neighbors: int = 3
    budget: int | None = 5000

    def new_recipe(self) -> Recipe:
        return content_recipe()

    def parts(self, recipe: Recipe) -> Parts:
        engine = Nearest(Rarity(recipe["shares"]), self.false_alarms, self.n_neighbors, self.budget)
        return Parts(ContentReader(self.prepare, recipe), Coding(), engine, recipe)

    def learn_one(self, x: Any) -> None:
        """Learn that an example is usual."""
        self.learn_example(self.reader.example(x), None)

    def score_one(self, x: Any) -> float:
        """How unlike the learned examples this one is, from 0 to 1."""
        return self._answer(x, Coding.value)

    def score_many(self, X: Any, *, threads: int | None = None) -> Any:
        """`score_one` for each example: a list for a list, a Series for a DataFrame."""
        return self._answer_many(X, threads, Coding.value, "Series")

    def flag_one(self, x: Any) -> bool:
        """Whether the example's score is above the `threshold`."""
        return self._answer(x, lambda _, scores: scores.item() > self.threshold)

    def debug_one(self, x: Any, label: Any = None, *, n: int = 5) -> str:
        """The score, the threshold and the `n` nearest examples, as text."""
        lines = [f"score {self.score_one(x):.3f}, threshold {self.threshold:.3f}"]
        for found in self.neighbors_one(x, n):
            known_by = next((k for k in (found.id, found.text, found.tree) if k is not None), "")
            lines.append(f"{found.similarity:.3f}  {printable(known_by)[:200]}")
        return "\n".join(lines)

    @property
    def threshold(self) -> float:
        """The score that usual examples pass at the rate `false_alarms`.

        It is infinite until about 2 / `false_alarms` examples have been learned.
        """
        with self.lock:
            return self.engine.threshold
