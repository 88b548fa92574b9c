"""A weighted sum of classifiers that each learn alone."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

from online_tk.engines.base import Part
from online_tk.engines.labels import ClassCoding
from online_tk.engines.members import Apart, Member
from online_tk.features.identity import Identity, digest_of
from online_tk.features.reader import Reader, Reading, digest_of_words
from online_tk.learners.base import Parts, Recipe
from online_tk.learners.classifier import BaseClassifier
from online_tk.learners.parameters import estimator
from online_tk.utils.errors import InputError, brief


@estimator
class Blend(BaseClassifier):
    """Any of this package's classifiers, each learning alone, with their scores summed by weight.

    The weights are at least 0. After each example they take a Newton step on the log loss of the
    scores from before it was learned, so a member that does not suit the data soon counts for
    little. The sum has a calibration of its own. The first member that has a `drift_detector` lends
    it to the whole blend, and the first `class_weight` bears on the blend's answers.

    Parameters
    ----------
    members
        The classifiers. They are left as they are: the blend teaches copies, which are its `models`
        and start with all that the originals have learned.
    prepare
        What turns raw input into an example, before each member's own `prepare`.
    keep_text
        As for `OnlineSVM`. If any member keeps no text, the blend keeps none.

    Examples
    --------
    >>> import online_tk as tk
    >>> from river import metrics
    >>> model, metric = tk.Blend([tk.TableSVM(), tk.OnlineSVM()]), metrics.Accuracy()
    >>> for x, y in tk.datasets.Questions().take(1000):
    ...     metric.update(y, model.predict_one(x))
    ...     model.learn_one(x, y)
    >>> metric.get() > 0.81  # It is about 83%.
    True
    """

    FIXED = frozenset({"members"})

    members: Any = dataclasses.field(kw_only=False)

    def __post_init__(self) -> None:
        given = list(self.members) if isinstance(self.members, Iterable) else []
        if not given:
            raise InputError(f"members must be a list of classifiers, not {brief(self.members)}")
        for member in given:
            if not isinstance(member, BaseClassifier):
                raise InputError(
                    f"a member must be a classifier of online_tk, not a {type(member).__name__}"
                )
        vars(self)["members"] = [member.blank() for member in given]
        vars(self)["keep_text"] = all(member.keep_text for member in given) and self.keep_text
        super().__post_init__()
        for member, engine in zip(given, self.engine.members, strict=True):
            with member.lock:
                self.coding.merge([(member.coding, 0.0, 1)])
                engine.start_from(member.state(), self.held.next)
                part = Part(None, 1.0, 1, engine.outputs, self.held.next)
                self.held.take_in(member.held, part, self.coding.renumbered)

    def _first(self, name: str) -> Any:
        values = (getattr(member, name, None) for member in self.members)
        return next((value for value in values if value is not None), None)

    @property
    def drift_detector(self) -> Any:
        return self._first("drift_detector")

    def new_recipe(self) -> Recipe:
        recipes = [member.recipe for member in self.members]
        return {"members": recipes, "votes_from": 0, "weighs_answers": True}

    def parts(self, recipe: Recipe) -> Parts:
        coding = ClassCoding(self._first("class_weight"))
        shared = {"keep_text": self.keep_text, "drift_detector": self.drift_detector}
        own = []
        for member, saved in zip(self.members, recipe["members"], strict=True):
            changes = {name: shared[name] for name in shared.keys() & member.arguments().keys()}
            own.append(member.blank(**changes).parts(saved))
        names = [f"{type(member).__name__} {n}" for n, member in enumerate(self.members, 1)]
        members = [Member(n, parts.engine, parts.coding, coding) for n, parts in enumerate(own)]
        reader = _Readers(self.prepare, [parts.reader for parts in own])
        recipe = recipe | {"members": [parts.recipe for parts in own]}
        return Parts(reader, coding, Apart(members, names), recipe)

    @property
    def models(self) -> list[BaseClassifier]:
        """Copies of the members as they are now, to look at."""
        with self.lock:
            pairs = zip(self.members, self.engine.members, self.recipe["members"], strict=True)
            return [member.blank().restore(own.alone(self.held, r)) for member, own, r in pairs]

    @property
    def weights(self) -> list[float]:
        """The current weight of each member's scores."""
        return self.engine.weights.tolist()

    def fixed_arguments(self) -> dict[str, Any]:
        members = [(type(member).__name__, member.fixed_arguments()) for member in self.members]
        return super().fixed_arguments() | {"members": members}

    @classmethod
    def _unit_test_params(cls) -> Any:
        from online_tk.kernels import RBF
        from online_tk.learners.svm import OnlineSVM
        from online_tk.learners.table_svm import TableSVM

        yield {"members": [TableSVM(), OnlineSVM(RBF(gamma=0.1), budget=50)]}


class _Readers(Reader):
    """Its view has a reading for each member."""

    reads_content = True

    def __init__(self, prepare: Any, readers: list[Reader]) -> None:
        super().__init__(prepare, lambda x: tuple(reader.example(x) for reader in readers))
        self._readers = readers

    def examples(self, xs: Any, are_prepared: bool = False) -> list[Reading]:
        if not are_prepared:
            return super().examples(xs)
        columns = [reader.examples(xs, True) for reader in self._readers]
        return [Reading(own) for own in zip(*columns, strict=True)]

    def _complete(self, readings: list[Reading]) -> list[Reading]:
        """The first member that reads a record has it explained in its way."""
        records = [next(filter(None, (own.record for own in r.view)), None) for r in readings]
        return [own._replace(record=record) for own, record in zip(readings, records, strict=True)]

    def _each(self, reading: Reading) -> Iterable[tuple[Reader, Reading]]:
        return zip(self._readers, reading.view, strict=True)

    def size(self, reading: Reading) -> int:
        return sum(reader.size(own) for reader, own in self._each(reading))

    def clear(self) -> None:
        super().clear()
        for reader in self._readers:
            reader.clear()

    def identity(self, reading: Reading) -> Identity:
        own = [reader.identity(own) for reader, own in self._each(reading)]
        rests = tuple(dict.fromkeys(identity.rest for identity in own if identity.rest))
        texts = [digest_of_words(reading.text), *(identity.text for identity in own)]
        rest = digest_of(rests) if len(rests) > 1 else next(iter(rests), None)
        return Identity(reading.id, next(filter(None, texts), None), rest)

    def identities(self, reading: Reading) -> list[Identity]:
        """A member that had learned before the blend was made knew its examples in its own way."""
        own = (reader.identities(own) for reader, own in self._each(reading))
        return [self.identity(reading), *(identity for found in own for identity in found)]
