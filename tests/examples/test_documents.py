import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("documents", ["of the class recipe", "and is flagged"]),
        ("source_code", ["belongs in concurrent", ":result"]),
    ],
)
def test_the_example_runs(name, expected, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert [words for words in expected if words not in printed] == []
