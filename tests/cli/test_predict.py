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


def test_a_linearized_model_predicts_and_learns(cli, model):
    linear = model.linearize(50)
    tk.save(linear, "m")
    expected = [linear.predict_one(x) for x, _ in tk.read(NEW)]
    assert cli("predict", NEW, "--model", "m").lines == expected
    report = cli("learn", "streams/questions.tsv", "--model", "m", "--resume", "--json").json
    assert (report["examples"], report["supports"]) == (300, 0)


@pytest.mark.parametrize(("encoding", "ending"), [("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_table_as_other_systems_save_it(cli, model, encoding, ending):
    text = "".join(line + ending for line in ["tree;label", "(S (WP who));", "(S (WRB why));"])
    expected = model.predict_many(["(S (WP who))", "(S (WRB why))"])
    assert cli("predict", "--model", "m", stdin=text.encode(encoding)).lines == expected


def test_an_svmlight_model_predicts_and_is_never_replaced(cli, data):
    folder = data / "reference/svmlight-tk"
    Path("m").write_bytes((folder / "forest.model").read_bytes())
    expected = [str(float(score) > 0) for score in (folder / "forest.scores").read_text().split()]
    assert cli("predict", folder / "forest.dat", "--model", "m").lines == expected
    assert "another program's" in cli("learn", folder / "forest.dat", "--model=m", "--resume").error
