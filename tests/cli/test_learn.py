import os
import signal
from pathlib import Path

import pytest
from sklearn import metrics

import online_tk as tk
from online_tk.utils.atomic import sole_writer
from tests.cli.halves import TREES, assert_same_scores, write_halves


def test_the_report_is_that_of_the_library_loop(cli):
    write_halves()
    flags = ["--kernel", "sst(lam=0.3)", "-C", "2", "--budget", "40", "--model", "m", "--json"]
    report = cli("learn", "first", "--test", "second", *flags).json

    model, true, said = tk.OnlineSVM(tk.kernels.SST(lam=0.3), C=2, budget=40), [], []
    for x, y in tk.read("first"):
        true.append(y)
        said.append(model.predict_one(x) or "nothing")
        model.learn_one(x, y)
    assert (report["examples"], report["test_examples"], report["skipped"]) == (60, 60, 0)
    assert report["accuracy"] == pytest.approx(metrics.accuracy_score(true, said))
    right = sum(model.predict_one(x) == y for x, y in tk.read("second"))
    assert report["test_accuracy"] == right / 60
    assert (report["supports"], report["dag_nodes"]) == (40, model.support.n_nodes)
    assert report["seconds"] > 0
    expected = metrics.classification_report(
        true, said, labels=sorted(set(true)), output_dict=True, zero_division=0
    )
    assert report["classes"].keys() == set(true)
    for label, row in report["classes"].items():
        theirs = [expected[label][name] for name in ("support", "precision", "recall", "f1-score")]
        assert list(row.values()) == pytest.approx(theirs)
    assert report["macro_f1"] == pytest.approx(expected["macro avg"]["f1-score"])
    assert_same_scores(tk.load("m"), model)


def test_in_a_pipe_the_summary_is_plain_and_labels_stay_text(cli):
    result = cli("learn", "-", stdin="[red]\t(S a)\n\x1b[2Jx\t(S b)\n[red]\t(S a)\n")
    assert result.err == "" and "\x1b" not in result.out
    assert [line.split()[::4] for line in result.lines[1:3]] == [["2", "[red]"], ["1", r"\x1b[2Jx"]]
    assert result.lines[4].startswith("learned  3 examples of 2 classes")
    assert result.lines[5].startswith("stream   accuracy 33.3%")


def test_flags_reach_the_learner(cli):
    flags = """--learner perceptron --no-average --bias 0.5 --class-weight a=2 --class-weight b=c=3
        --budget 900 --budget-unit nodes --eviction random --half-life 50 --seed 3 --on tree
        --drift-detector adwin --kernel 0.5*sst+ptk --model m"""
    result = cli("learn", "-", *flags.split(), stdin="a\t(S a)\nb\t(S b)\n")
    assert "'b=c' of --class-weight" in result.err
    model = tk.load("m")
    assert type(model) is tk.KernelPerceptron
    assert (model.average, model.bias, model.class_weight) == (False, 0.5, {"a": 2, "b=c": 3})
    assert (model.budget, model.budget_unit, model.eviction) == (900, "nodes", "random")
    assert (model.half_life, model.seed, type(model.drift_detector).__name__) == (50, 3, "ADWIN")
    assert model.kernel == 0.5 * tk.kernels.SST(on="tree") + tk.kernels.PTK(on="tree")
    assert cli("learn", "-", *flags.split(), "--resume", stdin="a\t(S c)\n").status == 0


def test_a_model_is_replaced_only_when_asked(cli):
    cli("learn", "-", "--model", "m", stdin="a\t(S a)\n")
    assert "--resume" in cli("learn", "-", "--model", "m", stdin="b\t(S a)\n").error
    assert tk.load("m").classes == ["a"]
    cli("learn", "-", "--model", "m", "--overwrite", stdin="b\t(S a)\n")
    assert tk.load("m").classes == ["b"]
    assert "also uses" in cli("learn", TREES, "--model", TREES, "--overwrite").error
    assert "also uses" in cli("learn", TREES, "--rejects", TREES).error
    with sole_writer("m"):
        assert "in use" in cli("learn", TREES, "--model", "m", "--resume").error


