"""A model as the commands use it: built from flags or resumed, and saved with how it reads."""

from __future__ import annotations

import argparse
import errno
import functools
import os
import tempfile
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from online_tk.cli.options import documents, inputs, preparing
from online_tk.cli.options import kernel as kernel_options
from online_tk.cli.options import learner as learner_options
from online_tk.cli.options import values as flags
from online_tk.io.folders import File, files_of
from online_tk.io.formats.base import Options
from online_tk.io.models import file as model_file
from online_tk.kernels.cosine import HashedCosine
from online_tk.kernels.expression import kernel_text
from online_tk.learners.base import (
    Learner,
    examples_seen,
)
from online_tk.learners.kernel_learner import kernel_of
from online_tk.learners.preparation import steps_of
from online_tk.learners.recommended import kernel_member, reads_content
from online_tk.streaming import labels
from online_tk.streaming.batches import Batch
from online_tk.streaming.checkpoint import Checkpoint
from online_tk.streaming.doubt import Doubt, restore
from online_tk.streaming.examples import Example, labelled
from online_tk.streaming.observers import Observer
from online_tk.streaming.recovery import recover
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.tasks import Classification, MultiLabel, Task, task_of
from online_tk.trees import DocumentParser, SpacyParser, View
from online_tk.utils.errors import InputError, brief

# These flags say what the labels mean, so they hold for the model's whole life.
_FIXED = labels.FLAGS
# These name columns, which later files need not have.
_USUAL = ("label_from", "text_from")


def add_options(parser: argparse.ArgumentParser) -> None:
    """The flags of a command that learns."""
    kernel_options.add_options(parser)
    learner_options.add_options(parser)
    preparing.add_options(parser)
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
    kernel_options.add_moved_options(add)


def build(args: argparse.Namespace, *, resume: str | None = None) -> Setup:
    """The model that the flags describe, or the one saved at `resume` if no flag contradicts it."""
    if resume is None:
        return Setup(args, learner_options.build(args, inputs.labels_of(args)), {})
    parts = kernel_options.parts_to_load(args)
    model, extra = model_file.load_with(resume, parts)
    if not isinstance(model, Learner):
        raise InputError(f"{resume} holds a {type(model).__name__}, which is not a learner")
    setup = Setup(args, model, dict(extra) if isinstance(extra, dict) else {}, resume)
    setup._check_flags(parts)
    return setup


def build_at(args: argparse.Namespace, checkpoint: Checkpoint) -> Setup:
    """The checkpoint's model if it exists, or else a new one, with its flags to be saved there."""
    setup = build(args, resume=checkpoint.path if checkpoint.existed else None)
    checkpoint.extra = setup.extra
    recover(checkpoint, setup.model)
    return setup


