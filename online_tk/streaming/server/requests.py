"""Reading a request: who may send it, and its records, which are as in a JSON Lines feed.

A program with the token may call the server, or one on this machine, but no web page.
"""

from __future__ import annotations

import functools
import hmac
import ipaddress
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from online_tk.io.formats import jsonl
from online_tk.io.formats.base import NAMING, Options
from online_tk.io.records import Record, record_of
from online_tk.streaming.live import RETRIED
from online_tk.utils.errors import InputError, brief

MAX_BODY = 4 << 20
MAX_BATCH = RETRIED
_FORWARDED = ("forwarded", "via", "x-real-ip")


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


@functools.lru_cache(maxsize=16)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_caller(headers: Mapping[str, str], token: str | None) -> None:
    """Refuse what a browser sends for a page. The server has no pages of its own."""
    # A browser marks a page's requests with these, and no script can leave them out.
    if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
        raise Refusal(403, "requests from web pages are refused")
    # After DNS rebinding a page can pass for the server's own, but under its domain's name.
    host = re.sub(r":\d*$", "", headers.get("host", "localhost"))
    if token is None and not is_loopback(host):
        raise Refusal(403, "without a token, the Host must be localhost or a loopback address")
    is_forwarded = any(name in _FORWARDED or name.startswith("x-forwarded-") for name in headers)
    if token is None and is_forwarded:  # A proxy here passes for a local caller.
        raise Refusal(403, "the request came through a proxy, so the server needs a token")


def has_token(headers: Mapping[str, str], token: str | None) -> bool:
    if token is None:
        return True
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(
        given.strip().encode(), token.encode()
    )


def check_json(headers: Mapping[str, str]) -> None:
    """A form cannot send this type, and a script on another site needs leave that it never gets."""
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal(415, "send the header Content-Type: application/json")
    if headers.get("content-encoding", "identity").lower() != "identity":
        raise Refusal(415, "the body must not be compressed")


def read_json(data: bytes) -> Any:
    try:
        return jsonl.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Refusal(400, "the body is not UTF-8") from None
    except InputError as error:
        cause = str(error).replace(" on a line", "")
        raise Refusal(400, f"the body is not valid JSON: {cause}") from None


def reading(options: Options, *, labelled: bool) -> Options:
    """The columns of the file that the model was trained on may be used, but need not be."""
    options = options.changed(optional=NAMING)
    return options if labelled else options.changed(label=str, multilabel=False, labelled=False)


def read_body(data: bytes, options: Options) -> Body:
    """A record that is only an id has no `x`."""
    value = read_json(data)
    body = Body([], isinstance(value, list))
    items = value if body.is_list else [value]
    if len(items) > MAX_BATCH:
        raise Refusal(413, f"the list has {len(items):,} records, and the limit is {MAX_BATCH:,}")
    for position, item in enumerate(items):
        try:
            body.records.append(_record(item, options))
        except InputError as error:
            raise body.refusal(position, error) from None
    return body


def _record(item: Any, options: Options) -> Record:
    if not isinstance(item, dict):
        raise InputError(f'expected an object such as {{"text": "..."}}, found {brief(item)}')
    if item.keys() == {"id"}:
        if isinstance(item["id"], bool) or not isinstance(item["id"], str | int | float):
            raise InputError(f"an id must be text or a number, not {brief(item['id'])}")
        return Record(None, None, item["id"], "", 0, 0)
    record = record_of(item, options)
    if record.error is not None:
        raise record.error
    return record
