from pathlib import Path

import pytest

import online_tk as tk

TREES, PARSES = "streams/questions.trees", "streams/questions.conllu"


def trees(path, **options):
    return [(x["tree"], y) for x, y in tk.read(path, **options)]


@pytest.mark.parametrize("name", ["a.klp", "a.jsonl.gz", "a.csv", "a.tsv.xz", "a.trees.bz2"])
def test_the_ending_chooses_the_format(cli, name):
    assert cli("convert", TREES, "-o", name) == (
        0,
        "",
        f"online-tk: wrote 300 examples to {name}\n",
    )
    assert trees(name) == trees(TREES)


def test_svmlight_with_a_positive_class(cli):
    cli("convert", TREES, "--positive", "person", "-o", "a.dat")
    assert trees("a.dat") == trees("streams/questions.dat")


def test_parses_stay_parses_or_become_views_or_text(cli):
    cli("convert", PARSES, "-o", "a.conllu")
    assert Path("a.conllu").read_text() == Path(PARSES).read_text()
    cli("convert", PARSES, "-o", "a.trees")
    assert trees("a.trees") == trees(PARSES)
    cli("convert", PARSES, "--view", "lct,loct", "--fields", "loct", "-o", "a.klp")
    assert list(tk.read("a.klp")) == [({"loct": t}, y) for t, y in trees(PARSES, view="loct")]
    texts = cli("convert", PARSES, "--to", "labelled").out
    assert texts == Path("streams/questions.txt").read_text()


def test_raw_text_is_parsed_when_the_format_needs_it(cli, spacy_model):
    feed = "HUM:ind Who sang?\n"
    assert cli("convert", "-", "--to", "jsonl", stdin=feed).json["text"] == "Who sang?"
    flags = ["--parser", spacy_model, "--label-before", ":"]
    lines = cli("convert", "-", "--to", "conllu", *flags, stdin=feed).lines
    assert "# label = HUM" in lines and lines[-3].startswith("2\tsang\tsing\tVERB")
    found = cli("convert", "-", "--to", "brackets", "--view", "loct", *flags, stdin=feed)
    assert found.lines == ["HUM\t(sing::v who::w ?::.)"]


def test_cleaning_and_skipping(cli):
    feed = "a\t(S (NP-SBJ (-NONE- *)) (VP-X Go))\nb\t(())\nc\t(S c)\n"
    result = cli("convert", "-", "--to", "brackets", "--clean", "--bad-records", "skip", stdin=feed)
    assert result.lines == ["a\t(S (VP Go))", "c\t(S c)"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (TREES, "--to"),
        (f"{TREES} -o {TREES} --overwrite", "also uses"),
        (f"{TREES} -o old.conllu", "--overwrite"),
        (f"{TREES} -o old.conllu --overwrite", "dependency parse"),
        (f"{PARSES} -o old.conllu --overwrite --view lct", "--view makes trees"),
        (f"{TREES} --to kelp --fields lct", "no field 'lct'"),
    ],
)
def test_refusals_lose_nothing(cli, words, cause):
    Path("old.conllu").write_text("old")
    assert cause in cli("convert", *words.split()).error
    assert Path("old.conllu").read_text() == "old" and len(trees(TREES)) == 300
