"""Write the examples of some files in another format. On the way, raw text can be parsed,
dependency parses turned into trees, and trees cleaned up.

examples:
  online-tk convert train.klp.gz --output train.jsonl
  online-tk convert raw.txt --parser en_core_web_sm --output parsed.conllu
  online-tk convert train.conllu --label-from s_type --view grct,lct --to kelp
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from online_tk.cli.display import terminal
from online_tk.cli.display.terminal import Update, progress
from online_tk.cli.options import inputs
from online_tk.cli.options import model as models
from online_tk.cli.options import values as flags
from online_tk.features.fields import names
from online_tk.io import detect, sources
from online_tk.io.writing import write
from online_tk.kernels import SST
from online_tk.recipes import preparing
from online_tk.recipes.recipe import CLEANING, VIEW, Recipe
from online_tk.streaming.batches import placed
from online_tk.streaming.rejects import Rejects
from online_tk.trees import SpacyParser
from online_tk.trees.views import is_parse
from online_tk.utils.errors import InputError, brief
from online_tk.utils.text import printable

USAGE = "%(prog)s FILE... [--output FILE] [--to FORMAT] [options]"
_OWN_NAMES = {"text_": "text", "tree_": "tree"}  # Beside --field, the reader renames these.


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="the examples, in order; - is standard input")
    add(
        "-o",
        "--output",
        default="-",
        metavar="FILE",
        help="compressed if it ends in .gz, .bz2 or .xz (default: standard output)",
    )
    add(
        "--to",
        choices=list(detect.FORMATS),
        metavar="FORMAT",
        help=f"{', '.join(detect.FORMATS)} (default: by the output's ending)",
    )
    add("--overwrite", action="store_true", help="replace the output if it exists")
    add(
        "--fields",
        type=flags.names,
        metavar="A,B",
        help="write only these fields, besides the label",
    )
    inputs.add_options(parser)
    models.add_preparing_options(parser)


def run(args: argparse.Namespace) -> None:
    format = args.to or detect.ENDINGS.get(sources.split_name(args.output)[1])
    if format is None:
        raise InputError(
            f"give --output a known ending, or --to one of {', '.join(detect.FORMATS)}"
        )
    inputs.check_output(args, args.files)
    rejects = inputs.rejects_of(args)
    on_screen = args.output == "-" and sys.stdout.isatty()
    with progress("converting", shown=not on_screen) as update:
        pairs = _pairs(args, format, rejects, update)
        target: Any = _Screen() if on_screen else args.output
        count = write(pairs, target, format=format)
    terminal.say_skipped(rejects)
    if args.output != "-":
        terminal.say(f"wrote {terminal.counted(count, 'example')} to {args.output}")


def _pairs(
    args: argparse.Namespace, format: str, rejects: Rejects, update: Update
) -> Iterator[tuple[Any, Any]]:
    recipe = models.recipe_of(args)
    count = 0

    def describe() -> str:
        return f"{count:,} examples"

    for batch in preparing.batches(recipe, args.files, lambda x: _steps(recipe, format, x)):
        for record in batch.records:
            x = {_OWN_NAMES.get(name, name): value for name, value in (record.x or {}).items()}
            if record.error is not None:
                rejects(record.raw, record.error)
            elif missing := [name for name in args.fields or () if name not in x]:
                cause = f"there is no field {brief(missing[0])}; the record has {names(x)}"
                rejects(record.raw, placed(batch.name, record, cause))
            else:
                count += 1
                yield {name: x[name] for name in args.fields or x}, record.y
        update(batch.done, describe)


def _steps(recipe: Recipe, format: str, x: Mapping[str, Any]) -> list[Any]:
    """What the flags ask for, and what it takes to get the kind of example that `format` holds."""
    has_parse = any(map(is_parse, x.values()))
    if format in ("conllu", "conllx"):
        if flag := recipe.first_given(VIEW + CLEANING):
            raise InputError(f"{flag} makes trees, but {format} holds dependency parses")
        needed = not has_parse and (recipe.parser is not None or preparing.is_raw(x))
        return [SpacyParser(preparing.spacy_model(recipe), view=None)] if needed else []
    if format in ("text", "labelled") and has_parse:
        return [SpacyParser(view=None)]  # It parses nothing, but takes the text from the comments.
    # To a format of trees, raw text is as it would be to a tree kernel.
    return preparing.steps_for(recipe, SST() if format in ("brackets", "svmlight") else None, x)


class _Screen:
    """Standard output, where a control character in the data must not act."""

    encoding = "utf-8"

    def write(self, text: str) -> None:
        lines = ("\t".join(map(printable, line.split("\t"))) for line in text.split("\n"))
        sys.stdout.write("\n".join(lines))

    def flush(self) -> None:
        sys.stdout.flush()
