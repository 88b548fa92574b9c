import json
from pathlib import Path

import pytest

import online_tk as tk
from tests.feeds.helpers import lines, record

MODEL = ("--model", "m.otk")
SECRET = {"id": "s", "text": "I am Zyxwell", "tree": "(S (N Zyxwell))", "label": "a"}


@pytest.fixture(params=["learn", "run"])
def taught(cli, request):
    """Examples that only the model holds, or that are in a run's window too."""
    feed = lines(1, 2, 3, 4) + json.dumps(SECRET) + "\n"
    assert cli(request.param, "-", *MODEL, "--kernel", "sst", stdin=feed).status == 0


def label_of(number):
    return tk.load("m.otk").predict_one(record(number)["tree"])


def test_correct(cli, taught):
    assert [label_of(n) for n in (1, 2, 3)] == ["b", "a", "b"]
    assert "corrected 1 example" in cli("correct", *MODEL, "--id", "r1", "--label", "a").err
    mended = json.dumps(record(2, "c")) + '\n{"id": "r3", "label": "a"}\n'
    assert "'c' is a new class" in cli("correct", "-", *MODEL, stdin=mended).err
    assert [label_of(n) for n in (1, 2, 3)] == ["a", "c", "a"]

    before = Path("m.otk").read_bytes()
    partly_bad = lines(1) + '{"id": "gone", "label": "a"}\n'
    assert "line 2: no example with the id" in cli("correct", "-", *MODEL, stdin=partly_bad).error
    assert "--label with --id" in cli("correct", *MODEL, "--id", "r1").error
    assert Path("m.otk").read_bytes() == before


@pytest.mark.parametrize("words", [["--id", "s"], ["--text", SECRET["text"]], ["-"]])
def test_forget(cli, taught, words):
    assert b"Zyxwell" in Path("m.otk").read_bytes()
    result = cli("forget", *words, *MODEL, "--id", "absent", stdin=json.dumps(SECRET))
    assert "forgot 1 example, and held nothing of 1" in result.err
    assert b"Zyxwell" not in Path("m.otk").read_bytes()


def test_relabel_and_the_allowed_labels(cli):
    def learn(label, *flags):
        return cli("learn", "-", *MODEL, "--resume", *flags, stdin=json.dumps(record(9, label)))

    cli("learn", "-", *MODEL, "--kernel", "sst", "--labels", "a,b,c", stdin=lines(1, 2))
    assert "line 1: 'd' is not one of the allowed labels" in learn("d").error
    assert "leaves out the model's class 'b'" in learn("a", "--labels", "a,d").error
    assert "has no class 'z'" in cli("relabel", "z=a", *MODEL).error
    assert cli("relabel", "a=d", "--drop", "b", *MODEL).status == 0
    assert tk.load("m.otk").classes == ["d"]
    assert [learn(label).status for label in "dcb"] == [0, 0, 1]
    assert learn("b", "--labels", "any").status == learn("e").status == 0
