"""The table of formats, and telling which one a file is in."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from online_tk.errors import InputError, brief
from online_tk.io.formats import brackets, columns, conll, jsonl, kelp, svmlight, tables, text
from online_tk.io.formats.base import IMPLIED, Format, Options, is_filler

FORMATS: dict[str, type[Format]] = {
    "brackets": brackets.Brackets,
    "kelp": kelp.Kelp,
    "svmlight": svmlight.SvmLight,
    "conllu": conll.Conllu,
    "conllx": conll.Conllx,
    "jsonl": jsonl.JsonLines,
    "csv": tables.Csv,
    "tsv": tables.Tsv,
    "labelled": text.Labelled,
    "text": text.Text,
}
ENDINGS = {
    **dict.fromkeys([".ptb", ".mrg", ".trees"], "brackets"),
    **dict.fromkeys([".klp", ".kelp"], "kelp"),
    **dict.fromkeys([".dat", ".svm", ".svmlight"], "svmlight"),
    **dict.fromkeys([".conll", ".conllx"], "conllx"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    ".conllu": "conllu",
    ".csv": "csv",
    ".tsv": "tsv",
    ".txt": "labelled",
}

_SIGNS = {
    "jsonl": r'\s*+(?:\{\s*+(?:["\'}]|$)|\[\s*+(?:\{|$))',
    "kelp": r"[^|]*+\|(?:B[A-Z]++:[^|]*+|B(?:V|DV|S)|<)\|",
    "svmlight": r"[^|]*+\|BT\|"
    r"|\s*+[-+]?[0-9.]++(?:\s++(?:qid|[0-9]++):[-+.0-9eE]++)++\s*+(?:[#|]|$)",
    "conllu": r" *+[0-9][-.0-9]*+(?:(?:\t[^\t]*+){5}\t[0-9_]++\t"
    r"|(?=.* _)(?: ++[^ ]++){5} ++[0-9_]++ )",
}
_PATTERNS = {name: re.compile(sign) for name, sign in _SIGNS.items()}
# Prose also starts with a bracket: "(Reuters) Shares fell". A tree's line goes on or ends as one.
_TREE = re.compile(r"\(\s*+[^\s()]*+\s*+(?:\(|$)|\([^()]*+$|\(.*\)\s*+$")
_THEN_A_CELL = re.compile(r'\)"?[\t,;][^()]++$')
_FIRST_CELL = re.compile(r'"[^"]*+"[,;]|[^\s,;]++[,;]')
_LAST_CELL = re.compile(r"[,;][^\s,;]++$")


def check_format(name: str) -> str:
    if not isinstance(name, str) or name not in FORMATS:
        raise InputError(f"format must be one of {', '.join(FORMATS)}, not {brief(name)}")
    return name


def detect(texts: Sequence[str], ending: str, options: Options) -> str:
    """Choose by the lines at hand: on a pipe, perhaps only one. The file's ending breaks ties."""
    lines = [line for line in texts if not is_filler(line)]
    if not lines:
        return "conllu"  # Only comments, so no examples in any format.
    signs = [_sign(line) for line in lines]
    if signs[0] not in (None, "brackets") and options.columns is None:
        return str(signs[0])
    header = columns.find_header(texts, columns.DELIMITERS, options)
    if header or options.columns is not None:
        return "tsv" if (header.delimiter == "\t" if header else "\t" in lines[0]) else "csv"
    # The first line may be a bad record, or prose that happens to look like a tree.
    common = Counter(signs[1:]).most_common(1)
    usual = common[0][0] if common else None
    if signs[0] and (usual or len(lines) < 5 or sum(map(_is_branch, lines)) > len(lines) / 2):
        return "brackets"
    if usual and not (usual == "brackets" and re.fullmatch(r"[^\s(]+\t[^\s(]+", lines[0])):
        return usual
    if ending in ENDINGS and ending not in (".txt", ".dat"):
        return ENDINGS[ending]
    rows = columns.rejoined(lines)
    if 2 * sum("\t" in row.strip() for row in rows) > len(rows):
        return "tsv"
    if _are_rows(rows):
        return "csv"
    return (
        "labelled" if options.label_from not in IMPLIED and text.looks_labelled(lines) else "text"
    )


def is_structured(line: str, options: Options) -> bool:
    """Whether a line is plainly not raw text, so that a guess from the lines above was wrong."""
    sign = _sign(line)
    if sign == "brackets":
        return line.count("(") > 1 or "\t" in line
    header = columns.find_header([line], columns.DELIMITERS, options)
    return sign is not None or (header is not None and len(header.columns) > 1)


def _sign(line: str) -> str | None:
    for name, pattern in _PATTERNS.items():
        if pattern.match(line):
            return name
    label = brackets.LABEL.match(line)
    if not label or _THEN_A_CELL.search(line) or re.search(r"[,;](?:\s*$|\"?\()", label[0]):
        return None
    return "brackets" if _TREE.match(line, label.end()) else None


def _is_branch(line: str) -> bool:
    return line[0] in " \t()" or line.rstrip().endswith(")")


def _are_rows(lines: Sequence[str]) -> bool:
    """Whether lines with no header are a table, rather than sentences with commas in them."""
    if len(lines) < 3:
        first = _FIRST_CELL.match(lines[0])
        return bool(first and not lines[0].startswith(" ", first.end())) or lines[0][0] == "("
    enough = 0.8 * len(lines)
    return any(
        sum(find(line) is not None for line in lines) >= enough
        for find in (_FIRST_CELL.match, _LAST_CELL.search)
    )
