"""What every learner shares: its parts, its lock, and the frame of each change."""

from __future__ import annotations

import abc
import contextlib
import dataclasses
import functools
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from online_tk.engines.base import GONE, Change, Drift, Engine, Met, Part
from online_tk.engines.coding import Coding
from online_tk.engines.drift import DriftMonitor
from online_tk.engines.held import Entry, Held
from online_tk.engines.machine.machine import Machine
from online_tk.features.identity import Identity
from online_tk.features.reader import Reader, Reading, listed
from online_tk.fragments import Explanation
from online_tk.fragments.explainer import Explainer, Query, sentence_of, without_each_word
from online_tk.fragments.mining import check_size
from online_tk.kernels.base import Kernel
from online_tk.learners import mending
from online_tk.learners.journal import Journal
from online_tk.learners.parameters import Parameters, estimator
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import expect
from online_tk.utils.errors import InputError, brief, check_count, check_flag, check_number
from online_tk.utils.frames import like

MAX_SAMPLE_WEIGHT = 1e12
_STEPS_TO_TAKE_BACK = 20  # About what taking one example back in place costs.

T = TypeVar("T")
Recipe = dict[str, Any]


class Parts(NamedTuple):
    reader: Reader
    coding: Coding
    engine: Engine
    recipe: Recipe  # What they were made from, beside the parameters. It is saved with the model.


class Neighbor(NamedTuple):
    """An example that a model holds. What it did not come with, or was not kept, is None."""

    similarity: float  # A cosine: 1 for an example that looks the same to the model.
    label: Any
    id: str | int | None
    text: str | None
    tree: Tree | None


@dataclasses.dataclass(frozen=True)
class Summary:
    """What a model is, and how much it has learned. What it does not have is None."""

    learner: str
    task: str  # "classification", "multi-label", "regression", "novelty" or "ranking".
    seen: int
    classes: dict[Any, float]  # The total weight of each label's examples.
    kernel: Kernel | None
    supports: int | None
    nodes: int | None
    nbytes: int
    drift_alarms: int
    weights: list[float] | None  # Those of a blend's members.
    reads_content: bool  # Whether it takes texts and trees as they come.
    has_encoder: bool


