"""The parts that docs/architecture.md shows how to add work as any others do."""

import re
from pathlib import Path

import pytest

import online_tk as tk
from tests.learners.streams import accuracy, contents, questions, teach

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"


def run_block(defining):
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.S | re.M)
    (block,) = (block for block in blocks if f"class {defining}(" in block)
    names = {"__name__": "example"}
    exec(block, names)
    return names


def test_a_new_rule_keeps_a_budget_and_goes_on_after_a_load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_block("MarginPerceptron")
    model = names["model"]
    loaded = names["loaded"]
    assert type(loaded) is names["MarginPerceptron"]
    assert len(loaded.support) == 100
    assert accuracy(loaded, questions(200, noise=0)) > 2 / 6  # Twice chance.
    assert contents(teach(loaded, questions(50))) == contents(teach(model, questions(50)))


def test_a_users_kernel_is_found_or_handed_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_block("Size")
    model = teach(names["model"], questions(20))
    tk.save(model, "model.otk")
    x = questions(21)[-1][0]
    for parts in {}, {"kernels": names["Size"]()}:
        assert tk.load("model.otk", **parts).decision_one(x) == pytest.approx(model.decision_one(x))


def test_a_new_engine_has_probabilities_and_is_undone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = run_block("ByLength")["model"]
    before = model.predict_proba_one("a text of some length")
    assert before["long"] > before["short"]
    model.undo()
    assert model.predict_proba_one("a text of some length") == before


def test_a_new_member_is_weighted_explained_taken_back_and_saved(tmp_path):
    model = run_block("WithSubsets")["model"]
    x, _ = next(iter(tk.datasets.Questions()))
    assert len(model.weights) == 4
    assert "subset trees" in model.explain_one(x).parts
    assert model.forget(x)
    tk.save(model, tmp_path / "model.otk")
    assert tk.load(tmp_path / "model.otk").decision_one(x) == pytest.approx(model.decision_one(x))
