"""Users' text, made safe to show."""

from __future__ import annotations

import unicodedata

# Persian, the Indic scripts and emoji sequences are spelled with these two invisible characters.
_JOINERS = "\u200c\u200d"


def printable(text: object) -> str:
    r"""`str(text)` on one line, with whatever a terminal would obey or hide written as an escape.

    Control characters, line breaks, changes of writing direction and lone surrogates are
    escaped. Markup is left alone: hand the result to rich as a `Text`, and escape it for HTML.

    >>> print(printable("caf\u00e9 \x1b[31m\n"))
    café \x1b[31m\n
    """
    shown = str(text)
    if shown.isprintable():
        return shown
    return "".join(c if _is_harmless(c) else repr(c)[1:-1] for c in shown)


def _is_harmless(character: str) -> bool:
    return (
        character.isprintable() or character in _JOINERS or unicodedata.category(character) == "Zs"
    )
