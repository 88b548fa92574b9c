import json
from pathlib import Path

import pytest

import online_tk as tk

NEW = "streams/unlabelled.ptb"


@pytest.fixture
def model(cli):
    model = tk.OnlineSVM(tk.kernels.SST())
    for x, y in tk.read("streams/questions.trees"):
        model.learn_one(x, y)
    tk.save(model, "m")
    return model


def test_one_label_a_line(cli, model):
    files, before = [NEW, "streams/questions.klp"], Path("m").read_bytes()
    expected = [model.predict_one(x) for path in files for x, _ in tk.read(path)]
    for threads in (1, 3):
        assert cli("predict", *files, "--model", "m", "--threads", threads).lines == expected
    assert Path("m").read_bytes() == before


def test_json_has_ids_and_probabilities(cli, model):
    lines = cli("predict", "streams/questions.jsonl", "--model", "m", "--json").lines
    for line, (x, _) in zip(lines, tk.read("streams/questions.jsonl"), strict=True):
        answer = json.loads(line)
        assert (answer["id"], answer["label"]) == (x["id"], model.predict_one(x))
        assert answer["probabilities"] == pytest.approx(model.predict_proba_one(x))


def test_skipped_records_keep_their_lines(cli, model):
    good = '{"tree": "(S (WP who))"}\n'
    feed = f'{good}{{"tree": "(S"}}\n{{"size": 1}}\n{good}'
    label = model.predict_one("(S (WP who))")
    skipping = ["predict", "--model", "m", "--bad-records", "skip"]
    assert cli(*skipping, stdin=feed).lines == [label, "", "", label]
    answers = [json.loads(line) for line in cli(*skipping, "--json", stdin=feed).lines]
    assert [answer["label"] for answer in answers] == [label, None, None, label]
    assert "line 3" in answers[2]["error"]

    stopped = cli("predict", "--model", "m", stdin=feed)
    assert "line 2" in stopped.error and stopped.out == f"{label}\n"


def test_evaluate(cli, model):
    words = ["predict", "streams/questions.csv", "--model", "m", "--evaluate"]
    right = sum(model.predict_one(x) == y for x, y in tk.read("streams/questions.csv"))
    assert cli(*words, "--json").json["accuracy"] == right / 300
    assert cli(*words).lines[0].startswith(f"test    300 examples, accuracy {right / 300:.1%}")


def test_a_label_stays_on_its_line(cli):
    model = tk.OnlineSVM()
    model.learn_one("(S a)", "two\nlines\x1b[0m")
    model.learn_one("(S b)", ("a", 1))
    tk.save(model, "m")
    feed = "(S a)\n(S b)\n"
    assert cli("predict", "--model", "m", stdin=feed).lines == [r"two\nlines\x1b[0m", "('a', 1)"]
    answer = cli("predict", "--model", "m", "--json", stdin="(S a)").json
    assert list(answer["probabilities"]) == ["two\nlines\x1b[0m", "('a', 1)"]


def test_a_model_that_has_learned_nothing_has_no_answer(cli):
    tk.save(tk.OnlineSVM(), "m")
    assert cli("predict", "--model", "m", stdin="(S a)\n").lines == [""]


def test_a_file_that_holds_no_learner(cli):
    tk.save(tk.kernels.SST(), "m")
    assert "not a learner" in cli("predict", NEW, "--model", "m").error
