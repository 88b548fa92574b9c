import errno
import functools
import json
import os
import pickle
import signal
import subprocess
import sys

import pytest
from river import compose, drift, linear_model

import online_tk as tk
from online_tk.io.models import file as model_file
from tests.learners.test_classifiers import STREAM, TREES, each_classifier, trained


@pytest.fixture
def path(tmp_path):
    tk.save(trained(tk.OnlineSVM(), STREAM[:20]), tmp_path / "model.otk")
    return tmp_path / "model.otk"


def through_a_file(model, path):
    tk.save(model, path)
    return tk.load(path)


@pytest.mark.parametrize(
    "arguments",
    [
        {"budget": None, "bias": 0.2},
        {"budget": 40, "class_weight": "balanced"},
        {"budget": 40, "eviction": "random", "half_life": 50},
    ],
)
@pytest.mark.parametrize("reopen", [through_a_file, lambda m, _: pickle.loads(pickle.dumps(m))])
@each_classifier
def test_a_loaded_model_goes_on_as_the_original(learner, reopen, arguments, path):
    model = trained(learner(**arguments))
    loaded = reopen(model, path)
    assert repr(loaded) == repr(model)
    for x, y in STREAM[100:] + STREAM[:50]:
        assert loaded.predict_one(x) == model.predict_one(x)
        assert loaded.decision_one(x) == pytest.approx(model.decision_one(x), abs=1e-6)
        assert loaded.predict_proba_one(x) == pytest.approx(model.predict_proba_one(x), abs=1e-6)
        model.learn_one(x, y)
        loaded.learn_one(x, y)


def test_labels_keep_their_types(path):
    labels = ["1", 2, 2.5, ("a", (3, True)), "\x00\ud800é", 10**30, float("inf"), True, False]
    model = trained(tk.OnlineSVM(class_weight={2: 3.0}), zip(TREES, labels, strict=False))
    loaded = through_a_file(model, path)
    assert repr(loaded.classes) == repr(labels)
    assert loaded.class_weight == {2: 3.0}


@pytest.mark.parametrize("detector", [drift.ADWIN(delta=0.1), drift.KSWIN(), drift.binary.DDM(9)])
def test_a_detector_comes_back_with_its_parameters(detector, path):
    loaded = through_a_file(trained(tk.OnlineSVM(drift_detector=detector)), path)
    assert repr(loaded.drift_detector) == repr(detector)


def test_code_is_handed_over_again_by_name(path):
    def similar(a, b):
        return 0.5

    def same(x):
        return x

    kernel = tk.kernels.SSTK(similar) + tk.kernels.SPTK(similar, words="leaves")
    model = trained(tk.OnlineSVM(kernel, prepare=same), STREAM[:10])
    tk.save(model, path)
    with pytest.raises(tk.InputError, match=r"'similar'.*similarity="):
        tk.load(path, prepare=same)
    with pytest.raises(tk.InputError, match=r"'same'.*prepare=\.\.\."):
        tk.load(path, similarity=similar)
    with pytest.raises(tk.InputError, match="no part called 'encoder'"):
        tk.load(path, similarity=similar, prepare=same, encoder=same)
    loaded = tk.load(path, similarity=similar, prepare=same)
    assert loaded.decision_one(TREES[50]) == pytest.approx(model.decision_one(TREES[50]))


@pytest.mark.parametrize(
    "build",
    [
        lambda: trained(tk.OnlineSVM(), [(TREES[0], frozenset({1}))]),
        lambda: compose.Select("tree") | tk.OnlineSVM(),
        linear_model.LogisticRegression,
        tk.kernels.SST,
    ],
)
def test_what_cannot_be_saved_is_refused_before_the_file_is_touched(build, path):
    before = path.read_bytes()
    with pytest.raises(tk.InputError, match="be saved"):
        tk.save(build(), path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_an_interrupt_or_a_full_disk_leaves_the_previous_file(failure, path, monkeypatch):
    def fail(_):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        tk.save(trained(tk.OnlineSVM()), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_kill_while_saving_leaves_the_previous_file(path):
    before = path.read_bytes()
    script = (
        "import os, sys, online_tk as tk\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "tk.save(tk.OnlineSVM(), sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() == before


def test_a_new_file_is_private_and_saving_keeps_a_link_and_the_permissions(path):
    link = path.with_name("link")
    link.symlink_to(path)
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o640)
    tk.save(tk.KernelPerceptron(), link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert isinstance(tk.load(path), tk.KernelPerceptron)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "truncated"),
        (lambda data: data[:30], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data + b"\n", "altered"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "altered"),
        (lambda data: data.replace(b'"C":4', b'"C":5'), "altered"),
        (lambda data: data[:8] + b"\x00" + data[9:], "altered"),
        (lambda data: data[:8] + b"\x63" + data[9:], "format 99.*newer"),
        (lambda data: pickle.dumps(tk.OnlineSVM()), "not an online_tk model"),
    ],
)
def test_a_damaged_file_says_how(damage, cause, path):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(tk.InputError, match=rf"model\.otk: .*{cause}"):
        tk.load(path)


def resealed(data, change):
    """The file with its JSON changed, and a checksum to match."""
    text, _, arrays = data[model_file.HEADER.size :].partition(b"\0")
    content = json.loads(text)
    change(content)
    return b"".join(model_file.seal([json.dumps(content).encode(), b"\0", arrays]))


@pytest.mark.parametrize("name", ["Popen", "os.system", "LogisticRegression", "FuncTransformer"])
@pytest.mark.parametrize("kind", ["part", "detector"])
def test_a_file_can_name_only_our_own_parts(kind, name, path):
    change = functools.partial(dict.update, model={kind: name, "with": {}})
    path.write_bytes(resealed(path.read_bytes(), change))
    with pytest.raises(tk.InputError, match="does not have"):
        tk.load(path)
