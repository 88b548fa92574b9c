"""Adding up models that were trained apart."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from online_tk.errors import InputError, brief, check_number
from online_tk.learners.assembly import Table, blank, fill, table_of
from online_tk.learners.base import KernelLearner
from online_tk.learners.calibration import Calibration
from online_tk.learners.classifier import KernelClassifier
from online_tk.learners.dual_learner import DualLearner
from online_tk.learners.multi_label import MultiLabelSVM

L = TypeVar("L", bound=KernelLearner)

MAX_MODEL_WEIGHT = 1e12


class Part(NamedTuple):
    """What merging needs of a model. Unlike the model, it unpickles without building an index."""

    table: Table
    seen: int
    labels: list[Any]
    counts: list[float]
    calibrations: list[dict[str, float]]  # One for all labels, one for each, or none.


def merge(
    models: Iterable[L], weights: Iterable[float] | None = None, *, budget: int | None = None
) -> L:
    """A new model whose scores are the weighted sum of the models' scores. It can go on learning.

    The models must be of one kind, with the same kernel and bias. The other parameters are those
    of the first. A model adds 0 to the score of a label that it has not seen.

    Parameters
    ----------
    weights
        One number for each model. By default they give the mean.
    budget
        The new model's budget, in the first one's `budget_unit`. Supports past it leave their
        weight to the rest. By default there is none, so that the sum is exact.

    Examples
    --------
    >>> import online_tk as tk
    >>> a, b = tk.OnlineSVM(), tk.OnlineSVM()
    >>> a.learn_one("(S (WH who) (V wrote))", "person")
    >>> b.learn_one("(S (WH where) (V lies))", "place")
    >>> both = tk.merge([a, b])
    >>> both.predict_many(["(S (WH who) (V won))", "(S (WH where) (V is))"])
    ['person', 'place']
    """
    models = _checked(models)
    if weights is None:
        weights = [1.0 / len(models)] * len(models)
    if not isinstance(weights, Iterable) or len(weights := list(weights)) != len(models):
        raise InputError(f"expected {len(models)} weights, one a model, found {brief(weights)}")
    limits = {"at_least": -MAX_MODEL_WEIGHT, "at_most": MAX_MODEL_WEIGHT}
    factors = [check_number("a model's weight", weight, **limits) for weight in weights]
    merged = blank(models[0], budget=budget)
    fill(merged, combine(merged, [part_of(model) for model in models], factors))
    return merged


def _checked(models: Any) -> list[Any]:
    if not isinstance(models, Iterable) or isinstance(models, str) or not (found := list(models)):
        raise InputError(f"expected a list of models, found {brief(models)}")
    first = found[0]
    for number, model in enumerate(found):
        if not isinstance(model, (KernelClassifier, DualLearner)):
            raise InputError(f"model {number} is a {type(model).__name__}, which cannot be merged")
        for what, own, usual in [
            ("learner", type(model).__name__, type(first).__name__),
            ("kernel", model._kernel, first._kernel),
            ("bias", model.bias, first.bias),
            ("average", getattr(model, "average", None), getattr(first, "average", None)),
        ]:
            if own != usual:
                raise InputError(
                    f"models to merge must have the same {what}: "
                    f"model {number} has {brief(own)}, and model 0 has {brief(usual)}"
                )
    return found


def part_of(model: Any) -> Part:
    with model._supports.lock:
        table = table_of(model._supports)
        if not hasattr(model, "_classes"):
            return Part(table, model._seen, [None], [0.0], [])
        fits = model._calibrations if isinstance(model, MultiLabelSVM) else [model._calibration]
        states = [fit.state() for fit in fits]
        return Part(table, model._seen, model.classes, list(model._classes.counts), states)


def combine(model: Any, parts: Sequence[Part], factors: Sequence[float]) -> Table:
    """Give a blank model the parts' labels, counts and calibration. Give their summed supports."""
    model._seen = sum(part.seen for part in parts)
    outputs = [_enrol(model, part) for part in parts]
    n_outputs = len(model.classes) if hasattr(model, "_classes") else 1
    _calibrate(model, parts, factors, outputs)
    table = None
    for part, factor, rows in zip(parts, factors, outputs, strict=True):
        aligned = _aligned(part.table, rows, n_outputs)
        aligned.columns["arrived"] = part.table.columns["arrived"] + model._seen - part.seen
        _scale(aligned, factor, model._supports.linear)
        table = aligned if table is None else table.then(aligned)
    assert table is not None
    return _pooled(table, model._supports.linear)


