"""The short form of the fuzzers, and the forgeries that mutation seldom hits upon."""

import base64
import json
import os

import pytest
from river import drift

import online_tk as tk
from online_tk.io.models import file as model_file
from tests.io.test_model_file import resealed
from tests.kernel_list import SIMILARITY
from tests.stress import fuzz
from tests.stress.learners import teach


@pytest.mark.parametrize("name", fuzz.PARSERS)
def test_mutated_input_is_accepted_or_refused(name, tmp_path):
    accepted = 0
    for number in range(300):
        try:
            accepted += fuzz.trial(name, number, tmp_path)
        except Exception as error:
            error.add_note(f"python -m tests.stress.fuzz {name} --trial {number}")
            raise
    assert 10 < accepted < 290


def load_changed(model, path, change):
    path.write_bytes(resealed(b"".join(model_file.encode(model)), change))
    return tk.load(path)


def replacing(old, new):
    def change(content):
        text = json.dumps(content)
        assert json.dumps(old) in text
        content.update(json.loads(text.replace(json.dumps(old), json.dumps(new))))

    return change


ONE_AND_TWO = {
    "bytes": base64.b64encode(bytes.fromhex("000000000000f03f0000000000000040")).decode()
}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"tuple": ["f", "g"]}, {"tuple": ["f", "f"]}),
        ({"tuple": ["f", "g"]}, {"tuple": ["f", "g", "h"]}),
        (ONE_AND_TWO, {"bytes": ""}),
        (["unit", 1.0], ["unit", 0.0]),
        (["next_key", 1], ["next_key", 0]),
        (["seen", 1], ["seen", 2**63]),
        ({"array": ["<f8", [1, 1], 8]}, {"array": ["<f8", [10**9, 0], 8]}),
    ],
)
def test_what_would_mislead_compiled_code_is_refused(old, new, tmp_path):
    model = teach(tk.OnlineSVM(tk.kernels.Linear()), [{"f": 1.0, "g": 2.0}])
    with pytest.raises(tk.InputError, match="impossible"):
        load_changed(model, tmp_path / "model", replacing(old, new))


@pytest.mark.parametrize(
    ("part", "arguments"),
    [("Clean", {"on": []}), ("Clean", {"traces": "no"}), ("View", {"punctuation": None})],
)
def test_a_transformer_that_cannot_run_is_refused(part, arguments, tmp_path):
    def change(content):
        content["model"]["with"]["prepare"] = {"part": part, "with": arguments}

    with pytest.raises(tk.InputError, match=f"{next(iter(arguments))} must be"):
        load_changed(tk.OnlineSVM(), tmp_path / "model", change)


def test_a_detector_that_cannot_run_is_refused(tmp_path):
    def change(content):
        content["model"]["with"]["drift_detector"]["with"]["clock"] = "often"

    with pytest.raises(tk.InputError, match="not valid"):
        load_changed(tk.OnlineSVM(drift_detector=drift.ADWIN()), tmp_path / "model", change)


def test_a_small_file_cannot_stand_for_a_huge_one(tmp_path):
    def doubling_parts(content):
        parser = {"part": "SpacyParser", "with": {}}
        twice = [parser | {"with": {"on": {"tuple": [{"same": i}] * 2}}} for i in range(60)]
        content["model"]["with"]["prepare"] = [parser, *twice]

    def one_array_many_times(content):
        content["extra"] = [{"array": ["<f8", [1], 0]}] * 100

    model = teach(tk.OnlineSVM(), ["(a b)"])
    for change, cause in [(doubling_parts, "too many parts"), (one_array_many_times, "overlap")]:
        with pytest.raises(tk.InputError, match=cause):
            load_changed(model, tmp_path / "model", change)


def test_a_file_cannot_make_loading_wait_on_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")

    def by_argument(content):
        content["extra"] = {"part": "WordVectors", "with": {"source": str(pipe)}}

    def by_name(content):
        saved = content["model"]["with"]["kernel"]["with"]["similarity"]["from"]
        saved["dict"] = [pair for pair in saved["dict"] if pair[0] != "matrix"]
        saved["dict"].append(["name", str(pipe)])

    model = tk.OnlineSVM(tk.kernels.SPTK(SIMILARITY))
    for change, cause in [(by_argument, "not valid"), (by_name, "a pipe or a device")]:
        with pytest.raises(tk.InputError, match=cause):
            load_changed(model, tmp_path / "model", change)
