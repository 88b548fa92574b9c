"""The learner and the kernel that a recipe asks for."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from online_tk import learners
from online_tk.features.encoder import WEIGHTS, SentenceEncoder
from online_tk.features.sentence_vectors import SentenceVectors
from online_tk.io.reading import read
from online_tk.kernels import WordNet, WordVectors
from online_tk.kernels.base import Kernel
from online_tk.kernels.expression import kernel_text, parse_kernel
from online_tk.kernels.forest import Forest
from online_tk.learners.kernel_learner import default_kernel
from online_tk.recipes.recipe import KERNEL, Recipe, flag
from online_tk.streaming.labels import BOOLEANS, Labels
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError
from online_tk.utils.unicode import nfc

LEARNERS: dict[str, Any] = {
    "classifier": learners.Classifier,
    "table": learners.TableSVM,
    "svm": learners.OnlineSVM,
    "perceptron": learners.KernelPerceptron,
    "pa": learners.PassiveAggressive,
    "cutting-plane": learners.CuttingPlaneSVM,
    "multilabel": learners.MultiLabelClassifier,
    "svr": learners.OnlineSVR,
    "novelty": learners.NoveltyDetector,
    "oneclass": learners.OneClassSVM,
    "ranker": learners.Ranker,
}
_CHOICES: dict[str | None, list[Any]] = {
    None: [learners.Classifier, learners.OnlineSVM],
    "multilabel": [LEARNERS["multilabel"], learners.MultiLabelTableSVM, learners.MultiLabelSVM],
}
# River's module and class, with its default parameters.
DETECTORS = {
    "adwin": ("river.drift", "ADWIN"),
    "ddm": ("river.drift.binary", "DDM"),
    "fhddm": ("river.drift.binary", "FHDDM"),
    "hddm-a": ("river.drift.binary", "HDDMA"),
    "hddm-w": ("river.drift.binary", "HDDMW"),
    "page-hinkley": ("river.drift", "PageHinkley"),
}


def new_learner(recipe: Recipe) -> Any:
    arguments = learner_arguments(recipe)
    name, kind = _chosen(recipe)
    parameters = inspect.signature(kind).parameters
    has_kernel = "kernel" in parameters and "pair" not in arguments  # A pair brings its own.
    if not has_kernel and (unsuited := recipe.first_given(KERNEL)):
        what = "a pair" if "pair" in arguments else f"the learner {name}"
        raise InputError(f"{unsuited} does not apply to {what}")
    for key in [*arguments, *["encoder"] * (recipe.encoder is not None and not has_kernel)]:
        if key not in parameters:
            raise InputError(f"{flag(key)} does not apply to the learner {name}")
    if "fields" in parameters:
        arguments["fields"] = recipe.fields()
    if has_kernel:
        arguments["kernel"] = new_kernel(recipe)
    if (encoder := new_encoder(recipe)) is not None:
        arguments |= {"prepare": SentenceVectors(encoder)} if has_kernel else {"encoder": encoder}
    if arguments.get("budget_unit", "examples") != "examples" and "budget" not in arguments:
        raise InputError("--budget-unit needs --budget")
    return kind(**arguments)


def _chosen(recipe: Recipe) -> tuple[str, Any]:
    """The learner's name and class: of those that it may mean, the first with all the flags."""
    name = recipe.learner
    if name is None and recipe.group is not None:
        name = "ranker"
    elif name is None and len(recipe.options(documents=None).names("label_from")) > 1:
        name = "multilabel"
    *preferred, last = _CHOICES.get(name) or [LEARNERS[str(name)]]
    if not recipe.first_given((*KERNEL, "batch", "tolerance")):
        for kind in preferred:
            if set(recipe.arguments) <= set(inspect.signature(kind).parameters):
                return name or "classifier", kind
    return name or "svm", last


