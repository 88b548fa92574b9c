"""The table of commands, and how each of them starts and ends."""

from __future__ import annotations

import argparse
import contextlib
import errno
import importlib.metadata
import os
import sys
import textwrap
from collections.abc import Sequence
from typing import Any, NoReturn

from online_tk.cli.display import terminal
from online_tk.utils.errors import InputError

# A command is the module of its name, with `USAGE`, `add_options(parser)` and `run(args)`, which
# returns the exit status or None. Its docstring describes it, and ends in examples. Only the one
# asked for is imported.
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
    "inspect": "describe a saved model, and list what speaks for each class",
    "similar": "find similar examples, near-duplicates and the odd ones out",
    "gram": "write the matrix of a kernel's values",
    "convert": "write examples in another format, parsed or cleaned if asked",
}
# The flags that -h shows.
_EVERYDAY = {
    "demo": "--examples --forever --drift-every --rate --report",
    "learn": "--model --resume --test --holdout --text-from --field --label-from --encoder",
    "predict": "--model --output --top --confidence --evaluate --json",
    "run": "--model --follow --rewind --top --precision --report",
    "serve": "--model --host --port --token-file --top --precision",
    "correct": "--model --id --text --label",
    "forget": "--model --id --text",
    "relabel": "--model --drop",
    "explain": "--model --label --first --html --json",
    "inspect": "--label --top --html --json",
    "similar": "--against --model --duplicates --odd --top --threshold",
    "gram": "--kernel --against --output --to",
    "convert": "--output --to --text-from --label-from --parser",
}
_OVERVIEW = """Learn from streams of trees or text, with tree kernels.

commands:
{commands}

examples:
  online-tk learn tickets.csv --model tickets.otk
  online-tk predict new.csv --model tickets.otk

online-tk COMMAND -h shows a command's everyday flags, and --help shows all."""
_WIDTH = 80
_FLAG_WIDTH = 22

FAILED = 1
MISUSED = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, usage: str, description: str) -> None:
        super().__init__(prog, usage, description, add_help=False, allow_abbrev=False)
        self.formatter_class = argparse.RawDescriptionHelpFormatter

    def short_help(self, summary: str, flags: list[str]) -> str:
        """One screen: these flags, and the first two examples of the description."""
        lines = [self.format_usage(), f"{summary[0].upper()}{summary[1:]}.", ""]
        for flag in flags:
            (action,) = (action for action in self._actions if flag in action.option_strings)
            lines += textwrap.wrap(
                action.help or "",
                _WIDTH,
                initial_indent=f"  {flag} {action.metavar or ''}".ljust(_FLAG_WIDTH - 1) + " ",
                subsequent_indent=" " * _FLAG_WIDTH,
                break_on_hyphens=False,
            )
        examples = (self.description or "").partition("examples:\n")[2].splitlines()
        lines += ["", "examples:", *examples[:2], "", f"{self.prog} --help shows all the flags."]
        return "\n".join(lines)

    def error(self, message: str) -> NoReturn:
        terminal.say(f"error: {message} (see {self.prog} -h)")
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
    if words[0] == "--version":
        print(f"online-tk {importlib.metadata.version('online_tk')}")
        return 0
    name = _overview().parse_args(words[:1]).command
    # Intermixed parsing lets files come before, between and after the flags.
    args = parser_of(name).parse_intermixed_args(words[1:])
    args.words = words
    with terminal.compile_notice(), terminal.logged_warnings():
        return args.run(args) or 0


def parser_of(name: str) -> argparse.ArgumentParser:
    command = importlib.import_module(f"online_tk.cli.commands.{name}")
    parser = _Parser(f"online-tk {name}", command.USAGE, command.__doc__ or "")
    parser.add_argument(
        "-h", action=_ShortHelp, nargs=0, const=name, help="show the everyday flags and exit"
    )
    parser.add_argument("--help", action="help", help="show all the flags and exit")
    parser.set_defaults(run=command.run)
    command.add_options(parser)
    return parser


def _overview() -> argparse.ArgumentParser:
    commands = "\n".join(f"  {name:<9}{summary}" for name, summary in COMMANDS.items())
    usage = "%(prog)s [--version] COMMAND ..."
    parser = _Parser("online-tk", usage, _OVERVIEW.format(commands=commands))
    parser.add_argument("-h", "--help", action="help", help=argparse.SUPPRESS)
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    return parser


class _ShortHelp(argparse.Action):
    def __call__(self, parser: Any, *_: object, **__: object) -> None:
        print(parser.short_help(COMMANDS[self.const], _EVERYDAY[self.const].split()))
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
