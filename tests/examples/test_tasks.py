import os
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
TASKS = ROOT / "examples" / "tasks"
ROW = re.compile(r"^  (\S.*?) +(\d+\.\d) \[ *(\d+\.\d), +(\d+\.\d)\]", re.M)


@pytest.fixture
def load(monkeypatch):
    """Run one of the examples' files, and give its names."""
    monkeypatch.syspath_prepend(TASKS)
    yield lambda name, **options: runpy.run_path(str(TASKS / f"{name}.py"), **options)
    for path in TASKS.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.mark.parametrize(
    ("name", "baseline", "model"),
    [
        ("relations", "flat features", "the same with SPTK and sequence"),
        ("boundaries", "flat features", "marked PAF"),
        ("questions", "SST", "SSTK with WordNet"),
        ("roles", "flat features", "flat × (1 + marked frame)"),
        ("pronouns", "polynomial", "tree × polynomial + polynomial + sequence"),
        ("entailment", "overlap", "the same + cross-pair"),
        ("taggings", "the tagger's first choice", "reranked"),
    ],
)
def test_quick_form(name, baseline, model, load, data, tmp_path, monkeypatch, capsys):
    if name in ("relations", "entailment") and not os.environ.get("ONLINE_TK_SPACY_MODEL"):
        pytest.skip("needs a parser: set ONLINE_TK_SPACY_MODEL")
    if name in ("questions", "entailment") and not os.environ.get("ONLINE_TK_WORDNET"):
        pytest.skip("needs WordNet: set ONLINE_TK_WORDNET")
    monkeypatch.setattr("sys.argv", [name, "--quick", f"--data={data}", f"--cache={tmp_path}"])
    load(name, run_name="__main__")
    rows = {title: [*map(float, rest)] for title, *rest in ROW.findall(capsys.readouterr().out)}
    for score, low, high in (rows[baseline], rows[model]):
        assert 10 < score < 100
        assert low <= score <= high


def test_the_readers_find_all_of_each_corpus(load, data):
    corpora = load("corpora")
    assert sum(len(p.roles) for p in corpora["propositions"](data, "dev")) == 4977
    assert sum(len(d.mentions) for d in corpora["gum"](data, "dev")) == 2993


def test_the_interval_of_a_proportion(load, capsys):
    report = load("report")
    rows = [(i % 2, 1) for i in range(400)]
    report["table"]("Coin", report["ratio"], {"coin": rows, "again": rows})
    printed = capsys.readouterr().out
    assert [*map(float, ROW.search(printed).groups()[1:])] == pytest.approx(
        [50, 45.1, 54.9], abs=0.5
    )
    assert "gain +0.0 [+0.0, +0.0]" in printed


def test_folds_test_each_unit_once_and_never_learn_from_it(load):
    folds = load("report")["folds"]("abcdefg", 3)
    assert sorted(unit for _, test in folds for unit in test) == list("abcdefg")
    assert all(sorted(train + test) == list("abcdefg") for train, test in folds)


def test_macro_f1_counts_direction_and_leaves_other_out(load):
    counts, f1 = load("relations")["counts"], load("report")["f1"]
    said_and_true = [("A(1,2)", "A(1,2)"), ("A(1,2)", "A(2,1)"), ("B(1,2)", "B(1,2)")]
    said_and_true += [("Other", "B(1,2)"), ("Other", "Other")]
    sums = np.sum([counts(*pair, ["A", "B"]) for pair in said_and_true], axis=0)
    assert f1(sums) == pytest.approx((1 / 2 + 2 / 3) / 2)


def test_muc_counts_links(load):
    corpora = load("corpora")
    mentions = [corpora["Mention"](0, (0, 1), 0, entity, "") for entity in "aaabb"]
    # The chains found are a-a and a-b-b: two of their three links are right, and three are needed.
    links = {1: 0, 2: None, 3: 2, 4: 3}
    assert load("pronouns")["muc"](corpora["Document"]([], [], mentions), links) == [2, 3, 3]


def test_the_pictures_of_the_structures_are_current():
    pictures = dict(runpy.run_path(str(ROOT / "docs" / "images" / "structures.py"))["pictures"]())
    assert set(pictures) == set((ROOT / "docs" / "images").glob("structure-*.svg"))
    for path, picture in pictures.items():
        assert path.read_text(encoding="utf-8") == picture + "\n"
