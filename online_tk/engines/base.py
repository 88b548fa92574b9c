"""What every engine offers: one way to score examples and to update."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from online_tk.fragments.explainer import Explainer, Query
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import Stateful
from online_tk.utils.errors import InputError

# The most recent examples that an engine keeps, so that it can learn them again.
RECENT = 2000
# What `recall` gives for an example that is not kept. None is a view like any other.
GONE: Any = object()

Recall = Callable[[int], Any]


class Lesson(NamedTuple):
    """What an engine is told about an example, beside its view."""

    number: int
    truth: Any  # As the coding has it, such as the number of a class.
    weight: float  # The sample weight, or 0 in a later pass over examples that have been counted.
    cost: float  # What an error on it costs: the sample weight times that of its class.
    beside: int = 0  # The bytes of its id and text, which count towards a budget.
    age: int | None = None  # If it was withdrawn and is learned again, the examples since it came.

    @property
    def is_new(self) -> bool:
        return self.age is None

    def faded(self, half_life: float | None) -> float:
        """What part of its weight is left by now."""
        return 0.5 ** (self.age / half_life) if self.age and half_life else 1.0


class Met(Protocol):
    """An example that an engine has scored, with whatever its update can use again."""

    @property
    def scores(self) -> Floats: ...


class Change(NamedTuple):
    """A kind of prediction that has stopped holding."""

    outputs: list[int]  # Those in dispute, with its own first.
    applies: bool  # Whether the prediction was that its own output applies, or that it does not.
    numbers: list[int]  # Of the examples that got this prediction since the change.
    hits: Floats  # For each, 1 if it held and else 0.
    usual: float  # How often it held before.


class Drift(NamedTuple):
    outputs: list[int]  # All that are in dispute.
    changes: list[Change]
    lessons: list[Lesson]  # The examples that show what those outputs mean now.


class Part(NamedTuple):
    """One of the models that are merged. A model that all the others went on from is one too."""

    engine: Any
    factor: float  # What its scores are multiplied by.
    times: int  # How often its counts are added: 1, or below 0 for the model that they all share.
    outputs: list[int]  # The merged output for each of its own.
    offset: int = 0  # What is added to the numbers of its own examples.
    shared: int = 0  # Examples with lower numbers are those of the shared model.

    def number(self, own: int) -> int:
        return own if own < self.shared else own + self.offset


class Engine(Stateful, abc.ABC):
    """Scores views of examples, and learns from them. Only one thread at a time may use it.

    A new engine needs `meet` and `learn`, and lists its arrays in `FIELDS`. It knows an example
    only by its number. One that is made of `members` passes everything else on to them.
    """

    members: Sequence[Engine] = ()

    # Scoring and learning.

    @abc.abstractmethod
    def meet(self, view: Any) -> Met:
        """Score an example that is about to be learned. This may refuse it, and changes nothing."""

    @abc.abstractmethod
    def learn(self, met: Any, lesson: Lesson) -> None:
        """Update. The coding may have more outputs by now than the example has scores."""

    def skip(self) -> None:
        """Let a step go by with nothing to learn."""
        for member in self.members:
            member.skip()

    def score(self, view: Any) -> Floats:
        return self.meet(view).scores

    def score_many(self, views: list[Any], threads: int | None) -> Iterable[Floats]:
        return [self.score(view) for view in views]

    def explain(self, why: Explainer, query: Query) -> None:
        """Add this engine's terms and shares to an explanation."""
        raise InputError("this model cannot explain its scores")

    @property
    def is_closed(self) -> bool:
        """Whether a full budget has stopped the learning."""
        return False

    # The examples that are held.

    def holds(self, number: int) -> bool:
        return any(member.holds(number) for member in self.members)

    def recall(self, number: int) -> Any:
        """A view of a held example that `meet` takes, or `GONE`."""
        return GONE

    def tree_of(self, number: int) -> Tree | None:
        """A held example's tree, to show."""
        trees = (member.tree_of(number) for member in self.members)
        return next((tree for tree in trees if tree is not None), None)

    def reaches(self, number: int) -> bool:
        """Whether `withdraw` takes all of an example's weight out."""
        return self.holds(number)

    def similar(self, view: Any, n: int) -> dict[int, float]:
        """The cosines of the `n` nearest held examples, or of a few more, by their numbers."""
        return {}

    def withdraw(self, number: int) -> None:
        """Take an example's weight out. It is then learned again, or else removed."""
        for member in self.members:
            member.withdraw(number)

    def remove(self, number: int) -> None:
        """Keep nothing of an example that has been withdrawn."""
        for member in self.members:
            member.remove(number)

    def mend(self, view: Any) -> None:
        """Take a few steps on the examples that opposed one that has been taken back."""
        return

    def recent(self) -> set[int]:
        """The numbers of the latest examples, which `relearn` learns again."""
        return set()

    def rewind(self, older: list[Lesson], recent: list[Lesson]) -> None:
        """Go back to before the recent examples, as nearly as can be."""
        for member in self.members:
            member.rewind(older, recent)

    def relearn(self, lessons: list[Lesson]) -> list[tuple[Floats, Lesson]]:
        """Learn the recent ones of these examples again, in order. Give their scores before it."""
        numbers = self.recent()
        recent = [lesson for lesson in lessons if lesson.number in numbers]
        if recent:
            self.rewind([lesson for lesson in lessons if lesson.number not in numbers], recent)
        scored = [(self.teach(self.recall(lesson.number), lesson), lesson) for lesson in recent]
        return [(scores, lesson) for scores, lesson in scored if scores is not None]

    def teach(self, view: Any, lesson: Lesson) -> Floats | None:
        """Learn an example that was accepted once before, unless it no longer can be."""
        if view is GONE or self.is_closed:
            return None
        try:
            met = self.meet(view)
        except InputError:
            return None
        self.learn(met, lesson)
        return met.scores

    # Changes to the whole.

    def adapt(self, drift: Drift, recall: Recall) -> None:
        """Bring the outputs in dispute into line with their new meanings."""
        return

    def renumber(self, outputs: list[int]) -> None:
        """Give each output a new number, or `NO_CLASS` to drop it. Equal numbers merge."""
        for member in self.members:
            member.renumber(outputs)

    def merge(self, parts: list[Part]) -> None:
        """Make this blank engine the weighted sum of others like it."""
        if not self.members:
            raise InputError("models of this kind cannot be merged")
        for place, member in enumerate(self.members):
            member.merge([part._replace(engine=part.engine.members[place]) for part in parts])

    def retune(self, name: str) -> None:
        """Bring a restored state into line with a parameter that has changed."""
        for member in self.members:
            member.retune(name)

    # Size and state.

    def engines(self) -> Iterator[Engine]:
        """This one and all those inside it."""
        yield self
        for member in self.members:
            yield from member.engines()

    @property
    def steps(self) -> int:
        """How many examples have been learned."""
        return max(member.steps for member in self.members)

    @property
    def nbytes(self) -> int:
        return sum(member.nbytes for member in self.members)

    def worth_of_a_copy(self) -> int:
        """How many steps pay for a copy of the state."""
        return max((member.worth_of_a_copy() for member in self.members), default=1000)

    def state(self) -> dict[str, Any]:
        state = super().state()
        if self.members:
            state["members"] = [member.state() for member in self.members]
        return state

    def restore(self, state: dict[str, Any]) -> None:
        """The coding has been restored already."""
        super().restore(state)
        for member, own in zip(self.members, state.get("members", ()), strict=True):
            member.restore(own)


