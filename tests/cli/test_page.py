"""The manual's `sh` blocks work. Commands that need more than streams/ are in `console` blocks."""

import re
import shlex
from pathlib import Path

import pytest

from online_tk.cli import frame

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {path.name: path.read_text(encoding="utf-8") for path in sorted(DOCS.glob("*.md"))}


def commands(page):
    lines = "".join(re.findall(r"```sh\n(.*?)```", PAGES[page], re.DOTALL)).splitlines()
    return [line for line in lines if "online-tk " in line]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_on_a_page_work(cli, page):
    for line in commands(page):
        echo, _, command = line.rpartition("online-tk ")
        words = shlex.split(command, comments=True)
        result = cli(*words, stdin="".join(shlex.split(echo)[1:2]))
        assert result.status == 0, f"{line}: {result.err}"


def test_the_manual_names_every_flag():
    """A switch may be named by either of its spellings."""
    actions = [action for name in frame.COMMANDS for action in frame.parser_of(name)._actions]
    named = set(re.findall(r"(?<![\w-])--?[a-zA-Z][a-z-]*", "".join(PAGES.values())))
    flags = [action.option_strings for action in actions if action.option_strings]
    assert [spellings for spellings in flags if named.isdisjoint(spellings)] == []
