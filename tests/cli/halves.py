"""Two small training files, and the comparison of models learned from them."""

from pathlib import Path

import pytest

import online_tk as tk

TREES = "streams/questions.trees"


def write_halves():
    lines = Path(TREES).read_text().splitlines(keepends=True)
    Path("first").write_text("".join(lines[:60]))
    Path("second").write_text("".join(lines[60:120]))


def scores(model):
    return [model.decision_one(x) for x, _ in tk.read("streams/unlabelled.ptb")]


def assert_same_scores(a, b):
    for ours, theirs in zip(scores(a), scores(b), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-6)
