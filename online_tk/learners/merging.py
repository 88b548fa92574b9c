"""Adding up models that were trained apart."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from online_tk.learners.base import Learner
from online_tk.utils.errors import InputError, brief, check_number

MAX_MODEL_WEIGHT = 1e12

L = TypeVar("L", bound=Learner)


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
    changes = {"budget": budget} if "budget" in models[0].arguments() else {}
    return combine(models[0].blank(**changes), models, factors)


def combine(merged: L, models: Sequence[L], factors: Sequence[float], start: L | None = None) -> L:
    """Make a blank model the weighted sum of others, which may have gone on from `start`."""
    with contextlib.ExitStack() as stack:
        # In one order, so that two merges cannot block each other.
        for model in sorted(models, key=id):
            stack.enter_context(model.lock)
        merged.combine(models, factors, start)
    return merged


def _checked(models: Any) -> list[Any]:
    if not isinstance(models, Iterable) or isinstance(models, str) or not (found := list(models)):
        raise InputError(f"expected a list of models, found {brief(models)}")
    for number, model in enumerate(found):
        if not isinstance(model, Learner):
            raise InputError(f"model {number} is a {type(model).__name__}, which cannot be merged")
    usual = _description(found[0])
    for number, model in enumerate(found):
        for what, own in _description(model).items():
            if own != usual[what]:
                raise InputError(
                    f"models to merge must have the same {what}: "
                    f"model {number} has {brief(own)}, and model 0 has {brief(usual[what])}"
                )
    return found


def _description(model: Learner) -> dict[str, Any]:
    return {"learner": type(model).__name__} | model.fixed_arguments()
