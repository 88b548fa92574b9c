"""A mail, as its subject and its body."""

from __future__ import annotations

import email
import email.policy
from email.message import EmailMessage
from html.parser import HTMLParser
from typing import cast

from online_tk.io.formats.base import NAMING, Example, Options
from online_tk.io.formats.fields import Fields
from online_tk.utils.errors import InputError

_INLINE = ("a", "b", "em", "font", "i", "small", "span", "strong", "sub", "sup", "u", "wbr")


def example_of(content: str | bytes, name: str, options: Options, encoding: str | None) -> Example:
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
