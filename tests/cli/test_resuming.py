"""What a resumed model is held to, and what may change."""

import shutil
from pathlib import Path

import pytest
from river import drift

import online_tk as tk
from online_tk.recipes.building import DETECTORS
from tests.cli.halves import TREES, assert_same_scores, write_halves

TWO = "a\t(S a)\nb\t(S b)\n"
RESUME = ("--model", "m", "--resume")


def test_resuming_equals_one_run(cli):
    write_halves()
    flags = ["--budget", 30, "--positive", "person", "--class-weight", "person=2"]
    cli("learn", "first", *flags, "second", "--model", "whole")
    cli("learn", "first", *flags, "--model", "m")
    report = cli("learn", "second", *RESUME, "--json").json
    assert report["examples"] == 60 and report["classes"].keys() == {"true", "false"}
    assert_same_scores(tk.load("m"), tk.load("whole"))


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("", "--kernel sst"),
        ("", "--on other"),
        ("", "--learner pa"),
        ("", "--positive a"),
        ("", "--label-before :"),
        ("", "--view lct"),
        ("", "--clean"),
        ("", "--wordnet wup"),
        ("--positive a", "--positive b"),
        ("--max-depth 3", "--lowercase"),
        ("--kernel sst", "--kernel sst(lam=0.1)"),
        ("--kernel sst", "--bias 1"),
        ("--learner perceptron", "--no-average"),
    ],
)
def test_a_flag_that_contradicts_the_model_is_refused(cli, first, then):
    cli("learn", "-", "--model", "m", *first.split(), stdin=TWO)
    before = Path("m").read_bytes()
    assert f"{then.split()[0]} contradicts" in cli("learn", TREES, *RESUME, *then.split()).error
    assert Path("m").read_bytes() == before
    assert cli("learn", "-", *RESUME, *first.split(), stdin=TWO).status == 0


@pytest.mark.parametrize(
    ("first", "then", "changes"),
    [
        ("", "--budget 20 --half-life 50", {"budget": 20, "half_life": 50.0}),
        ("--budget 20", "--budget none", {"budget": None}),
        ("", "--no-keep-text", {"keep_text": False}),
        ("", "--drift-detector adwin", {"drift_detector": drift.ADWIN()}),
        ("--drift-detector ddm", "--drift-detector none", {"drift_detector": None}),
        ("--kernel sst", "--drift-detector auto", {"drift_detector": "auto"}),
        ("--class-weight balanced", "--class-weight none", {"class_weight": None}),
        ("--kernel sst", "-C 0.5 --steps 2", {"C": 0.5, "steps": 2}),
    ],
)
def test_an_argument_changes_as_it_does_in_python(cli, first, then, changes):
    write_halves()
    cli("learn", "first", "--model", "m", *first.split())
    expected = tk.load("m")
    expected.mutate(changes)
    for x, y in tk.read("second"):
        expected.learn_one(x, y)
    assert cli("learn", "second", *RESUME, *then.split()).status == 0
    model = tk.load("m")
    assert all(repr(getattr(model, name)) == repr(value) for name, value in changes.items())
    assert_same_scores(model, expected)


def test_a_budget_changes_its_unit_without_losing_supports(cli):
    write_halves()
    kept = cli("learn", "first", "--kernel", "sst", "--budget", 100, "--model", "m", "--json").json
    for budget, unit in [(10**8, "bytes"), (100, "examples")]:
        words = ("learn", "-", *RESUME, "--budget-unit", unit, "--json")
        assert "needs --budget" in cli(*words, stdin=TWO).error
        assert cli(*words, "--budget", budget, stdin=TWO).json["supports"] >= kept["supports"]


def test_an_argument_that_the_learner_lacks_is_refused(cli):
    cli("learn", "-", "--model", "m", stdin=TWO)
    assert "--epsilon does not apply" in cli("learn", TREES, *RESUME, "--epsilon", 1).error


def test_a_limit_on_trees_can_be_set_later(cli):
    cli("learn", "-", "--kernel", "sst", "--lowercase", "--model", "m", stdin=TWO)
    assert cli("learn", "-", *RESUME, "--max-nodes", 3, stdin=TWO).status == 0
    assert str(tk.load("m").prepare.transform_one("(S A B C)")["tree"]) == "(S a b)"


@pytest.mark.parametrize("name", DETECTORS)
def test_each_drift_detector_is_saved_and_resumed(cli, name):
    for more in ([], ["--resume"]):
        words = ("learn", "-", "--drift-detector", name, "--model", "m", *more)
        assert cli(*words, stdin=TWO).status == 0
    assert type(tk.load("m").drift_detector).__name__ == DETECTORS[name][1]


@pytest.mark.parametrize(
    ("flags", "detector"), [("", "auto"), ("--kernel sst", None), ("--drift-detector none", None)]
)
def test_a_learner_keeps_its_own_detector_unless_asked(cli, flags, detector):
    cli("learn", "-", "--model", "m", *flags.split(), stdin=TWO)
    assert cli("learn", "-", *RESUME, stdin=TWO).status == 0
    assert tk.load("m").drift_detector == detector


def test_no_keep_text_takes_the_earlier_texts_out_of_the_file(cli, monkeypatch):
    monkeypatch.delenv("ONLINE_TK_SPACY_MODEL", raising=False)  # A parse tree would stay.
    feed = '{"id": 1, "text": "my name is Quillfeather", "label": "a"}\n'
    cli("run", "-", "--model", "m", stdin=feed)
    assert b"Quillfeather" in Path("m").read_bytes()
    more = "label,text\nb,other words\n"
    assert cli("learn", "-", *RESUME, "--no-keep-text", "--epochs", 2, stdin=more).status == 0
    assert b"uillfeather" not in Path("m").read_bytes()


def test_a_model_from_python_is_held_to_its_parts_and_keeps_its_detector(cli):
    model = tk.OnlineSVM(tk.kernels.SST(), drift_detector=drift.ADWIN(delta=0.1))
    model.learn_one("(S a)", True)
    tk.save(model, "m")
    assert "--kernel contradicts" in cli("learn", TREES, *RESUME, "--kernel", "ptk").error
    flags = ("--kernel", "sst", "--drift-detector", "adwin", "--positive", "a")
    assert cli("learn", "-", *RESUME, *flags, stdin=TWO).status == 0
    assert cli("learn", "-", *RESUME, stdin="c\t(S c)\n").status == 0
    assert (tk.load("m").classes, tk.load("m").drift_detector.delta) == ([True, False], 0.1)


def test_a_blend_from_python_is_resumed(cli):
    tk.save(tk.Blend([tk.TableSVM(), tk.OnlineSVM(tk.kernels.SST())]), "m")
    assert cli("learn", "-", *RESUME, stdin=TWO).status == 0
    assert tk.load("m").classes == ["a", "b"]


def test_a_model_of_format_2_remembers_its_flags(cli):
    """It was made with `--kernel sst --label-from kind --label-before : --labels a,b`."""
    shutil.copy(Path(__file__).with_name("format-2.otk"), "m")
    assert "--label-before contradicts" in cli("learn", TREES, *RESUME, "--label-before=/").error
    Path("more.csv").write_text("kind,tree\nb:x,(S c)\nc:y,(S d)\n")
    assert "not one of the allowed" in cli("learn", "more.csv", *RESUME).error
    assert cli("learn", "more.csv", *RESUME, "--labels", "any").status == 0
    assert tk.load("m").classes == ["a", "b", "c"]
