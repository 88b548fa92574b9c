"""The table of commands, and how each of them starts and ends."""

from __future__ import annotations

import argparse
import contextlib
import errno
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from online_tk.cli.display import terminal
from online_tk.utils.errors import InputError

# A command is the module of its name, with `add_options(parser)` and `run(args)`, which returns
# the exit status or None. Its docstring is its description. Only the one asked for is imported.
COMMANDS = {
    "demo": "watch a model learn from built-in data, with no download",
    "learn": "learn from labelled files, report the accuracy, and save the model",
    "predict": "print a saved model's answer for each record",
    "run": "answer a live feed, learn from its labels, and keep a checkpoint",
    "serve": "answer and learn over HTTP",
    "correct": "give examples their right labels in a saved model",
    "forget": "erase examples from a saved model",
    "relabel": "rename, merge or drop a saved model's classes",
    "explain": "show why a saved model scores each record as it does",
    "inspect": "describe a saved model and list its heaviest fragments",
    "similar": "find similar examples, near-duplicates and the odd ones out",
    "gram": "write the matrix of a kernel's values",
    "convert": "write examples in another format, parsed or cleaned if asked",
}

FAILED = 1
MISUSED = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        terminal.say(f"error: {message} (see {self.prog} --help)")
        raise SystemExit(MISUSED)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    terminal.tolerate_any_text()
    try:
        status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except (InputError, OSError, ImportError, MemoryError) as error:
        if _is_closed_pipe(error):
            _silence_stdout()
            return PIPE_CLOSED
        terminal.say(f"error: {terminal.explain(error)}")
        try:
            sys.stdout.flush()
        except OSError:
            _silence_stdout()
        return FAILED
    return status


def _run(words: list[str]) -> int:
    if not words:
        _overview().print_help(sys.stderr)
        return MISUSED
    name = _overview().parse_args(words[:1]).command
    command = importlib.import_module(f"online_tk.cli.commands.{name}")
    # Intermixed parsing lets files come before, between and after the flags.
    args = parser_of(name).parse_intermixed_args(words[1:])
    with terminal.compile_notice(), terminal.logged_warnings():
        return command.run(args) or 0


def parser_of(name: str) -> argparse.ArgumentParser:
    command = importlib.import_module(f"online_tk.cli.commands.{name}")
    parser = _Parser(
        prog=f"online-tk {name}",
        usage=getattr(command, "USAGE", None),
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_options(parser)
    return parser


def _overview() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="online-tk",
        description="Learn from streams of trees or text, with tree kernels.",
        epilog="online-tk COMMAND --help lists a command's options.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib import metadata

        print(f"online-tk {metadata.version('online_tk')}")
        parser.exit()


def _is_closed_pipe(error: Exception) -> bool:
    """On Windows, writing to a pipe that its reader has closed fails with EINVAL."""
    if not isinstance(error, OSError) or error.errno != errno.EINVAL or error.filename:
        return isinstance(error, BrokenPipeError)
    try:
        sys.stdout.write("")
        sys.stdout.flush()
    except OSError:
        return True
    return sys.platform == "win32"  # A failed write may have left nothing to flush.


def _silence_stdout() -> None:
    """Python flushes standard output as it exits, which would fail again, aloud."""
    with contextlib.suppress(OSError, ValueError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
