"""A model saved by any release opens, scores the same and goes on learning."""

import inspect
import json
import re
import shutil
from pathlib import Path

import pytest

import online_tk as tk
from online_tk.io.models.file import VERSION
from online_tk.io.models.values import is_ours
from online_tk.kernels import algebra
from tests.compatibility import cases, write

HERE = Path(__file__).parent
CURRENT = HERE / f"format-{VERSION}"
FORMATS = [f"format-{version}" for version in range(1, VERSION + 1)]
MODELS = sorted(path for path in HERE.glob("format-*/*.otk") if path.stem != "checkpoint")


def expected(path):
    return json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_model_scores_the_same_and_goes_on_learning(path, tmp_path):
    example, scores = cases.CASES[path.stem].example, expected(path)
    assert scores["after"] != pytest.approx(scores["before"], abs=1e-3)
    model = tk.load(path, **cases.handed(path.stem, tmp_path))
    assert type(model).__name__ == path.stem
    assert cases.answers(model, example) == pytest.approx(scores["before"], abs=1e-6)
    cases.teach(model, example, cases.AFTER)
    assert cases.answers(model, example) == pytest.approx(scores["after"], abs=1e-6)


@pytest.mark.parametrize("folder", FORMATS)
def test_a_checkpoint_resumes_its_feed_and_joins_a_late_label(folder, tmp_path):
    path = HERE / folder / "checkpoint.otk"
    found = cases.rest_of_feed(tmp_path / "feed.jsonl", shutil.copy(path, tmp_path))
    assert (found["answered"], found["joined"], found["waiting"]) == (5, 1, 1)
    assert {name: found[name] for name in expected(path)} == pytest.approx(expected(path), abs=1e-6)


def test_the_current_format_has_a_file_with_each_kind_of_part():
    exported = [
        getattr(module, name)
        for module in (tk, tk.kernels, tk.trees, tk.fragments)
        for name in module.__all__
    ]
    kinds = [kind for kind in [*exported, *vars(algebra).values()] if isinstance(kind, type)]
    savable = {kind.__name__ for kind in kinds if is_ours(kind) and not inspect.isabstract(kind)}
    assert {"OnlineSVM", "Sum", "WordNet", "Clean"} <= savable
    contents = b"".join(path.read_bytes() for path in CURRENT.glob("*.otk"))
    held = set(re.findall(r'"(?:part|made|detector)":"(\w+)"', contents.decode("latin-1")))
    assert (savable | {"ADWIN"}) - held == set()


def test_a_saved_model_is_never_written_again(tmp_path):
    path = tmp_path / "OnlineSVM.otk"
    path.write_bytes(b"from an earlier release")
    with pytest.raises(FileExistsError):
        write.write("OnlineSVM", path)
    assert path.read_bytes() == b"from an earlier release"
