"""What `learn` and `predict --evaluate` report, as JSON's values and as text."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from online_tk.cli.display.progress import progress
from online_tk.cli.display.terminal import counted, say
from online_tk.kernels.expression import kernel_text
from online_tk.learners.kernel_learner import kernel_of
from online_tk.recipes.building import kernel_name, name_of
from online_tk.streaming.monitoring.coverage import Coverage
from online_tk.streaming.tasks.base import Tally
from online_tk.streaming.tasks.classification import ClassTally
from online_tk.utils.errors import brief
from online_tk.utils.text import printable

_SHARES = ("accuracy", "macro_f1", "micro_f1", "map", "mrr", "coverage", "precision")
_NAMES = {
    "macro_f1": "macro F1",
    "micro_f1": "micro F1",
    "mean_score": "mean score",
    "roc_auc": "ROC AUC",
    "r2": "R²",
    **{name: name.upper() for name in ("map", "mrr", "mae", "rmse")},
}
_MOST_CLASSES = 60


def supports(model: Any) -> int:
    return len(getattr(model, "support", ()))  # A linearized model has none.


def warn_if_blind(model: Any) -> None:
    """For a model that has had examples. One that its kernel can see would have been kept."""
    if hasattr(model, "support") and not supports(model):
        say(
            f"warning: the model has no supports: the kernel {kernel_text(kernel_of(model))} "
            "may see nothing in these examples. For raw text, leave out --kernel"
        )


def warn_if_foreign(model: Any, test: Tally) -> None:
    if isinstance(test, ClassTally) and test.true and not test.true.keys() & model.classes:
        say(
            f"warning: no test label is a class of the model: the test has "
            f"{brief(list(test.true))}, and the model {brief(model.classes)}"
        )


def model_values(model: Any) -> dict[str, Any]:
    return {
        "learner": name_of(model),
        "kernel": kernel_name(model),
        "supports": supports(model),
        "dag_nodes": model.support.n_nodes if supports(model) else 0,
        "drift_alarms": getattr(model, "drift_alarms", 0),
    }


@contextlib.contextmanager
def stage(title: str, tally: Tally | None) -> Iterator[Callable[[float | None], None]]:
    """A progress bar, with the tally's headline."""

    def so_far() -> str:
        if tally is None:
            return ""
        name = tally.headline
        return f"{tally.examples:,} examples, {_figure(name, tally.figures()[name])}"

    with progress(title) as update:
        update(None, so_far)
        yield lambda done: update(done, so_far)


def _figure(name: str, value: float | None) -> str:
    form = ".1%" if name in _SHARES else "," if isinstance(value, int) else ".4g"
    return f"{_NAMES.get(name, name)} {'-' if value is None else format(value, form)}"


def show(lines: Mapping[str, str], tallies: Mapping[str, Tally]) -> None:
    """Print each tally's figures, these further lines, and a table of the classes."""
    from rich.console import Console
    from rich.text import Text

    console = Console(file=sys.stdout, width=None if sys.stdout.isatty() else 10_000)
    measured = {title: _figures(tally) for title, tally in tallies.items()}
    for title, line in {**measured, **lines}.items():
        console.print(Text.assemble((f"{title:<8}", "bold"), printable(line)), soft_wrap=True)
    classes = {title: tally.by_class() for title, tally in tallies.items()}
    for title, rows in classes.items():
        if rows:
            console.print()
            console.print(_table(title, rows))
            if len(rows) > _MOST_CLASSES:
                console.print(Text(f"and {len(rows) - _MOST_CLASSES:,} more; --json has them all"))


def sure_line(coverage: Coverage) -> str:
    return ", ".join(_figure(name, value) for name, value in coverage.sure_figures().items())


def show_coverage(coverage: Coverage) -> None:
    """Print accuracy against coverage, and the commonest confusions."""
    if curve := coverage.curve():
        print(f"\n{'coverage':>8}  {'accuracy':>8}  {'--confidence':>12}")
        for row in curve:
            threshold = math.floor(row["confidence"] * 1e4) / 1e4
            print(f"{row['coverage']:>8.1%}  {row['accuracy']:>8.1%}  {threshold:>12.4f}")
    if confusions := coverage.confusions():
        print(f"\n{'examples':>8}  commonest confusions")
        for row in confusions:
            answer = "nothing" if row["answer"] is None else printable(row["answer"])
            print(f"{row['examples']:>8,}  {printable(row['label'])} taken for {answer}")


def _figures(tally: Tally) -> str:
    figures = tally.figures().items()
    known = [_figure(name, value) for name, value in figures if value is not None]
    return ", ".join([counted(tally.examples, "example"), *known])


def _table(title: str, classes: Mapping[Any, Mapping[str, float]]) -> Any:
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    table.add_column(title, overflow="fold")
    for heading in ("examples", "precision", "recall", "F1"):
        table.add_column(heading, justify="right", no_wrap=True)
    for label, row in list(classes.items())[:_MOST_CLASSES]:
        shares = (f"{row[name]:.1%}" for name in ("precision", "recall", "f1"))
        table.add_row(Text(printable(label)), f"{row['examples']:,}", *shares)
    return table
