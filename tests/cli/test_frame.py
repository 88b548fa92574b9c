import shlex
from importlib import metadata

import numba
import pytest

from online_tk.cli import frame
from online_tk.cli.display import terminal
from online_tk.utils.errors import require


def test_help_lists_every_command(cli):
    shown = cli("--help")
    assert shown.status == 0
    assert all(f"\n  {name} " in shown.out for name in frame.COMMANDS)
    assert len(shown.lines) <= 24 and cli("-h") == shown
    assert cli() == (2, "", shown.out)


def test_version(cli):
    assert cli("--version") == (0, f"online-tk {metadata.version('online_tk')}\n", "")


@pytest.mark.parametrize("name", frame.COMMANDS)
def test_every_flag_has_help(cli, name):
    assert [action.dest for action in frame.parser_of(name)._actions if not action.help] == []
    assert cli(name, "--help").lines[0].startswith(f"usage: online-tk {name}")


@pytest.mark.parametrize("name", frame.COMMANDS)
def test_the_short_help_is_one_screen_with_two_examples(cli, name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    short = cli(name, "-h").lines
    assert len(short) <= 24 and max(map(len, short)) <= 80
    assert any(line.startswith("  --") for line in short)
    start = short.index("examples:") + 1
    assert [f"online-tk {name}" in line for line in short[start : start + 3]] == [True, True, False]


@pytest.mark.parametrize("name", frame.COMMANDS)
def test_the_examples_in_the_help_are_valid(cli, name):
    examples = cli(name, "--help").out.partition("examples:\n")[2].partition("\n\n")[0].splitlines()
    assert len(examples) >= 2
    for example in examples:
        words = shlex.split(example.partition(f"online-tk {name}")[2])
        frame.parser_of(name).parse_intermixed_args(words)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("teach", 2, "invalid choice: 'teach'"),
        ("learn", 2, "required: FILE"),
        ("learn a --budget many", 2, "--budget: expected a whole number"),
        ("learn a --half-life nan", 2, "expected a number"),
        ("learn a --bud 5", 2, "unrecognized arguments: --bud"),
        ("learn a --view grtc", 2, "not one of grct"),
        ("learn nowhere.tsv", 1, "nowhere.tsv: No such file"),
        ("learn streams/*.xml", 1, "no file has this name or matches it"),
        ("learn - --test -", 1, "only once"),
        ("learn streams/questions.tsv --kernel ptq", 1, "did you mean ptk?"),
        ("learn streams/questions.tsv --kernel sptk", 1, "needs --vectors"),
        ("learn streams/questions.tsv --wordnet wup --center all", 1, "--center needs --vectors"),
        ("learn streams/questions.tsv -C 0", 1, "C must be"),
        ("learn streams/questions.tsv --learner perceptron -C 2", 1, "does not apply"),
        ("learn streams/questions.tsv --budget-unit bytes", 1, "needs --budget"),
        ("learn streams/questions.tsv --class-weight 3", 1, "LABEL=WEIGHT"),
        ("learn streams/questions.tsv --view lct", 1, "have their trees already"),
        ("learn streams/questions.tsv --on lct", 1, "line 2: the example has no field 'lct'"),
        ("learn streams/questions.tsv --resume", 1, "--resume needs --model"),
        ("learn streams/unlabelled.ptb", 1, "line 1: the record has no label"),
        ("learn -", 1, "no example to learn from"),
        ("predict --model streams/questions.tsv", 1, "not an online_tk model"),
    ],
)
def test_errors_are_one_line(cli, words, status, cause):
    result = cli(*words.split())
    assert (result.status, result.out) == (status, "")
    assert cause in result.error


def test_a_file_name_stays_text_in_an_error(cli):
    assert r"\x1b[2J\nx" in cli("learn", "\x1b[2J\nx").error


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setattr(
        "online_tk.cli.commands.learn.run", lambda args: require("no_such_one", "spacy")
    )
    assert '".[spacy]"' in cli("learn", "a").error


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    def function(module):
        def twice(x):
            return 2 * x

        twice.__module__ = module
        return numba.njit(twice)

    ours = function("online_tk.somewhere")
    with terminal.compile_notice():
        function("elsewhere")(1)
        assert capsys.readouterr().err == ""
        ours(1), ours(1.5)
    assert capsys.readouterr().err.count("compiling") == 1
    with terminal.compile_notice():
        ours(1)
    assert capsys.readouterr().err == ""
