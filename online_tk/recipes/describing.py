"""What the commands report of a model, in values that JSON can hold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from online_tk.fragments.growth import has_fragments
from online_tk.kernels.expression import kernel_text
from online_tk.kernels.vector import HashedCosine
from online_tk.kernels.views import trees_in
from online_tk.learners.base import Summary
from online_tk.recipes.building import LEARNERS

_NAMES = {kind.__name__: name for name, kind in LEARNERS.items()}
_NAMES |= {"MultiLabelTableSVM": "multilabel", "MultiLabelSVM": "multilabel"}


def name_of(summary: Summary) -> str:
    """What `--learner` calls a model, or else the name of its class."""
    return _NAMES.get(summary.learner, summary.learner)


def outline(summary: Summary) -> dict[str, Any]:
    """The learner and its kernel, which for a blend is that of its member with supports."""
    is_blend = summary.kernel is None and summary.weights is not None
    return {
        "learner": name_of(summary),
        "kernel": "blend" if is_blend else kernel_text(summary.kernel or HashedCosine()),
        "supports": summary.supports or 0,
        "dag_nodes": summary.nodes or 0,
        "drift_alarms": summary.drift_alarms,
    }


def description(model: Any, only: Any, n: int) -> dict[str, Any]:
    """All that `inspect` knows, with `n` fragments on each side of each label, or of `only` one."""
    summary = model.summary()
    classes = [{"label": label, "examples": count} for label, count in summary.classes.items()]
    values = outline(summary) | {
        "settings": _settings(model),
        "examples": summary.seen,
        "memory_bytes": summary.nbytes,
        "classes": classes,
        "top_fragments": _top_fragments(model, summary, only, n),
    }
    if summary.weights is not None:
        values["weights"] = summary.weights
    if summary.learner == "FragmentClassifier":
        values["fragments"] = sum(map(len, model.features.space.fragments))
    if summary.supports is not None:
        supports = model.machine.supports
        values["tree_nodes"] = sum(map(len, trees_in(tuple(supports.views))))
        values["compaction"] = values["tree_nodes"] / summary.nodes if summary.nodes else None
        for output, row in enumerate(classes):
            row["supports"] = int((supports.used.owners == output).sum())
    return values


def _settings(model: Any) -> dict[str, Any]:
    plain = (type(None), bool, int, float, str, dict)
    return {
        name: value if isinstance(value, plain) else " ".join(repr(value).split())
        for name, value in model.arguments().items()
        if name not in ("kernel", "fragments")
    }


def _top_fragments(model: Any, summary: Summary, only: Any, n: int) -> list[dict[str, Any]] | None:
    """An entry for each label and each term that has fragments; None if no term has."""
    terms = list(_terms(model, summary))
    entries = []
    for label in model.coding.labels if only is None else [only]:
        for kernel, chosen in terms:
            entry = {"label": label, "term": 0, "kernel": kernel} | chosen
            for side, sign in (("for", 1.0), ("against", -1.0)):
                pairs = model.top_fragments(label, n, against=sign < 0, **chosen)
                entry[side] = [{"fragment": str(f), "weight": w} for f, w in pairs if sign * w > 0]
            entries.append(entry)
    return entries if terms else None


def _terms(model: Any, summary: Summary) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each kernel that has fragments, with the arguments of `top_fragments` that choose it."""
    if summary.kernel is not None and not summary.reads_content:
        for term, (_, kernel) in enumerate(summary.kernel.summands()):
            if has_fragments(kernel):
                yield kernel_text(kernel), {"term": term}
    elif hasattr(model, "top_fragments"):
        yield outline(summary)["kernel"], {}