def _enrol(model: Any, part: Part) -> list[int]:
    """The model's output for each of the part's."""
    if not hasattr(model, "_classes"):
        return [0]
    classes = model._classes
    for label, count in zip(part.labels, part.counts, strict=True):
        if classes.check(label) not in classes.numbers:
            classes.add(label)
        classes.counts[classes.numbers[label]] += count
    return [classes.numbers[label] for label in part.labels]


def _aligned(table: Table, rows: list[int], n_outputs: int) -> Table:
    """The table with its outputs renumbered. Its supports are negatives for the others."""
    columns = {}
    for name, values in table.columns.items():
        if values.ndim == 2:
            columns[name] = np.full((n_outputs, len(table.views)), -float(name == "targets"))
            columns[name][rows] = values
        else:
            columns[name] = values
    columns["owner"] = np.array([*rows, -1])[columns["owner"]]
    return Table(table.views, columns)


def _scale(table: Table, factor: float, linear: list[str]) -> None:
    columns = table.columns
    for name in linear:
        columns[name] = factor * columns[name]
    if "duals" in columns:  # A weight of the wrong sign is kept as absorbed, with no variable.
        columns["duals"] = max(factor, 0.0) * columns["duals"]
        columns["cost"] = (factor > 0.0) * columns["cost"]


def _pooled(table: Table, linear: list[str]) -> Table:
    """Equal supports as one. Its cost is the greatest of theirs, or what its variables need."""
    columns = table.columns
    targets = columns.get("targets", np.zeros((0, len(table.views))))
    keys = zip(
        table.views, columns["owner"].tolist(), map(np.ndarray.tobytes, targets.T), strict=True
    )
    numbers: dict[Any, int] = {}
    groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
    pooled = table.take(np.unique(groups, return_index=True)[1])
    for name in columns.keys() & {*linear, "duals"}:
        pooled.columns[name][...] = 0.0
        np.add.at(pooled.columns[name].T, groups, columns[name].T)
    for name in columns.keys() & {"cost", "arrived"}:
        np.maximum.at(pooled.columns[name], groups, columns[name])
    if "cost" in columns:
        needed = np.abs(pooled.columns["duals"]).max(axis=0, initial=0.0)
        np.maximum(pooled.columns["cost"], needed, out=pooled.columns["cost"])
    return pooled


def _calibrate(
    model: Any, parts: Sequence[Part], factors: Sequence[float], outputs: list[list[int]]
) -> None:
    if isinstance(model, KernelClassifier):
        pairs = zip(factors, parts, strict=True)
        model._calibration = _mixed([(factor, part.calibrations[0]) for factor, part in pairs])
    elif isinstance(model, MultiLabelSVM):
        shares: list[list[tuple[float, dict[str, float]]]] = [[] for _ in model.classes]
        for factor, part, rows in zip(factors, parts, outputs, strict=True):
            for row, state in zip(rows, part.calibrations, strict=True):
                shares[row].append((factor, state))
        model._calibrations = [_mixed(share) for share in shares]


def _mixed(shares: list[tuple[float, dict[str, float]]]) -> Calibration:
    """The mean of some calibrations, for scores whose spreads add up."""
    mixed = Calibration()
    shares = [(abs(factor), state) for factor, state in shares if state["count"] and factor]
    if total := sum(factor for factor, _ in shares):
        mean = {k: sum(f * state[k] for f, state in shares) / total for k in mixed.state()}
        mixed.restore(mean | {"spread": max(mean["spread"] * total, 1e-100)})
    return mixed
