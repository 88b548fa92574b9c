"""Other tools' files, which would otherwise pass for labelled text or for a table."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple


class _Kind(NamedTuple):
    name: str
    pattern: str
    advice: str
    is_usual: bool = False  # Whether most lines must match, and not just the first.


_TO_TREES = "convert it to bracketed trees or CoNLL-U"
_TO_TABLE = "convert it to CSV or JSON Lines"
_KINDS = [
    _Kind(
        "CoreNLP's text output",
        r"Sentence #[0-9]+ \([0-9]+ tokens?[,)]|Document: ID=",
        "run CoreNLP with -outputFormat conllu",
    ),
    _Kind("the NEGRA export format", r"#(?:FORMAT [0-9]|BOT [A-Z]+$|BOS [0-9])", _TO_TREES),
    _Kind("CoNLL-2003, which has no heads", r"-DOCSTART-\s", _TO_TABLE),
    _Kind("CoNLL-2012", r"#begin document ", _TO_TREES),
    _Kind("Weka's ARFF", r"(?i:@relation)\s+(?:\S+|['\"].*)\s*$", _TO_TABLE),
    _Kind("a PDF or RTF document", r"%PDF-[0-9]|\{\\rtf", "save it as text"),
    _Kind(
        "markup",
        r"\s*+(?:<\?xml|<!(?:--|(?i:doctype))|<(?i:html)\b|<[A-Za-z][^<>]*+>\s*+$)",
        "give the format option, such as xml or html",
    ),
    _Kind(
        "Vowpal Wabbit's input, or a table with bars",
        r"(?:[-+]?[0-9][-+.0-9:,eE]*+ *+)++(?:[^\s|]++ ?)?\||(?:'[^\s|]++ ?)?\|\w*+ ",
        _TO_TABLE,
        is_usual=True,
    ),
    _Kind(
        "Stanford's typed dependencies",
        r"[a-z:_]++\(\S+-[0-9]++'*, \S+-[0-9]++'*\)$",
        _TO_TREES,
        is_usual=True,
    ),
    _Kind(
        "brat's annotations", r"[TRA][0-9]++\t\S++ (?:[0-9]++ [0-9]|Arg1:|T[0-9])", _TO_TABLE, True
    ),
    _Kind("Malt-TAB", r"\S++\t\S++\t[0-9]++\t[A-Za-z:_-]++$", _TO_TREES, is_usual=True),
]
_TAG = re.compile(r"\s*+<[A-Za-z].*>\s*+$")


def refusal(lines: Sequence[str]) -> str | None:
    """Why lines in none of our formats are not to be guessed at, if another tool's mark says so."""
    # NEGRA and ARFF files open with comments.
    lines = [line for line in lines if not re.match("%(?!PDF)", line)] or lines
    for kind in _KINDS:
        sample = lines if kind.is_usual else lines[:1]
        if 2 * sum(re.match(kind.pattern, line) is not None for line in sample) > len(sample):
            return (
                f"this looks like {kind.name}, which is not read as examples: {kind.advice}. "
                "If it is lines of text, give the format option: text or labelled"
            )
    return None


def is_markup(line: str) -> bool:
    """Whether a line starts and ends with a tag."""
    return _TAG.match(line) is not None
