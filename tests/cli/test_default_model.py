"""Which learner the flags choose, and the commands on the default one."""

import pytest

import online_tk as tk
from online_tk.streaming import passes

TICKETS = "text,label\n" + "my card is late,card\nwhat is the rate,rate\nI lost a card,card\n" * 4


@pytest.fixture
def tickets(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("ONLINE_TK_SPACY_MODEL", raising=False)
    (tmp_path / "t.csv").write_text(TICKETS)
    return "t.csv"


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        ("--budget 9 --half-life 50 --drift-detector adwin --class-weight balanced", tk.Classifier),
        ("--learner table -C 1 --no-keep-text", tk.TableSVM),
        ("-C 1", tk.OnlineSVM),
        ("--kernel sst", tk.OnlineSVM),
        ("--budget 9 --eviction oldest", tk.OnlineSVM),
        ("--learner multilabel --budget 9 --class-weight a=2", tk.MultiLabelClassifier),
        ("--learner multilabel -C 1", tk.MultiLabelTableSVM),
        ("--learner multilabel --kernel sst", tk.MultiLabelSVM),
    ],
)
def test_the_flags_choose_the_learner(cli, tmp_path, flags, kind):
    (tmp_path / "a.tsv").write_text("a\t(S (N x))\nb\t(S (V y))\n")
    report = cli("learn", "a.tsv", "--model", "m.otk", "--json", *flags.split()).json
    assert type(tk.load("m.otk")) is kind
    assert (
        cli("learn", "a.tsv", "--model", "m.otk", "--resume", "--json").json.keys() == report.keys()
    )
    assert cli("inspect", "m.otk", "--json").json["examples"] == 4


@pytest.mark.parametrize("flags", ["--kernel sst", "--budget 9", "--encoder e"])
def test_a_flag_that_the_table_lacks_is_refused(cli, tickets, flags):
    error = cli("learn", tickets, "--learner", "table", *flags.split()).error
    assert f"{flags.split()[0]} does not apply" in error


def test_a_csv_needs_no_parser(cli, tickets):
    assert cli("learn", tickets, "--model", "m.otk", "--epochs", 2, "--json").json["supports"]
    assert tk.load("m.otk").prepare is None
    assert cli("predict", "--model", "m.otk", stdin="where are my cards\n").lines == ["card"]
    assert "card" in cli("inspect", "m.otk").out
    assert (
        "--kernel contradicts"
        in cli("learn", tickets, "--model", "m.otk", "--resume", "--kernel", "sst").error
    )


def test_text_is_parsed_if_a_parser_is_named(cli, tickets, spacy_model, monkeypatch):
    monkeypatch.setenv("ONLINE_TK_SPACY_MODEL", spacy_model)
    monkeypatch.setattr(passes, "BATCH", 5)
    assert cli("learn", tickets, "--model", "m.otk", "--json").json["examples"] == 12
    assert tk.load("m.otk").neighbors_one("my card is late", 1)[0].tree.label != "TEXT"


@pytest.mark.parametrize("flags", [[], ["--kernel", "poly(on=vector)"]])
def test_an_encoder_is_remembered_and_meets_each_text_once(cli, tickets, monkeypatch, flags):
    pytest.importorskip("onnxruntime")
    name = "Xenova/all-MiniLM-L6-v2"
    try:
        encode = tk.kernels.SentenceEncoder(name).read
    except tk.InputError as error:
        pytest.skip(str(error))
    sizes = []

    def counting(self, texts):
        sizes.append(len(texts))
        return encode(texts)

    monkeypatch.setattr(tk.kernels.SentenceEncoder, "read", counting)
    assert cli("learn", tickets, "--encoder", name, "--model", "m.otk", *flags).status == 0
    assert sizes == [3]
    assert cli("predict", "--model", "m.otk", stdin="what's the going rate\n").lines == ["rate"]
    assert "has no onnx" in cli("predict", "--model", "m.otk", "--encoder", "streams").error
