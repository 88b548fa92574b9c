"""Naming columns on the command line, and what a model remembers of them."""

import json
import sys
from pathlib import Path

import pytest

import online_tk as tk
from tests.io.test_kept_tables import SAVE

MODEL = ("--model", "m.otk")
TABLE = ("--learner", "table", *MODEL)
FIELDS = [
    "--text-from=subject",
    "--text-from=body",
    "--field=plan",
    "--field=seats",
    "--label-from=team",
]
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
    assert "does not read the column 'subject'" in cli("learn", "t.csv", *flags, "-C1").error


def test_a_parser_does_not_hide_a_column_that_the_kernel_lacks(cli, spacy_model):
    flags = ["--label-from=team", "--field=plan", "--kernel=sst", f"--parser={spacy_model}"]
    assert "does not read the column 'plan'" in cli("learn", "t.csv", *flags).err


def test_records_are_compared_by_their_named_columns(cli):
    rows = "text,plan\nlamp,free\nlamp,gold\nlamp,free\n"
    found = cli("similar", "-", "--field=plan", "--duplicates", "--threshold=0.99", stdin=rows)
    assert found.lines == ["1.000\tstandard input:2\tstandard input:4"]


def test_labels_from_several_columns(cli):
    flags = ["--label-from=bed", "--label-from=view", *MODEL]
    assert cli("learn", "-", *flags, stdin="text,bed,view\nsoft,1,0\nsea,0,1\n").status == 0
    assert list(tk.load("m.otk").classes) == ["bed", "view"]


def test_a_later_file_may_spell_a_class_otherwise(cli):
    cli("learn", "-", *TABLE, stdin="text,label\nup,1\ndown,0\n")
    later = cli("learn", "-", "--resume", *MODEL, stdin="text,label\nup,1.0\nsideways,NULL\n")
    assert "--literal-labels keeps it" in later.err
    assert list(tk.load("m.otk").classes) == ["1", "0"]


def test_the_same_table_gives_the_same_model_however_it_is_kept(cli, monkeypatch):
    polars = pytest.importorskip("polars")
    frame = polars.read_csv("streams/tickets.csv").head(40).drop("id")
    frame.write_csv("t.csv")
    for kind, save in SAVE.items():
        save(Path(f"t.{kind}"), frame.columns, frame.rows())
    model = tk.Classifier(fields=["subject", "body", "plan", "seats"])
    model.learn_many(frame.drop("team"), frame["team"])
    rows = frame.to_dicts()
    expected = model.decision_many(rows)
    tables = []
    for kind in ("csv", *SAVE):
        assert not cli("learn", f"t.{kind}", *FIELDS, "--no-shuffle", "--overwrite", *MODEL).err
        assert tk.load("m.otk").decision_many(rows) == list(map(pytest.approx, expected))
        tables.append(cli("predict", f"t.{kind}", "--table", *MODEL).lines)
    assert tables == tables[:1] * 4 and len(tables[0]) == 41
    assert "online-tk convert" in cli("run", "t.parquet", *MODEL).error
    Path("t.xlsx").write_bytes(Path("t.xlsx").read_bytes()[:999])
    assert "t.xlsx is a damaged workbook" in cli("learn", "t.xlsx").error
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "[parquet]" in cli("learn", "t.parquet").error


def test_the_model_knows_its_fields_in_every_command(cli):
    named = ["--text-from=Subject", "--text-from=message", "--field=plan", "--label-from=team"]
    assert not cli("learn", "t.csv", *named, *MODEL).err
    assert list(tk.load("m.otk").fields) == ["Subject", "message", "plan"]
    new = "plan,subject,message\ngold,lamp,Help\nfree,parcel,Help\n"
    assert cli("predict", *MODEL, stdin=new).lines == ["lamp-gold", "parcel-free"]
    assert "plan" in cli("explain", *MODEL, stdin=new).out
    record = '{"subject": "lamp", "message": "Help", "plan": "gold", "label": "odd"}'
    assert json.loads(cli("run", "-", *MODEL, stdin=record).out)["label"] == "lamp-gold"
    assert "corrected 1" in cli("correct", "-", *MODEL, stdin=record.replace("odd", "new")).err
    assert "forgot 1 example, and held nothing of 1" in cli("forget", "-", *MODEL, stdin=new).err
    assert (
        "read the column 'team'"
        in cli("predict", "t.csv", "--label-from=x", "--field=team", *MODEL).error
    )
    assert "none of the fields" in cli("predict", *MODEL, stdin="Some words\n").error


