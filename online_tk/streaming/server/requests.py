"""From a request's body to records, which are read just as those of a JSON Lines feed."""

from __future__ import annotations

import dataclasses
import re
from typing import Any, NamedTuple

from online_tk.io.formats import jsonl
from online_tk.io.formats.base import Options
from online_tk.io.records import Reader, Record
from online_tk.utils.errors import InputError, brief

MAX_BODY = 4 << 20
MAX_BATCH = 1000
_PLACE = re.compile(r"^body(, line \d+)?(, column \d+)?: ")


class Refusal(Exception):
    """A request that changed nothing, with the HTTP status for that."""

    def __init__(self, status: int, cause: object) -> None:
        super().__init__(str(cause))
        self.status = status


class Body(NamedTuple):
    records: list[Record]
    is_list: bool

    def refusal(self, position: int, cause: object, status: int = 422) -> Refusal:
        return Refusal(status, f"record {position + 1}: {cause}" if self.is_list else cause)


def read_body(data: bytes, options: Options, *, labelled: bool) -> Body:
    """A record that is only an id has no `x`. Unless `labelled`, labels are left out unread."""
    try:
        value = jsonl.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Refusal(400, "the body is not UTF-8") from None
    except InputError as error:
        cause = str(error).replace(" on a line", "")
        raise Refusal(400, f"the body is not valid JSON: {cause}") from None
    body = Body([], isinstance(value, list))
    items = value if body.is_list else [value]
    if len(items) > MAX_BATCH:
        raise Refusal(413, f"the list has {len(items):,} records, and the limit is {MAX_BATCH:,}")
    for position, item in enumerate(items):
        try:
            body.records.append(_record(item, options, labelled))
        except InputError as error:
            raise body.refusal(position, error) from None
    return body


def _record(item: Any, options: Options, labelled: bool) -> Record:
    if not isinstance(item, dict):
        raise InputError(f'expected an object such as {{"text": "..."}}, found {brief(item)}')
    if item.keys() == {"id"}:
        if isinstance(item["id"], bool) or not isinstance(item["id"], str | int | float):
            raise InputError(f"an id must be text or a number, not {brief(item['id'])}")
        return Record(None, None, item["id"], "", 0, 0)
    # The columns of the file that the model was trained on may be used, but need not be.
    names = {name.lower() for name in item}
    label_from, text_from = (
        column if column and column.lower() in names else None
        for column in (options.label_from, options.text_from)
    )
    options = dataclasses.replace(options, label_from=label_from, text_from=text_from)
    if not labelled:
        options = dataclasses.replace(options, label=str, multilabel=False)
    reader = Reader("body", format="jsonl", options=options)
    [record] = reader.records([jsonl.dumps(item).encode()])
    if record.error is not None:
        raise InputError(_PLACE.sub("", str(record.error)))
    return record if labelled else record._replace(y=None)
