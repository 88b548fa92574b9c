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


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return None if value is None else str(value)
