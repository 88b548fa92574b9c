"""Write the examples of some files in another format. On the way, raw text can be parsed,
dependency parses turned into trees, and trees cleaned up.

examples:
  online-tk convert train.klp.gz --output train.jsonl
  online-tk convert raw.txt --parser en_core_web_sm --output parsed.conllu
  online-tk convert train.conllu --label-from s_type --view grct,lct --to kelp
"""

from __future__ import annotations

import argparse
import functools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from online_tk.cli.display import terminal
from online_tk.cli.options import inputs
from online_tk.cli.options import model as models
from online_tk.cli.options.flags import Flags
from online_tk.features.fields import names
from online_tk.io import detect, sources
from online_tk.io.records import Record
from online_tk.io.writing import write
from online_tk.kernels import SST
from online_tk.recipes import preparing
from online_tk.recipes.recipe import CLEANING, VIEW, Recipe
from online_tk.streaming.batches import usable
from online_tk.streaming.rejects import Rejects
from online_tk.trees import SpacyParser
from online_tk.trees.views import is_parse
from online_tk.utils.errors import InputError, brief
from online_tk.utils.text import printable

USAGE = "%(prog)s FILE... [--output FILE] [--to FORMAT] [options]"
_FORMATS = ", ".join(detect.FORMATS)


def add_options(parser: argparse.ArgumentParser) -> None:
    add = Flags(parser)
    add.files("the examples, in order; - is standard input", needed=True)
    inputs.add_output_options(add, "compressed if it ends in .gz, .bz2 or .xz")
    add("--to FORMAT", f"{_FORMATS} (default: by the output's ending)", choices=detect.FORMATS)
    add("--fields A,B", "write only these fields, besides the label")
    inputs.add_options(parser)
    models.add_preparing_options(parser)


def run(args: argparse.Namespace) -> None:
    format = args.to or detect.ENDINGS.get(sources.split_name(args.output)[1])
    if format is None:
        raise InputError(f"give --output a known ending, or --to one of {_FORMATS}")
    on_screen = args.output == "-" and sys.stdout.isatty()
    target: Any = _Screen() if on_screen else args.output
    with (
        inputs.reading(args, args.files) as rejects,
        terminal.progress("converting", str, shown=not on_screen) as update,
    ):
        count = write(_pairs(args, format, rejects, update), target, format=format)
    if args.output != "-":
        terminal.say(f"wrote {terminal.counted(count, 'example')} to {args.output}")


def _pairs(
    args: argparse.Namespace, format: str, rejects: Rejects, update: terminal.Update
) -> Iterator[tuple[Any, Any]]:
    def chosen(record: Record) -> dict[str, Any]:
        x = record.x or {}
        if missing := [name for name in args.fields or () if name not in x]:
            raise InputError(f"there is no field {brief(missing[0])}; the record has {names(x)}")
        return {name: x[name] for name in args.fields or x}

    # To a format of trees, raw text is as it would be to a tree kernel.
    kernel = SST() if format in ("brackets", "svmlight") else None
    steps = functools.partial(_steps, format)
    batches = preparing.batches(models.recipe_of(args), args.files, kernel, steps)
    for batch, record, x in usable(batches, chosen, rejects):
        yield x, record.y
        update(batch.done)


def _steps(format: str, recipe: Recipe, kernel: Any, x: Mapping[str, Any]) -> list[Any]:
    """What the flags ask for, and what it takes to get the kind of example that `format` holds."""
    has_parse = any(map(is_parse, x.values()))
    if format in ("conllu", "conllx"):
        if flag := recipe.first_given(VIEW + CLEANING):
            raise InputError(f"{flag} makes trees, but {format} holds dependency parses")
        needed = not has_parse and (recipe.parser is not None or preparing.is_raw(x))
        return [SpacyParser(preparing.spacy_model(recipe), view=None)] if needed else []
    if format in ("text", "labelled") and has_parse:
        return [SpacyParser(view=None)]  # It parses nothing, but takes the text from the comments.
    return preparing.steps_for(recipe, kernel, x)


class _Screen:
    """Standard output, where a control character in the data must not act."""

    encoding = "utf-8"

    def write(self, text: str) -> None:
        lines = ("\t".join(map(printable, line.split("\t"))) for line in text.split("\n"))
        sys.stdout.write("\n".join(lines))

    def flush(self) -> None:
        sys.stdout.flush()
