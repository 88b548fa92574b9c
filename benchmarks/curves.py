"""What the benchmarks of budgets and drift share: their options, saved results and plots."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

POLICIES = ("projection", "weakest", "oldest", "random", "stop")
# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
BASELINE = {"color": "#444444", "linestyle": "--"}


def options(doc: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--plot", type=Path, help="draw the curves in this image file")
    parser.add_argument("--results", type=Path, help="keep results here, and skip those it has")
    return parser


class Results:
    """Results by name. With a file, a long benchmark can be stopped and taken up again."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._known = json.loads(path.read_text()) if path and path.exists() else {}

    def get(self, name: str, run: Callable[..., Any], *arguments: Any) -> Any:
        if name not in self._known:
            self._known[name] = run(*arguments)
            if self._path:
                self._path.write_text(json.dumps(self._known))
        return self._known[name]


def rolling(hits: Any, window: int) -> np.ndarray:
    """The accuracy over each run of `window` examples, in percent."""
    totals = np.concatenate([[0.0], np.cumsum(hits)])
    return 100 * (totals[window:] - totals[:-window]) / window


def figure(columns: int = 1, width: float = 8.0) -> tuple[Any, list[Any]]:
    from matplotlib.figure import Figure

    drawing = Figure(figsize=(width, 4.0), dpi=110, layout="constrained")
    axes = list(drawing.subplots(1, columns, squeeze=False)[0])
    for axis in axes:
        axis.set_prop_cycle(color=COLOURS)
        axis.grid(color="#e6e6e6")
        axis.spines[["top", "right"]].set_visible(False)
    return drawing, axes


def table(header: list[str], rows: list[list[str]]) -> None:
    for cells in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(cells), "|")
    print()
