"""Each script in examples/ runs, and prints what it is there to show."""

import os
import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
SHOWS = {
    "adapting": r"\n +2500 .*% +[1-9]\d* +500 ",  # An alarm, within the budget.
    "batch_to_stream": r"after the stream +150 supports +[6-9]\d\.\d% right",
    "documents": r"(?s)of the class recipe.*and is flagged",
    "explain": r"[6-9]\d\.\d% +the same, refitted",
    "live_feed": r"300 answers to 300 questions",
    "novelty": r"garbled +[2-9]\d%",
    "raw_text": r"person +\d+% +Who composed",
    "source_code": r"(?s)belongs in concurrent.*:result",
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_the_example_runs(path, capsys, monkeypatch):
    if path.stem == "raw_text" and not os.environ.get("ONLINE_TK_SPACY_MODEL"):
        pytest.skip("needs a parser: set ONLINE_TK_SPACY_MODEL")
    flags = ["--quick"] if "--quick" in path.read_text(encoding="utf-8") else []
    monkeypatch.setattr(sys, "argv", [path.name, *flags])
    runpy.run_path(str(path), run_name="__main__")
    printed = capsys.readouterr().out
    assert re.search(SHOWS[path.stem], printed), printed
