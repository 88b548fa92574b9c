import csv
import errno
import io
import json
import sys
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


@pytest.mark.parametrize("delimiter", ",;\t")
def test_the_table_is_written_back_with_the_answers(cli, model, delimiter):
    trees = [str(x["tree"]) for x, _ in tk.read(NEW)][:3]
    notes = ["=1+1", 'two\nlines; "é"', "-3"]
    rows = [["", "Tree", "@Note", "Predicted"]]
    rows += [["007", tree, note, "NA"] for tree, note in zip(trees, notes, strict=True)]
    with open("new.txt", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([*rows, ["8", "(S"]])
    words = ["predict", "new.txt", "--model", "m", "--bad-records", "skip"]
    printed = cli(*words, "--table").out
    assert cli(*words, "--output", "out").status == 0
    assert Path("out").read_bytes() == printed.encode("utf-8-sig")
    assert "exists" in cli(*words, "--output", "out").error

    header, *found, bad = csv.reader(io.StringIO(printed), delimiter=delimiter)
    assert header == ["", "Tree", "'@Note", "Predicted", "predicted_2", "probability"]
    assert bad == ["8", "(S", "", "", "", ""]
    for row, tree, note in zip(found, trees, ["'=1+1", *notes[1:]], strict=True):
        label = model.predict_one(tree)
        assert row[:5] == ["007", tree, note, "NA", label]
        assert float(row[5]) == pytest.approx(model.predict_proba_one(tree)[label], abs=1e-4)


def test_a_table_of_other_records_and_of_a_label_that_is_a_formula(cli):
    (model := tk.OnlineSVM(tk.kernels.SST())).learn_one("(A a)", "=CMD()")
    tk.save(model, "m")
    found = cli("predict", "--model", "m", "--table", stdin="(A a)\n").lines
    assert found == ["id,text,predicted,probability", ",(A a),'=CMD(),1"]
    words = ["predict", "streams/questions.trees", "-", "--model", "m", "-o", "out.csv"]
    assert "one file at a time" in cli(*words, stdin="n,tree\n1,(A a)\n").error
    assert not Path("out.csv").exists()


def test_a_pipe_that_closes_as_on_windows(cli, model, monkeypatch):
    class Closed(io.StringIO):
        def flush(self):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(sys, "stdout", Closed())
    result = cli("predict", NEW, "--model", "m")
    assert (result.status, result.err) == (141, "")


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
    assert cli(*words).lines[-1].startswith(f"test     accuracy {right / 300:.1%}")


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
