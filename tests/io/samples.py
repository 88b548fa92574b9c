"""The same three examples in every format, and short ways to read bytes."""

import io

from online_tk.io import read
from online_tk.io.records import Reader


def conll(*words):
    rows = (
        f"{i}\t{word}\t_\t_\t{tag}\t_\t{head}\t{'dep' if head else 'root'}\t_\t_\n"
        for i, (word, tag, head) in enumerate(words, 1)
    )
    return "".join(rows)


ROWS = [("A", "café"), ("B", "tea"), ("A", "milk")]


def each(template, header=""):
    return header + "".join(template.replace("@y", y).replace("@w", word) for y, word in ROWS)


SAMPLES = {
    "brackets": each("@y\t(S (N @w) (V is))\n"),
    "indented": each("(S\n  (N @w)\n  (V is))\n"),
    "kelp": each("@y |BT:t| (S(N(@w))) |ET| |BV:v| @w:1.5 |EV| |BDV:d| 1 2 |EDV| |BS:s| @w |ES|\n"),
    "svmlight": each("@y |BT| (S (N @w)) |BT| |ET| 1:2 |BV| 3:4 |EV| # note\n"),
    "conllu": each("# label = @y\n" + conll(("@w", "NN", 2), ("is", "VBZ", 0)) + "\n"),
    "conllx": each(conll(("@w", "NN", 2), ("is", "VBZ", 0)) + "\n"),
    "jsonl": each('{"label": "@y", "tree": "(S (N @w))", "n": 1.5, "v": {"a": [1]}}\n'),
    "csv": each('@y,"@w, please",(S (N @w)),3\n', "label,text,tree,n\n"),
    "tsv": each("@y\tsome @w please\n", "label\ttext\n"),
    "fasttext": each("__label__@y some @w please\n"),
    "labelled": each("X:@y some @w please\n"),
    "text": each("Is there @w here?\n"),
}


def examples(data, **options):
    return list(read(io.BytesIO(data.encode() if isinstance(data, str) else data), **options))


def skipping(data, **options):
    """The good examples, and the raw text of the bad records."""
    bad = []
    return examples(data, on_error=lambda raw, error: bad.append(raw), **options), bad


def piped(text, **options):
    return list(Reader("pipe", **options).records(text.encode().splitlines(keepends=True)))
