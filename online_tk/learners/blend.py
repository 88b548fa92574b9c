"""A weighted sum of classifiers that each learn alone."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from online_tk.engines.machine.blending import Mixture
from online_tk.engines.machine.example import UNKNOWN, Example
from online_tk.fragments.explainer import Explainer, Query
from online_tk.kernels.indexes.base import View
from online_tk.learners.base import Learner, Scored, blank
from online_tk.learners.classes import Classes, ClassWeight
from online_tk.learners.classifier import BaseClassifier
from online_tk.learners.neighbors import Neighbor
from online_tk.learners.preparation import Preparation
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import expect
from online_tk.utils.errors import InputError, brief


class Met(NamedTuple):
    """An example that each member has scored."""

    arrivals: list[Scored]
    rows: Floats  # A row of scores for each weight.
    scores: Floats


class BaseBlend(BaseClassifier):
    """Scores with Σ weight · a member's score. A subclass says what each member sees."""

    def __init__(
        self,
        models: list[BaseClassifier],
        n_weights: int,
        preparation: Preparation,
        class_weight: ClassWeight = None,
    ) -> None:
        super().__init__(preparation, class_weight)
        self._classes = Classes()  # Each member weights the classes for itself.
        self._models = models
        self._mixture = Mixture(n_weights)
        for model in models:
            model._lock = self._lock

    @property
    def models(self) -> list[BaseClassifier]:
        """The members as they are now, to look at. Teach them only through the blend."""
        return list(self._models)

    @property
    def weights(self) -> list[float]:
        """The current weight of each member's scores."""
        return self._mixture.weights.tolist()

    @property
    def drift_alarms(self) -> int:
        """The most alarms that a member's `drift_detector` has raised."""
        return max(getattr(model, "drift_alarms", 0) for model in self._models)

    def _examples(self, example: Example) -> Sequence[Example]:
        """What each member is given of an example. The lock is held."""
        raise NotImplementedError

    def _rows(self, view: Any, scores: list[Floats]) -> Floats:
        """The members' scores in this model's order of classes, and none if no member has any."""
        labels = self._classes.labels
        rows = np.zeros((len(self._mixture.weights), len(labels)))
        for row, model, own in zip(rows, self._models, scores, strict=False):
            if len(own) == len(labels) and model._classes.labels == labels:
                row[:] = own
            elif len(own):  # A class that a member lacks scores as low as its lowest.
                row[:] = own.min()
                row[[self._classes.numbers[label] for label in model._classes.labels]] = own
        return rows if any(map(len, scores)) else rows[:, :0]

    def _scores(self, view: Any) -> Floats:
        pairs = zip(self._models, self._examples(Example(view)), strict=True)
        rows = self._rows(view, [model._scores(example.view) for model, example in pairs])
        return self._mixture.weights @ rows

    def _scores_of_many(self, views: list[Any], threads: int | None) -> list[Floats]:
        given = [self._examples(Example(view)) for view in views]
        columns = [
            model._scores_of_many([examples[number].view for examples in given], threads)
            for number, model in enumerate(self._models)
        ]
        rows = [self._rows(view, scores) for view, *scores in zip(views, *columns, strict=True)]
        return [self._mixture.weights @ own for own in rows]

    def _explain(self, why: Explainer, query: Query) -> None:
        for number, model in enumerate(self._models):
            own = self._query_for(number, query)
            scores = model._scores(own.view)
            if len(scores):
                model._explain(why, own)
                lacking = [label for label in self.classes if label not in model._classes.numbers]
                why.add_bias(lacking, np.full(len(lacking), own.weight * scores.min()))

    def _query_for(self, number: int, query: Query) -> Query:
        def own(view: View) -> View:
            return self._examples(Example(view))[number].view

        name = f"{type(self._models[number]).__name__} {number + 1}"
        return Query(
            own(query.view),
            lambda: list(map(own, query.shortened())),
            query.weight * self.weights[number],
            f"{query.name}, {name}" if query.name else name,
        )

    def _meet(self, example: Example) -> Met:
        pairs = zip(self._models, self._examples(example), strict=True)
        arrivals = [model._meet(own) for model, own in pairs]
        rows = self._rows(example.view, [arrival.scores for arrival in arrivals])
        return Met(arrivals, rows, self._mixture.weights @ rows)

    def _update(self, arrival: Met, truth: int, weight: float) -> None:
        if truth < len(arrival.scores):
            self._mixture.learn(arrival.rows, truth, weight)
        self._teach(arrival, truth, weight, again=False)

    def _update_again(self, arrival: Met, truth: int, weight: float) -> None:
        self._teach(arrival, truth, weight, again=True)

    def _teach(self, arrival: Met, truth: int, weight: float, *, again: bool) -> None:
        for model, own in zip(self._models, arrival.arrivals, strict=True):
            if not model._is_closed():
                model._learn(own, self._classes.labels[truth], weight, again)

    def _forget(self, example: Example) -> bool:
        known = example.view is not UNKNOWN
        examples = self._examples(example) if known else [example] * len(self._models)
        found = []
        for model, own in zip(self._models, examples, strict=True):
            model._preparation.clear()
            found.append(model._forget(own))
        return any(found)

    def _held(self) -> list[Example]:
        return [example for model in self._models for example in model._held()]

    def _neighbors(self, example: Example, n: int) -> list[Neighbor]:
        """Those of all the members. One that several hold has the highest of its similarities."""
        pairs = zip(self._models, self._examples(example), strict=True)
        found = [self._shown(near) for model, own in pairs for near in model._neighbors(own, n)]
        distinct: dict[object, Neighbor] = {}
        for near in sorted(found, key=lambda near: -near.similarity):
            known = near.id, near.text, near.label, None if near.text else near.tree
            first = distinct.setdefault(known, near)
            distinct[known] = first._replace(tree=first.tree or near.tree)
        return list(distinct.values())[:n]

    def _shown(self, neighbor: Neighbor) -> Neighbor:
        return neighbor

    def _relabel(self, changes: Mapping[Any, Any]) -> None:
        self._classes.restore(self._classes.relabelled(changes)[0])
        for model in self._models:
            known = model._classes.numbers
            model._relabel({old: new for old, new in changes.items() if old in known})

    def _examples_seen(self) -> int:
        return max(model._examples_seen() for model in self._models)

    def _journal_limit(self) -> int:
        return max(model._journal_limit() for model in self._models)

    def _combine(
        self, models: Sequence[Self], factors: Sequence[float], start: Self | None
    ) -> None:
        self._combine_classes(models, factors, start)
        for number, member in enumerate(self._models):
            parts = [model._models[number] for model in models]
            member._combine(parts, factors, start._models[number] if start else None)
        shares = np.abs(factors) if any(factors) else None
        for name in vars(self._mixture):
            values = [getattr(model._mixture, name) for model in models]
            setattr(self._mixture, name, np.average(values, axis=0, weights=shares))

    def _adopt(self, other: Self) -> None:
        for model in other._models:
            model._lock = self._lock
        super()._adopt(other)

    def _state(self) -> dict[str, Any]:
        members = [model._state() for model in self._models]
        return super()._state() | {"members": members, "mixture": self._mixture.state()}

    def _check(self, state: dict[str, Any]) -> None:
        super()._check(state)
        self._mixture.check(state["mixture"])
        for model, own in zip(self._models, state["members"], strict=True):
            model._check(own)
            expect({*own["classes"]["labels"]} <= {*state["classes"]["labels"]}, "member's label")

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._mixture.restore(state["mixture"])
        for model, own in zip(self._models, state["members"], strict=True):
            model._restore(own)


