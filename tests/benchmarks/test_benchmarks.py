"""Every table of every benchmark is printed, from a tiny input."""

import copy
import os
import re

import numpy as np
import pytest

import online_tk as tk
from benchmarks import __main__ as entry
from benchmarks import harness, rivals

# `encoders` compares with sentence-transformers, which brings PyTorch: too large for the tests.
TABLES = [
    (name, table.__name__)
    for name, module in entry.found().items()
    for table in module.TABLES
    if name != "encoders"
]


@pytest.fixture(autouse=True)
def own_options(monkeypatch):
    monkeypatch.setattr(harness, "options", copy.copy(harness.options))


@pytest.mark.parametrize(("name", "table"), TABLES)
def test_a_table_has_a_cell_for_each_column(name, table, data, tmp_path, capsys, request):
    if name in ("tasks", "records") or (name, table) in [
        ("classifier", "texts"),
        ("kernels", "meaning"),
    ]:
        request.getfixturevalue("encoder")
        if not os.environ.get("ONLINE_TK_SPACY_MODEL"):
            pytest.skip("needs a parser: set ONLINE_TK_SPACY_MODEL")
    entry.main([name, table, "--tiny", f"--cache={tmp_path}"])
    tables = re.findall(r"(?:^\|.*\n)+", capsys.readouterr().out, re.MULTILINE)
    assert tables
    for lines in map(str.splitlines, tables):
        assert len({line.count("|") for line in lines}) == 1
        assert re.search(r"\d", "".join(lines[2:]))
        assert "| nan" not in "".join(lines)


def test_an_unknown_table_is_refused(capsys):
    with pytest.raises(SystemExit):
        entry.main(["speed", "nothing"])
    assert "no table 'nothing'" in capsys.readouterr().err


def test_an_example_is_predicted_before_it_is_learned():
    examples = [("red", "a"), ("blue", "b"), ("red", "a"), ("blue", "b")]
    found = harness.one_pass(tk.TableSVM(), harness.Stream(examples, [("red", "a"), ("red", "b")]))
    assert harness.both(found) == "50.0 / 50.0"


def test_calibration_errors_cancel_within_a_bin_but_not_between_bins():
    confidence, right = np.array([0.52, 0.58, 0.95, 1.0]), np.array([True, False, True, True])
    assert harness.calibration_error(confidence, right) == pytest.approx((0.1 + 0.05) / 4)


def test_results_are_kept_and_used_again(tmp_path):
    harness.options.results = tmp_path / "results.json"
    assert [harness.remembered("a", lambda n: n, n) for n in (1, 2)] == [1, 1]


def test_the_rival_sees_word_pairs_edges_and_siblings():
    assert set(rivals.features("A cat")) == {"a", "cat", "<s> a", "a cat"}
    assert set(rivals.features(tk.Tree.parse("(S a b)"))) == {"S", "a", "b", "S/a", "S/b", "a b"}
