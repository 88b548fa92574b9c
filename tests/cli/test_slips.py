"""The mistakes of a first hour: each gets a line that says what to do, and costs nothing."""

import gzip
from pathlib import Path

import pytest

import online_tk as tk
from tests.io.test_svmlight_model import text as svmlight_model

SST = ("--kernel", "sst")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_resuming_never_replaces_an_svmlight_model(cli, pack):
    content = pack(svmlight_model().encode())
    Path("m").write_bytes(content)
    for words in (["run"], ["learn", "--resume"]):
        assert "convert it first" in cli(*words, "streams/questions.dat", "--model=m").error
    with pytest.raises(tk.InputError, match="another program's model"):
        tk.Run("streams/questions.dat", checkpoint="m")
    assert Path("m").read_bytes() == content

    tk.save(tk.load("m"), "m.otk")
    tk.Run("streams/questions.dat", checkpoint="m.otk").close()


def test_text_under_an_unknown_name(cli):
    Path("t.csv").write_text("label,body\na,Where is my parcel?\n")
    assert cli("learn", "t.csv").error.count("name what to read with --text-from") == 1


def test_a_sentence_given_for_a_file(cli):
    assert "standard input" in cli("predict", "Where is my parcel?", "--model=m").error


def test_a_checkpoint_in_a_folder_that_is_missing(cli):
    assert "no/m: its folder does not exist" in cli("run", "-", "--model=no/m").error


def test_a_linearized_model_is_reported_as_one(cli):
    cli("learn", "streams/questions.trees", *SST, "--model=m")
    tk.save(tk.load("m").linearize(20), "m")
    assert "linearized" in cli("learn", "streams/questions.tsv", "--model=m", "--resume").out


def test_a_spreadsheet_with_its_own_column_names(cli, spacy_model):
    rows = "Ticket,Customer message,Team\r\n1,Refund my payment.,Billing\r\n2,Ship it now.,Post\r\n"
    Path("old.csv").write_bytes(rows.encode("utf-8-sig"))
    Path("new.csv").write_text("Ticket,Customer message\n3,Ship it.\n4,Refund my payment.\n")
    assert "any label with --label-from; there are 'ticket'" in cli("learn", "old.csv").error
    names = ("--text-from=Customer message", "--label-from=Team", "--parser", spacy_model)
    assert cli("learn", "old.csv", *names, "--model=m").status == 0
    assert cli("predict", "new.csv", "--model=m").lines == ["Post", "Billing"]
