import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "examples" / "question_classification.py"


def test_the_quick_form_learns_and_says_what_it_leaves_out(data, tmp_path):
    command = [sys.executable, SCRIPT, "--quick", "--wordnet", tmp_path]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    rows = [line.split("|")[1:-1] for line in done.stdout.splitlines() if line.startswith("| ")]
    test_accuracies = [float(row[2]) for row in rows if row[0].strip() != "Model"]
    assert len(test_accuracies) == 9 and min(test_accuracies) > 30
    assert "Left out: WordNet" in done.stderr and "SSTK" not in done.stdout
