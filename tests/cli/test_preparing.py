import json
from pathlib import Path

import pytest

import online_tk as tk
from online_tk.trees import Clean, SpacyParser, View

PARSES = "streams/questions.conllu"
SOME = ["streams/person.conll", "streams/place.conll", "--label-from", "@file"]


def test_a_model_remembers_its_view(cli):
    cli(
        "learn",
        PARSES,
        *["--view", "lct", "--word", "form", "--no-punctuation", "--kernel", "sst", "--model", "m"],
    )
    view = View("lct", word="form", punctuation=False)
    model = tk.OnlineSVM(tk.kernels.SST())
    for x, y in tk.read(PARSES, view=view):
        model.learn_one(x, y)
    lines = cli("predict", SOME[0], "--model", "m", "--json").lines
    for line, (x, _) in zip(lines, tk.read(SOME[0], view=view), strict=True):
        assert json.loads(line)["probabilities"] == pytest.approx(model.predict_proba_one(x))
    assert cli("learn", *SOME, "--model", "m", "--resume", "--view", "lct").status == 0
    assert "--view contradicts" in cli("learn", *SOME, "--model=m", "--resume", "--view=grct").error


@pytest.mark.parametrize(
    ("flags", "fields"),
    [
        ("", ["tree"]),
        ("--on lct", ["lct"]),
        ("--kernel sst(on=grct)+ptk(on=loct)", ["grct", "loct"]),
        ("--kernel sst+ptk(on=bow) --on lct", ["lct", "bow"]),
    ],
)
def test_the_kernel_chooses_the_views(cli, flags, fields):
    assert cli("learn", *SOME, *flags.split(), "--model", "m").status == 0
    x = next(tk.read(PARSES, view=None))[0]
    assert list(tk.load("m").prepare.transform_one({"parse": x["parse"]})) == fields


def test_a_model_from_python_gets_the_view_that_read_gives(cli):
    model = tk.OnlineSVM()
    for x, y in tk.read(PARSES):
        model.learn_one(x, y)
    tk.save(model, "m")
    expected = [model.predict_one(x) for x, _ in tk.read(SOME[0])]
    assert cli("predict", SOME[0], "--model", "m").lines == expected


def test_clean_up_is_remembered_and_applied_once(cli):
    tree = "(S (NP-SBJ (-NONE- *)) (VP-X (VB Go)))"
    cli(
        "learn",
        "-",
        *["--clean", "--lowercase", "--max-depth", "2", "--model", "m"],
        stdin=f"a\t{tree}\n",
    )
    model, expected = tk.load("m"), tk.Classifier()
    expected.learn_one("(S (VP VB))", "a")
    assert isinstance(model.prepare, Clean)
    assert model.decision_one(tree) == expected.decision_one("(S (VP VB))")


def test_column_names_are_remembered_where_a_file_has_them(cli):
    Path("a.csv").write_text("kind,headline\nx,aaa aaa\ny,bbb bbb\n")
    flags = ["--label-from", "kind", "--text-from", "headline", "--kernel", "sequence(on=text)"]
    cli("learn", "a.csv", *flags, "--model", "m")
    assert tk.load("m").prepare is None  # This kernel needs no parser.
    assert cli("predict", "a.csv", "--model", "m").lines == ["x", "y"]
    assert cli("predict", "--model", "m", stdin="bbb bbb\n").lines == ["y"]


def test_a_raw_line_is_all_text_unless_the_format_says_otherwise(cli):
    flags = ["--kernel", "sequence(on=text)", "--format", "labelled", "--model", "m"]
    cli("learn", "-", *flags, stdin="x name something\ny something else\n")
    model = tk.load("m")
    for format, text in [([], "y something"), (["--format=labelled"], "something")]:
        lines = cli("predict", "--model", "m", "--json", *format, stdin="y something\n" * 9).lines
        answer = json.loads(lines[0])
        assert answer["probabilities"] == pytest.approx(model.predict_proba_one({"text": text}))


def test_raw_text_needs_no_flags_after_loading(cli, spacy_model, monkeypatch):
    lines = Path("streams/questions.txt").read_text().splitlines(keepends=True)
    Path("train.txt").write_text("".join(lines[:40]) + f"time {'long ' * 20_000}\n")
    parse, sizes = SpacyParser._parse, []
    monkeypatch.setattr(SpacyParser, "_parse", lambda s, xs: sizes.append(len(xs)) or parse(s, xs))
    flags = ["--parser", spacy_model, "--view", "loct", "--bad-records", "skip", "--json"]
    report = cli("learn", "train.txt", *flags, "--model", "m").json
    assert (report["examples"], report["skipped"]) == (40, 1)
    assert max(sizes) >= 20 and sum(sizes) < 45  # In batches, and never again.

    model, texts = tk.load("m"), Path("streams/unlabelled.txt").read_text().splitlines()
    assert model.prepare.view.view == "loct"
    predicted = cli("predict", "streams/unlabelled.txt", "--model", "m").lines
    assert predicted == [model.predict_one(text) for text in texts]


def test_a_parser_can_be_added_to_a_model_of_parses(cli, spacy_model):
    cli("learn", PARSES, "--kernel", "sst", "--model", "m")
    words = ["predict", "--model", "m"]
    assert "give --parser" in cli(*words, stdin="Who painted the old ship?").error
    assert cli(*words, "--parser", spacy_model, stdin="Who painted the old ship?").lines == [
        "person"
    ]


def test_a_missing_parser_is_no_bad_record(cli):
    pytest.importorskip("spacy")
    result = cli("learn", "streams/questions.txt", "--parser", "absent", "--bad-records", "skip")
    assert "no spaCy model is called 'absent'" in result.error


def test_a_resumed_model_takes_another_parser_only_if_its_own_has_moved(cli):
    Path("old").mkdir(), Path("new").mkdir()
    model = tk.OnlineSVM(prepare=SpacyParser("old"))
    model.learn_one(tk.Tree.parse("(S a)"), "a")
    tk.save(model, "m")
    words = ["learn", *SOME, "--model", "m", "--resume", "--parser"]
    assert cli(*words, "old").status == 0
    assert "--parser contradicts" in cli(*words, "new").error
    Path("old").rmdir()
    assert cli(*words, "new").status == 0
    assert Path(tk.load("m").prepare.model).samefile("new")
