"""The records of a file that is read whole: a document, its functions, a text or a mail."""

from __future__ import annotations

import email
import email.policy
import os
import re
from collections.abc import Iterator
from email.message import EmailMessage
from html.parser import HTMLParser
from typing import Any, cast

from online_tk.io import sources
from online_tk.io.folders import File
from online_tk.io.formats.base import IMPLIED, NAMING, Example, Options
from online_tk.io.formats.fields import Fields
from online_tk.io.labels import Labels
from online_tk.io.records import Record, record_from
from online_tk.trees.sources import json
from online_tk.trees.sources.builder import MAX_BYTES, DocumentError, decoded
from online_tk.trees.sources.documents import functions_of, tree_of
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc

_INLINE = ("a", "b", "em", "font", "i", "small", "span", "strong", "sub", "sup", "u", "wbr")
_ONE_DOCUMENT = (
    "the record has no label: the file is read as one JSON document, since it is neither an array "
    "of objects nor an object on each line. The label_from option says where to find its label"
)


def whole_records(file: File, encoding: str | None) -> Iterator[Record]:
    """A file that cannot be read or parsed is one bad record, whose raw text is its path."""
    options = file.options
    # A name that is not valid Unicode could be neither printed nor saved.
    name = os.fsencode(sources.name_of(file.source)).decode(errors="backslashreplace")
    if (names := options.required("label_from")) and file.format not in ("json", "mail"):
        raise InputError(
            f"{name}: {file.format or 'a text'} has no field {brief(names[0])} "
            f"to take the label from; there are {', '.join(IMPLIED)}"
        )
    if (names := options.required("fields") + options.required("spans")) and file.format != "mail":
        raise InputError(f"{name} is read as one text, which has no field {brief(names[0])}")
    try:
        content = _content(file.source, None if file.format == "mail" else encoding)
        if file.format == "mail":
            found = iter([(1, _mail(content, name, options, encoding))])
        else:
            found = _examples(content, name, options)
        labels = Labels(Fields(options, {}), name)
        for line, example in found:
            yield record_from(labels.applied(example), str(example.id), line, 0, None)
    except (InputError, OSError) as error:
        shown = name if name.isprintable() else repr(name)
        cause = str(getattr(error, "strerror", error)).removeprefix(name).lstrip(": ")
        joint = ", " if isinstance(error, DocumentError) else ": "
        yield Record(None, None, name, name, 1, 0, InputError(f"{shown}{joint}{cause}"))


def _content(source: sources.Source, encoding: str | None) -> str | bytes:
    """Text if the encoding is known, and otherwise bytes, which may declare their own."""
    data = bytearray()
    for chunk in sources.chunks(source):
        data += chunk
        if len(data) > MAX_BYTES:
            raise InputError(f"the document is larger than {MAX_BYTES >> 20} MiB, the limit")
    encoding = "utf-8" if sources.is_decoded(source) else encoding
    return decoded(bytes(data), encoding) if encoding else bytes(data)


def _examples(content: str | bytes, name: str, options: Options) -> Iterator[tuple[int, Example]]:
    """Each example with its line."""
    parser = options.documents
    if parser is None:
        text = nfc(re.sub(r"\r\n?", "\n", decoded(content)).strip())
        yield 1, Example({"id": name, "text": text}, None, name)
    elif parser.functions:
        for function in functions_of(parser, content):
            id = f"{name}:{function.line}:{function.name}".removesuffix(":")
            yield function.line, Example({"id": id, "tree": function.tree}, None, id)
    elif parser.format == "json":
        value: Any = json.load(content)
        y = None
        why: str | None = _ONE_DOCUMENT
        if isinstance(value, dict) and options.names("label_from"):
            y, why = Fields(options.changed(optional=()), {}).take_label(value, dict(value))
        tree = tree_of(parser, content if isinstance(value, str) else value)
        yield 1, Example({"id": name, "tree": tree}, y, name, why)
    else:
        yield 1, Example({"id": name, "tree": tree_of(parser, content)}, None, name)


def _mail(content: str | bytes, name: str, options: Options, encoding: str | None) -> Example:
    """Other headers, such as `from`, are given where the options name them."""
    data = content.encode() if isinstance(content, str) else content
    named = [name.lower() for option in NAMING for name in options.names(option)]
    try:
        message = email.message_from_bytes(data, policy=email.policy.default)
        if not message.keys():
            raise InputError("this is not a mail: it has no headers")
        headers = {name: _header(message, name) for name in named if name in message}
        values = {"subject": _header(message, "subject"), "body": _body(message, encoding)}
    except InputError:
        raise
    except Exception as error:  # The parsers raise many kinds for headers that make no sense.
        raise InputError(f"the mail is damaged ({type(error).__name__})") from None
    if not any(text.lower() in (*values, *headers) for text in options.names("text_from")):
        options = options.changed(text_from=options.required("text_from") or list(values))
    parser = Fields(options, {})
    parser.noun = "header"
    return parser.example({"id": name} | headers | values)


def _header(message: EmailMessage, name: str) -> str | None:
    return " ".join(str(message.get(name, "")).split()) or None


def _body(message: EmailMessage, encoding: str | None) -> str:
    """The plain text, or else the text of the HTML. Attachments are left out."""
    part = message.get_body(("plain", "html"))
    if part is None:
        return ""
    data = cast(bytes, part.get_payload(decode=True))
    charset = part.get_content_charset("us-ascii")
    charset = (encoding or "utf-8") if charset == "us-ascii" else charset
    try:
        text = data.decode(charset)
    except (LookupError, UnicodeError):
        raise InputError(f"the body is not valid {charset}: give the encoding option") from None
    if part.get_content_subtype() == "html":
        page = _Page()
        page.feed(text)
        page.close()
        text = " ".join("".join(page.pieces).split())
    return text.replace("\r\n", "\n").strip()


class _Page(HTMLParser):
    """Collects the text that a reader sees."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._is_shown = True

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self._is_shown = tag not in ("script", "style", "title")

    def handle_endtag(self, tag: str) -> None:
        self._is_shown = True
        self.pieces.append("" if tag in _INLINE else " ")

    def handle_data(self, data: str) -> None:
        self.pieces.append(data if self._is_shown else "")
