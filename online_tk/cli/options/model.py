"""The flags that describe a model, and the recipe that all of a command's flags make."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

from online_tk.cli.options import values as flags
from online_tk.engines.machine.budget import POLICIES, UNITS
from online_tk.features.encoder import WEIGHTS
from online_tk.kernels.expression import KERNELS, kernel_text
from online_tk.learners.kernel_learner import DEFAULT_BUDGET, default_kernel
from online_tk.recipes.building import DETECTORS, LEARNERS
from online_tk.recipes.preparing import VIEWS
from online_tk.recipes.recipe import Recipe, flag

# Each flag is named after the argument that it sets.
_ARGUMENTS: dict[str, dict[str, Any]] = {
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
        "help": "the cost of an error on a class, which may be repeated; or balanced, or none",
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
        "choices": ["auto", "none", *DETECTORS],
        "metavar": "NAME",
        "help": "how to notice that labels have changed their meaning: auto, none, or River's "
        f"{', '.join(DETECTORS)} (default: auto for classifier, table and multilabel; else none)",
    },
    "keep_text": {
        "action": argparse.BooleanOptionalAction,
        "help": "whether the model keeps its examples' texts, to show them in explanations, as by "
        "default; hashes of words and parse trees stay in any case",
    },
    "seed": {"type": flags.count_from_zero, "metavar": "N", "help": "for every random choice"},
}


def recipe_of(args: argparse.Namespace) -> Recipe:
    values = vars(args)
    return Recipe.of(values | {"arguments": {n: values[n] for n in _ARGUMENTS if n in values}})


def add_options(parser: argparse.ArgumentParser) -> None:
    """The flags of a command that learns."""
    add_kernel_options(parser)
    _add_learner_options(parser)
    add_preparing_options(parser)
    parser.add_argument_group("classes").add_argument(
        "--labels",
        type=flags.names,
        metavar="A,B",
        help="the allowed classes, which the model remembers; any other label is a bad record. "
        "'any' lifts the limit",
    )


def add_loading_options(parser: argparse.ArgumentParser) -> None:
    """The flags of a command that only uses a saved model."""
    add = parser.add_argument_group("model").add_argument
    add("--model", required=True, metavar="FILE", help="the saved model")
    add(
        "--parser",
        metavar="MODEL",
        help="a spaCy model for raw text, if the model has none or its own has moved",
    )
    add_moved_options(add)


def add_moved_options(add: Callable[..., object]) -> None:
    """The flags of a command that loads a model."""
    add("--vectors", metavar="SOURCE", help="the model's word vectors, if they have moved")
    add("--encoder", metavar="MODEL", help="the model's sentence encoder, if it has moved")


def _add_learner_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("learner").add_argument
    add(
        "--learner",
        choices=list(LEARNERS),
        metavar="NAME",
        help=f"{', '.join(LEARNERS)} (default: classifier; svm with a flag that only it has)",
    )
    for name, settings in _ARGUMENTS.items():
        spellings = ["-C", "--C"] if name == "C" else [flag(name)]
        # An absent flag leaves no attribute, since None is a value: no budget, no half-life.
        add(*spellings, dest=name, default=argparse.SUPPRESS, **settings)


def add_kernel_options(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    group = parser.add_argument_group("kernel")
    group.add_argument(
        "--kernel",
        metavar="EXPRESSION",
        help=f"such as sst or '0.5*sptk(on=lct) + sst(lam=0.2, on=grct)', from {', '.join(KERNELS)}"
        f" (default: {default or kernel_text(default_kernel())})",
    )
    group.add_argument(
        "--on", metavar="FIELD", help="the field or view for each kernel that names none"
    )
    similarity = group.add_mutually_exclusive_group()
    similarity.add_argument(
        "--vectors",
        metavar="SOURCE",
        help="word vectors for sptk, sstk and lexical: a GloVe or word2vec text file, "
        "or a spaCy model's name or folder",
    )
    similarity.add_argument(
        "--wordnet",
        choices=["wup", "path", "superconcepts"],
        help="compare words in WordNet instead; a model can learn only with superconcepts",
    )
    group.add_argument(
        "--center",
        metavar="FILE",
        help="subtract the mean vector of the words in this file of examples; "
        "'all' for that of the whole table",
    )
    group.add_argument(
        "--encoder",
        metavar="MODEL",
        help="also use the meaning of texts, by a sentence encoder's folder or Hugging Face name, "
        "such as Xenova/all-MiniLM-L6-v2",
    )
    group.add_argument(
        "--encoder-weights", metavar="FILE", help=f"its file of weights (default: {WEIGHTS})"
    )


def add_preparing_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("preparing").add_argument
    add(
        "--parser",
        metavar="MODEL",
        help="the spaCy model for raw text, by name or folder "
        "(default: $ONLINE_TK_SPACY_MODEL, or en_core_web_sm)",
    )
    add(
        "--view",
        type=_views,
        metavar="NAME",
        help=f"the tree to make of raw text or CoNLL: {', '.join(VIEWS)}, or several with commas "
        "(default: those that the kernel names, or grct)",
    )
    add("--word", choices=["lemma", "form"], help="a view's words (default: lemma)")
    add("--tags", choices=["penn", "universal"], help="a view's tag set (default: penn)")
    switch: dict[str, Any] = {"action": "store_true", "default": None}
    add("--no-punctuation", **switch, help="leave punctuation out of a view")
    add("--clean", **switch, help="remove traces and function tags from constituency trees")
    add("--lowercase", **switch, help="put the leaves of trees in lower case")
    add(
        "--max-depth",
        type=flags.count_from_zero,
        metavar="N",
        help="drop the nodes more than N steps below the root",
    )
    add(
        "--max-nodes",
        type=flags.count,
        metavar="N",
        help="keep N nodes of each tree, level by level from the root",
    )
    add(
        "--blank-inner",
        **switch,
        help="label every inner node X, if the labels give the class away",
    )


def _views(text: str) -> list[str]:
    names = list(dict.fromkeys(flags.names(text.lower())))
    if unknown := [name for name in names if name not in VIEWS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(VIEWS)}")
    return names
