"""The table of formats, and telling which one a file is in."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from online_tk.io import foreign
from online_tk.io.formats import brackets, columns, conll, jsonl, kelp, svmlight, tables, text
from online_tk.io.formats.base import IMPLIED, Format, Options, is_filler
from online_tk.utils.errors import InputError, brief

FORMATS: dict[str, type[Format]] = {
    "brackets": brackets.Brackets,
    "kelp": kelp.Kelp,
    "svmlight": svmlight.SvmLight,
    "conllu": conll.Conllu,
    "conllx": conll.Conllx,
    "jsonl": jsonl.JsonLines,
    "csv": tables.Csv,
    "tsv": tables.Tsv,
    "fasttext": text.FastText,
    "labelled": text.Labelled,
    "text": text.Text,
}
ENDINGS = {
    **dict.fromkeys([".ptb", ".mrg", ".psd", ".trees"], "brackets"),
    **dict.fromkeys([".klp", ".kelp"], "kelp"),
    **dict.fromkeys([".dat", ".svm", ".svmlight"], "svmlight"),
    **dict.fromkeys([".conll", ".conllx"], "conllx"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".conllu", ".conllup"], "conllu"),
    ".csv": "csv",
    ".tsv": "tsv",
    ".txt": "labelled",
}

_SIGNS = {
    "jsonl": r'\s*+(?:\{\s*+(?:["\'}]|$)|\[\s*+(?:\{|$))',
    "kelp": r"[^|]*+\|(?:B[A-Z]++:[^|]*+|B(?:V|DV|SQ?)|<)\|",
    "svmlight": r"[^|]*+\|BT\|"
    r"|\s*+[-+]?[0-9.]++(?:\s++(?:qid|[0-9]++):[-+.0-9eE]++)++\s*+(?:[#|]|$)",
    "conllu": r" *+[0-9][-.0-9]*+(?:(?:\t[^\t]*+){5}\t[0-9_]++\t"
    r"|(?:\t[^\t]*+){4}\t[0-9]++\t[A-Za-z][^\t ]*+\s*+$"  # CoreNLP's seven columns.
    r"|(?:\t[^\t]*+){7}\t(?:_\t)?[0-9]++\t[^\t]*+\t"  # CoNLL-2008 and 2009.
    r"|(?=.* _)(?: ++[^ ]++){5} ++[0-9_]++ )",
}
_PATTERNS = {name: re.compile(sign) for name, sign in _SIGNS.items()}
# Prose also starts with a bracket: "(Reuters) Shares fell". A tree's line goes on or ends as one.
_TREE = re.compile(r"\(\s*+[^\s()]*+\s*+(?:\(|$)|\([^()]*+$|\(.*\)\s*+$")
_THEN_A_CELL = re.compile(r'\)"?[\t,;][^()]++$')
_FIRST_CELL = re.compile(r'"[^"]*+"[,;]|[^\s,;]++[,;]')
_LAST_CELL = re.compile(r"[,;][^\s,;]++$")
_MARKED_CELL = re.compile(r"^__label__[^\s,;]++[,;](?!__label__)\S|\S[,;]__label__\S++$")
_DECLARATION = re.compile(r"# *global\.columns *=")
# Seldom a line of text, so on a pipe the format waits for what follows it.
_PREAMBLE = re.compile(r";[; ]|%%|\*x\*|<[^<>]*+>\s*+$")


def check_format(name: str) -> str:
    if not isinstance(name, str) or name not in FORMATS:
        raise InputError(f"format must be one of {', '.join(FORMATS)}, not {brief(name)}")
    return name


def detect(texts: Sequence[str], ending: str, options: Options) -> str:
    """Choose by the lines at hand: on a pipe, perhaps only one.

    A format's own mark comes first, then a header, the file's ending and the look of the lines.
    """
    lines = [line for line in texts if not is_filler(line)]
    if not lines or any(map(_DECLARATION.match, texts[: texts.index(lines[0])])):
        return "conllu"  # Comments alone hold no examples in any format.
    signs = [_sign(line) for line in lines]
    if signs[0] not in (None, "brackets") and options.columns is None:
        return str(signs[0])
    header = columns.find_header(texts, columns.DELIMITERS, options)
    if header or options.columns is not None:
        return "tsv" if (header.delimiter == "\t" if header else "\t" in lines[0]) else "csv"
    # The first line may be a bad record, or prose that happens to look like a tree.
    usual = Counter(signs[1:]).most_common(1)[0][0] if signs[1:] else None
    if usual not in (None, "brackets") and not signs[0]:
        return str(usual)
    if not all(signs) and text.is_fasttext(lines) and not (signs[0] and usual):
        return "csv" if all(map(_MARKED_CELL.search, lines)) else "fasttext"
    if _are_trees(lines):
        return "brackets"
    if cause := foreign.refusal(lines):
        raise InputError(cause)
    if usual and not re.fullmatch(r"[^\s(]+\t[^\s(]+", lines[0]):
        return usual
    if ending in ENDINGS and ending not in (".txt", ".dat"):
        return ENDINGS[ending]
    return _by_looks(lines, options)


def _are_trees(texts: Sequence[str]) -> bool:
    lines = [line for line in texts if not brackets.is_aside(line)]
    if not lines or _sign(lines[0]) != "brackets":
        return False
    if lines[0] != texts[0] and sum(line.count("(") for line in lines) < 2:
        return False  # One remark in brackets does not make comments of all the lines above it.
    return len(lines) < 5 or sum(map(_is_branch, lines)) > len(lines) / 2


def _by_looks(lines: Sequence[str], options: Options) -> str:
    rows = columns.rejoined(lines)
    if 2 * sum("\t" in row.strip() for row in rows) > len(rows):
        return "tsv"
    if _are_rows(rows):
        return "csv"
    if options.label_from in IMPLIED or foreign.is_markup(lines[0]):
        return "text"
    return "labelled" if text.looks_labelled(lines) else "text"


def doubt(texts: Sequence[str], format: str) -> str | None:
    """A message that names the choices, if `detect` chose this format by too little."""
    if format != "labelled" or text.is_surely_labelled([t for t in texts if not is_filler(t)]):
        return None
    return (
        "the first word of each line is taken for its label, which is a guess: give the format "
        "option, labelled or text, to settle it"
    )


def needs_more(texts: Sequence[str], format: str | None, options: Options) -> bool:
    """Whether these lines are only what comes before a treebank, or only part of a header."""
    lines = [line for line in texts if not is_filler(line)]
    if format is None and lines and _PREAMBLE.match(lines[0]):
        return all(map(brackets.is_aside, lines))
    if format not in (None, "csv", "tsv") or sum(line.count('"') for line in texts) % 2 == 0:
        return False
    header = columns.find_header(texts, columns.DELIMITERS, options)
    return header is not None and header.is_open


def is_structured(line: str, options: Options) -> bool:
    """Whether a line is plainly not raw text, so that a guess from the lines above was wrong."""
    sign = _sign(line)
    if sign == "brackets":
        return line.count("(") > 1 or "\t" in line
    header = columns.find_header([line], columns.DELIMITERS, options)
    if sign is None and text.is_fasttext([line]):
        return True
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
