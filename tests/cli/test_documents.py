import json
from pathlib import Path

import pytest

import online_tk as tk

SHAPES = {"list": "<ul><li>item {0}<li>more</ul>", "table": "<table><td>item {0}<td>more</table>"}
LEARN = ("learn", "pages", "--label-from", "@folder", "--model", "m.otk", "--json")


@pytest.fixture(autouse=True)
def pages(cli):
    for kind, shape in SHAPES.items():
        Path("pages", kind).mkdir(parents=True)
        for i in range(10):
            Path("pages", kind, f"{i}.html").write_text(shape.format(i))


def test_one_command_learns_a_folder_and_the_model_remembers_how(cli):
    learned = cli(*LEARN, "--no-text")
    assert "order of class" in learned.err
    assert learned.json["examples"] == 20
    assert tk.load("m.otk").predict_one("<table><td>new") == "table"

    lines = cli("predict", "pages", "--model", "m.otk").lines
    assert lines[::10] == [f"{kind}\t{Path('pages', kind, '0.html')}" for kind in SHAPES]
    answers = cli("predict", "pages/list/*.html", "--model", "m.otk", "--json").lines
    assert len({json.dumps(json.loads(line)["probabilities"]) for line in answers}) == 1  # No text.
    piped = cli("predict", "--model", "m.otk", "--format", "html", stdin="<ul><li>x")
    assert piped.lines == ["list"]
    assert cli("predict", "--model", "m.otk", stdin='{"html": "<ul><li>x"}').lines == ["list"]
    assert "--text contradicts" in cli(*LEARN, "--resume", "--text").error


def test_a_bad_file_stops_the_command_or_is_skipped(cli):
    Path("pages/list/bad.html").write_text("<div>" * 3000)
    assert "bad.html: the document is nested" in cli(*LEARN).err
    assert cli(*LEARN, "--rejects", "bad.txt").json["skipped"] == 1
    assert "bad.html" in Path("bad.txt").read_text()


def test_an_array_of_records_is_told_from_a_document(cli):
    Path("train.json").write_text('[{"label": "a", "text": "b"}]')
    assert cli("learn", "train.json", "--json").json["examples"] == 1
    assert "one JSON document" in cli("learn", "train.json", "--format=json").error


def test_functions_are_examples(cli):
    for name, body in {"add": "a + b", "call": "g(a)(b)"}.items():
        Path("code", name).mkdir(parents=True)
        source = "".join(f"def f{i}(a, b): return {body}\n" for i in range(5))
        Path("code", name, "m.py").write_text(source)
    words = ("--label-from", "@folder", "--functions", "--model", "m.otk", "--json")
    assert cli("learn", "code/add", "code/call", *words).json["examples"] == 10
    lines = cli("predict", "code/call/m.py", "--model", "m.otk").lines
    assert lines[1] == "call\tcode/call/m.py:2:f1"


def test_a_feed_of_nested_events(cli):
    events = [{"label": k, "user": {k: [i]}} for i in range(5) for k in ("in", "out")]
    Path("events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    assert cli("run", "events.jsonl", "--document", "json", "--model", "m.otk").status == 0
    assert tk.load("m.otk").predict_one({"user": {"out": [9]}}) == "out"


def test_a_treebank_whose_labels_are_the_class(cli):
    Path("bank.txt").write_text("(4 (2 It) (4 shines))\n(0 (2 It) (0 drags))\n" * 3)
    words = ("bank.txt", "--label-from", "@root", "--blank-inner")
    assert cli("convert", *words, "--to", "brackets").lines[0] == "4\t(X (X It) (X shines))"
    assert cli("learn", *words, "--model", "m.otk").status == 0
    assert cli("predict", "--model", "m.otk", stdin="(4 (4 It) (4 drags))").lines == ["0"]


def test_the_default_takes_a_document_past_the_kernels_limit(cli):
    Path("pages/list/long.html").write_text("<ul>" + "<li>a b c" * 6000)
    assert cli(*LEARN).json["examples"] == 21
    assert cli("predict", "pages/list/long.html", "--model", "m.otk").lines == ["list"]
    found = cli("similar", "pages/table/3.html", "--model", "m.otk", "--json").json["neighbors"]
    assert found[0]["label"] == "table" and Path(found[0]["id"]).parent.name == "table"


def test_novelty_is_learned_and_flagged(cli):
    words = ("--learner", "novelty", "--false-alarms", 0.2, "--shuffle", "--model", "m.otk")
    assert cli("learn", "pages", *words).status == 0
    Path("odd.html").write_text("<center><h1>Bad Gateway</h1></center>")
    odd, usual = cli("predict", "odd.html", "pages/list/0.html", "--model", "m.otk").lines
    assert odd.endswith("\tflagged") and float(usual) < float(odd.split()[0])
    assert cli("inspect", "m.otk", "--json").json["examples"] == 20
    assert cli("run", "-", "--model", "m.otk", stdin='{"html": "<ul><li>x"}').status == 0


def test_the_setting_that_the_limit_names_works(cli):
    Path("pages/list/long.html").write_text("<ul>" + "<li>a b c" * 6000)
    assert "--max-nodes 2000" in cli(*LEARN, "--learner", "svm").err
    assert cli(*LEARN, "--learner", "svm", "--max-nodes", 2000).json["examples"] == 21
