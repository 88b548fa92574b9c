"""The flags that choose a learner and its parameters."""

from __future__ import annotations

import argparse
import importlib
import inspect
from typing import Any

from online_tk import learners
from online_tk.cli.options import kernel as kernel_options
from online_tk.cli.options import values as flags
from online_tk.cli.options.labels import class_weights
from online_tk.engines.machine.budget import POLICIES, UNITS
from online_tk.learners.kernel_learner import DEFAULT_BUDGET
from online_tk.streaming.labels import Labels
from online_tk.utils.errors import InputError

LEARNERS: dict[str, Any] = {
    "classifier": learners.Classifier,
    "table": learners.TableSVM,
    "svm": learners.OnlineSVM,
    "perceptron": learners.KernelPerceptron,
    "pa": learners.PassiveAggressive,
    "cutting-plane": learners.CuttingPlaneSVM,
    "multilabel": learners.MultiLabelSVM,
    "svr": learners.OnlineSVR,
    "novelty": learners.NoveltyDetector,
    "oneclass": learners.OneClassSVM,
    "ranker": learners.Ranker,
}
# Any of these asks for a kernel learner.
_KERNEL_FLAGS = ("kernel", "on", "vectors", "wordnet", "center")
_SVM_FLAGS = (*_KERNEL_FLAGS, "batch", "tolerance")
# River's module and class, with its default parameters.
_DETECTORS = {
    "adwin": ("river.drift", "ADWIN"),
    "ddm": ("river.drift.binary", "DDM"),
    "fhddm": ("river.drift.binary", "FHDDM"),
    "hddm-a": ("river.drift.binary", "HDDMA"),
    "hddm-w": ("river.drift.binary", "HDDMW"),
    "page-hinkley": ("river.drift", "PageHinkley"),
}

# Each flag is named after the argument that it sets.
_PARAMETERS: dict[str, dict[str, Any]] = {
    "C": {"type": flags.number, "help": "the cost of an error; lower it for noisy labels"},
    "steps": {
        "type": flags.count_from_zero,
        "metavar": "N",
        "help": "how many old supports are revisited after each example",
    },
    "bias": {"type": flags.number, "help": "a constant added to the kernel, for an intercept"},
    "epsilon": {"type": flags.number, "help": "for svr, the size of error that costs nothing"},
    "false_alarms": {
        "type": flags.number,
        "metavar": "RATE",
        "help": "for novelty, the share of usual examples that are flagged (default: 0.05)",
    },
    "sample_size": {
        "type": flags.count,
        "metavar": "N",
        "help": "for cutting-plane, how many examples each round draws",
    },
    "max_planes": {
        "type": flags.count,
        "metavar": "N",
        "help": "and the most rounds that it makes",
    },
    "average": {
        "action": argparse.BooleanOptionalAction,
        "help": "whether the perceptron predicts with its averaged weights, as by default",
    },
    "class_weight": {
        "action": "append",
        "metavar": "LABEL=W",
        "help": "the cost of an error on a class, which may be repeated; or balanced",
    },
    "budget": {
        "type": flags.count_or_none,
        "metavar": "N",
        "help": f"the most that the model keeps, or none for no limit (default: {DEFAULT_BUDGET})",
    },
    "budget_unit": {"choices": UNITS, "help": "what the budget counts (default: examples)"},
    "eviction": {
        "choices": POLICIES,
        "metavar": "POLICY",
        "help": f"when the budget is full: {', '.join(POLICIES)} (default: projection)",
    },
    "half_life": {
        "type": flags.number_or_none,
        "metavar": "N",
        "help": "what an example taught counts half after N more (default: never forget)",
    },
    "drift_detector": {
        "choices": list(_DETECTORS),
        "metavar": "NAME",
        "help": f"shed outdated supports when this River detector alarms: {', '.join(_DETECTORS)}",
    },
    "keep_text": {
        "action": argparse.BooleanOptionalAction,
        "help": "whether held examples keep their text, to show it in explanations, as by default",
    },
    "seed": {"type": flags.count_from_zero, "metavar": "N", "help": "for every random choice"},
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("learner").add_argument
    add(
        "--learner",
        choices=list(LEARNERS),
        metavar="NAME",
        help=f"{', '.join(LEARNERS)} (default: classifier; svm with a flag that only it has)",
    )
    for name, settings in _PARAMETERS.items():
        spellings = ["-C", "--C"] if name == "C" else [flags.spelled(name)]
        # An absent flag leaves no attribute, since None is a value: no budget, no half-life.
        add(*spellings, dest=name, default=argparse.SUPPRESS, **settings)


def build(args: argparse.Namespace, labels: Labels) -> Any:
    arguments = _arguments(args, labels)
    name, kind = _chosen(args, arguments)
    parameters = inspect.signature(kind).parameters
    given = list(arguments)
    if "kernel" in parameters:
        arguments["kernel"] = kernel_options.build(args)
    elif "encoder" in parameters:
        given += _given(args, _KERNEL_FLAGS)
    else:
        given += _given(args, (*_KERNEL_FLAGS, "encoder"))
    for key in given:
        if key not in parameters:
            raise InputError(f"{flags.spelled(key)} does not apply to the learner {name}")
    if arguments.get("budget_unit", "examples") != "examples" and "budget" not in arguments:
        raise InputError("--budget-unit needs --budget")
    if "encoder" in parameters:
        arguments["encoder"] = kernel_options.encoder(args)
    return kind(**arguments)


def _chosen(args: argparse.Namespace, arguments: dict[str, Any]) -> tuple[str, Any]:
    """The learner's name and class. A table is chosen unless some flag is for a kernel learner."""

    def suits(kind: Any) -> bool:
        parameters = inspect.signature(kind).parameters
        return arguments.keys() <= parameters.keys() and not _given(args, _SVM_FLAGS)

    name = args.learner
    if name is None and flags.given(args, "group") is not None:
        name = "ranker"
    elif name is None:
        name = "classifier" if suits(learners.Classifier) else "svm"
    elif name == "multilabel" and suits(learners.MultiLabelTableSVM):
        return name, learners.MultiLabelTableSVM
    return name, LEARNERS[name]


def _given(args: argparse.Namespace, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if flags.given(args, name) not in (None, False)]


def contradiction(args: argparse.Namespace, model: Any, labels: Labels) -> tuple[str, Any] | None:
    """The flag, if there is one, that asks for another learner than this, and what this has."""
    if flags.given(args, "learner") not in (None, name_of(model)):
        return "--learner", name_of(model)
    for key, value in _arguments(args, labels).items():
        if not hasattr(model, key):
            return flags.spelled(key), f"no such parameter, being a {type(model).__name__}"
        has = getattr(model, key)
        if key == "drift_detector":
            has, value = has and type(has).__name__, type(value).__name__
        if has != value:
            return flags.spelled(key), has
    return None


def name_of(model: Any) -> str:
    kind = learners.MultiLabelSVM if isinstance(model, learners.MultiLabelTableSVM) else type(model)
    return next((name for name in LEARNERS if LEARNERS[name] is kind), kind.__name__)


def _arguments(args: argparse.Namespace, labels: Labels) -> dict[str, Any]:
    arguments = {name: getattr(args, name) for name in _PARAMETERS if hasattr(args, name)}
    if "class_weight" in arguments:
        arguments["class_weight"] = class_weights(arguments["class_weight"], labels)
    if "drift_detector" in arguments:
        module, name = _DETECTORS[arguments["drift_detector"]]
        arguments["drift_detector"] = getattr(importlib.import_module(module), name)()
    return arguments