def learner_arguments(recipe: Recipe) -> dict[str, Any]:
    """The recipe's `arguments`, as a constructor takes them."""
    arguments = dict(recipe.arguments)
    if "class_weight" in arguments:
        arguments["class_weight"] = _class_weight(arguments["class_weight"], recipe.labelling())
    detector = arguments.get("drift_detector")
    if detector == "none":
        arguments["drift_detector"] = None
    elif detector in DETECTORS:
        module, name = DETECTORS[detector]
        arguments["drift_detector"] = getattr(importlib.import_module(module), name)()
    return arguments


def _class_weight(texts: Sequence[str], labels: Labels) -> Any:
    """The argument, from `balanced`, from `none` or from several of `LABEL=WEIGHT`."""
    if list(texts) in (["balanced"], ["none"]):
        return None if texts[0] == "none" else "balanced"
    weights: dict[Any, float] = {}
    for text in texts:
        label, _, number = nfc(text).rpartition("=")
        try:
            weight = float(number)
        except ValueError:
            label = ""
        if not label:
            raise InputError(f"--class-weight takes balanced alone, or LABEL=WEIGHT, not {text!r}")
        boolean = BOOLEANS.get(label.lower())
        if labels.positive is not None:
            weights[boolean if label.lower() in ("true", "false") else labels(label)] = weight
            continue
        weights[label] = weight
        if boolean is not None:  # SVM-light's 1 and -1 are read as booleans.
            weights[boolean] = weight
    return weights


def new_encoder(recipe: Recipe) -> SentenceEncoder | None:
    if recipe.encoder is not None:
        return SentenceEncoder(recipe.encoder, weights=recipe.encoder_weights or WEIGHTS)
    if recipe.encoder_weights is not None:
        raise InputError("--encoder-weights needs --encoder")
    return None


def new_kernel(recipe: Recipe) -> Kernel:
    similarity = _similarity(recipe)
    text = kernel_text(default_kernel()) if recipe.kernel is None else recipe.kernel
    kernel = parse_kernel(text, similarity=similarity, on=recipe.on)
    if similarity is not None and not similarities_of(kernel):
        unused = recipe.first_given(["wordnet", "vectors"])
        raise InputError(f"{unused} has no effect on {kernel_text(kernel)}: try --kernel sptk")
    if recipe.encoder is not None and "vector" not in fields_of(kernel):
        raise InputError(
            f"--encoder has no effect on {kernel_text(kernel)}: add a term such as poly(on=vector)"
        )
    return kernel


def _similarity(recipe: Recipe) -> Any:
    if recipe.vectors is None:
        if recipe.center is not None:
            raise InputError("--center needs --vectors")
        return None if recipe.wordnet is None else WordNet(recipe.wordnet)
    if recipe.center is None or recipe.center == "all":
        return WordVectors(recipe.vectors, center=recipe.center == "all")
    return WordVectors(recipe.vectors, center=_trees_and_texts(recipe.center, recipe.encoding))


def _trees_and_texts(path: str, encoding: str | None) -> Iterator[Tree | str]:
    for x, _ in read(path, encoding=encoding, view="lct", on_error=lambda *_: None):
        for name, value in x.items():
            if isinstance(value, Tree) or (name == "text" and isinstance(value, str)):
                yield value


def fields_of(kernel: Kernel | None) -> list[Hashable]:
    """The fields that the parts of an expression look at; None for a part that names none."""
    found: list[Hashable] = []
    for part in _parts(kernel, into_forests=False):
        if hasattr(part, "on"):
            found.extend(part.on if isinstance(part.on, tuple) and part.on else [part.on])
    return list(dict.fromkeys(found)) or [None]


def similarities_of(kernel: Kernel | None) -> list[Any]:
    return [part.similarity for part in _parts(kernel) if hasattr(part, "similarity")]


def _parts(kernel: Kernel | None, *, into_forests: bool = True) -> list[Any]:
    parts = [] if kernel is None else [kernel]
    for part in parts:
        if into_forests or not isinstance(part, Forest):
            parts.extend(part.parts())
    return parts
