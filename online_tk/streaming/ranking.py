"""A ranker in service: its candidates come one at a time, and are learned a group at a time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from online_tk.features.identity import digest_of
from online_tk.streaming.answers import Answer
from online_tk.streaming.live import LiveModel, Step
from online_tk.streaming.tasks import Ranking, Task
from online_tk.streaming.window import Entry, Window, pack
from online_tk.utils.errors import InputError

_TOGETHER = 1000  # So many candidates never have more pairs than a ranker takes.


def in_service(task: Task, extra: Mapping[str, Any], window: int | None, **more: Any) -> LiveModel:
    """The live model for records that each hold one example, or one candidate."""
    if isinstance(task, Ranking):
        return LiveRanker(task, extra, window, **more)
    return LiveModel(task, extra, window, **more)


class LiveRanker(LiveModel):
    """Labelled candidates gather until one of another group comes, or until `finish`.

    A label that comes after that is learned against the group's candidates in the window.
    """

    task: Ranking

    def __init__(
        self, task: Ranking, extra: Mapping[str, Any], window: int | None, **more: Any
    ) -> None:
        super().__init__(task, extra, window, **more)
        task.group = extra.get("recipe", {}).get("group")
        self._gathered = Window(None, extra.get("feed", {}).get("gathered", []))
        self.windows["gathered"] = self._gathered

    @property
    def _group(self) -> str | None:
        return next((entry.group for _, entry in self._gathered.items()[:1]), None)

    def _group_of(self, x: dict[str, Any]) -> str:
        if str(self.task.group).lower() == "id":
            raise InputError("here an id is a candidate's own, so the group must be another field")
        return digest_of(self.task.group_of(x)).hex()

    def finish(self) -> bool:
        if not len(self._gathered):
            return False
        self._learn_gathered()
        with self.lock:
            self._record(Step("finish"))
        return True

    def completed(self, step: Step) -> Step:
        step = super().completed(step)
        if step.x is None or step.entry is None:
            return step
        return step._replace(entry=step.entry._replace(group=self._group_of(step.x)))

    def _teach(self, step: Step, entry: Entry) -> None:
        entry = entry.known_as(self.task.identify(step.x))._replace(packed=pack(step.x), y=step.y)
        if len(self._gathered) == _TOGETHER or entry.group != self._group:
            self._learn_gathered()
        with self.lock:
            self._gathered.add(f"#{self.counts['learned']}" if step.id is None else step.id, entry)

    def _teach_again(self, step: Step, x: Any) -> None:
        if x is None:
            raise InputError("a ranker can correct only a candidate that it is given, or has kept")
        group = self._group_of(x)
        entry = Entry(0, self.task.predict(x).label, group=group)
        with self.lock:
            was_gathered = self._gathered.take([step.id], [self.task.identify(x)])
        self.task.model.erase(self.task.candidate(x))
        self._teach(step._replace(x=x), entry)
        if not was_gathered:
            self._learn_gathered()

    def _tell(self, answer: Answer, y: Any, seconds: float) -> None:
        """The observers are told of whole groups."""

    def _learn_gathered(self) -> None:
        new = dict(self._gathered.items())
        if not new:
            return
        entries = list(new.values())
        grades = {entry.y for entry in entries}
        earlier = [
            entry
            for id, entry in self.labelled.in_group(entries[0].group)
            if id not in new and entry.packed and {entry.y} != grades
        ]
        entries = [*earlier, *entries][-_TOGETHER:]
        xs: Any = [self.task.candidate(entry.x) for entry in entries]
        ys = [entry.y for entry in entries]
        self.task.learn(xs, ys)
        with self.lock:
            self._gathered.take(new, [])
            answer = Answer(entries[-1].n, None, [entry.guess for entry in entries], {}, xs)
            super()._tell(answer, ys, 0.0)
