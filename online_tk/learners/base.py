"""What every learner shares: its parameters, its saved state, and the frame of a learning step."""

from __future__ import annotations

import abc
import copy
import functools
import inspect
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np
from river import base

from online_tk.engines.machine.example import UNKNOWN, Example, Origin
from online_tk.engines.machine.pictures import trees_in
from online_tk.fragments import Explanation
from online_tk.fragments.explainer import Explainer, Query, sentence_of, without_each_word
from online_tk.fragments.parts import check_size
from online_tk.kernels.indexes.base import View
from online_tk.learners.journal import Journal
from online_tk.learners.neighbors import Neighbor
from online_tk.learners.preparation import MAX_TEXT, Preparation, is_frame, listed
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, brief, check_count, check_number

MAX_SAMPLE_WEIGHT = 1e12

T = TypeVar("T")


class Scored(Protocol):
    """An example that a learner has scored, with whatever its update can use again."""

    @property
    def scores(self) -> Floats: ...


class Learner(base.Estimator):
    """A model that learns one example at a time. Calls from several threads take turns.

    A subclass stores each constructor argument once, under its own name. Its `learn_one` calls
    `_step`, which is `_check_target` and `_meet`, then `_count` and `_update`. The first two may
    refuse the example and change nothing. If anything stops the other two, the step is undone.
    """

    # The parameters that what was learned depends on. The others can be changed at any time.
    _FIXED: ClassVar[frozenset[str]] = frozenset()
    _LABELS_COMPETE: ClassVar[bool] = False

    def __init__(self, preparation: Preparation) -> None:
        self._preparation = preparation
        self._lock = threading.RLock()
        self._journal: Journal | None = None
        _LEARNERS.add(self)

    # Learning.

    def _step(self, example: Any, y: Any, w: float, again: bool = False) -> None:
        """Learn an example. `again` says that an earlier pass over a corpus has counted it."""
        with self._lock:
            y = self._check_target(y)
            arrival = self._meet(example)
            if not w or self._is_closed():
                return
            steps = self._open_journal().steps
            try:
                self._learn(arrival, y, w, again)
                steps.append((example, y, w, again))
            except BaseException:
                self._undo()
                raise

    def _steps(self, examples: Iterable[tuple[Any, Any, float]]) -> None:
        """Learn each example in turn. If one is refused, or this is stopped, none is learned."""
        with self._lock:
            journal = self._open_journal()
            before = journal._replace(steps=journal.steps.copy())
            try:
                for number, (example, y, w) in enumerate(examples):
                    try:
                        self._step(example, y, w)
                    except InputError as error:
                        raise InputError(f"example {number}: {error}") from None
            except BaseException:
                self._journal = before
                self._undo()
                raise

    def _open_journal(self) -> Journal:
        journal = self._journal
        if journal is None or len(journal.steps) >= journal.limit:
            journal = self._journal = Journal(self._state(), [], self._journal_limit())
        return journal

    def _learn(self, arrival: Any, y: Any, w: float, again: bool) -> None:
        self._update(arrival, *self._count(y, w, arrival.scores))

    def _check_target(self, y: Any) -> Any:
        """The target in a form that later changes to `y` cannot reach."""
        return y

    @abc.abstractmethod
    def _meet(self, example: Any) -> Scored:
        """Score an example that is about to be learned."""

    def _is_closed(self) -> bool:
        return False

    def _count(self, y: Any, w: float, scores: Floats) -> tuple[Any, float]:
        """Take note of a target and its scores. Give the truth and the weight for `_update`."""
        return y, w

    @abc.abstractmethod
    def _update(self, arrival: Any, truth: Any, weight: float) -> None:
        """Change the weights."""

    def _examples_seen(self) -> int:
        """How many examples have been learned."""
        raise NotImplementedError

    def _journal_limit(self) -> int:
        """How many steps pay for a copy of the state."""
        return 1000

    def _undo(self) -> None:
        def learn(example: Any, y: Any, w: float, again: bool) -> None:
            self._learn(self._meet(example), y, w, again)

        journal = self._journal or Journal(self._state(), [], 0)
        journal.replay(self._restore, learn)

    def _rewrite(self, change: Callable[[], T]) -> T:
        """Make a change that is not a learning step, whole or not at all."""
        with self._lock:
            self._open_journal()
            try:
                result = change()
                self._journal = None
            except BaseException:
                self._undo()
                raise
            return result

    def _adopt(self, other: Self) -> None:
        """Become another learner, which is used up, all at once."""
        with self._lock:
            vars(self).update(vars(other), _lock=self._lock, _journal=None)

    # The examples that are held.

    def forget(self, x: Any) -> bool:
        """Take an example out of the model. Say whether anything about it was still held.

        `x` is the example, or a dict with only its "id". No copy of it stays in the model or in the
        next saved file. What it has passed on stays: the weight that it gave its neighbours if it
        was evicted, and the steps that other examples took because of it.
        """
        example = self._preparation.wanted(x)
        self._preparation.clear()
        return self._rewrite(lambda: self._forget(example))

    def neighbors_one(self, x: Any, n: int = 5) -> list[Neighbor]:
        """The `n` held examples that are most like `x`, the most similar first.

        Each has a `similarity`, which is a cosine, and its `label`, `id`, `text` and `tree`. Those
        that have nothing in common with `x` are left out.
        """
        example = self._preparation.example(x)
        with self._lock:
            return self._neighbors(example, check_count("n", n, at_least=0))

    def _correct(self, example: Example, y: Any, w: float) -> None:
        def replace() -> None:
            self._forget(example)
            if w and not self._is_closed():
                self._learn(self._meet(example), y, w, False)

        with self._lock:
            y = self._check_target(y)
            self._meet(example)
            self._rewrite(replace)

    def _forget(self, example: Example) -> bool:
        """Take out whatever `example.is_same` as. Its view may be `UNKNOWN`."""
        return False

    def _neighbors(self, example: Example, n: int) -> list[Neighbor]:
        return []

    def _held(self) -> Iterable[Example]:
        return []

    # Scoring.

    @abc.abstractmethod
    def _scores(self, view: View) -> Floats:
        """A score for each output. The lock is held."""

    def _scores_of_many(self, views: list[View], threads: int | None) -> Iterable[Floats]:
        return [self._scores(view) for view in views]

    def _answer(self, x: Any, read: Callable[[Floats], T]) -> T:
        view = self._preparation.example(x).view
        with self._lock:
            return read(self._scores(view))

    def _answer_many(
        self, xs: Any, threads: int | None, read: Callable[[Floats], Any], kind: str
    ) -> Any:
        """A list of answers, or a pandas `kind` if the examples came in a DataFrame."""
        views = [example.view for example in self._preparation.examples(xs)]
        with self._lock:
            answers = list(map(read, self._scores_of_many(views, threads)))
        if not is_frame(xs):
            return answers
        import pandas

        return getattr(pandas, kind)(answers, index=xs.index)

    # Explaining.

    def explain_one(self, x: Any, label: Any = None, *, n: int = 5) -> Explanation:
        """Say why `x` gets its label, or the one given, rather than the best other one.

        The label's lead is split exactly over the words of `x`, and each label's score over the
        kernel's terms and the tree's nodes. The result also has the probabilities, the `n` most
        similar past examples, and the `n` fragments that count most on each side. It prints as
        text. The model does not change.
        """
        n = check_size("n", n)
        example = self._preparation.example(x)

        @functools.cache
        def shortened() -> list[View]:
            try:
                return [own.view for own in self._preparation.examples(without_each_word(x))]
            except InputError:
                return []

        with self._lock:
            if label is not None:
                self._output_of(label)
            scores = self._scores(example.view)
            by_label = dict(zip(self._labels(), scores.tolist(), strict=False))
            if not by_label:
                return Explanation(None, {}, {}, [], [])
            why = Explainer(by_label, label, sentence_of(x), n, compete=self._LABELS_COMPETE)
            self._explain(why, Query(example.view, shortened))
            neighbors = self._neighbors(example, n)
            if not getattr(self, "keep_text", True):  # A tree would spell the text out.
                neighbors = [neighbor._replace(tree=None) for neighbor in neighbors]
            return why.explanation(self._chances(scores), neighbors)

    def debug_one(self, x: Any, label: Any = None, *, n: int = 5) -> str:
        """`explain_one` as text."""
        return str(self.explain_one(x, label, n=n))

    def _explain(self, why: Explainer, query: Query) -> None:
        """Add this model's terms and shares to an explanation. The lock is held."""
        raise InputError(f"{type(self).__name__} cannot explain its scores")

    def _chances(self, scores: Floats) -> dict[Any, float]:
        """The probability of each label, if the model has labels."""
        return {}

    def _labels(self) -> list[Any]:
        """The label of each output. Where there is one output and no label, it is None."""
        return [None]

    def _output_of(self, label: Any) -> int:
        labels = self._labels()
        if label in labels:
            return labels.index(label)
        if labels == [None]:
            raise InputError(
                f"{type(self).__name__} has no labels, so give none: not {brief(label)}"
            )
        known = f"its labels are {brief(labels)}" if labels else "it has learned nothing yet"
        if label is None:
            raise InputError(f"name one of the model's labels; {known}")
        raise InputError(f"the model has no label {brief(label)}; {known}")

    # Merging.

    def _combine(
        self, models: Sequence[Self], factors: Sequence[float], start: Self | None
    ) -> None:
        """Make this blank learner the weighted sum of some others, whose locks are held.

        If they all went on from one model, that is `start`, and what it had counted counts once.
        """
        raise InputError(f"a {type(self).__name__} cannot be merged")

    def _fixed_parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in sorted(self._FIXED & _parameters(type(self)))}

    # The state.

    def _state(self) -> dict[str, Any]:
        """A copy of all that was learned, as plain values, arrays and trees. The lock is held."""
        return {}

    def _check(self, state: dict[str, Any]) -> None:
        """Raise ValueError if no learner with these parameters could have this state."""

    def _restore(self, state: dict[str, Any]) -> None:
        """Take on a copy of a valid state, in place of all that is here."""

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {"arguments": arguments_of(self), "state": self._state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state["arguments"])
        self._restore(state["state"])

    # Parameters.

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A learner with the same parameters, or with some new ones.

        It has learned nothing, unless `include_attributes` asks for a copy of what this one has.
        """
        changes = new_params or {}
        arguments = {
            name: _cloned(getattr(self, name, None), value)
            for name, value in (self._get_params() | changes).items()
        }
        twin = type(self)(**arguments)
        if include_attributes:
            twin = copy.deepcopy(self)
            for name in changes:
                setattr(twin, name, arguments[name])
        return twin

    @property
    def _mutable_attributes(self) -> set[str]:
        return set(_parameters(type(self)) - self._FIXED)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _parameters(type(self)) or name not in vars(self):
            super().__setattr__(name, value)
        elif name not in self._FIXED:
            with self._lock:
                self._reconfigure(blank(self, **{name: value}), name)
        elif value != getattr(self, name):
            raise AttributeError(
                f"{name} cannot be changed, since all that was learned depends on it: "
                f"start a new model with clone({{{name!r}: ...}})"
            )

    def _reconfigure(self, twin: Self, name: str) -> None:
        """Go on with the parameters of a blank twin, which differs in the one that is named."""
        twin._restore(self._state())
        self._adopt(twin)


L = TypeVar("L", bound=Learner)

_LEARNERS: weakref.WeakSet[Learner] = weakref.WeakSet()


def _recover_after_fork() -> None:
    """Only the forking thread lives on in a child, so a call that another had begun is undone."""
    busy = []
    for learner in list(_LEARNERS):
        if learner._lock.acquire(blocking=False):
            learner._lock.release()
        else:
            learner._lock = threading.RLock()
            busy.append(learner)
    for learner in busy:
        learner._undo()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_recover_after_fork)


@functools.cache
def _parameters(kind: type) -> frozenset[str]:
    return frozenset(inspect.signature(kind).parameters)


def _cloned(old: Any, value: Any) -> Any:
    match value:
        case tuple((type() as kind, dict() as parameters)):  # How River writes a part.
            return old.clone(parameters) if isinstance(old, base.Base) else kind(**parameters)
    return copy.deepcopy(value)


def check_sample_weight(w: Any) -> float:
    if type(w) is float and 0.0 <= w <= MAX_SAMPLE_WEIGHT:
        return w
    return check_number("the sample weight w", w, at_least=0, at_most=MAX_SAMPLE_WEIGHT)


# What the other packages use of a learner. As methods, these would be public for good.


def arguments_of(model: Learner) -> dict[str, Any]:
    return {name: getattr(model, name) for name in inspect.signature(type(model)).parameters}


def blank(model: L, **changes: Any) -> L:
    """A learner that has learned nothing, and shares this one's arguments without copying them."""
    return type(model)(**arguments_of(model) | changes)


