"""Trials for model files: changed as bytes, and changed inside under a checksum that matches."""

import contextlib
import copy
import functools
import json
import math
import sys

import numpy as np
from river import drift

import online_tk as tk
from online_tk.io.models import file as model_file
from online_tk.kernels import LSA, PTK, SPTK, SST
from tests.io.test_fuzz import mutated
from tests.kernel_list import CASES, examples
from tests.stress.learners import LEARNERS, scores, teach

XS = examples(12, seed=5)
# A package of the standard library that nothing uses. If it is ever imported, the file chose it.
BAIT = "turtledemo"
NUMBERS = [0, 1, -1, 2, 7, 1000, 2**31, 2**63 - 1, 10**400, 0.5, 1e-320, 1e30, 1e308, -1e308]
VALUES = [
    *(None, True, False, "", "a", BAIT, "(a b)", [], [[]], [None]),
    *({"float": "nan"}, {"float": "inf"}, {"tuple": []}, {"dict": []}, {"tree": "(a)"}),
    *({"bytes": ""}, {"bytes": "AAAAAAAA+H8="}, {"same": 0}, {"same": -1}),
    {"array": ["<f8", [0, 10**9], 0]},
    {"array": ["<f8", [10**9, 0], 0]},
    {"array": ["<i8", [-1], 0]},
    {"part": "SpacyParser", "with": {"model": BAIT}},
    {"part": "WordVectors", "with": {"source": BAIT}},
    {"part": "WordNet", "with": {"path": BAIT}},
]


@functools.cache
def seeds():
    """A saved model for each kernel of the list. The learners and their options take turns."""
    lsa = LSA(["cat dog", "dog fox", "cat run fox"], dimensions=2, min_count=1)
    kernels = [case.kernel for case in CASES] + [SPTK(lsa, on="tagged")]
    options = [
        {"budget": 5},
        {"budget": 5, "eviction": "random", "seed": 1, "half_life": 8},
        {"budget": 60, "budget_unit": "nodes", "eviction": "stop"},
        {"budget": None, "prepare": tk.trees.Clean(on="parse")},
        {"budget": 6, "drift_detector": drift.DummyDriftDetector(t_0=2)},
    ]
    models = []
    for i, kernel in enumerate(kernels):
        kind, chosen = list(LEARNERS.values())[i % len(LEARNERS)], options[i % len(options)]
        if "drift_detector" not in kind()._get_params():
            chosen = {name: value for name, value in chosen.items() if name != "drift_detector"}
        models.append(teach(kind(kernel, **chosen), XS[:7]))
    for kind in LEARNERS.values():
        if "drift_detector" in kind()._get_params():
            models.append(teach(kind(SST(on="tree"), **options[-1]), XS[:7]))
    for kernel in (SST(on="tree"), SST(on="tree") + PTK(on="tagged")):
        models.append(teach(tk.OnlineSVM(kernel), XS[:7]).linearize(12))
    texts = [f"word{i} and {i % 3}" for i in range(7)]
    watched = {"half_life": 8, "drift_detector": drift.DummyDriftDetector(t_0=2)}
    for model in tk.TableSVM(**watched), tk.Classifier(budget=5), tk.Blend([tk.TableSVM()]):
        models.append(teach(model, texts))
    return [b"".join(model_file.encode(model)) for model in models]


def _places(content):
    """Each (container, key), grouped by the names on the way to it so that long lists do not
    crowd out single values."""
    groups, waiting = {}, [(content, ())]
    while waiting:
        holder, names = waiting.pop()
        is_pair = type(holder) is list and len(holder) == 2 and names[-1:] == ("dict",)
        is_pair = is_pair and type(holder[0]) is str
        for key in list(holder) if type(holder) is dict else range(len(holder)):
            here = (*names, key) if type(key) is str else (*names, holder[0]) if is_pair else names
            if not (is_pair and key == 0):
                groups.setdefault(here, []).append((holder, key))
            if type(holder[key]) in (dict, list):
                waiting.append((holder[key], here))
    return list(groups.values())


def _change(content, arrays, rng):
    places = _places(content)
    holder, key = rng.choice(rng.choice(places))
    old, dice = holder[key], rng.random()
    if key == "array" and dice < 0.8:
        with contextlib.suppress(TypeError, ValueError, OverflowError, IndexError, RuntimeWarning):
            array = np.frombuffer(arrays, old[0], math.prod(old[1]), old[2])
            where = rng.choice([rng.randrange(len(array)), slice(None)])
            array[where] = rng.choice([*NUMBERS, math.nan, -2])
    elif type(old) in (int, float) and dice < 0.8:
        holder[key] = rng.choice([*NUMBERS, -old, old + 1])
    elif type(old) is list and old and dice < 0.5:
        holder[key] = rng.choice([old[1:], old[:-1], old * 2, old[::-1]])
    elif dice < 0.75:
        holder[key] = copy.deepcopy(rng.choice(VALUES))
    else:
        other, place = rng.choice(rng.choice(places))
        holder[key] = copy.deepcopy(other[place])


def forged(data, rng):
    dice, payload = rng.random(), data[model_file.HEADER.size :]
    if dice < 0.05:
        return mutated(data, rng)
    if dice < 0.15:
        return b"".join(model_file.seal([mutated(payload, rng)]))
    text, _, arrays = payload.partition(b"\0")
    content, arrays = json.loads(text), bytearray(arrays)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        _change(content, arrays, rng)
    return b"".join(model_file.seal([json.dumps(content).encode(), b"\0", bytes(arrays)]))


def model(rng, path):
    path.write_bytes(forged(rng.choice(seeds()), rng))
    try:
        loaded = tk.load(path)
    except tk.InputError:
        loaded = None
    if hasattr(loaded, "predict_one") or hasattr(loaded, "score_one"):
        with contextlib.suppress(tk.InputError):  # Its kernel may now want other fields.
            repr(loaded)
            scores(loaded, XS[0])
            teach(loaded, XS[6:10])
            for x in XS[9:]:  # The third goes by the index and not by the row.
                scores(loaded, x)
            model_file.encode(loaded)
    assert BAIT not in sys.modules, "the file chose an import"
    return loaded is not None