def test_what_would_fail_at_the_end_fails_at_the_start(cli, monkeypatch):
    monkeypatch.setattr(tk.Classifier, "learn_one", lambda *_: pytest.fail("it began to learn"))
    assert "no/m: its folder does not exist" in cli("learn", TREES, "--model", "no/m").error
    assert "absent: No such file" in cli("learn", TREES, "--test", "absent").error

    assert "no/r cannot be written" in cli("learn", TREES, "--rejects", "no/r").error

    def full_disk(**_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("tempfile.TemporaryFile", full_disk)
    assert "m: cannot be saved: No space" in cli("learn", TREES, "--model", "m").error
    assert not Path("m").exists()


def test_a_bad_record_stops_and_leaves_the_model_file_alone(cli):
    cli("learn", "-", "--model", "m", stdin="a\t(S a)\n")
    before = Path("m").read_bytes()
    Path("bad").write_text("b\t(S b)\nb\t(S (X :)))\n")
    assert "bad, line 2, column" in cli("learn", "bad", "--model", "m", "--resume").error
    assert Path("m").read_bytes() == before


def test_a_bad_test_file_does_not_lose_the_model(cli):
    Path("bad").write_text("b\t(S b)\nb\t(())\n")
    result = cli("learn", "-", "--test", "bad", "--model", "m", stdin="a\t(S a)\nb\t(S b)\n")
    assert "bad, line 2" in result.error and "saved in m" in result.error
    assert tk.load("m").classes == ["a", "b"]


def test_bad_records_can_be_skipped_and_kept(cli):
    bad = ["b\t(())", "(S unlabelled)"]
    result = cli(
        "learn", "-", "--rejects", "r", "--json", stdin=f"a\t(S a)\n{bad[0]}\n{bad[1]}\nc\t(S c)\n"
    )
    assert (result.json["examples"], result.json["skipped"]) == (2, 2)
    assert Path("r").read_text().splitlines() == bad
    assert "skipped standard input, line 3: the record has no label" in result.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_the_middle_of_a_step_loses_nothing(cli, monkeypatch, number):
    write_halves()
    cli("learn", "first", "--model", "expected")
    learn_one, before = tk.Classifier.learn_one, signal.getsignal(number)

    def interrupted(self, x, y):
        if self.summary().seen == 59:
            os.kill(os.getpid(), number)
        learn_one(self, x, y)

    monkeypatch.setattr(tk.Classifier, "learn_one", interrupted)
    result = cli("learn", TREES, "--model", "m", "--test", "second")
    assert (result.status, result.err) == (128 + number, "online-tk: stopped after 60 examples\n")
    assert_same_scores(tk.load("m"), tk.load("expected"))
    assert signal.getsignal(number) == before


def test_labels_can_be_cut_and_made_binary(cli):
    lines = "HUM:ind\t(S a)\nLOC:city\t(S b)\nHUM:gr\t(S c)\nNUM\t(S d)\n"
    report = cli("learn", "-", "--label-before", ":", "--json", stdin=lines).json
    assert list(report["classes"]) == ["HUM", "LOC", "NUM"]
    flags = ["--label-before", ":", "--positive", "HUM", "--positive", "NUM", "--json"]
    assert cli("learn", "-", *flags, stdin=lines).json["classes"]["true"]["examples"] == 3
    assert "no example has the label hum" in cli("learn", "-", "--positive=hum", stdin=lines).err


def test_svmlight_labels_take_class_weights(cli):
    cli("learn", "streams/questions.dat", "--class-weight=+1=3", "--kernel=sst", "--model=m")
    model = tk.load("m")
    assert set(model.classes) == {True, False} and model.class_weight[True] == 3


def test_svmlight_labels_can_be_several_classes(cli):
    lines = "1 |BT| (S a) |ET|\n2 |BT| (S b) |ET|\n"
    assert "--literal-labels" in cli("learn", "-", stdin=lines).err
    assert cli("learn", "-", "--literal-labels", "--model", "m", stdin=lines).err == ""
    assert cli("predict", "--model", "m", stdin=lines).lines == ["1", "2"]
    Path("classes.dat").write_text(lines)
    assert cli("learn", "classes.dat", "--model", "m", "--overwrite").err == ""
    assert tk.load("m").classes == ["1", "2"]
    assert cli("predict", "--model=m", "--evaluate", "--json", stdin=lines).json["accuracy"] == 1


def test_shuffling_mixes_files_of_one_class_each(cli):
    words = [
        "learn",
        "streams/person.conll",
        "streams/place.conll",
        "--label-from",
        "@file",
        "--shuffle",
    ]
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        report = cli(*words, "--seed", seed, "--model", name, "--json").json
        assert report["classes"].keys() == {"person", "place"}
    x = next(tk.read("streams/questions.conllu"))[0]
    a, b, c = (tk.load(name).decision_one(x) for name in "abc")
    assert a == b != c


def test_word_vectors(cli):
    Path("v.txt").write_text("cat 1 0.1\ndog 1 0.2\ntax -1 1\n")
    Path("other.txt").write_text("cat 1 0\n")
    Path("train").write_text("pet\t(S cat::n)\nmoney\t(S tax::n)\n")
    words = [
        "learn",
        "train",
        "--kernel",
        "sptk",
        "--vectors",
        "v.txt",
        "--center",
        "train",
        "--model",
        "m",
    ]
    assert cli(*words).status == 0
    assert tk.load("m").kernel.similarity.center == ["cat::n", "tax::n"]
    assert cli("predict", "--model", "m", stdin="(S dog::n)\n").lines == ["pet"]
    assert cli(*words, "--resume").status == 0
    assert "vectors given differ" in cli(*words, "--resume", "--vectors", "other.txt").error
    assert "no effect" in cli("learn", "train", "--vectors", "v.txt").error


def test_labels_that_look_alike_are_pointed_out(cli):
    result = cli("learn", "-", stdin="thing\t(S a)\nTHING.\t(S b)\nthings\t(S c)\n")
    assert (
        result.err == "online-tk: warning: 'thing' and 'THING.' look alike, but are two classes\n"
    )
