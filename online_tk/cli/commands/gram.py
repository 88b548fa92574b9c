"""Write the matrix of a kernel's values, with a row for each example of the files.

examples:
  online-tk gram train.tsv --kernel sst --output train.npy
  online-tk gram test.tsv --against train.tsv --output test.libsvm
"""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from online_tk.cli.display.terminal import progress
from online_tk.cli.options import flags, inputs
from online_tk.cli.options import model as models
from online_tk.io.records import Record
from online_tk.kernels.base import Kernel
from online_tk.recipes import building, preparing
from online_tk.recipes.recipe import Recipe
from online_tk.streaming.batches import usable
from online_tk.streaming.rejects import Rejects
from online_tk.utils.arrays import Floats
from online_tk.utils.atomic import replacing
from online_tk.utils.errors import InputError, brief
from online_tk.utils.threads import map_chunks

USAGE = "%(prog)s FILE... [--against FILE] [--output FILE] [options]"

_FORMS = {"tsv": "\t", "csv": ",", "npy": "", "libsvm": " "}  # With what is between values.
_BLOCK = 256  # Rows are written this many at a time, so the matrix need not fit in memory.


def add_options(parser: argparse.ArgumentParser) -> None:
    add = flags.Flags(parser)
    add.files("the rows' examples; - is standard input", needed=True)
    add("--against FILE...", "the columns' examples (default: those of the rows)", default=[])
    inputs.add_output_options(add, "where to write")
    add("--to FORMAT", f"{', '.join(_FORMS)} (default: by the ending, or tsv)", choices=_FORMS)
    add("--threads N", "(default: every core)")
    models.add_kernel_options(parser)
    inputs.add_options(parser)
    models.add_preparing_options(parser)


def run(args: argparse.Namespace) -> None:
    ending = os.path.splitext(args.output)[1][1:].lower()
    form = args.to or (ending if ending in _FORMS else "tsv")
    if ending in ("gz", "bz2", "xz", "npz"):
        raise InputError(f"a matrix is not written compressed: end its name in .{form}")
    if form == "npy" and args.output == "-" and sys.stdout.isatty():
        raise InputError("npy is not for a terminal: give --output")
    recipe = models.recipe_of(args)
    kernel = building.new_kernel(recipe)
    with inputs.reading(args, [*args.files, *args.against]) as rejects:
        rows, labels = _read(recipe, args.files, kernel, rejects, numbered=form == "libsvm")
        columns = _read(recipe, args.against, kernel, rejects)[0] if args.against else rows
    index = kernel.new_index()
    for view in columns:
        index.append(index.probe(view))

    def values(views: Sequence[Any]) -> list[Floats]:
        return [np.array(index.row(index.probe(view))) for view in views]

    shown = args.output != "-" or not sys.stdout.isatty()
    bar = progress("comparing", lambda: f"{len(rows):,} × {len(columns):,}", shown=shown)
    to_stdout = contextlib.nullcontext(sys.stdout.buffer)
    with to_stdout if args.output == "-" else replacing(args.output) as file, bar as update:
        if form == "npy":
            header = {"descr": "<f8", "fortran_order": False, "shape": (len(rows), len(columns))}
            np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, len(rows), _BLOCK):
            block = map_chunks(values, rows[start : start + _BLOCK], args.threads)
            file.writelines(_row(form, row, i, labels[i]) for i, row in enumerate(block, start))
            update(start / len(rows))


def _read(
    recipe: Recipe, paths: list[str], kernel: Kernel, rejects: Rejects, *, numbered: bool = False
) -> tuple[list[Any], list[str]]:
    """What the kernel sees of each example, and if `numbered`, its label as a number."""

    def seen(record: Record) -> tuple[Any, str]:
        return kernel.view(record.x), _number(record.y) if numbered else ""

    found = [pair for _, _, pair in usable(preparing.batches(recipe, paths, kernel), seen, rejects)]
    if not found:
        raise InputError(f"there is no example in {', '.join(paths)}")
    return [view for view, _ in found], [label for _, label in found]


def _number(label: Any) -> str:
    if label is None or isinstance(label, bool):
        return {None: "0", True: "+1", False: "-1"}[label]
    try:
        return f"{flags.number(label):.15g}"
    except (argparse.ArgumentTypeError, TypeError):
        raise InputError(
            f"LIBSVM's labels are numbers, and {brief(label)} is not: try --positive"
        ) from None


def _row(form: str, row: Floats, number: int, label: str) -> bytes:
    if form == "npy":
        return row.astype("<f8").tobytes()
    cells = list(map(repr, row.tolist()))
    if form == "libsvm":
        cells = [label, *(f"{i}:{cell}" for i, cell in enumerate([str(number + 1), *cells]))]
    return f"{_FORMS[form].join(cells)}\n".encode()
