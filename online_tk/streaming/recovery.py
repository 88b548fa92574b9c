"""Bringing a checkpoint up to date after its server was killed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from online_tk.streaming import journal
from online_tk.streaming.checkpoint import Checkpoint
from online_tk.streaming.feeds.source import log
from online_tk.streaming.labels import Labels
from online_tk.streaming.live import LiveModel
from online_tk.streaming.tasks import task_of
from online_tk.streaming.window import Entry
from online_tk.utils.errors import InputError, brief

# A line of the journal is a list of these: ["wait", id, entry] or ["label", id, entry, y].
Change = list[Any]


def recover(checkpoint: Checkpoint, model: Any) -> None:
    """Replay the journal, if there is one, and save. Every writer of a checkpoint starts so."""
    position = checkpoint.extra.get("journal")
    segments = journal.segments_of(checkpoint.path, position)
    if position is None or not segments:
        return
    task = task_of(model, Labels(are_custom=True))
    live = LiveModel(task, checkpoint.extra, position["window"], unique_ids=True)
    for number, path in segments.items():
        if number >= position["segment"]:
            for change in journal.changes_in(path):
                _replay(live, change)
    live.store(checkpoint.extra)
    position["segment"] = max(position["segment"], max(segments) + 1)
    checkpoint.save(model)
    for path in segments.values():
        path.unlink()


def _replay(live: LiveModel, change: Sequence[Any]) -> None:
    kind, id, fields, *label = change
    entry = Entry(*fields)
    if kind == "wait":
        live.counts["answered"] = max(live.counts["answered"], entry.n)
        live.wait(id, entry)
        return
    x = entry.x
    live.meet(x)
    try:
        live.learn(id, entry, x, *label)
    except InputError as error:  # It was refused the first time too.
        log.warning(f"the journal's label for {brief(id)} is not learned: {error}")
