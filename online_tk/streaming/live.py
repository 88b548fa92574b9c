"""A model in service: the one place where a record is answered, learned or taken back."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from online_tk.features.identity import Identity, identity_of
from online_tk.features.reader import steps_of
from online_tk.io.models.journal import Journal
from online_tk.streaming.answers import Answer, Observer
from online_tk.streaming.doubt import Doubt, Verdict
from online_tk.streaming.rejects import Rows
from online_tk.streaming.tasks import Classification, Task
from online_tk.streaming.window import Entry, Window, from_json, pack, to_json
from online_tk.trees import SpacyParser, Tree
from online_tk.utils.errors import InputError, brief

# These are always counted. The rarer events join them once they have happened.
_COUNTS = ("answered", "learned", "joined", "expired", "unmatched", "rejected")
# With unique ids, so many labelled examples are kept at least: a list may be sent again.
RETRIED = 1000


class Step(NamedTuple):
    """What a record asks for, which is also what the journal holds.

    - "answer": `x` gets an answer. With an id and no `y`, it then waits for its label.
    - "learn": `y` is the label of `x`, or of the recent example with this id. If that has a label
      already, the new one takes its place.
    - "correct": `y` is its label, whatever was learned about it and however long ago.
    - "forget": `x`, or the example with this id, is erased with its copies.
    - "relabel": `y` maps classes to their new labels, or to None.
    - "finish": a ranker's group has no more candidates for now.

    A label has been through `Task.target`. The last three fields come from `LiveModel.predicted`.
    """

    action: Literal["answer", "learn", "correct", "forget", "relabel", "finish"]
    x: Any = None
    y: Any = None
    id: Any = None
    entry: Entry | None = None
    probabilities: Mapping[Any, Any] = {}
    seconds: float = 0.0

    def to_record(self) -> bytes:
        entry = self.entry or Entry(0, None)
        if self.x is not None and not entry.packed:
            entry = entry._replace(packed=pack(self.x))
        chances = {} if entry.confidence is None else self.probabilities
        ranked = sorted(chances, key=chances.__getitem__, reverse=True)
        best = {label: chances[label] for label in ranked[:2]}
        return to_json([self.action, self.y, self.id, list(entry), best]).encode()

    @classmethod
    def from_record(cls, record: bytes) -> Step:
        action, y, id, fields, probabilities = from_json(record)
        entry = Entry(*fields)
        return cls(action, entry.x if entry.packed else None, y, id, entry, probabilities)


class Result(NamedTuple):
    status: Literal[
        "answered", "learned", "corrected", "repeated", "forgotten", "absent", "relabelled"
    ]
    answer: Answer | None = None  # For a new label: the model's guess before it was learned.
    # Of a forgotten example. "unknown" says that nothing shows whether it was ever learned.
    weight: Literal["removed", "stays", "unknown"] = "unknown"

    def told(self) -> str:
        """What forgetting did, if that is less than taking the example back."""
        if self.weight == "stays":
            return "this example is erased, but it was too old to take back, so its weight stays"
        held = "nothing of this example was still held"
        if self.status == "forgotten":
            held = "this example is erased, and the model did not hold it"
        return f"{held}; if it was learned long ago, its weight stays"


class NotHeld(InputError):
    """An id came without its example, and no example that is kept has it."""


class LiveModel:
    """A task's model, its recent examples and its counts, which are saved together.

    `waiting` holds the examples that have no label yet, and `labelled` those whose label can still
    be replaced. With `unique_ids`, an id stands for one example: sent again, it is learned once.
    Without, as in a feed, ids may be reused. Each change is appended to the `journal`, if one is
    given. Forgetting also reaches the file of `rejects`.

    One thread at a time may change the model. Others may apply answers meanwhile, since `lock`,
    which guards all but the model, is never held while the model works.
    """

    def __init__(
        self,
        task: Task,
        extra: Mapping[str, Any],
        window: int | None,
        *,
        observers: Sequence[Observer] = (),
        doubt: Doubt | None = None,
        unique_ids: bool = False,
        journal: Journal | None = None,
        rejects: str | None = None,
    ) -> None:
        self.task = task
        self.observers = observers
        self.lock = threading.RLock()
        self.doubt = task.check_doubt(doubt).restore(extra.get("doubt"))
        state = extra.get("feed", {})
        self.counts: dict[str, int] = dict.fromkeys(_COUNTS, 0) | state.get("counts", {})
        self.waiting = Window(window, state.get("waiting", []))
        self.counts["expired"] += len(state.get("waiting", [])) - len(self.waiting)
        labelled = max(window, RETRIED) if unique_ids and window is not None else window
        self.labelled = Window(labelled, state.get("labelled", []))
        self.windows = {"waiting": self.waiting, "labelled": self.labelled}
        self._settings = {"window": window, "unique_ids": unique_ids}
        self._unique_ids = unique_ids
        self._journal = journal
        self._rejects = Rows(rejects)
        self._has_parsed = False

    def store(self, extra: dict[str, Any]) -> None:
        """Put a copy of the state among the values that are saved with the model."""
        with self.lock:
            windows = {name: window.state() for name, window in self.windows.items()}
            state = self._settings | windows | {"counts": dict(self.counts)}
            extra["feed"] = extra.get("feed", {}) | state
            if isinstance(self.task, Classification):
                extra["doubt"] = self.doubt.state()

    def meet(self, x: dict[str, Any]) -> None:
        """Look at an example before the model does. An error here is no fault of the record."""
        preparation = getattr(self.task.model, "prepare", None)
        for observer in self.observers:
            observer.on_example(x)
        if getattr(self.task.model, "prepare", None) is not preparation:
            self._record(None)  # A new model's first example has settled it.
        # A spaCy model that has gone missing would otherwise get every record rejected.
        kinds = () if self._has_parsed else [type(x[name]) for name in x if name != "id"]
        if str in kinds and Tree not in kinds:
            for step in steps_of(getattr(self.task.model, "prepare", None)):
                if isinstance(step, SpacyParser):
                    step.transform_one("It works.")
            self._has_parsed = True

    def apply(self, step: Step) -> Result:
        """Take a step. If this raises `InputError`, nothing has changed."""
        match step.action:
            case "answer":
                return self._answer(self.predicted(step))
            case "learn":
                return self._learn(self.completed(step))
            case "correct":
                return self._correct(step)
            case "forget":
                return self._forget(step)
            case "relabel":
                return self._relabel(step)
            case "finish":
                self.finish()
                return Result("learned")
        raise InputError(f"there is no action called {brief(step.action)}")

    def finish(self) -> bool:
        """A feed or a request has ended, so learn what was held back. Say if there was any."""
        return False

    def _record(self, step: Step | None, event: str | None = None) -> None:
        """Journal a change and count it. What no record can or may hold is left to a checkpoint."""
        if event is not None:
            self.counts[event] = self.counts.get(event, 0) + 1
        if self._journal is not None:
            record = None
            if step and (step.action == "answer" or self.task.keeps_text):
                with contextlib.suppress(InputError):
                    record = step.to_record()
            self._journal.append(record)

    # Answering.

    def predicted(self, step: Step) -> Step:
        """The step with the model's prediction. Nothing changes."""
        return step if step.entry is not None else self.predicted_together([step], self.task)[0]

    def predicted_together(self, steps: Sequence[Step], task: Task) -> list[Step]:
        """The same for several, by the model's own task or by that of a copy."""
        started = time.perf_counter()
        xs = [step.x for step in steps]
        predictions = task.predict_many(xs, 1) if len(xs) > 1 else [task.predict(xs[0])]
        seconds = (time.perf_counter() - started) / len(xs)
        is_judged = isinstance(task, Classification)
        found = []
        for step, (guess, probabilities) in zip(steps, predictions, strict=True):
            packed = pack(step.x) if self._waits(step) else ""
            entry = Entry(0, guess, packed, probabilities.get(guess, 0.0) if is_judged else None)
            if step.id is not None:
                entry = entry.known_as(task.identify(step.x))
            found.append(step._replace(entry=entry, probabilities=probabilities, seconds=seconds))
        return found

    def _waits(self, step: Step) -> bool:
        is_unlabelled = step.action == "answer" and step.y is None and step.id is not None
        return is_unlabelled and self.task.needs_labels and self.waiting.size > 0

    def answer_to(self, step: Step) -> Answer:
        """What applying this predicted step next would answer. Nothing changes."""
        return self._judged(step)[0]

    def _judged(self, step: Step) -> tuple[Answer, Verdict | None]:
        assert step.entry is not None
        n = self.counts["answered"] + 1
        id = n if step.id is None else step.id
        if step.entry.confidence is None:
            return Answer(n, id, step.entry.guess, dict(step.probabilities), step.x), None
        verdict = self.doubt.verdict(step.probabilities)
        answer = Answer(n, id, verdict.label, verdict.probabilities, step.x)
        answer.unsure = verdict.unsure
        answer.ask = verdict.ask
        return answer, verdict

    def _answer(self, step: Step) -> Result:
        assert step.entry is not None
        with self.lock:
            answer, verdict = self._judged(step)
            if verdict is not None:
                self.doubt.note(verdict)
            waits = self._waits(step)
            if waits and not self.task.keeps_text and (learned := self.labelled.get(step.id)):
                waits = not learned.is_copy_of(step.entry)  # That would bring its text back.
            if waits:
                self.counts["expired"] += self.waiting.add(step.id, step.entry._replace(n=answer.n))
            elif self._journal is not None:
                bare = Entry(0, None, confidence=step.entry.confidence)
                step = step._replace(x=None, y=None, id=None, entry=bare)
            self._record(step, "answered")
            for observer in self.observers:
                observer.on_answer(answer, waits, step.seconds)
        return Result("answered", answer)

    # Learning and correcting.

    def find(self, id: Any) -> Entry | None:
        """The latest example with this id, if it is still in a window."""
        return self.waiting.get(id) or self.labelled.get(id)

    def example_with(self, id: Any, *, is_needed_whole: bool = False) -> dict[str, Any]:
        """As much as is kept of the example with this id, in a window or else in the model."""
        if (entry := self.find(id)) and entry.packed:
            return entry.x
        for held in self.task.require("recall")({"id": str(id)}):
            if not (is_needed_whole and self.task.named_fields):  # It keeps them as one text.
                return held
        raise NotHeld(f"no example with the id {brief(id)} is held: give the whole of it")

    def completed(self, step: Step) -> Step:
        """A label's step, with the answer that it judges. Nothing changes."""
        if step.entry is not None and step.entry.n:
            return step
        entry = self.find(step.id)
        if step.x is not None:
            step = self.predicted(step)
            assert step.entry is not None
            is_answered = entry is not None and entry.is_copy_of(step.entry)
            return step._replace(entry=entry._replace(packed="")) if entry and is_answered else step
        if entry is None:
            raise NotHeld(f"no recent example has the id {brief(step.id)}: send the whole record")
        return step._replace(x=entry.x if entry.packed else None, entry=entry)

    def outcome_of(self, step: Step) -> Literal["learned", "corrected", "repeated"]:
        """What applying this completed step would do."""
        assert step.entry is not None
        earlier = self.labelled.get(step.id)
        if earlier is None:
            return "learned"
        is_same = step.x is None or earlier.is_copy_of(step.entry)
        if is_same and earlier.y == step.y:
            return "repeated" if self._unique_ids else "learned"
        return "corrected" if is_same or self._unique_ids else "learned"

    def _learn(self, step: Step) -> Result:
        entry = step.entry
        assert entry is not None
        outcome = self.outcome_of(step)
        if outcome == "corrected":
            return self._correct(step)
        if outcome == "repeated":
            with self.lock:
                if self.waiting.discard(step.id):
                    self._record(step)
            return Result(outcome)
        started = time.perf_counter()
        self._teach(step, entry)
        seconds = time.perf_counter() - started
        with self.lock:
            if entry.confidence is not None:
                if not entry.n and step.probabilities:  # No answer has told the doubt of it.
                    self.doubt.note(self.doubt.verdict(step.probabilities), is_given=False)
                self.doubt.score(entry.guess, entry.confidence, step.y)
            waiting = self.waiting.get(step.id)
            self.counts["joined"] += waiting is not None and waiting.n == entry.n
            self._record(self._keep(step, entry), "learned")
            answer = Answer(
                entry.n, entry.n if step.id is None else step.id, entry.guess, {}, step.x
            )
            self._tell(answer, step.y, seconds)
        return Result(outcome, answer)

    def _teach(self, step: Step, entry: Entry) -> None:
        self.task.learn(step.x, step.y)

    def _teach_again(self, step: Step, x: Any) -> None:
        if x is None:
            self.example_with(step.id)
        self.task.correct({"id": str(step.id)} if x is None else x, step.y)

    def _tell(self, answer: Answer, y: Any, seconds: float) -> None:
        for observer in self.observers:
            observer.on_label(answer, y, seconds)

    def _keep(self, step: Step, entry: Entry) -> Step:
        """Move an example to the labelled ones. Give its step as the journal should have it."""
        if step.id is None:
            return step
        self.waiting.discard(step.id)
        if self.labelled.size and (self._unique_ids or self.task.can_correct):
            if not self.task.keeps_text:
                entry = entry._replace(packed="")
            elif step.x is not None and not entry.packed:
                with contextlib.suppress(InputError):  # Then only its id can correct it.
                    entry = entry._replace(packed=pack(step.x))
            self.labelled.add(step.id, entry._replace(y=step.y))
        return step._replace(entry=entry)

    def _correct(self, step: Step) -> Result:
        """With an id, only that example changes. With none, every copy does."""
        x = step.x
        entry = self.find(step.id)
        if x is None and entry is not None and entry.packed:
            x = entry.x
        self._teach_again(step, x)
        with self.lock:
            if step.id is None:
                for id in self.labelled.copies_of(self.task.identify(x)):
                    self._rescore(self.labelled.get(id), step.y)
                    self.labelled.change(id, y=step.y)
            elif entry is not None:
                given = entry if x is None else step.entry or Entry(entry.n, None)
                given = given if x is None else given.known_as(self.task.identify(x))
                earlier = self.labelled.get(step.id)
                if earlier is not None and (x is None or earlier.is_copy_of(given)):
                    self._rescore(earlier, step.y)
                    given = earlier
                self._keep(step._replace(x=x), given)
            self._record(step, "corrected")
        return Result("corrected")

    def _rescore(self, entry: Entry | None, y: Any) -> None:
        if entry is not None and entry.confidence is not None:
            self.doubt.rescore(entry.guess, entry.confidence, entry.y, y)

    # Forgetting and relabelling.

    def check_forgettable(self, step: Step) -> None:
        """An id or a text can always be looked for. Any other example must suit the model."""
        self.task.require("erase")
        if step.x is None and step.id is None:
            raise InputError("forget needs the example, or its id")
        if step.x is not None:
            self.task.model.reader.named(step.x)

    def _forget(self, step: Step) -> Result:
        """Whichever store knows the id gives the content, and every store drops its copies."""
        self.check_forgettable(step)
        x = step.x or {"id": str(step.id)}
        named = self.task.identify(x)
        given = {name: value for name, value in x.items() if value is not None}
        if given and given.keys() <= {"id", "text"}:  # A text names every example that has it.
            x, named = given, identity_of(given)
        shared = self._shared
        entries = [entry for window in self.windows.values() if (entry := window.get(named.id))]
        in_rejects = self._rejects.with_id(named.id)
        wanted = [x, *(own.x or shared(own.identity) for own in entries), *map(shared, in_rejects)]
        results = [own for own in map(self.task.model.erase, wanted) if own.identities]
        erased = [identity for own in results for identity in own.identities]
        erased_ids = {str(own.id) for own in erased if own.id is not None}
        contents = [named, *(own.identity for own in entries), *in_rejects, *map(shared, erased)]
        same_ids = {named.id, *(erased_ids if self._unique_ids else ())}
        with self.lock:
            taken = {name: own.take(same_ids, contents) for name, own in self.windows.items()}
            labelled = taken["labelled"] - taken.get("gathered", set())
            was_held = bool(erased) or any(taken.values())
            # A reader of the journal may not have the rejects, and would erase less.
            self._record(None if in_rejects else step, "forgotten" if was_held else None)
        ids = erased_ids.union(*taken.values())
        was_held |= self._rejects.purge(named.id, contents, ids, [x, *(own.x for own in entries)])
        for observer in self.observers:
            for copy in [x, *({"id": id} for id in sorted(ids))]:
                observer.on_forget(copy)
        status: Any = "forgotten" if was_held else "absent"
        if not (erased or labelled):
            return Result(status)
        is_whole = all(own.taken_back for own in results) and len(labelled) <= len(erased)
        return Result(status, weight="removed" if is_whole else "stays")

    def take_back(self, content: Identity, new_classes: list[Any]) -> None:
        """Undo a label that was misread. A class that only it has goes with it."""
        counts = self.task.class_counts()
        unused = [label for label in new_classes if counts.get(label, math.inf) <= 1]
        if unused and isinstance(self.task, Classification):
            self.task.relabel(dict.fromkeys(unused))
        else:
            self.task.require("erase")(self._shared(content))
        for id in self.labelled.copies_of(content)[-1:]:
            self.labelled.discard(id)
        self.counts["learned"] -= 1

    def _relabel(self, step: Step) -> Result:
        changes = step.y
        self.task.relabel(changes)
        with self.lock:
            for window in (self.waiting, self.labelled):
                for id, entry in window.items():
                    if entry.guess in changes or entry.y in changes:
                        guess = changes.get(entry.guess, entry.guess)
                        window.change(id, guess=guess, y=changes.get(entry.y, entry.y))
            self._record(step, "relabelled")
        return Result("relabelled")

    def _shared(self, identity: Identity) -> Identity:
        """The content as both a model and a window know it. Beside a text, a model has its own
        view of the rest, unless it reads named fields.
        """
        is_same = self.task.named_fields or not identity.text
        return Identity(None, identity.text, identity.rest if is_same else None)
