import re
import shlex
from pathlib import Path

from online_tk.cli import frame

PAGE = Path(__file__).parents[2] / "docs/cli.md"


def test_the_commands_on_the_page_work(cli):
    lines = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)).splitlines()
    assert len(lines) > 5
    for line in lines:
        echo, _, command = line.rpartition("online-tk ")
        result = cli(*shlex.split(command), stdin="".join(shlex.split(echo)[1:2]))
        assert result.status == 0, f"{line}: {result.err}"


def test_the_page_names_the_flags_that_exist():
    names = ("learn", "predict", "gram", "convert")
    flags = {flag for name in names for flag in frame.parser_of(name)._option_string_actions}
    named = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", PAGE.read_text()))
    assert named == {flag for flag in flags if len(flag) > 3} - {"--average"}