@estimator
class Learner(Parameters):
    """A model that learns one example at a time. Calls from several threads take turns.

    A subclass declares its parameters as fields, and makes its `parts` from them.
    """

    prepare: Any = None
    keep_text: bool = True

    def __post_init__(self) -> None:
        check_flag("keep_text", self.keep_text)
        self.lock = threading.RLock()
        self._journal: Journal | None = None
        self.reader: Reader
        self.coding: Any
        self.engine: Any
        self.recipe: Recipe
        self.held: Held
        self.drift: DriftMonitor | None
        vars(self).update(self._blank_parts(self.new_recipe()))
        _LEARNERS.add(self)

    def new_recipe(self) -> Recipe:
        """Today's choices for all that is not a parameter. A saved model keeps its own."""
        return {}

    @abc.abstractmethod
    def parts(self, recipe: Recipe) -> Parts:
        """A reader, a coding and an engine that have learned nothing."""

    def _blank_parts(self, recipe: Recipe) -> dict[str, Any]:
        parts = self.parts(recipe)
        detector = getattr(self, "drift_detector", None)
        return parts._asdict() | {
            "held": Held(parts.engine.holds, self.keep_text),
            "drift": None if detector is None else DriftMonitor(detector, parts.coding),
        }

    @property
    def machine(self) -> Machine | None:
        """The kernel machine whose supports are the model's `support`."""
        return None

    @property
    def drift_alarms(self) -> int:
        """How many alarms the `drift_detector` has raised. Without one, 0."""
        return 0 if self.drift is None else self.drift.alarms

    def summary(self) -> Summary:
        with self.lock:
            supports: Any = self.machine and self.machine.supports
            return Summary(
                type(self).__name__,
                self.coding.task,
                self.engine.steps,
                dict(zip(self.coding.labels, self.coding.counts, strict=False)),
                supports and supports.kernel,
                supports and supports.size,
                supports and supports.index.n_nodes,
                self.engine.nbytes,
                self.drift_alarms,
                getattr(self, "weights", None),
                self.reader.reads_content,
                self.reader.has_encoder,
            )

    # Learning.

    def learn_example(self, reading: Reading, y: Any, w: float = 1.0, again: bool = False) -> None:
        """Learn an example that has been read. `again` says that an earlier pass has counted it."""
        with self.lock:
            y = self.coding.check(y)
            met = self.engine.meet(reading.view)
            if w and not self.engine.is_closed:
                journal = self._open_journal()
                try:
                    self._learn(reading, y, w, again, met)
                    journal.add(self._learn, (reading, y, w, again), 1, self.reader.size(reading))
                except BaseException:
                    self.undo()
                    raise

    def _learn(
        self, reading: Reading, y: Any, w: float, again: bool = False, met: Met | None = None
    ) -> None:
        """The score of an example that was learned before is no news to calibration or drift."""
        met = met or self.engine.meet(reading.view)
        scores = met.scores
        if again and (known := self.coding.recount(y, w)):
            (truth, cost), w = known, 0.0
        else:
            truth, cost = self.coding.count(y, w)
            self.coding.calibrate(scores, truth, w)
        lesson = self.held.add(self.reader.identity(reading), reading.text, truth, w, cost)
        self.engine.learn(met, lesson)
        if self.drift and w:
            self._react(self.drift.record(lesson.number, scores, truth))
        self.held.tidy()

    def _react(self, changes: list[Change]) -> None:
        if changes:
            start = min(change.numbers[0] for change in changes)
            lessons = [self.held.lesson(own) for own in self.held.entries() if own.number >= start]
            outputs = sorted({output for change in changes for output in change.outputs})
            self.engine.adapt(Drift(outputs, changes, lessons), self.engine.recall)

    def _learn_all(self, examples: Iterable[tuple[Reading, Any, float]]) -> None:
        """Learn each example in turn. If one is refused, or this is stopped, none is learned."""
        with self.lock:
            before = self._open_journal().branch()
            try:
                for number, example in enumerate(examples):
                    try:
                        self.learn_example(*example)
                    except InputError as error:
                        raise InputError(f"example {number}: {error}") from None
            except BaseException:
                self._journal = before
                self.undo()
                raise

    def _change(self, change: Callable[..., bool | None], *values: Any, steps: int) -> None:
        """Make a change, whole or not at all. One that gives True is too dear to make twice."""
        with self.lock:
            journal = self._open_journal()
            try:
                if change(*values):
                    self._journal = None
                else:
                    journal.add(change, values, steps, 0)
            except BaseException:
                self.undo()
                raise

    def _open_journal(self) -> Journal:
        journal = self._journal
        if journal is None or journal.is_full:
            journal = self._journal = Journal(self.state(), self.engine.worth_of_a_copy())
        return journal

    def undo(self) -> None:
        """Go back to the end of the last whole change."""
        if self._journal is not None:
            self._journal.replay(self._restore)

    # The examples that are held.

    def forget(self, x: Any) -> bool:
        """Take an example and its exact copies out of the model, along with their effect.

        `x` is the example, or a dict with only its "id" or its "text". Nothing of it is in the next
        saved file. The answer is False if the model no longer held it, or if it is so old that its
        weight stays: a model can take back about its last 2,000 examples.
        """
        return self.erase(x).taken_back

    def erase(self, x: Any) -> mending.Erased:
        """As `forget`, and also tell which examples went. `x` may be an `Identity`."""
        identities, _ = self.reader.named(x)
        self.reader.clear()
        with self.lock:
            gone = mending.found_by(self.held, identities)
            taken_back = bool(gone) and all(self.engine.reaches(entry.number) for entry in gone)
            if gone:
                self._change(self._take_back, gone, [], steps=_STEPS_TO_TAKE_BACK * len(gone))
        return mending.Erased([entry.identity for entry in gone], taken_back)

    def _take_back(self, gone: list[Entry], corrected: list[Entry]) -> bool:
        for entry in gone:
            self.coding.uncount(entry.truth, entry.weight)
        return mending.take_back(self, gone, corrected)

    def recall(self, x: Any) -> list[dict[str, Any]]:
        """What the model holds of the examples that `x` names: their ids, texts and trees."""
        identities, _ = self.reader.named(x)
        with self.lock:
            return list(map(self._fields_of, mending.meant_by(self.held, identities)))

    def _fields_of(self, entry: Entry) -> dict[str, Any]:
        fields = {"id": entry.id, "text": entry.text, "tree": self.engine.tree_of(entry.number)}
        return {name: value for name, value in fields.items() if value is not None}

    def neighbors_one(self, x: Any, n: int = 5) -> list[Neighbor]:
        """The `n` held examples that are most like `x`, the most similar first.

        Each has a `similarity`, which is a cosine, and its `label`, `id`, `text` and `tree`. Those
        that have nothing in common with `x` are left out.
        """
        reading = self.reader.example(x)
        with self.lock:
            return self._neighbors(reading, check_count("n", n, at_least=0))

    def _neighbors(self, reading: Reading, n: int) -> list[Neighbor]:
        """Copies that cannot be told apart are shown once."""
        found: dict[str, Neighbor] = {}
        similar = self.engine.similar(reading.view, n)
        for number in sorted(similar, key=lambda number: -similar[number]):
            if (entry := self.held.get(number)) is not None:
                outdated = self.drift is not None and self.drift.is_outdated(number, entry.truth)
                label = None if outdated else self.coding.label_of(entry.truth)
                tree = self.engine.tree_of(number)
                near = Neighbor(similar[number], label, entry.id, entry.text, tree)
                found.setdefault(repr((entry.identity, label)), near)
        return list(found.values())[:n]

    # Scoring and explaining.

    def _decided(self, reading: Reading, scores: Floats) -> Floats:
        """The scores that answers come from, given the engine's."""
        return scores

    def _answer(self, x: Any, read: Callable[[Any, Floats], T]) -> T:
        reading = self.reader.example(x)
        with self.lock:
            return read(self.coding, self._decided(reading, self.engine.score(reading.view)))

    def _answer_many(
        self, xs: Any, threads: int | None, read: Callable[[Any, Floats], Any], kind: str
    ) -> Any:
        """A list of answers or, if the examples came in a frame, a "DataFrame" or a "Series"."""
        readings = self.reader.examples(xs)
        with self.lock:
            scores = self.engine.score_many([reading.view for reading in readings], threads)
            answers = [read(self.coding, own) for own in map(self._decided, readings, scores)]
        return like(xs, answers, kind == "DataFrame")

    def scores_of(self, xs: Any, threads: int | None) -> list[Floats]:
        """The scores of each example of a list, one for each output."""
        return self._answer_many(listed(xs), threads, lambda _, scores: np.asarray(scores), "")

    def explain_one(self, x: Any, label: Any = None, *, n: int = 5) -> Explanation:
        """Say why `x` gets its label, or the one given, rather than the best other one.

        The label's lead is split exactly over the words of `x`, and each label's score over the
        kernel's terms and the tree's nodes. The result also has the probabilities, the `n` most
        similar past examples, and the `n` fragments that count most on each side. It prints as
        text. The model does not change.
        """
        n = check_size("n", n)
        reading = self.reader.example(x)

        record = reading.record

        @functools.cache
        def shortened() -> list[Any]:
            try:
                xs = without_each_word(x, record)
                return [own.view for own in self.reader.examples(xs, record is not None)]
            except InputError:
                return []

        with self.lock:
            labels = self.coding.labels
            if label is not None:
                self.coding.output_of(label)
            own = self.engine.score(reading.view)
            scores = self._decided(reading, own)
            if not len(scores):
                return Explanation(None, {}, {}, [], [])
            by_label = dict(zip(labels, scores.tolist(), strict=True))
            why = Explainer(
                by_label, label, sentence_of(x, record), n, compete=self.coding.competes
            )
            self.engine.explain(why, Query(reading.view, shortened, content=record))
            why.add_bias(labels, scores - own, "class weights and earlier labels")
            neighbors = self._neighbors(reading, n)
            if not self.keep_text:  # A tree would spell the text out.
                neighbors = [neighbor._replace(tree=None) for neighbor in neighbors]
            return why.explanation(self.coding.chances(scores), neighbors)

    def debug_one(self, x: Any, label: Any = None, *, n: int = 5) -> str:
        """`explain_one` as text."""
        return str(self.explain_one(x, label, n=n))

    # Merging.

    def combine(self, models: Sequence[Self], factors: Sequence[float], start: Self | None) -> None:
        """Make this blank learner the weighted sum of some others, whose locks are held.

        If they all went on from one model, that is `start`, and what it had counted counts once.
        """
        counted = [(model, factor, 1) for model, factor in zip(models, factors, strict=True)]
        if start is not None:
            counted.append((start, 0.0, 1 - len(models)))
        self.coding.merge([(model.coding, factor, times) for model, factor, times in counted])
        shared = 0 if start is None else start.held.next
        parts = []
        for model, factor, times in counted:
            outputs = list(map(self.coding.labels.index, model.coding.labels))
            offset = max(self.held.next - shared, 0)
            parts.append(Part(model.engine, factor, times, outputs, offset, shared))
            if times > 0:
                self.held.take_in(model.held, parts[-1], self.coding.renumbered)
        self.engine.merge(parts)

    def fixed_arguments(self) -> dict[str, Any]:
        """An encoder is known by its checksum, since its folder may differ."""
        fixed = super().fixed_arguments() | {"recipe": self.recipe}
        if "encoder" in fixed:
            fixed["encoder"] = getattr(fixed["encoder"], "fingerprint", fixed["encoder"])
        return fixed

    # The state.

    def state(self) -> dict[str, Any]:
        """A copy of all that was learned, as plain values, arrays and trees."""
        with self.lock:
            return {
                "recipe": self.recipe,
                "coding": self.coding.state(),
                "engine": self.engine.state(),
                "held": self.held.state(),
                "drift": self.drift and self.drift.state(),
            }

    def restore(self, state: Mapping[str, Any]) -> Self:
        """Take on a copy of a state. If no such learner could have it, raise ValueError."""
        with self.lock:
            self._restore(state)
            self._journal = None
        return self

    def _restore(self, state: Mapping[str, Any]) -> None:
        expect(type(state["recipe"]) is dict, "recipe")
        expect(type(state["recipe"].get("votes_from", 0)) in (int, type(None)), "recipe")
        new = self._blank_parts(state["recipe"])
        new["coding"].restore(state["coding"])
        new["engine"].restore(state["engine"])
        new["held"].restore(state["held"], new["coding"].check_truth)
        if new["drift"] is not None and state["drift"] is not None:
            new["drift"].restore(state["drift"])
        if new["recipe"] == self.recipe:
            new["reader"] = self.reader  # With all that it remembers.
        vars(self).update(new)

    def blank(self, **changes: Any) -> Self:
        """A learner with this one's recipe that has learned nothing. It shares the arguments."""
        twin = type(self)(**self.arguments() | changes)
        if twin.recipe != self.recipe:
            twin.start_anew(self.recipe)
        return twin

    def start_anew(self, recipe: Recipe) -> None:
        with self.lock:
            vars(self).update(self._blank_parts(recipe), _journal=None)

    def frozen(self) -> Self:
        """A copy of what was learned. It shares the reader, so a text is parsed only once."""
        frozen = self.blank().restore(self.state())
        frozen.reader = self.reader
        return frozen

    def _become(self, other: Self) -> None:
        """Take over another learner's parameters and parts, all at once."""
        with self.lock:
            vars(self).update(vars(other), lock=self.lock, _journal=None)

    def _reconfigure(self, name: str, value: Any) -> None:
        with self.lock:
            twin = self.blank(**{name: value})
            state = self.state() | {"recipe": twin.recipe}
            if name == "drift_detector" and state["drift"] is not None:
                state["drift"] |= {"alarms": 0, "reviewing": 0, "losses": np.zeros(0)}
            twin.restore(state).engine.retune(name)
            self._become(twin)

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:
            return {"arguments": self.arguments(), "state": self.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state["arguments"])
        self.restore(state["state"])