class Setup(Observer):
    """A learner, its task, and the reading of input for it.

    `extra` holds plain values that are saved in the model's file. Its key `"flags"` is taken.
    """

    def __init__(
        self, args: argparse.Namespace, model: Any, extra: dict[str, Any], path: str | None = None
    ) -> None:
        self.model = model
        self.extra = extra
        self._args = args
        self._kernel = None if reads_content(model) else kernel_of(model)
        self._path = path
        self._saved_flags: dict[str, Any] = dict(extra.get("flags", {}))
        chosen = {name: flags.given(args, name) for name in (*_FIXED, *_USUAL, "group", "labels")}
        given = {name: value for name, value in chosen.items() if value is not None}
        self.flags = chosen | self._saved_flags | given
        extra["flags"] = self.flags
        if self.flags["labels"] == ["any"]:
            self.flags["labels"] = None
        self.labels = labels.Labels(
            **{name: self.flags[name] for name in _FIXED}, allowed=self.flags["labels"]
        )
        if "labels" in given:
            self._check_allowed()
        # What a new model needs to prepare its input is known only once it has met some.
        self._is_new = not examples_seen(model) and (path is None or not self._viewing())
        self._saved_steps = steps_of(model.prepare)
        if self._is_new and model.prepare is None:
            self._prepare_with(preparing.steps_for(args, self._kernel, None))
        elif flags.given(args, "parser") is not None:
            view = preparing.view_for(args, self._kernel)
            self._prepare_with(preparing.with_parser(self._saved_steps, args.parser, view))
        self._documents = documents.parser_for(args, documents.parser_among(self._saved_steps))
        self._remember(self._documents)

    @property
    def task(self) -> Task:
        return task_of(self.model, self.labels)

    @property
    def splits_files(self) -> bool:
        """Whether a source file gives an example for each function."""
        return self._documents is not None and self._documents.functions

    def fields(self) -> list[Hashable]:
        """The fields that the model's kernel names, with None for a part that names none."""
        return [None] if self._kernel is None else kernel_options.fields(self._kernel)

    def _check_allowed(self) -> None:
        if not isinstance(self.task, Classification | MultiLabel):
            raise InputError("--labels is for a model that has classes")
        if others := [label for label in self.model.classes if not self.labels.allows(label)]:
            raise InputError(
                f"--labels leaves out the model's class {brief(others[0])}: "
                "add it, or remove it with online-tk relabel"
            )

    def _check_flags(self, parts: dict[str, Any]) -> None:
        args = self._args
        model = self.model
        for name in _FIXED:
            value = flags.given(args, name)
            saved = self._saved_flags.get(name)
            # A model that was saved from Python has no flags to hold it to.
            if value is not None and name in self._saved_flags and not _same(value, saved):
                self._refuse(flags.spelled(name), " ".join(saved) if type(saved) is list else saved)
        if found := learner_options.contradiction(args, model, self.labels):
            self._refuse(*found)
        if flag := kernel_options.contradiction(args, self._kernel, parts):
            self._refuse(flag, f"the kernel {kernel_name(model)}")
        if not self._is_new and (flag := preparing.contradiction(args, steps_of(model.prepare))):
            self._refuse(flag, "another preparation")
        # A model may answer through any parser, but should go on learning through its own.
        if hasattr(args, "learner") and (own := preparing.other_parser(args, self._saved_steps)):
            self._refuse("--parser", own)

    def _refuse(self, flag: str, has: Any) -> NoReturn:
        raise InputError(
            f"{flag} contradicts the model in {self._path}, which has "
            f"{'none' if has is None else has}: leave the flag out, or start a new model"
        )

    def _prepare_with(self, steps: list[Any]) -> None:
        self.model.prepare = steps[0] if len(steps) == 1 else steps or None

    def _remember(self, parser: DocumentParser | None) -> None:
        """Make this how a new model turns documents into trees."""
        if parser is not None and self._is_new:
            steps = steps_of(self.model.prepare)
            self._prepare_with([parser, *(s for s in steps if not isinstance(s, DocumentParser))])
            self._documents = parser

    def _viewing(self) -> list[Any]:
        """The first step, if it makes trees. It leaves alone an example that has its trees."""
        return [s for s in steps_of(self.model.prepare)[:1] if isinstance(s, (SpacyParser, View))]

    def on_example(self, x: Mapping[str, Any]) -> None:
        """Show an example before the model sees it. The first one settles its preparation."""
        if self._is_new:
            steps = steps_of(self.model.prepare)
            parse = self._kernel is None and bool(os.environ.get("ONLINE_TK_SPACY_MODEL"))
            found = preparing.steps_for(self._args, self._kernel, x, parse=parse)
            if found and isinstance(found[0], (SpacyParser, View)):
                self._prepare_with(found[:1] + steps[len(self._viewing()) :])
            if found and isinstance(found[0], SpacyParser):
                preparing.check_parser(found[0])
            self._is_new = False

    def options(self, start: bytes | None = None, *, labelled: bool = True) -> Options:
        """The reader's options. Given a file's `start`, columns that it lacks are not asked for."""
        chosen: dict[str, Any] = self.task.reading() if labelled else {"label": None}
        for name in _USUAL:
            column = self.flags.get(name)
            if column is not None and (
                flags.given(self._args, name) is not None
                or (labelled and column.startswith("@"))
                or column == "@root"  # The model has never seen a root's label.
                or start is None
                or column.encode("ascii", "ignore").lower() in _ascii(start).lower()
            ):
                chosen[name] = column
        if not self._is_new and not self._viewing():
            chosen["view"] = preparing.view_for(self._args, self._kernel)
        return inputs.options_of(self._args, documents=self._documents, **chosen)

    def files(self, paths: Sequence[str | File], *, labelled: bool = True) -> list[File]:
        """The files that these paths, folders and patterns stand for."""
        files = files_of(paths, self._args.format, self.options(b"", labelled=labelled))
        self._remember(documents.common_parser(files))
        return files

    def batches(self, paths: Sequence[str | File], *, labelled: bool = True) -> Iterator[Batch]:
        """The records of these files, with raw text parsed a batch at a time."""
        options = functools.partial(self.options, labelled=labelled)
        files = self.files(paths, labelled=labelled)
        for batch in inputs.batches(files, self._args, options, None if labelled else self._knows):
            if xs := batch.examples():
                self.on_example(xs[0])
            yield preparing.applied(self._viewing(), batch)

    def examples(self, paths: Sequence[str | File], rejects: Rejects) -> Iterator[Example]:
        """The labelled examples of these files, or a ranker's groups."""
        return labelled(self.task, self.batches(paths), rejects, self.flags.get("group"))

    def _knows(self, word: str) -> bool:
        """Whether a line's first word could be one of this model's labels."""
        classes = getattr(self.model, "classes", ())
        if not classes or not all(isinstance(label, str) for label in classes):
            return True
        return any(self.labels(part) in classes for part in (word, *word.split(",")))

    def resumed(self, doubt: Doubt | None) -> Doubt | None:
        """The doubt, with all that was saved about the model's earlier answers."""
        return doubt and restore(self.task.check_doubt(doubt), self.extra.get("doubt"))

    def try_save(self, path: str) -> None:
        """Fail now if saving would fail later. The file is not touched."""
        pieces = model_file.encode(self.model, self.extra)
        if os.path.isdir(path):
            raise IsADirectoryError(errno.EISDIR, "this is a folder; name a file", path)
        try:
            with tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))) as file:
                file.writelines(pieces)
        except OSError as error:
            raise OSError(error.errno, f"cannot be saved: {error.strerror}", path) from None

    def save(self, path: str) -> None:
        model_file.save_with(self.model, path, self.extra)


def kernel_name(model: Any) -> str:
    """The expression for a model's kernel, or for that of its member with supports."""
    if reads_content(model) and kernel_member(model) is None:
        return "blend" if hasattr(model, "members") else kernel_text(HashedCosine())
    return kernel_text(kernel_of(model))


def _same(value: Any, saved: Any) -> bool:
    if isinstance(value, list) and isinstance(saved, list):
        return set(value) == set(saved)
    return bool(value == saved)


def _ascii(data: bytes) -> bytes:
    """The ASCII characters of a text, whatever its encoding."""
    return data.translate(None, bytes([0, *range(128, 256)]))
