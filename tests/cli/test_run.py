import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import online_tk as tk
from online_tk.cli import frame
from online_tk.cli.commands import run
from tests.feeds.helpers import PATIENCE, lines

SST = ("--kernel", "sst", "--model", "m.otk")


def answers(result):
    return [json.loads(line) for line in result.lines]


def summary(result):
    assert result.status == 0, result.err
    return json.loads(result.err.splitlines()[-1])


def test_it_learns_what_learn_does_and_resumes(cli):
    learned = cli("learn", "streams/questions.trees", "--kernel", "sst", "--json").json
    result = cli("run", "streams/questions.trees", *SST, "--json")
    assert summary(result)["accuracy"] == learned["accuracy"] > 0.4
    assert summary(result)["supports"] == learned["supports"]
    first, *_, last = answers(result)
    assert first == {"id": 1, "label": None, "probabilities": {}, "n": 1}
    assert last["label"] == max(last["probabilities"], key=last["probabilities"].get)

    again = cli("run", "streams/questions.trees", *SST)
    counts, hint = again.err.splitlines()
    assert (again.lines, counts) == ([], "online-tk: answered 0, learned 0; saved m.otk")
    assert "nothing new; --rewind" in hint
    assert len(cli("run", "streams/questions.trees", *SST, "--rewind").lines) == 300
    assert "contradicts" in cli("run", "-", "--model", "m.otk", "--kernel", "ptk").error


def test_learn_and_run_take_turns_at_one_file(cli):
    cli("run", "streams/late-labels.jsonl", *SST)
    assert cli("learn", "streams/questions.jsonl", "--model", "m.otk", "--resume").status == 0
    assert cli("run", "streams/late-labels.jsonl", *SST).lines == []
    with tk.Run("-", checkpoint="m.otk"):
        assert "in use" in cli("run", "-", *SST).error
        assert "in use" in cli("learn", "streams/questions.jsonl", *SST, "--resume").error


def test_late_labels_are_judged_by_the_answer_that_was_given(cli):
    records = [json.loads(s) for s in Path("streams/late-labels.jsonl").read_text().splitlines()]
    truth = {record["id"]: record["label"] for record in records if "label" in record}
    result = cli("run", "streams/late-labels.jsonl", *SST, "--json")
    right = [a["label"] == truth[a["id"]] for a in answers(result) if a["id"] in truth]
    assert summary(result)["accuracy"] == pytest.approx(sum(right) / len(right))
    assert summary(result)["joined"] == len(right)


def test_a_file_stops_and_standard_input_skips(cli):
    text = lines(1) + "{broken\n" + lines(2)
    Path("feed.jsonl").write_text(text)
    assert "feed.jsonl, line 2" in cli("run", "feed.jsonl", *SST).error
    result = cli("run", "-", *SST, stdin=text)
    assert len(result.lines) == 2
    assert "skipped standard input, line 2" in result.err
    assert "rejected 1" in result.err
    assert Path("m.otk.rejects").read_text() == "{broken\n"
    assert cli("run", "-", *SST, "--bad-records", "stop", stdin=text).status == 1


def test_parses_and_label_flags_are_remembered(cli):
    cli("run", "streams/person.conll", *SST, "--label-from", "@file", "--view", "lct")
    assert cli("run", "streams/place.conll", "--model", "m.otk").status == 0
    model = tk.load("m.otk")
    assert (model.classes, model.prepare.view) == (["person", "place"], "lct")


def test_raw_text_with_a_late_label(cli, spacy_model):
    feed = '{"id": 1, "text": "Who sang?"}\n'
    assert cli("run", "-", *SST, "--parser", spacy_model, stdin=feed).status == 0
    feed = '{"id": 1, "label": "person"}\n{"id": 2, "text": "Who won?"}\n'
    assert answers(cli("run", "-", "--model", "m.otk", stdin=feed))[0]["label"] == "person"


@pytest.mark.parametrize(
    ("learner", "keys"),
    [("svr", ["value"]), ("oneclass", ["score"]), ("multilabel", ["labels", "probabilities"])],
)
def test_other_learners_answer_as_predict_does(cli, learner, keys):
    feed = '{"id": 1, "tree": "(S a)"}\n{"id": 1, "label": 2}\n{"tree": "(S a)", "label": 3}\n'
    result = cli("run", "-", *SST, "--learner", learner, stdin=feed)
    assert list(answers(result)[-1]) == ["id", *keys, "n"]
    assert "learned 2" in result.err


def test_a_linearized_model(cli):
    cli("learn", "streams/questions.trees", *SST)
    tk.save(tk.load("m.otk").linearize(100), "m.otk")
    assert summary(cli("run", "streams/questions.jsonl", "--model", "m.otk", "--json"))["learned"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["missing.jsonl"], "No such file"),
        (["streams/questions.jsonl", "--view", "lct"], "--view"),
        (["streams/questions.jsonl", "--rejects", "streams/questions.jsonl"], "different files"),
        (["streams/questions.jsonl", "--report", "m.otk"], "--report"),
        (["streams/questions.jsonl", "--checkpoint-seconds", "0"], "above 0"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_model(cli, words, cause):
    assert cause in cli("run", *words, *SST).error
    assert not os.path.exists("m.otk")


def test_a_process_answers_at_once_and_saves_on_sigterm(tmp_path):
    command = [sys.executable, "-m", "online_tk", "run", "-", *SST]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=tmp_path, text=True, bufsize=1, **pipes) as process:
        for number in (1, 2, 3):
            process.stdin.write(lines(number))
            assert json.loads(process.stdout.readline())["id"] == f"r{number}"
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0
        assert "answered 3, learned 3" in process.stderr.read()
    assert tk.load(tmp_path / "m.otk").summary().seen == 3


def test_a_consumer_that_leaves_gets_the_unwritten_answer_next_time(cli, monkeypatch):
    write = run.write_line

    def write_two(line, while_blocked):
        if json.loads(line)["n"] > 2:
            raise BrokenPipeError
        return write(line, while_blocked)

    Path("feed.jsonl").write_text(lines(1, 2, 3, 4))
    with monkeypatch.context() as patch:
        patch.setattr(run, "write_line", write_two)
        patch.setattr(frame, "_silence_stdout", lambda: None)
        assert cli("run", "feed.jsonl", *SST).status == frame.PIPE_CLOSED
    assert [answer["id"] for answer in answers(cli("run", "feed.jsonl", *SST))] == ["r3", "r4"]


@pytest.mark.parametrize("model", [SST, ("--model", "m.otk", "--learner", "table")])
def test_a_quiet_run_still_writes_its_report(cli, model):
    pytest.importorskip("matplotlib")
    result = cli("run", "-", *model, "--quiet", "--report", "r.html", stdin=lines(*range(30)))
    assert result.err == "online-tk: wrote r.html\n"
    assert "Confusion matrix" in Path("r.html").read_text(encoding="utf-8")
