"""The forms in which text is compared. Each takes about linear time, and leaves ASCII as it is.

`nfc` changes nothing that a reader could see, so whatever is stored or shown goes through it.
`plain` also drops invisible characters and undoes compatibility forms, and `folded` letter case.
"""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable
from unicodedata import normalize  # noqa: TID251

import numpy as np
from numpy.typing import NDArray

_LONG_RUN = 32
# No combining mark is a word's character to `re`, so this finds every long run of them.
_MARKS = re.compile(rf"[^\w\x00-\x7f]{{{_LONG_RUN},}}")
# Unicode's default ignorable code points.
_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ufe00-\ufe0f\ufeff\uffa0\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
# NFKC would turn 1½ into 11⁄2, and Acme™ into AcmeTM. The others are Korean letters that stand
# alone, and two signs for whole phrases.
_KEPT = re.compile("[¼-¾⅐-⅟↉™℠\u3131-\u318e\ufdfa\ufdfb]")
_POWER = re.compile(r"(?<=\d)([⁰¹²³⁴-⁹⁺⁻]+)")  # 10² is not 102.
_MICRO = re.compile("μ(?=[A-Za-z])")
# Thai, Lao, Burmese and Khmer have no spaces, but may have zero-width ones between words.
_WORD_BREAK = re.compile("(?<=[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff])\u200b")
_TYPED = {"‘": "'", "’": "'", "“": '"', "”": '"', "‐": "-"}
_CHANGEABLE = (range(0x80, 0x20000), range(0x2F800, 0x2FA20), range(0xE0000, 0xE1000))


def nfc(text: str) -> str:
    """Unicode's form NFC. Python alone takes quadratic time to sort a long run of marks."""
    if text.isascii():
        return text
    if len(text) > _LONG_RUN and not unicodedata.is_normalized("NFC", text):
        text = _MARKS.sub(_in_order, text)
    return normalize("NFC", text)


def _in_order(run: re.Match[str]) -> str:
    characters = "".join(map(_decomposed, run[0]))
    groups = itertools.groupby(characters, lambda c: unicodedata.combining(c) > 0)
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)


_decomposed = functools.partial(normalize, "NFD")


def plain(text: str) -> str:
    r"""The text in ordinary letters, with nothing invisible. Case is kept.

    >>> plain("Ｗｉｆｉ, ﬁne water\xadproof, 5 μg of CO₂, 1½ or 10²")
    'Wifi, fine waterproof, 5 µg of CO2, 1½ or 10²'
    """
    if text.isascii():
        return text
    return _MICRO.sub("µ", _translated(_WORD_BREAK.sub(" ", nfc(text)), _plain_forms()))


def folded(text: str) -> str:
    """As `plain`, and without case. Turkish's two i's are one, since `I` is the capital of either.

    >>> folded("IŞIK") == folded("ışık"), folded("İzmir STRASSE") == folded("izmir Straße")
    (True, True)
    """
    if text.isascii():
        return text.lower()
    return nfc(_translated(_prepared(nfc(text)), _cased_forms()).casefold())


def respelled(text: str) -> tuple[str, NDArray[np.int32] | None]:
    """A text in form NFC as `folded` spells it, but with its capitals still capitals.

    With it comes a row for each of its characters: the start and the end of what that stands for
    in `text`. That is None if nothing has changed.
    """
    if text.isascii():
        return text, None
    forms = _cased_forms()
    prepared = _prepared(text)
    result = _translated(prepared, forms)
    if result == text:
        return text, None
    # Composing moves characters, but both sides decompose to the same, so count in that.
    sources = _ends(map(forms.get, map(ord, prepared), prepared))
    ends = _ends(result)
    first = np.searchsorted(sources, np.append(0, ends)[:-1], "right")
    return result, np.stack([first, np.searchsorted(sources, ends) + 1], 1).astype(np.int32)


def _ends(pieces: Iterable[str]) -> NDArray[np.int64]:
    return np.fromiter(map(len, map(_decomposed, pieces)), np.int64).cumsum()


def _prepared(text: str) -> str:
    """No character moves. Most software lowers `İ` to `i` and a dot, which becomes invisible."""
    return _WORD_BREAK.sub(" ", text).replace("i\u0307", "i\xad")


def _translated(text: str, forms: dict[int, str]) -> str:
    parts = _POWER.split(text)
    parts[::2] = [part.translate(forms) for part in parts[::2]]
    return nfc("".join(parts))


@functools.cache
def _plain_forms() -> dict[int, str]:
    everything = "".join(map(chr, itertools.chain(*_CHANGEABLE)))
    forms = {}
    for character in filter(unicodedata.decomposition, _KEPT.sub("", everything)):
        form = normalize("NFKC", character)
        if form == " " or not form.startswith(" "):  # A lone accent would become a space.
            forms[character] = _TYPED.get(form, form)
    forms |= _TYPED | dict.fromkeys(_INVISIBLE.findall(everything), "")
    return {ord(character): form for character, form in forms.items() if form != character}


@functools.cache
def _cased_forms() -> dict[int, str]:
    """The plain forms, and the letters of which the lower case is not enough."""
    letters = {}
    for letter in map(chr, _CHANGEABLE[0]):
        if letter.islower() or letter.istitle():
            form = "i" if letter in "İı" else _decomposed(letter.casefold())
            if "α" <= form[0] <= "ω":  # Greek in capitals is written without its accent.
                form = form.replace("\u0301", "")
            if (form := nfc(form)) != letter.lower():
                letters[ord(letter)] = form if letter.islower() else form.upper()
    return letters | {code: form.translate(letters) for code, form in _plain_forms().items()}
