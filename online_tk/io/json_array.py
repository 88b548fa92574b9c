"""A JSON array of objects, read as a table while its bytes arrive."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from online_tk.io.formats import jsonl
from online_tk.io.formats.base import NAMING, Options
from online_tk.io.records import Record, record_from
from online_tk.io.typed_tables import PREVIEW, TypedRows
from online_tk.trees.sources.builder import marked_encoding
from online_tk.utils.errors import InputError, brief
from online_tk.utils.lines import MAX_LINE

BLANK = b" \t\r\n\0\xef\xbb\xbf\xff\xfe"  # With byte-order marks, and the halves of wide letters.
_BETWEEN = re.compile(r"[\s,\ufeff]*+")
_MAX_KEYS = 10_000


def is_array(start: bytes) -> bool:
    return start.translate(None, BLANK).startswith(b"[{")


def look_into(chunks: Iterator[bytes]) -> tuple[bool, Iterator[bytes]]:
    """Whether these are an array of objects, and the same chunks again."""
    start = b""
    for chunk in chunks:
        start += chunk
        if start.translate(None, BLANK) not in (b"", b"[") or len(start) > 1000:
            break
    return is_array(start), chain([start], chunks)


class ArrayReader(TypedRows):
    """Its columns are the keys met so far. A fault of syntax stops it, since no end is known."""

    def __init__(self, name: str, encoding: str | None, options: Options) -> None:
        super().__init__(name, options)
        self._encoding = encoding or "utf-8"
        self._decoder: codecs.IncrementalDecoder | None = None
        self._text = ""  # What has yet to be read. It starts at this line and offset.
        self._line = 1
        self._offset = 0
        self._is_open = False
        self._keys: dict[str, None] = {}
        self._held: list[tuple[Any, int, int]] = []  # Items that wait for the columns to be known.

    def feed(self, data: bytes, last: bool = False) -> Iterator[Record]:
        if self._decoder is None:
            self._encoding = marked_encoding(data) or self._encoding
            self._decoder = codecs.getincrementaldecoder(self._encoding)()
        try:
            self._text += self._decoder.decode(data, last)
        except UnicodeDecodeError as error:
            line = self._line + self._text.count("\n") + data.count(b"\n", 0, error.start)
            raise InputError(
                f"{self.place(line)}: byte 0x{error.object[error.start]:02X} is not valid "
                f"{self._encoding}: give the encoding option, such as latin-1 or cp1252"
            ) from None
        self._held += self._items(last)
        if self._keys or last or len(self._held) >= PREVIEW or self._offset > MAX_LINE // 8:
            items, self._held = self._held, []
            yield from self._records(items)

    def finish(self) -> Iterator[Record]:
        yield from self.feed(b"", last=True)
        if self._is_open:
            raise InputError(f"{self.place(self._line)}: the array is cut short: no ] closes it")

    def _items(self, last: bool) -> Iterator[tuple[Any, int, int]]:
        """Each item that is whole, with its line and the offset after it."""
        text = self._text
        at = 0
        while (start := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            line = self._line + text.count("\n", at, start)
            end = start + 1
            if text[start] == "[]"[self._is_open]:
                self._is_open = not self._is_open
            else:
                try:
                    item, end = jsonl.DECODER.raw_decode(text, start)
                    item = _flat_task(jsonl.checked(item, text[start:end]), self.options)
                    yield item, line, self._offset + end
                except (ValueError, RecursionError) as error:
                    if not last and len(text) - start <= MAX_LINE:
                        break  # The rest of it may be yet to come.
                    cause = "this is not JSON" if last else "an item is over 8 MiB, or is not JSON"
                    fault = jsonl.fault_of(error, cause)
                    line += text.count("\n", start, fault.offset)
                    raise InputError(f"{self.place(line)}: {fault}") from None
            self._line = line + text.count("\n", start, end)
            at = end
        self._text = text[at:]
        self._offset += at

    def _records(self, items: list[tuple[Any, int, int]]) -> Iterator[Record]:
        objects = [item for item, _, _ in items if isinstance(item, dict)]
        keys = self._keys | dict.fromkeys(chain.from_iterable(objects))
        if len(keys) > _MAX_KEYS:
            raise InputError(f"{self.name} has over {_MAX_KEYS:,} keys, the limit: try JSON Lines")
        if len(keys) > len(self._keys):
            self._keys = keys
            self.name_columns(list(keys), [list(map(item.get, keys)) for item in objects])
        for item, line, offset in items:
            if not isinstance(item, dict) or not item:
                error = InputError(f"{self.place(line)}: expected an object, found {brief(item)}")
                yield record_from(error, json.dumps(item), line, offset, None)
            elif record := self.record(list(map(item.get, keys)), line, offset):
                yield record


def _flat_task(item: Any, options: Options) -> Any:
    """A task of Label Studio's export as its data, and the `label` and `spans` of its annotation.

    Its bookkeeping is left out, unless the options name it. Any other item stays as it is.
    """
    match item:
        case {"data": dict(data), "annotations": list(annotations)}:
            done = [own for own in _objects(annotations) if not own.get("was_cancelled")]
        case _:
            return item
    results = _objects(done[0].get("result")) if done else []
    values = [own for result in results for own in _objects([result.get("value")])]
    spans = [own for own in values if "start" in own]
    links = [result for result in results if result.get("type") == "relation"]
    if len(links) == 1:  # The span that it leaves comes first.
        ends = [links[0].get(end) for end in ("from_id", "to_id")]
        ends = ends[::-1] if links[0].get("direction") == "left" else ends
        spans = _objects([own.get("value") for i in ends for own in results if own.get("id") == i])
    chosen = [own for own in values if "start" not in own and own.keys() & {"choices", "taxonomy"}]
    marked = links or (spans if len(spans) == 1 else [])
    labels = chosen or [own for own in marked if own.get("labels")]
    name = "annotations" if options.spans == "annotations" else "spans"
    found = {"label": labels[0] if len(labels) == 1 else labels, name: spans}
    roots = {name.lower().partition(".")[0] for each in NAMING for name in options.names(each)}
    named = {key: value for key, value in item.items() if key == "id" or key.lower() in roots}
    return data | named | {key: value for key, value in found.items() if value}


def _objects(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
