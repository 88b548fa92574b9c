"""The report's curves, drawn by matplotlib as SVG. No text in them comes from a user."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from online_tk.streaming.monitoring.monitor import CONTENDERS, Sample, speeds
from online_tk.utils.errors import require

BLUE = "#1f8fe0"
ORANGE = "#e8830c"
GREY = "#8a939e"
RED = "#e0443a"
_COLOURS = {"model": BLUE, "frozen": GREY, "linear": ORANGE}
_INK = "#010203"  # Stands for the page's text colour, which depends on the reader's theme.
_STYLE = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], _INK),
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "grid.alpha": 0.2,
    "grid.color": GREY,
    "legend.frameon": False,
    "svg.fonttype": "none",
}


def check_installed() -> Any:
    return require("matplotlib.style", "report")


def accuracy_svg(samples: Sequence[Sample], alarms: Sequence[int]) -> str:
    with check_installed().context(["default", _STYLE]):
        figure = _figure(3.6)
        axes = figure.subplots()
        for name, title in CONTENDERS.items():
            points = [(s.examples, s.accuracy[name]) for s in samples if name in s.accuracy]
            if points:
                top = 3 if name == "model" else 2
                axes.plot(*zip(*points, strict=True), c=_COLOURS[name], label=title, zorder=top)
        if alarms:
            axes.vlines(list(alarms), 0, 1, RED, "dotted", label="drift alarm")
        _finish(axes, samples, "{x:.0%}")
        axes.set(ylim=(0, 1.01), xlabel="examples")
        figure.legend(loc="outside upper center", ncols=4)
        return _svg(figure)


def resources_svg(samples: Sequence[Sample]) -> str:
    # Over a handful of examples a speed is mostly noise.
    spaced = samples[:: max(1, len(samples) // 50)]
    rates = [(later.examples, *speeds(earlier, later)) for earlier, later in pairwise(spaced)]
    at = [s.examples for s in samples]
    panels: dict[str, tuple[list[Any], Mapping[str, list[Any]]]] = {
        "Supports": (at, {"": [s.supports for s in samples]}),
        "Nodes": (
            at,
            {
                "in the DAG": [s.dag_nodes for s in samples],
                "in the supports' trees": [s.tree_nodes for s in samples],
            },
        ),
        "Memory, MB": (
            at,
            {
                "the supports": [s.model_bytes / 1e6 for s in samples],
                "the whole process": [s.process_bytes / 1e6 for s in samples],
            },
        ),
        "Trees a second": (
            [rate[0] for rate in rates],
            {"the model alone": [r[2] for r in rates], "the whole run": [r[1] for r in rates]},
        ),
    }
    with check_installed().context(["default", _STYLE]):
        figure = _figure(5.4)
        for axes, (title, (xs, curves)) in zip(
            figure.subplots(2, 2).flat, panels.items(), strict=True
        ):
            for (label, ys), colour in zip(curves.items(), (BLUE, GREY), strict=False):
                axes.plot(xs, ys, c=colour, label=label)
            axes.set(title=title, ylim=(0, max(5, 1.3 * axes.get_ylim()[1])))
            _finish(axes, samples, "{x:,.0f}")
            if len(curves) > 1:
                axes.legend(loc="upper left", ncols=2)
        return _svg(figure)


def _figure(height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(10, height), layout="constrained")


def _finish(axes: Any, samples: Sequence[Sample], y_format: str) -> None:
    axes.set_xlim(0, max(samples[-1].examples, 1))
    axes.locator_params(axis="x", nbins=6, integer=True)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter(y_format)


def _svg(figure: Any) -> str:
    drawn = io.StringIO()
    unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(drawn, format="svg", transparent=True, metadata=unsigned)
    svg = drawn.getvalue()
    return svg[svg.index("<svg") :].replace(_INK, "currentColor")
