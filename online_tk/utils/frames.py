"""Data frames of any library that narwhals knows, such as pandas, polars and Arrow."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np


def rows_of(X: Any) -> list[dict[Any, Any]] | None:
    """A frame's rows, with None for what is missing. Anything but a frame gives None."""
    import narwhals.stable.v2 as nw

    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return None
    if frame.implementation.is_pandas_like():
        X = X.astype(object).where(X.notna(), None)
        return list(X.to_dict("records"))
    return frame.rows(named=True)


def with_columns(X: Any, rows: Sequence[Mapping[Any, Any]], names: Iterable[Any]) -> Any:
    """A frame like `X`, with some fields of the rows as columns.

    Only pandas holds objects. In the others a vector becomes a list, and a tree its text.
    """
    import narwhals.stable.v2 as nw

    frame = nw.from_native(X, eager_only=True)
    if frame.implementation.is_pandas_like():
        X = X.copy()
        for name in names:
            X[name] = np.fromiter((row[name] for row in rows), object, len(rows))
        return X
    backend = frame.implementation
    columns = [nw.new_series(n, [_plain(row[n]) for row in rows], backend=backend) for n in names]
    return frame.with_columns(columns).to_native()


def like(X: Any, answers: list[Any], as_frame: bool) -> Any:
    """The answers for a frame's rows, as a frame or a series of its kind. For a list, a list."""
    if type(X) is list:
        return answers
    import narwhals.stable.v2 as nw

    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return answers
    if frame.implementation.is_pandas_like():
        library = nw.get_native_namespace(frame)
        return (library.DataFrame if as_frame else library.Series)(answers, index=X.index)
    if not as_frame:
        return nw.new_series("prediction", answers, backend=frame.implementation).to_native()
    names = {name: None for answer in answers for name in answer}
    columns = {str(name): [answer.get(name) for answer in answers] for name in names}
    return nw.from_dict(columns, backend=frame.implementation).to_native()


def column_of(values: Any) -> Any:
    """A series as a list of plain values. Anything else stays as it is."""
    return values.to_pylist() if hasattr(values, "to_pylist") else values


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return None if value is None else str(value)
