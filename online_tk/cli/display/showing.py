"""What `explain` and `inspect` share: their output flags, labels by name, and printing."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from typing import Any

from rich.console import Console

from online_tk.cli.display import page, terminal
from online_tk.cli.options import inputs
from online_tk.fragments.display import Block, blocks_text
from online_tk.utils.atomic import replacing
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc

_PIPE_WIDTH = 120
_STYLE = """
h3 { font-size: 1rem; margin: 1.2rem 0 .3rem }
.wide svg, div > svg { max-width: none }
h1:has(+ section) { font-size: 1rem; font-weight: normal; color: var(--faint) }
section + section { border-top: 3px solid var(--rule); margin-top: 2.5rem; padding-top: 1.5rem }
"""


def add_options(parser: argparse.ArgumentParser, json_help: str) -> None:
    output = parser.add_argument_group("output")
    add = output.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help=json_help)
    add("--html", metavar="FILE", help="write a self-contained page instead; - prints it")
    output.add_argument("--overwrite", action="store_true", help="replace the page if it exists")


def check_page(args: argparse.Namespace, used: Sequence[str | None]) -> None:
    inputs.check_apart("--html", args.html, used)
    if args.html not in (None, "-"):
        if os.path.isfile(args.html) and not args.overwrite:
            raise InputError(f"{args.html} exists: add --overwrite to replace it")
        if os.path.isdir(args.html) or not os.path.isdir(os.path.dirname(args.html) or "."):
            raise InputError(f"--html {args.html} must name a file in a folder that exists")


def write_page(path: str, title: str, sections: Sequence[str]) -> None:
    # References keep every character right, whatever the encoding of standard output.
    data = page.page(title, *sections, style=_STYLE).encode("ascii", "xmlcharrefreplace")
    if path == "-":
        sys.stdout.write(data.decode())
        return
    with replacing(path) as file:
        file.write(data)
    terminal.say(f"wrote {path}")


def show(blocks: Sequence[Block]) -> None:
    console = Console(file=sys.stdout, width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as captured:  # On a closed pipe, rich would end the program itself.
        console.print(blocks_text(blocks, console.width))
    print(captured.get(), end="", flush=True)


def label_named(model: Any, name: str | None) -> Any:
    """The model's label that is written so, whatever its type. None gives None."""
    if name is None:
        return None
    labels = getattr(model, "classes", [])
    wanted = nfc(name)
    for label in labels:
        if str(label) == wanted or (isinstance(label, bool) and str(label).lower() == wanted):
            return label
    known = f"its labels are {brief(labels)}" if labels else "it has none"
    raise InputError(f"the model has no label {brief(name)}; {known}")


def fragment_values(pairs: Sequence[tuple[Any, float]], measure: str) -> list[dict[str, Any]]:
    return [{"fragment": str(fragment), measure: value} for fragment, value in pairs]
