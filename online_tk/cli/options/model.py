"""The flags that describe a model, and the recipe that all of a command's flags make."""

from __future__ import annotations

import argparse
import functools

from online_tk.cli.options import flags
from online_tk.cli.options.flags import Flags, count_from_zero, count_or_none, number_or_none
from online_tk.engines.machine.supports import POLICIES, UNITS
from online_tk.features.encoder import WEIGHTS
from online_tk.kernels.expression import KERNELS, kernel_text
from online_tk.learners.kernel_learner import DEFAULT_BUDGET, default_kernel
from online_tk.recipes.building import DETECTORS, LEARNERS
from online_tk.recipes.preparing import VIEWS
from online_tk.recipes.recipe import Recipe

# The flags that set a learner's argument of the same name.
_ARGUMENTS = (
    *("C", "steps", "bias", "epsilon", "false_alarms", "sample_size", "max_planes", "average"),
    *("class_weight", "budget", "budget_unit", "eviction", "half_life", "drift_detector"),
    *("keep_text", "seed", "pair", "spans"),
)


def recipe_of(args: argparse.Namespace) -> Recipe:
    values = vars(args)
    return Recipe.of(values | {"arguments": {n: values[n] for n in _ARGUMENTS if n in values}})


def add_options(parser: argparse.ArgumentParser) -> None:
    """The flags of a command that learns."""
    group = Flags(parser, "learner")
    help = f"{', '.join(LEARNERS)} (default: classifier; svm with a flag that only it has)"
    group("--learner NAME", help, choices=list(LEARNERS))
    group("--labels A,B", "the allowed classes, which the model remembers; 'any' lifts the limit")
    # An absent flag leaves no attribute, since None is a value: no budget, no half-life.
    add = functools.partial(group, default=argparse.SUPPRESS)
    add("--pair A,B", "the two columns of texts whose relation is learned")
    add("--spans FIELD", "the column with one or two [start, end] in the text")
    add("-C/--C X", "the cost of an error; lower it for noisy labels")
    add("--steps N", "how many old supports are revisited after each example", type=count_from_zero)
    add("--bias X", "a constant added to the kernel, for an intercept")
    add("--epsilon X", "for svr, the size of error that costs nothing")
    add("--false-alarms SHARE", "for novelty, the share of usual examples flagged (default: 0.05)")
    add("--sample-size N", "for cutting-plane, how many examples each round draws")
    add("--max-planes N", "and the most rounds that it makes")
    add("--[no-]average", "whether the perceptron predicts with averaged weights (default: yes)")
    add("--class-weight LABEL=W...", "the cost of an error on a class, or balanced, or none")
    help = f"the most that the model keeps, or none for no limit (default: {DEFAULT_BUDGET})"
    add("--budget N", help, type=count_or_none)
    add("--budget-unit UNIT", f"{', '.join(UNITS)} (default: examples)", choices=UNITS)
    help = f"when the budget is full: {', '.join(POLICIES)} (default: projection)"
    add("--eviction POLICY", help, choices=POLICIES)
    add("--half-life N", "what an example taught counts half after N more", type=number_or_none)
    add(
        "--drift-detector NAME",
        "how to notice that labels have changed their meaning: auto, none, or River's "
        f"{', '.join(DETECTORS)} (default: auto for classifier, table and multilabel; else none)",
        choices=["auto", "none", *DETECTORS],
    )
    add(
        "--[no-]keep-text",
        "whether the model keeps its examples' texts, to show them in explanations, as by default; "
        "hashes of words and parse trees stay in any case",
    )
    add("--seed N", "for every random choice", type=count_from_zero)
    add_kernel_options(parser)
    add_preparing_options(parser)


def add_loading_options(parser: argparse.ArgumentParser) -> None:
    """The flags of a command that only uses a saved model."""
    add = Flags(parser, "model")
    add("--model FILE", "the saved model", required=True)
    add("--parser MODEL", "a spaCy model for raw text, if the model has none or its own has moved")
    add_moved_options(add)


def add_moved_options(add: Flags) -> None:
    add("--vectors SOURCE", "the model's word vectors, if they have moved")
    add("--encoder MODEL", "the model's sentence encoder, if it has moved")


def add_kernel_options(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    add = Flags(parser, "kernel")
    add(
        "--kernel EXPRESSION",
        f"such as sst or '0.5*sptk(on=lct) + sst(lam=0.2, on=grct)', from {', '.join(KERNELS)} "
        f"(default: {default or kernel_text(default_kernel())})",
    )
    add("--on FIELD", "the field or view for each kernel that names none")
    either = add.one_of()
    either("--vectors SOURCE", "for sptk, sstk and lexical: a GloVe or word2vec file, or spaCy's")
    help = "compare words in WordNet instead: superconcepts, or for gram also wup or path"
    either("--wordnet MEASURE", help, choices=["wup", "path", "superconcepts"])
    add("--center FILE", "subtract the mean vector of the words of these examples, or of 'all'")
    add("--encoder MODEL", "also use meaning, by an encoder such as Xenova/all-MiniLM-L6-v2")
    add("--encoder-weights FILE", f"its file of weights (default: {WEIGHTS})")


def add_preparing_options(parser: argparse.ArgumentParser) -> None:
    add = functools.partial(Flags(parser, "preparing"), default=None)
    add("--parser MODEL", "spaCy's model (default: $ONLINE_TK_SPACY_MODEL, or en_core_web_sm)")
    add(
        "--view NAME",
        f"the tree to make of raw text or CoNLL: {', '.join(VIEWS)}, or several with commas "
        "(default: those that the kernel names, or grct)",
        type=_views,
    )
    add("--word lemma|form", "a view's words (default: lemma)", choices=["lemma", "form"])
    add("--tags penn|universal", "a view's tags (default: penn)", choices=["penn", "universal"])
    add("--no-punctuation", "leave punctuation out of a view")
    add("--clean", "remove traces and function tags from constituency trees")
    add("--lowercase", "put the leaves of trees in lower case")
    add("--max-depth N", "drop the nodes more than N steps below the root", type=count_from_zero)
    add("--max-nodes N", "keep N nodes of each tree, level by level from the root")
    add("--blank-inner", "label every inner node X, if the labels give the class away")


def _views(text: str) -> list[str]:
    names = list(dict.fromkeys(flags.names(text.lower())))
    if unknown := [name for name in names if name not in VIEWS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(VIEWS)}")
    return names
