"""SVM-light-TK's model files: a version line, twenty settings, then one support a line."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from river import base

from online_tk.engines.machine.support_set import MAX_WEIGHT
from online_tk.features.fields import is_tree, tree_field
from online_tk.features.reader import Reading
from online_tk.io.formats.base import Fault, number
from online_tk.io.formats.svmlight import parse_line
from online_tk.kernels import PTK, RBF, SST, ST, Forest, Linear, Polynomial
from online_tk.kernels.base import Kernel
from online_tk.learners.svm import OnlineSVM
from online_tk.utils.compression import content_of
from online_tk.utils.errors import InputError, brief
from online_tk.utils.lines import Line, Splitter

_START = "SVM-light Version"
_SETTINGS = [
    *(f"-{flag}" for flag in "tdgsruLTCFSMNVWU"),
    "the highest feature index",
    "the number of training examples",
    "the number of supports plus one",
    "the threshold b",
]
_ABSENT: dict[str, Any] = {"tree": None, "trees": [], "vector": None, "vectors": []}


class SvmLightFields(base.Transformer):
    """An imported model's `prepare`: it finds an example's trees and vectors, whatever its form."""

    def transform_one(self, x: Any) -> dict[Any, Any]:
        if not isinstance(x, Mapping):
            x = {"trees": x if isinstance(x, (list, tuple)) else [tree_field(x, None)]}
        vectors = x.get("vectors", [] if x.get("vector") is None else [x["vector"]])
        if "trees" in x:
            trees = x["trees"]
        elif "tree" in x or (vectors and not any(map(is_tree, x.values()))):
            trees = [x.get("tree")]
        else:
            trees = [tree_field(x, None)]
        if not isinstance(trees, (list, tuple)) or not isinstance(vectors, (list, tuple)):
            raise InputError(f"the fields 'trees' and 'vectors' must be lists, in {brief(x)}")
        vectors = [
            {str(key): value for key, value in v.items()} if isinstance(v, Mapping) else v
            for v in vectors
        ]
        first = {"tree": trees[0] if trees else None, "vector": vectors[0] if vectors else {}}
        return first | {"trees": trees, "vectors": vectors}


class _Settings:
    """The header's values as written. Only those that the kernel uses are ever looked at."""

    def __init__(self, lines: Iterator[Line]) -> None:
        self._lines = dict(zip(_SETTINGS, lines, strict=False))
        for name in _SETTINGS:
            if name not in self._lines:
                raise InputError(f"the model is truncated: it ends before {name}")

    def text(self, name: str) -> str:
        return self._lines[name].text.partition("#")[0].strip()

    def number(self, name: str) -> float:
        try:
            return number(self.text(name))
        except ValueError:
            raise self.error(name, f"{name} must be a number, not {self._shown(name)}") from None

    def count(self, name: str) -> int:
        if (value := self.number(name)) != int(value) or not 0 <= value < 2**53:
            raise self.error(name, f"{name} must be a whole number, not {self._shown(name)}")
        return int(value)

    def choice(self, name: str, *known: str) -> str:
        if self.text(name) not in known:
            raise self.refusal(name, f"only {name} {', '.join(known)} can")
        return self.text(name)

    def build(self, names: str, make: Callable[..., Kernel]) -> Kernel:
        """A kernel from the numbers of some flags."""
        flags = names.split()
        values = [self.number(flag) for flag in flags]
        try:
            return make(*values)
        except InputError as error:
            given = " ".join(f"{flag} {value:g}" for flag, value in zip(flags, values, strict=True))
            raise self.error(flags[0], f"{given} cannot be reproduced: {error}") from None

    def refusal(self, name: str, why: str) -> InputError:
        return self.error(name, f"{name} {self._shown(name)[1:-1]} cannot be reproduced: {why}")

    def error(self, name: str, message: str) -> InputError:
        return InputError(f"line {self._lines[name].number}: {message}")

    def _shown(self, name: str) -> str:
        return brief(self.text(name))


def is_svmlight_model(path: str | os.PathLike[str]) -> bool:
    """Whether the file starts as one, compressed or not."""
    try:
        with open(path, "rb") as file:
            start = next(filter(None, content_of(file, "")))
    except (InputError, StopIteration):
        return False
    return _START.encode() in start[:200].replace(b"\0", b"")


def load_svmlight_model(path: str | os.PathLike[str], parts: Mapping[str, Any]) -> OnlineSVM:
    """The model as an `OnlineSVM` whose score for True is that program's, Σ α·y·K − b."""
    if unknown := sorted(parts.keys() - {"encoding"}):
        raise InputError(f"the model has no part called {brief(unknown[0])}; it takes 'encoding'")
    lines = iter(_lines(path, parts.get("encoding")))
    version = next(lines).text.partition(_START)[2].strip()
    if not version.startswith("V5.01-TK-1.5"):
        raise InputError(
            f"only models of SVM-light V5.01-TK-1.5 can be read, and this is of {brief(version)}"
        )
    settings = _Settings(lines)
    supports = list(lines)
    expected = settings.count("the number of supports plus one") - 1
    if len(supports) != expected:
        state = "is truncated" if len(supports) < expected else "has lines left over"
        raise InputError(f"the model {state}: it has {len(supports):,} of {expected:,} supports")
    if supports and not supports[-1].ending and not _is_closed(supports[-1].text):
        raise InputError("the model is truncated: its last line is not whole")
    return _model(settings, supports)


def _is_closed(text: str) -> bool:
    return text.rstrip().endswith(("|ET|", "|EV|"))