class Adapter(Engine):
    """An engine that takes views of one kind, and hands another kind to the engine inside it."""

    def __init__(self, inner: Engine) -> None:
        self.inner = inner
        self.members = [inner]

    @abc.abstractmethod
    def seen_as(self, view: Any) -> Any:
        """The view for the engine inside."""

    def meet(self, view: Any) -> Met:
        return self.inner.meet(self.seen_as(view))

    def learn(self, met: Any, lesson: Lesson) -> None:
        self.inner.learn(met, lesson)

    def score(self, view: Any) -> Floats:
        return self.inner.score(self.seen_as(view))

    def score_many(self, views: list[Any], threads: int | None) -> Iterable[Floats]:
        return self.inner.score_many(list(map(self.seen_as, views)), threads)

    def explain(self, why: Explainer, query: Query) -> None:
        def shortened() -> list[Any]:
            return list(map(self.seen_as, query.shortened()))

        self.inner.explain(why, query._replace(view=self.seen_as(query.view), shortened=shortened))

    @property
    def is_closed(self) -> bool:
        return self.inner.is_closed

    def similar(self, view: Any, n: int) -> dict[int, float]:
        return self.inner.similar(self.seen_as(view), n)

    def mend(self, view: Any) -> None:
        self.inner.mend(self.seen_as(view))

    def adapt(self, drift: Drift, recall: Recall) -> None:
        def own(number: int) -> Any:
            view = recall(number)
            return GONE if view is GONE else self.seen_as(view)

        self.inner.adapt(drift, own)


def nearest(similarities: Floats, n: int) -> list[int]:
    """The places of the `n` highest similarities above 0, highest first."""
    order = np.argsort(-similarities, kind="stable")[:n]
    return order[similarities[order] > 0.0].tolist()
