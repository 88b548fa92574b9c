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
from online_tk.kernels.base import Constant, Power, Product, Sum
from online_tk.learners.kernel_learner import KernelLearner
from tests.compatibility import cases, write
from tests.learners.streams import supports_of

HERE = Path(__file__).parent
CURRENT = HERE / f"format-{VERSION}"
FORMATS = sorted(path.name for path in HERE.glob("format-*"))
MODELS = sorted(path for path in HERE.glob("format-*/*.otk") if path.stem != "checkpoint")


def assert_margins_fit(model):
    supports = supports_of(model)
    if supports.extras.margins:
        scores = supports.score_many(supports.views, 1).T
        assert supports.used.margins / supports.unit == pytest.approx(scores, abs=1e-4)


def expected(path):
    return json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_model_scores_the_same_and_goes_on_learning(path, tmp_path, request):
    example, scores = cases.CASES[path.stem].example, expected(path)
    tolerance = 1e-6
    if path.stem.endswith("-encoder"):
        request.getfixturevalue("encoder")
        tolerance = 1e-3  # The network's sums depend on the processor.
    model = tk.load(path, **cases.handed(path.stem, tmp_path))
    assert type(model).__name__ == path.stem.partition("-")[0]
    assert cases.answers(model, example) == pytest.approx(scores["before"], abs=tolerance)
    cases.teach(model, example, cases.AFTER)
    learned = cases.answers(model, example)
    assert any(abs(learned[name] - value) > 1e-3 for name, value in scores["before"].items())
    if isinstance(model, KernelLearner):
        assert_margins_fit(model)
    tk.save(model, tmp_path / "again.otk")
    again = tk.load(tmp_path / "again.otk", **cases.handed(path.stem, tmp_path))
    assert cases.answers(again, example) == pytest.approx(learned, abs=1e-9)


@pytest.mark.parametrize("folder", FORMATS)
def test_a_checkpoint_resumes_its_feed_and_joins_a_late_label(folder, tmp_path):
    path = HERE / folder / "checkpoint.otk"
    found = cases.rest_of_feed(tmp_path / "feed.jsonl", shutil.copy(path, tmp_path))
    assert (found["answered"], found["joined"], found["waiting"]) == (5, 1, 1)
    counts = {name: value for name, value in expected(path).items() if " " not in name}
    assert {name: found[name] for name in counts} == counts
    assert found.keys() >= expected(path).keys()


def test_the_current_format_has_a_file_with_each_kind_of_part():
    exported = [
        getattr(module, name)
        for module in (tk, tk.kernels, tk.trees, tk.fragments)
        for name in module.__all__
    ]
    kinds = [kind for kind in [*exported, Constant, Power, Product, Sum] if isinstance(kind, type)]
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
