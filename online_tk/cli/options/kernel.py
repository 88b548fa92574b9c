"""The flags that choose a kernel."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Hashable
from typing import Any

from online_tk.cli.options import values as flags
from online_tk.features.encoder import WEIGHTS, SentenceEncoder
from online_tk.io.reading import read
from online_tk.kernels import Superconcepts, WordNet, WordVectors
from online_tk.kernels.base import Kernel, subkernels_of
from online_tk.kernels.expression import kernel_text, parse_kernel
from online_tk.kernels.forest import Forest
from online_tk.kernels.names import KERNELS
from online_tk.kernels.similarity.vectors import fingerprint_of
from online_tk.learners.kernel_learner import default_kernel
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError


def add_options(parser: argparse.ArgumentParser, default: str | None = None) -> None:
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
        help="a sentence encoder in ONNX form, by folder or Hugging Face name, such as "
        "Xenova/all-MiniLM-L6-v2; a kernel finds its vectors with on=vector",
    )
    group.add_argument(
        "--encoder-weights", metavar="FILE", help=f"its file of weights (default: {WEIGHTS})"
    )


def add_moved_options(add: Callable[..., object]) -> None:
    """The flags of a command that loads a model."""
    add("--vectors", metavar="SOURCE", help="the model's word vectors, if they have moved")
    add("--encoder", metavar="MODEL", help="the model's sentence encoder, if it has moved")


def encoder(args: argparse.Namespace) -> SentenceEncoder | None:
    name = flags.given(args, "encoder")
    weights = flags.given(args, "encoder_weights")
    if name is None and weights is not None:
        raise InputError("--encoder-weights needs --encoder")
    return None if name is None else SentenceEncoder(name, weights=weights or WEIGHTS)


def build(args: argparse.Namespace) -> Kernel:
    similarity = _similarity(args)
    text = kernel_text(default_kernel()) if args.kernel is None else args.kernel
    kernel = parse_kernel(text, similarity=similarity, on=args.on)
    if similarity is not None and not _similarities(kernel):
        flag = "--vectors" if args.wordnet is None else "--wordnet"
        raise InputError(f"{flag} has no effect on {kernel_text(kernel)}: try --kernel sptk")
    if args.encoder is not None and "vector" not in fields(kernel):
        raise InputError(
            f"--encoder has no effect on {kernel_text(kernel)}: add a term such as poly(on=vector)"
        )
    return kernel


def _similarity(args: argparse.Namespace) -> Any:
    if args.vectors is None:
        if args.center is not None:
            raise InputError("--center needs --vectors")
        return None if args.wordnet is None else WordNet(args.wordnet)
    if args.center in (None, "all"):
        return WordVectors(args.vectors, center=args.center == "all")
    examples = read(
        args.center, encoding=flags.given(args, "encoding"), view="lct", on_error=lambda *_: None
    )
    return WordVectors(
        args.vectors,
        center=(
            value
            for x, _ in examples
            for name, value in x.items()
            if isinstance(value, Tree) or (name == "text" and isinstance(value, str))
        ),
    )


def parts_to_load(args: argparse.Namespace) -> dict[str, Any]:
    """What to hand to `load`, for a model whose word vectors or encoder have moved."""
    vectors = flags.given(args, "vectors")
    parts: dict[str, Any] = {} if vectors is None else {"similarity": WordVectors(vectors)}
    if flags.given(args, "encoder") is not None:
        parts["encoder"] = args.encoder
    return parts


def contradiction(
    args: argparse.Namespace, kernel: Kernel | None, parts: dict[str, Any]
) -> str | None:
    """The flag, if there is one, that asks for something else than a saved model's kernel."""
    if kernel is None:
        names = ("kernel", "on", "vectors", "wordnet", "center")
        return next((flags.spelled(n) for n in names if flags.given(args, n) is not None), None)
    used = _similarities(kernel)
    text, on, wordnet, center = (
        flags.given(args, name) for name in ("kernel", "on", "wordnet", "center")
    )
    if text is not None:
        asked = parse_kernel(text, similarity=used[0] if used else None, on=on)
        if kernel_text(asked) != kernel_text(kernel):
            # A second run need not repeat --on.
            own = fields(kernel)[0] if on is None else on
            asked = parse_kernel(text, similarity=used[0] if used else None, on=own)
            if kernel_text(asked) != kernel_text(kernel):
                return "--kernel"
    elif on is not None and on not in fields(kernel):
        return "--on"
    tables = [similarity for similarity in used if isinstance(similarity, WordVectors)]
    if "similarity" in parts and fingerprint_of(parts["similarity"]) not in [
        fingerprint_of(vectors) for vectors in tables
    ]:
        return "--vectors"
    if center is not None and not any(
        vectors.center and (vectors.center is True) == (center == "all") for vectors in tables
    ):
        return "--center"
    measures = [
        "superconcepts" if isinstance(s, Superconcepts) else getattr(s, "measure", None)
        for s in used
    ]
    if wordnet is not None and wordnet not in measures:
        return "--wordnet"
    return None


def fields(kernel: Kernel) -> list[Hashable]:
    """The fields that the parts of an expression look at; None for a part that names none."""
    found: list[Hashable] = []
    for part in _parts(kernel, into_forests=False):
        if hasattr(part, "on"):
            found.extend(part.on if isinstance(part.on, tuple) and part.on else [part.on])
    return list(dict.fromkeys(found)) or [None]


def _similarities(kernel: Kernel) -> list[Any]:
    return [part.similarity for part in _parts(kernel) if hasattr(part, "similarity")]


def _parts(kernel: Kernel, *, into_forests: bool = True) -> list[Any]:
    parts = [kernel]
    for part in parts:
        if into_forests or not isinstance(part, Forest):
            parts.extend(subkernels_of(part))
    return parts
