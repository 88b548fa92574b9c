"""The linear support vector machine over hashed words and fragments."""

from __future__ import annotations

import abc
from collections.abc import Hashable, Sequence
from typing import Any

from online_tk.engines.coding import Coding
from online_tk.engines.drift import Detector
from online_tk.engines.labels import ClassCoding
from online_tk.engines.table.hashed import Hashed
from online_tk.engines.table.table import Table
from online_tk.engines.table.window import Window
from online_tk.features.content import Content, content_of
from online_tk.features.content_reader import ContentReader, content_recipe, layout_of
from online_tk.features.rarity import Rarity
from online_tk.fragments.mining import check_size
from online_tk.learners.base import Learner, Parts, Recipe
from online_tk.learners.classifier import Weighted
from online_tk.learners.parameters import estimator
from online_tk.trees.tree import Tree
from online_tk.utils.errors import check_flag


@estimator
class HashedLearner(Learner):
    """A learner whose engine is `Hashed`, and has a table."""

    FIXED = frozenset({"fields", "pair", "spans"})

    fields: Sequence[Hashable] | None = None
    pair: Sequence[Hashable] | None = None
    spans: Hashable = None
    half_life: float | None = None
    drift_detector: Detector = "auto"
    seed: int | None = None

    @abc.abstractmethod
    def new_coding(self) -> Coding: ...

    def new_recipe(self) -> Recipe:
        return super().new_recipe() | content_recipe() | {"votes_from": 0, "recency": 2.0}

    def new_reader(self, recipe: Recipe, encoder: Any = None) -> ContentReader:
        layout = layout_of(self.fields, self.pair, self.spans)
        return ContentReader(self.prepare, recipe, encoder, layout)

    def new_table(self, window: Window, coding: Coding, recipe: Recipe, **own: Any) -> Table:
        own |= {name: recipe[name] for name in ("base", "squared", "recency") if recipe.get(name)}
        return Table(window, coding, half_life=self.half_life, seed=self.seed, **own)

    def top_fragments(
        self, label: Any = None, n: int = 10, *, against: bool = False
    ) -> list[tuple[Tree, float]]:
        """The `n` words and fragments with the greatest weight for a label, with those weights.

        The table holds only hashes, so these are found in the recent examples whose text or tree
        is kept. A word is a leaf, and a pair of words lies under `TEXT`. With `against`, it gives
        those with the lowest weight.
        """
        sign = -1.0 if check_flag("against", against) else 1.0
        n = check_size("n", n)
        with self.lock:
            return self.engine.top_fragments(self.coding.output_of(label), n, sign, self._content)

    def _content(self, number: int) -> Content | None:
        entry = self.held.get(number)
        fields = {} if entry is None else self._fields_of(entry)
        return content_of(fields, self.recipe["fold"]) if fields.keys() - {"id"} else None


@estimator
class TableLearner(HashedLearner):
    C: float = 3.0
    steps: int = 9

    def parts(self, recipe: Recipe) -> Parts:
        coding = self.new_coding()
        window = Window()
        table = self.new_table(window, coding, recipe, C=self.C, revisits=self.steps)
        engine = Hashed(table, window, coding, Rarity(recipe["shares"]))
        return Parts(self.new_reader(recipe), coding, engine, recipe)


@estimator
class TableSVM(TableLearner, Weighted):
    """A linear SVM over the words, spellings and small fragments of a text, a tree or both.

    It is the quickest model, and needs no parser. Features are weighted by their rarity and hashed
    into a table of fixed size, so its memory levels off and yet no budget makes it forget a rare
    word. The last 2,000 examples can be revisited; those before them leave their weight behind.

    `x` is raw text, a tree, bracketed text, or a dict with `text`, `tree` or both. An empty text
    gets no label.

    Parameters
    ----------
    C
        The cost of an error: a dual variable is at most `C * w * class weight`.
    steps
        How many recent examples, drawn at random, are revisited after each new one.
    fields, pair, spans
        As for `Classifier`.
    class_weight, half_life, prepare, keep_text
        As for `OnlineSVM`.
    drift_detector
        "auto", None or any River drift detector. When a class has changed its meaning, its weights
        go to the classes that its examples now have.
    seed
        For the draws. None counts as 0.

    References
    ----------
    Hsieh, Chang, Lin, Keerthi and Sundararajan (2008). A dual coordinate descent method for
    large-scale linear SVM.

    Examples
    --------
    >>> import online_tk as tk
    >>> from river import metrics
    >>> model, metric = tk.TableSVM(), metrics.Accuracy()
    >>> for x, y in tk.datasets.Questions().take(1000):
    ...     metric.update(y, model.predict_one(x))
    ...     model.learn_one(x, y)
    >>> metric.get() > 0.81  # It is about 83%.
    True
    """

    def new_coding(self) -> ClassCoding:
        return ClassCoding(self.class_weight)

    def linearize(self, n_fragments: int = 20_000) -> TableSVM:
        """A smaller copy, with only the table's `n_fragments` heaviest rows, and no examples."""
        return heaviest_rows(self, self.blank(), n_fragments)


def heaviest_rows(model: HashedLearner, small: TableSVM, n_fragments: Any) -> TableSVM:
    """Fill a blank `TableSVM` with the heaviest rows of a model's table."""
    n = check_size("n_fragments", n_fragments, at_least=1)
    with model.lock:
        small.coding.restore(model.coding.state())
        small.engine.rarity.restore(model.engine.rarity.state())
        small.engine.table.take_heaviest(model.engine.table, n)
    return small