class Blend(BaseBlend):
    """Any of this package's classifiers, each learning alone, with their scores summed by weight.

    The weights are at least 0. After each example they take a Newton step on the log loss of the
    scores from before it was learned, so a member that does not suit the data soon counts for
    little. The sum has a calibration of its own.

    Parameters
    ----------
    members
        The classifiers. They are left as they are: the blend teaches copies, which are its `models`
        and start with all that the originals have learned.
    prepare
        What turns raw input into an example, before each member's own `prepare`.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.Blend([tk.TableSVM(), tk.OnlineSVM(tk.kernels.SST())])
    >>> model.learn_one("(S (WH who) (V wrote))", "person")
    >>> model.learn_one("(S (WH where) (V lies))", "place")
    >>> model.predict_one("(S (WH who) (V won))"), len(model.weights)
    ('person', 2)
    """

    _FIXED = frozenset({"members"})

    def __init__(self, members: Iterable[BaseClassifier], *, prepare: Any = None) -> None:
        given = list(members) if isinstance(members, Iterable) else []
        if not given:
            raise InputError(f"members must be a list of classifiers, not {brief(members)}")
        for member in given:
            if not isinstance(member, BaseClassifier):
                raise InputError(
                    f"a member must be a classifier of online_tk, not a {type(member).__name__}"
                )
        self.members = [blank(member) for member in given]
        self.prepare = prepare
        models = [copy.copy(member) for member in given]
        super().__init__(
            models, len(models), Preparation(prepare, functools.partial(_examples_for, models))
        )
        self._classes.combine([model._classes for model in models], None)

    def _examples(self, example: Example) -> Sequence[Example]:
        examples: Any = example.view
        return examples

    def _fixed_parameters(self) -> dict[str, Any]:
        return {"members": [(type(m).__name__, m._fixed_parameters()) for m in self.members]}

    @classmethod
    def _unit_test_params(cls) -> Any:
        from online_tk.kernels import RBF
        from online_tk.learners.svm import OnlineSVM
        from online_tk.learners.table_svm import TableSVM

        yield {"members": [TableSVM(), OnlineSVM(RBF(gamma=0.1), budget=50)]}


def _examples_for(models: Sequence[Learner], x: Any) -> tuple[Example, ...]:
    return tuple(model._preparation.example(x) for model in models)
