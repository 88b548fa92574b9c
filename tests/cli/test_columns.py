"""Naming columns on the command line, and what a model remembers of them."""

import sys
from pathlib import Path

import pytest

import online_tk as tk

MODEL = ("--model", "m.otk")
TABLE = ("--learner", "table", *MODEL)
TICKETS = "Subject,Message,Plan,Team\n" + "".join(
    f"{subject} {i},Please help,{plan},{subject}-{plan}\n"
    for i in range(15)
    for subject in ("lamp", "parcel")
    for plan in ("free", "gold")
)


@pytest.fixture(autouse=True)
def tickets(cli, monkeypatch):
    monkeypatch.delenv("ONLINE_TK_SPACY_MODEL", raising=False)
    Path("t.csv").write_text(TICKETS)


def test_learn_lists_the_columns_that_it_leaves_out(cli):
    err = cli("learn", "t.csv", "--label-from=team", *TABLE).err
    assert err.count("leaving out 'subject', 'plan'") == 1 and "--text-from or --field" in err
    assert not cli("predict", "t.csv", *MODEL).err
    assert "there are 'subject', 'message', 'plan', 'team'" in cli("learn", "t.csv").error


def test_a_model_remembers_a_path(cli):
    rows = [("lamp", "fix"), ("parcel", "post")]
    text = "".join(f'{{"data": {{"body": "{body}"}}, "label": "{y}"}}\n' for body, y in rows)
    cli("learn", "-", "--text-from=data.body", *TABLE, stdin=text * 3)
    for new in (text, "lamp\nparcel\n", "text\nlamp\nparcel\n"):
        assert cli("predict", *MODEL, stdin=new).lines == ["fix", "post"]


def test_a_kernel_must_read_each_named_column(cli):
    flags = ["--label-from=team", "--text-from=subject", "--field=plan"]
    error = cli("learn", "t.csv", *flags, "--kernel=sequence(on=subject)").error
    assert "does not read the column 'plan'" in error


def test_labels_from_several_columns(cli):
    flags = ["--learner=multilabel", "--label-from=bed", "--label-from=view", *MODEL]
    assert cli("learn", "-", *flags, stdin="text,bed,view\nsoft,1,0\nsea,0,1\n").status == 0
    assert list(tk.load("m.otk").classes) == ["bed", "view"]


def test_a_later_file_may_spell_a_class_otherwise(cli):
    cli("learn", "-", *TABLE, stdin="text,label\nup,1\ndown,0\n")
    later = cli("learn", "-", "--resume", *MODEL, stdin="text,label\nup,1.0\nsideways,NULL\n")
    assert "--literal-labels keeps it" in later.err
    assert list(tk.load("m.otk").classes) == ["1", "0"]


def test_parquet_gives_the_same_model_and_the_same_table(cli, monkeypatch):
    table = pytest.importorskip("pyarrow.csv").read_csv("t.csv")
    pytest.importorskip("pyarrow.parquet").write_table(table, "t.parquet")
    answers = []
    for name in ("t.csv", "t.parquet"):
        cli("learn", name, "--text-from=subject", "--label-from=team", "--overwrite", *TABLE)
        answers.append(cli("predict", name, "--table", *MODEL).lines)
    assert answers[0] == answers[1] and len(answers[0]) == 61
    assert "online-tk convert" in cli("run", "t.parquet", *MODEL).error
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "[parquet]" in cli("learn", "t.parquet").error


def test_convert_keeps_the_names_of_columns(cli):
    found = cli("convert", "-", "--field=n", "--to=csv", stdin="text,n,m,label\nw,1,2,a\n")
    assert found.lines == ["label,text,n", "a,w,1"]