def preparation_of(model: Learner) -> Preparation:
    return model._preparation


def examples_seen(model: Learner) -> int:
    return model._examples_seen()


def labels_of(model: Learner) -> list[Any]:
    """The label of each output, or None for the only one."""
    return list(model._labels())


def scores_of(model: Learner, xs: Any, threads: int | None) -> list[Floats]:
    """The scores of each example of a list, one for each output."""
    return model._answer_many(listed(xs), threads, np.asarray, "")


def held_example(model: Learner, name: str | int) -> dict[str, Any] | None:
    """What the model still holds of the example with this id: its text, its tree, or both."""
    with model._lock:
        found = next(filter(Example(UNKNOWN, Origin(name)).is_same, model._held()), None)
    return None if found is None else _fields_of(found) | {"id": name}


def held_with_text(model: Learner, text: str) -> list[dict[str, Any]]:
    """What the model still holds of each example that came with this text."""
    with model._lock:
        return [_fields_of(held) for held in model._held() if held.origin.text == text[:MAX_TEXT]]


def _fields_of(example: Example) -> dict[str, Any]:
    fields = example.origin._asdict() | {"tree": next(trees_in(example.view), None)}
    return {field: value for field, value in fields.items() if value is not None}


def frozen_copy(model: L) -> L:
    """A copy of what was learned. It shares the preparation, so a text is parsed only once."""
    frozen = restored(blank(model), state_of(model))
    frozen._preparation = model._preparation
    return frozen


def state_of(model: Learner) -> dict[str, Any]:
    with model._lock:
        return model._state()


def check_state(model: Learner, state: dict[str, Any]) -> None:
    """Raise ValueError if the model could not have this state, as a file may claim."""
    model._check(state)


def restored(model: L, state: dict[str, Any]) -> L:
    """A blank model, given a valid state."""
    model._restore(state)
    return model
