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


@pytest.mark.parametrize("command", ["learn", "run"])
@pytest.mark.parametrize("flags", [[], ["--no-keep-text"]])
def test_correct_by_id_changes_just_that_example_however_little_is_kept(cli, command, flags):
    large = "(S " + " ".join(f"(N w{n})" for n in range(300)) + ")"
    feed = [{"id": "large", "tree": large}, *({"id": id, "text": "Zyxwell"} for id in "xyz")]
    stdin = "".join(json.dumps(own | {"label": "a"}) + "\n" for own in feed)
    assert cli(command, "-", *MODEL, *flags, stdin=stdin).status == 0
    for id, label in [("large", "b"), ("x", "c")]:
        assert cli("correct", *MODEL, "--id", id, "--label", label).status == 0
    assert tk.load("m.otk").summary().classes == {"a": 2, "b": 1, "c": 1}
    assert cli("correct", *MODEL, "--text", "Zyxwell", "--label", "b").status == 0
    assert tk.load("m.otk").summary().classes["b"] == 4
    assert (b"zyxwell" in Path("m.otk").read_bytes().lower()) == (not flags)


def test_correct_takes_the_label_of_a_regressor_and_of_a_multi_label_model(cli):
    for learner, label in [("svr", "7"), ("multilabel", "c,d")]:
        stdin = json.dumps(record(1, "2")) + "\n" + json.dumps(record(2, "3"))
        cli("learn", "-", *MODEL, "--overwrite", "--learner", learner, stdin=stdin)
        assert cli("correct", *MODEL, "--id", "r1", "--label", label).status == 0
        answer = label_of(1)
        assert answer > 3 if learner == "svr" else answer["c"] and answer["d"] and not answer["2"]
