"""Trials for the parsers of text. Each takes a random generator and a scratch path, and says
whether the input was accepted. Any exception is a fault."""

import contextlib
import gzip
import io
import re

import numpy as np

import online_tk as tk
from online_tk.kernels.expression import kernel_text, parse_kernel
from tests.io import test_svmlight_model as svmlight_models
from tests.io.samples import SAMPLES, conll, examples, skipping
from tests.io.test_fuzz import mutated
from tests.kernel_list import CASES, SIMILARITY, example
from tests.stress.learners import scores, teach

NUMBERS = b"0 1 2 3 5 -1 0.5 -0 1e-320 1e30 1e154 1e308 -1e308 nan inf 1001 4294967296".split()
TREES = [
    r"(S (NP (D a) (N cat)) (V sleeps) (X :\)) (Y f\(x\) a\ b \\))",
    "( (S(A(a))(B(b))) (. .) )",
    "(S\n (NP-SBJ-1 (-NONE- *T*-1))\n (CD 3\xa01/2) (N cafe\u0301) (-LRB- -LRB-))",
]
SEEDS = {
    "brackets": [SAMPLES["brackets"], SAMPLES["indented"], *TREES, "\n".join(TREES)],
    "kelp": [
        SAMPLES["kelp"],
        "A B |<| |BT:t| (S(a)) |ET| |,| |BT:t| (S(b)) |ET| |BV:v| a:1 |EV| |>| |BS:s| c |ES|\n" * 2,
    ],
    "svmlight": [
        SAMPLES["svmlight"],
        "+1 qid:3 |BT| (S (A a)) |BT| (T b) |ET| 1:0.5 7:2 |EV|\n-1 |BT| (S (A b)) |ET|\n1 2:3\n",
    ],
    "conllu": [
        SAMPLES["conllu"],
        "# newdoc id = d\n# sent_id = 1\n# text = I can't go\n# label = A\n"
        + "1-2\tIcan\t_\t_\t_\t_\t_\t_\t_\t_\n"
        + conll(("I", "PRP", 3), ("can", "MD", 3), ("go", "VB", 0), ("(", ".", 3), ("o", "X", 0))
        + "5.1\tgo\tgo\tVERB\tVB\tA=b|C=d\t_\t_\t3:conj\tSpaceAfter=No\n\n",
    ],
}
EXPRESSIONS = [kernel_text(case.kernel) for case in CASES]
MODEL_SETTINGS = [{}, {"C": "+", "F": 3}, {"C": "*", "W": "A", "V": "A"}, {"t": 1}, {"t": 2}]


def garbled(text, rng):
    """Bytes changed blindly, or numbers and words swapped so that most of the syntax holds."""
    data = text.encode()
    if rng.random() < 0.5:
        return mutated(data, rng)
    pattern = rng.choice([rb"-?\d[\d.]*", rb"-?\d[\d.]*", rb"[\w|:.]+", rb"[^\n]*\n?"])
    for _ in range(rng.choice([1, 1, 2, 4])):
        if found := list(re.finditer(pattern, data)):
            old = rng.choice(found)
            new = rng.choice([rng.choice(NUMBERS), rng.choice(found)[0]])
            data = data[: old.start()] + new + data[old.end() :]
    return data


def _trees(value):
    if isinstance(value, tk.Tree):
        return [value]
    return [item for item in value if isinstance(item, tk.Tree)] if type(value) is list else []


def _read(name, rng, **options):
    data = garbled(rng.choice(SEEDS[name]), rng)
    return check_reading(data, format=rng.choice([name, name, None]), **options)


def check_reading(data, **options):
    """Reading with skips and without must agree, and each tree must survive being written."""
    try:
        found, rejected = skipping(data, **options)
    except tk.InputError:
        return False
    try:
        strict = examples(data, **options)
    except tk.InputError as error:
        assert rejected and str(error).isprintable()
    else:
        assert not rejected and strict == found
    for x, _ in found:
        for tree in (tree for value in x.values() for tree in _trees(value)):
            assert tk.Tree.parse(str(tree)) == tree
    if found and options["format"] and not options.get("view"):
        with contextlib.suppress(tk.InputError):
            tk.write(found, written := io.BytesIO(), format=options["format"])
            again, lost = skipping(written.getvalue(), **options)
            assert len(again) == len(found) and not lost
    return bool(found) and not rejected


def brackets(rng, path):
    if rng.random() < 0.6:
        return _read("brackets", rng)
    try:
        tree = tk.Tree.parse(garbled(rng.choice(TREES), rng).decode(errors="surrogateescape"))
    except tk.InputError:
        return False
    assert tk.Tree.parse(str(tree)) == tree
    assert abs(tk.kernels.PTK()(tree, tree) - 1.0) < 1e-9
    with contextlib.suppress(tk.InputError):
        tk.trees.clean(tree)
    return True


def kelp(rng, path):
    return _read("kelp", rng)


def conllu(rng, path):
    return _read("conllu", rng, view=rng.choice([None, "grct", "lct", "loct"]))


def svmlight(rng, path):
    if rng.random() < 0.7:
        return _read("svmlight", rng)
    data = garbled(svmlight_models.text(**rng.choice(MODEL_SETTINGS)), rng)
    path.write_bytes(gzip.compress(data) if rng.random() < 0.1 else data)
    try:
        model = tk.load(path)
    except tk.InputError:
        return False
    with contextlib.suppress(tk.InputError):
        scores(model, svmlight_models.X)
        scores(teach(model, [svmlight_models.X] * 2), svmlight_models.X)
        tk.save(model, path)
    return True


def expression(rng, path):
    text = rng.choice(EXPRESSIONS)
    if rng.random() < 0.3:
        text = f"({text}) {rng.choice('+*')} {rng.choice(EXPRESSIONS)} ** 2"
    try:
        kernel = parse_kernel(garbled(text, rng).decode(errors="replace"), similarity=SIMILARITY)
    except tk.InputError as error:
        assert str(error).isprintable()
        return False
    assert parse_kernel(kernel_text(kernel), similarity=SIMILARITY) == kernel
    with contextlib.suppress(tk.InputError):
        assert np.isfinite(kernel.gram([example(rng), example(rng)], threads=1)).all()
    return True
