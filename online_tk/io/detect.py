"""The table of formats, and telling which one a file is in."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from online_tk.io.formats import brackets, columns, conll, jsonl, kelp, svmlight, tables, text
from online_tk.io.formats.base import Format, Options, is_filler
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
_THEN_A_CELL = re.compile(r'\)"?[\t,;|][^()]++$')
# fastText's mark in a table: it has a cell of its own, beside a comma or a quoted text.
_MARKED_CELL = re.compile(
    r'"?__label__[^\s,;]++(?:[,;](?!__label__)\S|(?: __label__\S++)*+\t")'
    r'|.*(?:\S[,;]|"\t)__label__\S++$'
)
_DECLARATION = re.compile(r"# *global\.columns *=")
# Seldom a line of text, so on a pipe the format waits for what follows it.
_PREAMBLE = re.compile(r";[; ]|%%|\*x\*|<[^<>]*+>\s*+$")

# Other tools' formats, which would pass for lines of text or for a table, by their first line.
_FOREIGN_FIRST = {
    "CoreNLP's text output": r"Sentence #[0-9]+ \([0-9]+ tokens?[,)]|Document: ID=",
    "the NEGRA export format": r"#(?:FORMAT [0-9]|BOT [A-Z]+$|BOS [0-9])",
    "CoNLL-2003, which has no heads": r"-DOCSTART-\s",
    "CoNLL-2012": r"#begin document ",
    "Weka's ARFF": r"(?i:@relation)\s+(?:\S+|['\"].*)\s*$",
    "YAML": r"---\s*+$|%YAML |- [a-z_]++:(?: |$)",
    "TOML or INI": r"\[\[?[\w.]++\]\]?$",
    "a PDF or RTF document": r"%PDF-[0-9]|\{\\rtf",
    "markup": r"\s*+(?:<\?xml|<!(?:--|(?i:doctype))|<(?i:html)\b|<[A-Za-z][^<>]*+>\s*+$)",
}
# And by most of their lines.
_FOREIGN_MOST = {
    "Vowpal Wabbit's input": r"(?:[-+]?[0-9][-+.0-9:,eE]*+ *+)++(?:[^\s|]++ ?)?\|"
    r"|(?:'[^\s|]++ ?)?\|\w*+ ",
    "Stanford's typed dependencies": r"[a-z:_]++\(\S+-[0-9]++'*, \S+-[0-9]++'*\)$",
    "brat's annotations": r"[TRA][0-9]++\t\S++ (?:[0-9]++ [0-9]|Arg1:|T[0-9])",
    "Malt-TAB": r"\S++\t\S++\t[0-9]++\t[A-Za-z:_-]++$",
}
_FOREIGN_ENDINGS = {".yaml": "YAML", ".yml": "YAML", ".toml": "TOML or INI", ".ini": "TOML or INI"}
_ADVICE = {
    "CoreNLP's text output": "run CoreNLP with -outputFormat conllu",
    "a PDF or RTF document": "save it as text",
    "markup": "give the format option, such as xml or html",
}


def detect(texts: Sequence[str], ending: str, options: Options) -> str:
    """Choose by a format's mark, a header or the file's ending. On a pipe there may be one line."""
    lines = [line for line in texts if not is_filler(line)]
    if not lines or any(map(_DECLARATION.match, texts[: texts.index(lines[0])])):
        return "conllu"  # Comments alone hold no examples in any format.
    if options.columns is not None:
        return "csv"
    if (first := _sign(lines[0])) not in (None, "brackets"):
        return str(first)
    if delimiter := tables.header_delimiter(texts, options):
        return "tsv" if delimiter == "\t" else "csv"
    # The first line may be a bad record, or prose that happens to look like a tree.
    signs = Counter(map(_sign, lines[1:]))
    usual = max(signs, key=signs.__getitem__, default=None)
    if usual not in (None, "brackets") and not first:
        return str(usual)
    if not (first and (usual or not signs)) and text.is_fasttext(lines):
        is_tsv = ending == ".tsv" and "\t" in lines[0]
        return "csv" if is_tsv or _has_marked_cells(lines) else "fasttext"
    if _are_trees(lines):
        return "brackets"
    if ENDINGS.get(ending) != "csv":
        _refuse_foreign(lines, ending)
    if usual and not re.fullmatch(r"[^\s(]+\t[^\s(]+", lines[0]):
        return usual
    if ending not in ENDINGS or ending in (".txt", ".dat"):
        return _unmarked(lines, options)
    return "csv" if ending == ".tsv" and _unmarked(lines, options) == "csv" else ENDINGS[ending]


def _has_marked_cells(lines: Sequence[str]) -> bool:
    marked = [bool(_MARKED_CELL.match(line)) for line in lines]
    return marked[0] or (any(marked) and "\t" in lines[0])


def _refuse_foreign(lines: Sequence[str], ending: str) -> None:
    # NEGRA and ARFF files open with comments.
    lines = [line for line in lines if not re.match("%(?!PDF|YAML)", line)] or lines
    for name, mark in (_FOREIGN_FIRST | _FOREIGN_MOST).items():
        sample = lines if name in _FOREIGN_MOST else lines[:1]
        marked = sum(re.match(mark, line) is not None for line in sample)
        if _FOREIGN_ENDINGS.get(ending) == name or 2 * marked > len(sample):
            advice = _ADVICE.get(name, "convert it to CSV, JSON Lines, bracketed trees or CoNLL-U")
            raise InputError(
                f"this looks like {name}, which is not read as examples: {advice}. "
                "If it is lines of text or a table, give the format option"
            )


def _are_trees(texts: Sequence[str]) -> bool:
    lines = [line for line in texts if not brackets.is_aside(line)]
    if not lines or _sign(lines[0]) != "brackets":
        return False
    if lines[0] != texts[0] and sum(line.count("(") for line in lines) < 2:
        return False  # One remark in brackets does not make comments of all the lines above it.
    return len(lines) < 5 or sum(map(_is_branch, lines)) > len(lines) / 2


def _unmarked(lines: Sequence[str], options: Options) -> str:
    """Lines are plain text, unless they have tabs, or labels that plainly come again."""
    rows = [row for row in tables.rows_of(lines, "\t") if row]
    if 2 * sum(len(row) > 1 for row in rows) > len(rows):
        return "tsv"
    if not options.labelled or options.implied:
        return "text"
    for delimiter in tables.DELIMITERS[1:]:
        rows = tables.rows_of(lines, delimiter)
        is_prose = all(f"{delimiter} " in line for line in lines)
        if not is_prose and len(rows[0]) == 2 and columns.label_column(rows) is not None:
            return "csv"
    words = text.first_words(lines)
    is_marked = any(word.startswith(text.FASTTEXT) for word in words)
    is_labelled = 2 * len(words) > len(lines) and (is_marked or text.are_labels(words, 2))
    return "labelled" if is_labelled else "text"


def doubt(texts: Sequence[str], format: str) -> str | None:
    """A message that names the choices, if `detect` chose this format by too little."""
    words = text.first_words([line for line in texts if not is_filler(line)])
    if format != "labelled" or (text.are_labels(words, 5) and len(set(words)) > 1):
        return None
    if text.are_labels(words, len(words) + 1):  # They are codes.
        return None
    return (
        f"the first word of each line, such as {brief(words[0])}, is taken for its label, which "
        "is a guess: give the format option, labelled or text, to settle it"
    )


def needs_more(texts: Sequence[str], format: str | None, options: Options) -> bool:
    """Whether these lines are only what comes before a treebank, or only part of a header."""
    lines = [line for line in texts if not is_filler(line)]
    if format is None and lines and _PREAMBLE.match(lines[0]):
        return all(map(brackets.is_aside, lines))
    if format not in (None, "csv", "tsv") or len(texts) > 10:
        return False
    return tables.has_open_header(texts, options)


def is_structured(line: str, options: Options) -> bool:
    """Whether a line is plainly not raw text, so that a guess from the lines above was wrong."""
    sign = _sign(line)
    if sign == "brackets":
        return line.count("(") > 1 or "\t" in line
    delimiter = tables.header_delimiter([line], options)
    return sign is not None or text.is_fasttext([line]) or (delimiter or "\n") in line


def _sign(line: str) -> str | None:
    for name, pattern in _PATTERNS.items():
        if pattern.match(line):
            return name
    label = brackets.LABEL.match(line)
    if not label or _THEN_A_CELL.search(line) or re.search(r"[,;|](?:\s*$|\"?\()", label[0]):
        return None
    return "brackets" if _TREE.match(line, label.end()) else None


def _is_branch(line: str) -> bool:
    return line[0] in " \t()" or line.rstrip().endswith(")")
