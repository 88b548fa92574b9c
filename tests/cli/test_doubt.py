import csv
import json
from pathlib import Path

import pytest

TREES = "streams/questions.trees"
MODEL = ("--model", "m.otk")
SST = ("--kernel", "sst", *MODEL)


def test_a_holdout_is_not_learned_and_gets_a_report(cli):
    report = cli("learn", TREES, *SST, "--budget", 8, "--holdout", "30%", "--json").json
    assert 60 < report["holdout_examples"] == 300 - report["examples"] < 120
    whole, *_, surest = report["holdout_coverage"]
    assert (whole["coverage"], whole["accuracy"]) == (1, pytest.approx(report["holdout_accuracy"]))
    assert surest["coverage"] < 0.3 and surest["accuracy"] > whole["accuracy"]
    counts = [row["examples"] for row in report["holdout_confusions"]]
    assert counts == sorted(counts, reverse=True) != []
    text = cli("learn", TREES, *SST, "--overwrite", "--budget", 8, "--holdout", 0.3).out
    assert "answered  accuracy" in text and " taken for " in text
    assert "between 0 and 1" in cli("learn", TREES, "--holdout", 1).error


def test_predict_can_be_short_and_unsure(cli):
    cli("learn", TREES, *SST, "--budget", 20)
    full = [json.loads(line) for line in cli("predict", TREES, *MODEL, "--json").lines]
    lines = cli("predict", TREES, *MODEL, "--top", 2, "--confidence", 0.5).lines
    for answer, line in zip(full, lines, strict=True):
        p = answer["probabilities"]
        unsure = ["unsure"] * (max(p.values()) < 0.5)
        assert line.split("\t") == unsure + sorted(p, key=p.get, reverse=True)[:2]
    flags = ["--top", 2, "--confidence", 0.5, "--output", "out.csv"]
    assert cli("predict", "streams/questions.csv", *MODEL, *flags).status == 0
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert {row["predicted"] == "unsure" for row in rows} == {True, False}
    assert all(float(row["probability"]) >= float(row["probability_2"]) for row in rows)
    report = cli("predict", TREES, *MODEL, "--evaluate", "--confidence", 0.5, "--json").json
    assert 0 < report["coverage"] == sum("unsure" not in line for line in lines) / 300 < 1
    assert report["precision"] > report["accuracy"]


def test_a_run_that_is_unsure_is_still_judged_by_its_guesses(cli):
    plain = cli("learn", TREES, "--kernel", "sst", "--json").json
    result = cli("run", TREES, *SST, "--confidence", 1, "--ask", 0.25, "--json")
    answers = [json.loads(line) for line in result.lines]
    assert list(answers[-1]) == ["id", "label", "probabilities", "unsure", "ask", "n"]
    assert 45 < sum(answer["ask"] for answer in answers) <= 75
    assert json.loads(result.err.splitlines()[-1])["accuracy"] == plain["accuracy"]


def test_a_kernel_that_sees_nothing_is_pointed_out(cli):
    feed = '{"text": "lovely soup", "label": "good"}\n{"text": "stale bread", "label": "bad"}\n'
    assert "may see nothing" in cli("learn", "-", "--kernel", "linear", stdin=feed).err
    assert "may see nothing" in cli("run", "-", "--kernel", "linear", *MODEL, stdin=feed).err


def test_an_empty_text_gets_no_label(cli, spacy_model):
    feed = '{"text": "Who won?", "label": "a"}\n{"text": "Where is it?", "label": "b"}\n'
    cli("learn", "-", *SST, stdin=feed)
    asked = '{"text": ""}\n{"text": " "}\n{"text": "Who won?"}\n'
    assert cli("predict", *MODEL, stdin=asked).lines == ["", "", "a"]
    answers = cli("run", "-", *MODEL, stdin=asked).lines
    assert [json.loads(line)["label"] for line in answers] == [None, None, "a"]


def test_test_labels_that_are_no_classes_of_the_model_are_pointed_out(cli):
    cli("learn", "-", *SST, stdin="tree,label\n(S a),1\n(S b),0\n")
    warning = "no test label is a class of the model"
    assert warning in cli("predict", *MODEL, "--evaluate", stdin="tree,label\n(S a),yes\n").err
    assert warning not in cli("predict", *MODEL, "--evaluate", stdin="tree,label\n(S a),1.0\n").err
