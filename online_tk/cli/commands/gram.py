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
from typing import Any, BinaryIO

import numpy as np

from online_tk.cli.display import terminal
from online_tk.cli.display.terminal import progress
from online_tk.cli.options import inputs
from online_tk.cli.options import model as models
from online_tk.cli.options import values as flags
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

_FORMS = ("tsv", "csv", "npy", "libsvm")
_BLOCK = 256  # Rows are written this many at a time, so the matrix need not fit in memory.


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="the rows' examples; - is standard input")
    add(
        "--against",
        action="append",
        default=[],
        metavar="FILE",
        help="the columns' examples; may be repeated (default: those of the rows)",
    )
    add(
        "-o",
        "--output",
        default="-",
        metavar="FILE",
        help="where to write (default: standard output)",
    )
    add(
        "--to",
        choices=_FORMS,
        metavar="FORMAT",
        help=f"{', '.join(_FORMS)} (default: by the output's ending, or tsv)",
    )
    add("--overwrite", action="store_true", help="replace the output if it exists")
    add("--threads", type=flags.count, metavar="N", help="(default: every core)")
    models.add_kernel_options(parser)
    inputs.add_options(parser)
    models.add_preparing_options(parser)


def run(args: argparse.Namespace) -> None:
    inputs.check_output(args, [*args.files, *args.against])
    ending = os.path.splitext(args.output)[1][1:].lower()
    form = args.to or (ending if ending in _FORMS else "tsv")
    if ending in ("gz", "bz2", "xz", "npz"):
        raise InputError(f"a matrix is not written compressed: end its name in .{form}")
    if form == "npy" and args.output == "-" and sys.stdout.isatty():
        raise InputError("npy is not for a terminal: give --output")
    recipe = models.recipe_of(args)
    kernel = building.new_kernel(recipe)
    rejects = inputs.rejects_of(args)
    to_stdout = contextlib.nullcontext(sys.stdout.buffer)
    with to_stdout if args.output == "-" else replacing(args.output) as file:
        rows, labels = _read(recipe, args.files, kernel, rejects, numbered=form == "libsvm")
        columns = _read(recipe, args.against, kernel, rejects)[0] if args.against else rows
        terminal.say_skipped(rejects)
        index = kernel.new_index()
        for view in columns:
            index.append(index.probe(view))
        if form == "npy":
            header = {"descr": "<f8", "fortran_order": False, "shape": (len(rows), len(columns))}
            np.lib.format.write_array_header_1_0(file, header)
        with progress("comparing", shown=args.output != "-" or not sys.stdout.isatty()) as update:
            for start in range(0, len(rows), _BLOCK):
                block = map_chunks(
                    lambda views: [np.array(index.row(index.probe(view))) for view in views],
                    rows[start : start + _BLOCK],
                    args.threads,
                )
                _write(file, form, block, start, labels)
                update(start / len(rows), lambda: f"{len(rows):,} × {len(columns):,}")


def _read(
    recipe: Recipe,
    paths: Sequence[str],
    kernel: Kernel,
    rejects: Rejects,
    *,
    numbered: bool = False,
) -> tuple[list[Any], list[str]]:
    """What the kernel sees of each example, and if `numbered`, its label as a number."""

    def seen(record: Record) -> tuple[Any, str]:
        return kernel.view(record.x), _number(record.y) if numbered else ""

    batches = preparing.batches(recipe, paths, lambda x: preparing.steps_for(recipe, kernel, x))
    found = [pair for _, _, pair in usable(batches, seen, rejects)]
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


def _write(file: BinaryIO, form: str, block: list[Floats], start: int, labels: list[str]) -> None:
    for number, row in enumerate(block, start):
        if form == "npy":
            file.write(row.astype("<f8").tobytes())
            continue
        if form == "libsvm":
            cells = (f"{column}:{value!r}" for column, value in enumerate(row.tolist(), 1))
            line = f"{labels[number]} 0:{number + 1} {' '.join(cells)}"
        else:
            line = ("," if form == "csv" else "\t").join(map(repr, row.tolist()))
        file.write(f"{line}\n".encode())