def _lines(path: str | os.PathLike[str], encoding: str | None) -> list[Line]:
    """That program takes words as bytes, so a file that is not UTF-8 is taken to be Latin-1."""
    with open(path, "rb") as file:
        data = b"".join(content_of(file, "the file"))
    for attempt in [encoding] if encoding else [None, "latin-1"]:
        lines = list(Splitter(attempt).feed(data, last=True))
        faulty = next((line for line in lines if line.fault), None)
        if faulty is None:
            if kept := [line for line in lines if line.text.strip()]:
                return kept
            raise InputError(f"the file has no text in the encoding {brief(encoding)}")
    assert faulty is not None
    raise InputError(f"line {faulty.number}: {faulty.fault}")


def _support(line: Line) -> tuple[float, dict[str, Any]]:
    try:
        label, _, trees, vectors = parse_line(line.text)
    except Fault as fault:
        raise InputError(f"line {line.number}, column {fault.offset + 1}: {fault}") from None
    try:
        if abs(weight := number(label or "")) > MAX_WEIGHT:
            raise ValueError
    except ValueError:
        raise InputError(f"line {line.number}: expected a weight, found {brief(label)}") from None
    if not vectors and "|EV|" in line.text:  # An empty vector still has a polynomial's constant.
        vectors = [{}]
    return weight, {"trees": trees, "vectors": vectors}


def _model(settings: _Settings, lines: list[Line]) -> OnlineSVM:
    parsed = [_support(line) for line in lines]
    kernel = _kernel(settings, most_trees=max((len(x["trees"]) for _, x in parsed), default=0))
    alphas = np.array([alpha for alpha, _ in parsed])
    cost = float(np.abs(alphas).max(initial=0.0)) or 1.0  # The file does not hold -c.
    model = OnlineSVM(kernel, C=min(cost, 1e12), bias=1.0, budget=None, prepare=SvmLightFields())
    examples = model.reader.examples([x for _, x in parsed])
    # False comes first, because it wins a tie in that program too.
    model.coding.count(False, float((alphas <= 0.0).sum()))
    model.coding.count(True, float((alphas > 0.0).sum()))

    # A last support with nothing in it has only the bias, and so carries the threshold.
    owners = np.append((alphas > 0.0).astype(np.int64), -1)
    costs = np.append(np.full(len(examples), cost / model.C), 0.0)
    snapshot = model.hold([*examples, Reading(kernel.view(_ABSENT))], owners, costs, costs)
    duals = np.outer([-1.0, 1.0], np.append(alphas, 0.0))
    snapshot.state.weights[...] = snapshot.state.duals[...] = duals
    if abs(b := settings.number("the threshold b")) > MAX_WEIGHT:
        raise settings.error("the threshold b", f"the threshold b must be within ±{MAX_WEIGHT:g}")
    threshold = b + alphas.sum()
    snapshot.state.weights[:, -1] = threshold, -threshold
    seen = max(settings.count("the number of training examples"), len(owners))
    model.engine.replace(snapshot, seen)
    return model


def _kernel(settings: _Settings, most_trees: int) -> Kernel:
    settings.choice("-U", "0")
    kind = settings.choice("-t", "0", "1", "2", "5")
    if kind != "5":
        return _vector_kernel(settings, kind, normalize=False, on="vector")
    combination = settings.choice("-C", "T", "V", "+", "*")
    norms = int(settings.choice("-N", "0", "1", "2", "3"))
    if combination == "V":
        return _vectors(settings, normalize=norms >= 2)
    trees = _trees(settings, most_trees, normalize=norms % 2 == 1)
    if combination == "T":
        return trees
    vectors = _vectors(settings, normalize=norms >= 2)
    if combination == "*":
        return trees * vectors
    return settings.build("-T", lambda factor: vectors + factor * trees)


def _trees(settings: _Settings, most_trees: int, *, normalize: bool) -> Kernel:
    kind, pairs = settings.choice("-F", "0", "1", "2", "3"), settings.choice("-W", "S", "A")
    alone = pairs == "S" and most_trees <= 1
    shared: dict[str, Any] = {"normalize": normalize, "on": "tree" if alone else None}
    if kind == "0":
        kernel = settings.build("-L", lambda lam: ST(lam, **shared))
    elif kind == "3":
        kernel = settings.build("-L -M", lambda lam, mu: PTK(lam, mu=mu, max_length=5, **shared))
    else:
        kernel = settings.build("-L", lambda lam: SST(lam, leaf_weight=int(kind) - 1, **shared))
    return kernel if alone else _forest(kernel, pairs, "trees")


def _vectors(settings: _Settings, *, normalize: bool) -> Kernel:
    kind, pairs = settings.choice("-S", "0", "1", "2"), settings.choice("-V", "S", "A")
    if kind == "2" and (normalize or pairs == "A"):
        why = "with -N 2, -N 3 or -V A that program uses wrong norms for this kernel"
        raise settings.refusal("-S", why)
    return _forest(_vector_kernel(settings, kind, normalize=normalize), pairs, "vectors")


def _vector_kernel(settings: _Settings, kind: str, **shared: Any) -> Kernel:
    if kind == "0":
        return Linear(**shared)
    if kind == "2":
        return settings.build("-g", lambda gamma: RBF(gamma, **shared))
    degree = settings.count("-d")
    return settings.build(
        "-d -s -r", lambda _, s, r: Polynomial(degree, gamma=s, coef0=r, **shared)
    )


def _forest(kernel: Kernel, pairs: str, on: str) -> Kernel:
    return Forest(kernel, pairs="position" if pairs == "S" else "all", on=on)
