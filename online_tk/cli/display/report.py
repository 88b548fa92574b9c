"""One self-contained HTML page about a run."""

from __future__ import annotations

import errno
import os
import tempfile
from typing import Any

from online_tk.cli.display import page, plots
from online_tk.cli.display.dashboard import memory, percent, sharing
from online_tk.streaming.monitoring.monitor import CONTENDERS, ROLLING, Monitor
from online_tk.trees.drawing import draw_svg
from online_tk.utils.atomic import replacing
from online_tk.utils.errors import InputError

MAX_CLASSES = 25
_CLASSES_WITH_FRAGMENTS, _FRAGMENTS = 6, 3
_STYLE = """
.matrix th { max-width: 12rem; overflow-wrap: anywhere }
.fragments th, .fragments td { text-align: left; vertical-align: top }
.fragments figure { display: inline-block; margin: .3rem 1rem .3rem 0; vertical-align: top }
.fragments figcaption { color: var(--faint); font-size: .85rem; text-align: center }
"""


def check_writable(path: str) -> None:
    """Fail before a long run if its report would fail after it."""
    plots.check_installed()
    if os.path.isdir(path):
        raise IsADirectoryError(errno.EISDIR, "this is a folder; name a file", path)
    try:
        tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()
    except OSError as error:
        raise OSError(error.errno, f"cannot be written: {error.strerror}", path) from None


def write(monitor: Monitor, title: str, path: str, note: str = "") -> None:
    content = html(monitor, title, note).encode()
    with replacing(path) as file:
        file.write(content)


def html(monitor: Monitor, title: str, note: str = "") -> str:
    samples = monitor.samples()
    now = samples[-1]
    facts = {
        "Examples": f"{now.examples:,}",
        "Learned": f"{monitor.labelled:,}",
        "Drift alarms": f"{now.alarms:,}",
        "Supports": f"{now.supports:,}",
        "DAG nodes": sharing(now),
        "Memory": memory(now),
    }
    sections = [_note(note), page.table(facts, [facts.values()])]
    if monitor.confusion:
        rows = [
            (title, percent(now.accuracy[name]), percent(monitor.accuracy(name)))
            for name, title in CONTENDERS.items()
            if name in now.accuracy
        ]
        sections += [
            "<h2>Accuracy</h2>",
            _note(_about_accuracy(monitor)),
            plots.accuracy_svg(samples, monitor.alarms),
            page.table(["Model", f"Last {ROLLING}", "All that it answered"], rows),
        ]
    sections += ["<h2>Size and speed</h2>", plots.resources_svg(samples)]
    if monitor.confusion:
        sections += [_confusion(monitor), _fragments(monitor)]
    return page.page(title, *sections, style=_STYLE)


def _note(text: str) -> str:
    return f'<p class="note">{page.text(text)}</p>' if text else ""


def _about_accuracy(monitor: Monitor) -> str:
    text = f"Over the last {ROLLING} labels. Each example is answered before it is learned. "
    if monitor.frozen_at is not None:
        text += f"The frozen copy stopped learning after {monitor.frozen_at:,} examples. "
    return text + "The linear model is softmax regression on hashed words and word pairs."


def _confusion(monitor: Monitor) -> str:
    counts = monitor.confusion
    totals = monitor.totals()
    shown = sorted((label for label, _ in totals.most_common(MAX_CLASSES)), key=str)
    others = [totals[truth] - sum(counts[truth, said] for said in shown) for truth in shown]
    header = ["Label", *shown, *(["(other)"] if any(others) else [])]
    rows = [f"<tr>{''.join(f'<th>{page.text(label)}</th>' for label in header)}</tr>"]
    for truth, other in zip(shown, others, strict=True):
        cells = [_cell(counts[truth, said], totals[truth], said == truth) for said in shown]
        cells += [_cell(other, totals[truth], False)] if any(others) else []
        rows.append(f"<tr><th>{page.text(truth)}</th>{''.join(cells)}</tr>")
    note = "A row is a true label, and a column an answer."
    if any(others):
        note += " (other) includes having no answer yet."
    if len(totals) > len(shown):
        note += f" These are the {len(shown)} most common of {len(totals):,} labels."
    table = f'<div class="wide"><table class="matrix">{"".join(rows)}</table></div>'
    return f"<h2>Confusion matrix</h2>{_note(note)}{table}"


def _cell(count: int, total: int, is_right: bool) -> str:
    opacity = round(170 * (count / total) ** 0.5)
    colour = plots.BLUE if is_right else plots.ORANGE
    return f'<td style="background: {colour}{opacity:02x}">{count:,}</td>'


def _fragments(monitor: Monitor) -> str:
    """The top fragments of the classes that changed most, then and now."""
    if not hasattr(monitor.model, "top_fragments"):
        return ""
    states = {"At the end": monitor.model}
    heading = "Top fragments"
    if monitor.before_drift is not None:
        at, earlier, _ = monitor.before_drift
        states = {f"Before the drift, at example {at:,}": earlier} | states
        heading += " before and after the last drift"
    labels = [label for label, _ in monitor.totals().most_common(MAX_CLASSES)]
    try:
        found = {label: [_top(model, label) for model in states.values()] for label in labels}
    except InputError:  # The kernel has no fragments to list.
        return ""
    rows = [f"<tr><th>Label</th>{''.join(f'<th>{name}</th>' for name in states)}</tr>"]
    for label in sorted(found, key=lambda label: _kept(found[label]))[:_CLASSES_WITH_FRAGMENTS]:
        cells = "".join(f"<td>{_drawn(top[:_FRAGMENTS])}</td>" for top in found[label])
        rows.append(f"<tr><th>{page.text(label)}</th>{cells}</tr>")
    note = "The pieces of tree that speak most for each label, with their weights."
    if len(states) > 1:
        note += " The labels that changed most come first."
    table = f'<div class="wide"><table class="fragments">{"".join(rows)}</table></div>'
    return f"<h2>{heading}</h2>{_note(note)}{table}"


def _top(model: Any, label: Any) -> list[tuple[Any, float]]:
    found = model.top_fragments(label, 10) if label in model.classes else []
    return [(fragment, weight) for fragment, weight in found if weight > 0]


def _kept(tops: list[list[tuple[Any, float]]]) -> int:
    return len(dict(tops[0]).keys() & dict(tops[-1]).keys()) if len(tops) > 1 else 0


def _drawn(top: list[tuple[Any, float]]) -> str:
    return "".join(
        f"<figure>{draw_svg(fragment)}<figcaption>{weight:+.3g}</figcaption></figure>"
        for fragment, weight in top
    )
