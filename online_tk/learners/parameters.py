"""A learner's parameters: declared once as fields, and cloned and changed as River expects."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

from river import base

T = TypeVar("T")


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
def estimator(kind: type[T]) -> type[T]:
    """Give a class a constructor that takes its annotated attributes, inherited ones too."""
    return dataclasses.dataclass(kw_only=True, eq=False, repr=False)(kind)


class Parameters(base.Estimator):
    """Each constructor argument is stored under its own name."""

    # The parameters that what was learned depends on. The others can be changed at any time.
    FIXED: ClassVar[frozenset[str]] = frozenset()

    def arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _names(type(self))}

    def fixed_arguments(self) -> dict[str, Any]:
        """What must be equal in models that are merged."""
        return {name: value for name, value in self.arguments().items() if name in self.FIXED}

    def _reconfigure(self, name: str, value: Any) -> None:
        raise NotImplementedError

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A learner with the same parameters, or with some new ones.

        It has learned nothing, unless `include_attributes` asks for a copy of what this one has.
        """
        changes = new_params or {}
        arguments = {
            name: _cloned(getattr(self, name, None), value)
            for name, value in (self._get_params() | changes).items()
        }
        twin = type(self)(**arguments)
        if include_attributes:
            twin = copy.deepcopy(self)
            for name in changes:
                setattr(twin, name, arguments[name])
        return twin

    @property
    def _mutable_attributes(self) -> set[str]:
        return {*_names(type(self))} - self.FIXED

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _names(type(self)) or name not in vars(self):
            super().__setattr__(name, value)
        elif name not in self.FIXED:
            self._reconfigure(name, value)
        elif value != getattr(self, name):
            raise AttributeError(
                f"{name} cannot be changed, since all that was learned depends on it: "
                f"start a new model with clone({{{name!r}: ...}})"
            )


@functools.cache
def _names(kind: type) -> tuple[str, ...]:
    return tuple(inspect.signature(kind).parameters)


def _cloned(old: Any, value: Any) -> Any:
    match value:
        case tuple((type() as kind, dict() as parameters)):  # How River writes a part.
            return old.clone(parameters) if isinstance(old, base.Base) else kind(**parameters)
    return copy.deepcopy(value)