def test_a_field_is_read_beside_the_usual_text(cli):
    cli("learn", "-", "--field=plan", *MODEL, stdin="review,plan,label\n" + "ok,a,1\nok,b,2\n" * 5)
    assert cli("predict", *MODEL, stdin="text,plan\nok,b\nok,a\n").lines == ["2", "1"]
    assert tk.load("m.otk").predict_one({"text": "ok", "plan": "b"}) == "2"
    cli("learn", "t.csv", "--label-from=team", "--overwrite", *MODEL)
    assert "read the column 'plan'" in cli("predict", "t.csv", "--field=plan", *MODEL).error


def test_a_remembered_text_is_never_missed_in_silence(cli):
    cli("learn", "t.csv", "--text-from=subject", "--field=plan", "--label-from=team", *MODEL)
    found = cli("predict", *MODEL, stdin="text,plan\nlamp,gold\nparcel,gold\n")
    assert found.lines == ["lamp-gold", "parcel-gold"]
    assert "no key is called 'subject'" in cli("predict", *MODEL, stdin='{"plan": "gold"}').err


def test_a_model_from_python_names_its_own_columns(cli):
    model = tk.Classifier(fields=["Subject", "user.plan"])
    for plan in ("free", "gold") * 4:
        model.learn_one({"Subject": "lamp", "user": {"plan": plan}}, plan)
    tk.save(model, "m.otk")
    for new in ('{"subject": "lamp", "user": {"plan": "gold"}}', "subject,user.plan\nlamp,gold\n"):
        assert cli("predict", *MODEL, stdin=new).lines == ["gold"]


def test_a_pair_is_classified_or_ranked(cli):
    words = ["tea", "milk", "bread", "soup", "rice", "salt", "jam", "corn"]
    rows = "".join(
        f"Where is the {word}?,The {found} is on the shelf,{int(found == word)}\n"
        for i, word in enumerate(words)
        for found in (word, words[i - 1])
    )
    new = "question,answer\nWhere is the oil?,The ham is on the shelf\n"
    new += "Where is the oil?,The oil is on the shelf\n"
    Path("t.csv").write_text(f"question,answer,label\n{rows}")
    pair = ["learn", "t.csv", "--pair=question,answer", "--overwrite", *MODEL]
    assert not cli(*pair).err
    assert cli("predict", *MODEL, stdin=new).lines == ["0", "1"]
    assert cli(*pair[:3], "--resume", *MODEL).status == 0
    assert (
        "contradicts" in cli("learn", "t.csv", "--pair=answer,question", "--resume", *MODEL).error
    )
    assert cli(*pair, "--group=question", "--json").json["groups"] == 8
    ranked = cli("predict", *MODEL, "--group=question", stdin=new).lines
    assert [line[0] for line in ranked] == ["2", "1"]
    assert "no column is called 'reply'" in cli("learn", "t.csv", "--pair=question,reply").error
    assert "does not apply" in cli(*pair, "--group=question", "--kernel=sst").error
    assert "read the column 'n'" in cli(*pair, "--group=question", "--field=n").error


def test_spans_outside_the_text_are_a_bad_record(cli):
    rows = [([[0, 3]], "who"), ([[11, 15]], "where")] * 4 + [([[11, 16]], "where")]
    lines = [json.dumps({"text": "Ann was in Oslo", "at": at, "label": y}) + "\n" for at, y in rows]
    learn = ["learn", "-", "--spans=at", *MODEL]
    assert "line 9: field 'at': [11, 16]" in cli(*learn, stdin="".join(lines)).error
    assert cli(*learn, "--bad-records=skip", "--json", stdin="".join(lines)).json["skipped"] == 1
    found = cli("predict", *MODEL, "--bad-records=skip", stdin="".join(lines[-3:]))
    assert found.lines == ["who", "where", ""]
    live = cli("run", "-", "--spans=at", "--model=new.otk", stdin="".join(lines))
    assert json.loads(live.lines[-1])["label"] == "where" and len(live.lines) == 8


def test_the_texts_of_a_pair_are_parsed(cli, spacy_model):
    flags = ["--pair=subject,message", "--label-from=team", f"--parser={spacy_model}", *MODEL]
    assert cli("learn", "t.csv", *flags, "--json").json["examples"] == 60
    assert "help::v" in str(tk.load("m.otk").neighbors_one(("lamp 14", "Please help"))[0].tree)
    assert len(cli("predict", "t.csv", *MODEL).lines) == 60


def test_convert_keeps_the_names_of_columns(cli):
    found = cli("convert", "-", "--field=n", "--to=csv", stdin="text,n,m,label\nw,1,2,a\n")
    assert found.lines == ["label,text,n", "a,w,1"]
