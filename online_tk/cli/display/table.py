"""Answers as new columns of the table that was asked about."""

from __future__ import annotations

import codecs
import sys
from collections.abc import Iterable

from online_tk.io import sources
from online_tk.io.extended_table import ExtendedTable
from online_tk.io.writing import opened
from online_tk.streaming.passes import Answered
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.tasks import Task
from online_tk.streaming.tasks.base import Fields
from online_tk.utils.errors import InputError
from online_tk.utils.text import printable

_DIGITS = 4


def write(
    answers: Iterable[Answered],
    task: Task,
    rejects: Rejects,
    target: str,
    *,
    ranks: bool,
    top: int | None,
) -> None:
    """A record that is skipped keeps its row, with empty cells for the answer."""
    ending = sources.split_name(target)[1]
    if ending in (".xlsx", ".xls", ".ods"):
        raise InputError(f"--output writes text, not a workbook: name it .csv, not {ending}")
    table = ExtendedTable({".tsv": "\t", ".csv": ",;"}.get(ending, ",;\t"))
    on_screen = target == "-" and sys.stdout.isatty()
    with opened(target) as put:
        if target != "-":
            put(codecs.BOM_UTF8)  # Without it, Excel reads the system's own encoding.
        for pairs in answers:
            for record, fields in pairs:
                if record.error is not None:
                    rejects(record.raw, record.error)
                added = _columns(task, fields) | ({"rank": fields.get("rank")} if ranks else {})
                added |= _runners_up(fields, top or 1)
                for row in table.rows(record, added):
                    line = table.line(list(map(printable, row)) if on_screen else row)
                    put(line.encode(errors="backslashreplace"))
            sys.stdout.flush()


def _columns(task: Task, fields: Fields) -> dict[str, object]:
    """The cells of an answer, under the same names whether or not there is one."""
    if "labels" in task.blank:
        labels = fields.get("labels", [])
        chances = [f"{fields['probabilities'][label]:.{_DIGITS}f}" for label in labels]
        return {"predicted": ",".join(map(str, labels)), "probability": " ".join(chances)}
    if "label" in task.blank:
        label = fields.get("label")
        chance = max(fields.get("probabilities", {}).values(), default=None)
        if fields.get("unsure"):
            label = "unsure"
        return {"predicted": label, "probability": chance and round(float(chance), _DIGITS)}
    return {name: fields.get(name) for name in task.blank}


def _runners_up(fields: Fields, top: int) -> dict[str, object]:
    """The labels after the first, which are in order, each with its probability."""
    pairs = list(fields.get("probabilities", {}).items())[:top]
    columns: dict[str, object] = {}
    for rank in range(2, top + 1):
        label, chance = pairs[rank - 1] if rank <= len(pairs) else (None, None)
        columns[f"predicted_{rank}"] = label
        columns[f"probability_{rank}"] = chance and round(float(chance), _DIGITS)
    return columns