class Supervised(Learner):
    """A learner whose examples each come with a label."""

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn one example. An error on it costs `w` times the usual; `w=0` changes nothing."""
        self.learn_example(self.reader.example(x), y, check_sample_weight(w))

    def correct(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn that `x` has the label `y`, and take back what was learned from its earlier one.

        With an id, only that example changes, and a dict with only the "id" will do while the model
        holds it. With no id, every copy changes.
        """
        identities, reading = self.reader.named(x)
        w = check_sample_weight(w)
        with self.lock:
            y = self.coding.check(y)
            meant = mending.meant_by(self.held, identities)
            kept = [entry for entry in meant if self.engine.recall(entry.number) is not GONE]
            if reading is not None:
                self.engine.meet(reading.view)
                kept = [entry for entry in kept if _is_among(entry.identity, identities)]
            elif not kept:
                reading = self._read_again(x, meant)
            steps = _STEPS_TO_TAKE_BACK * max(len(meant), 1)
            self._change(self._correct, meant, kept if w else [], reading, y, w, steps=steps)

    def _read_again(self, x: Any, meant: list[Entry]) -> Reading:
        """An example that is too old to be changed in place, if the whole of it was kept."""
        for entry in meant[-1:]:
            fields = self._fields_of(entry)
            with contextlib.suppress(InputError):  # What is kept of a record is not its fields.
                reading = self.reader.example(fields)
                if fields.keys() - {"id"} and self.reader.identity(reading) == entry.identity:
                    return reading
        if isinstance(x, Identity) or (isinstance(x, Mapping) and "text" not in x):
            id = x.id if isinstance(x, Identity) else x["id"]
            raise InputError(f"the model does not hold the example {brief(id)}: give all of it")
        return self.reader.example(x)

    def _correct(
        self, meant: list[Entry], kept: list[Entry], reading: Reading | None, y: Any, w: float
    ) -> bool:
        corrected = []
        for entry in kept:
            self.coding.uncount(entry.truth, entry.weight)
            truth, cost = self.coding.count(y, w)
            if not entry.weight:
                self.coding.uncount(truth, w)
            corrected.append(entry._replace(truth=truth, weight=entry.weight and w, cost=cost))
        numbers = {entry.number for entry in kept}
        relearned = self._take_back([e for e in meant if e.number not in numbers], corrected)
        if reading is not None and w and not kept and not self.engine.is_closed:
            self._learn(reading, y, w)
        return relearned


def _is_among(identity: Identity, others: list[Identity]) -> bool:
    return any(map(identity.is_copy_of, others))


def check_sample_weight(w: Any) -> float:
    if type(w) is float and 0.0 <= w <= MAX_SAMPLE_WEIGHT:
        return w
    return check_number("the sample weight w", w, at_least=0, at_most=MAX_SAMPLE_WEIGHT)


_LEARNERS: weakref.WeakSet[Learner] = weakref.WeakSet()


def _recover_after_fork() -> None:
    """Only the forking thread lives on in a child, so a call that another had begun is undone."""
    busy = []
    for learner in list(_LEARNERS):
        if learner.lock.acquire(blocking=False):
            learner.lock.release()
        else:
            learner.lock = threading.RLock()
            busy.append(learner)
    for learner in busy:
        learner.undo()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_recover_after_fork)
