"""Parquet, through pyarrow, a few rows at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

from online_tk.io.formats.base import Options
from online_tk.io.records import Record
from online_tk.io.tables.typed import PREVIEW, TypedRows
from online_tk.utils.errors import InputError, require

_BATCH = 256
_BUFFER = 1 << 16  # Without it, all of a row group is read at once.
_INDEX = re.compile(r"__index_level_[0-9]+__")  # pandas's row numbers, which in CSV have no name.


def records(file: IO[bytes], name: str, options: Options) -> tuple[Iterator[Record], int]:
    """The records and their count. Each has the line that it would have in CSV."""
    arrow = require("pyarrow", "parquet")
    parquet = require("pyarrow.parquet", "parquet")
    damage = (arrow.ArrowException, OSError, ValueError, OverflowError)
    try:
        table = parquet.ParquetFile(file, buffer_size=_BUFFER, pre_buffer=False)
        names = ["" if _INDEX.fullmatch(name) else name for name in table.schema_arrow.names]
    except damage as error:
        raise _damaged(name, error) from None

    def rows() -> Iterator[tuple[Any, ...]]:
        try:
            for batch in table.iter_batches(_BATCH, use_threads=False):
                yield from zip(*(_values(arrow, column) for column in batch.columns), strict=True)
        except damage as error:
            raise _damaged(name, error) from None

    rest = rows()
    first = list(islice(rest, PREVIEW))
    reader = TypedRows(name, options)
    reader.name_columns(names, first)
    found = (reader.record(row, i + 1, i) for i, row in enumerate(chain(first, rest), 1))
    return filter(None, found), table.metadata.num_rows


def _values(arrow: Any, column: Any) -> list[Any]:
    if arrow.types.is_float32(column.type):  # So that 0.1 does not become 0.10000000149.
        column = column.cast(arrow.string()).cast(arrow.float64())
    elif arrow.types.is_timestamp(column.type):  # Python's times have no nanoseconds.
        column = column.cast(arrow.timestamp("us", column.type.tz), safe=False)
    return column.to_pylist()


def _damaged(name: str, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0]
    return InputError(f"{name} is damaged, or is not Parquet ({cause})")
