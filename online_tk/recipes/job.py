"""`Job`: a recipe's model, new or resumed, and the reading of input for it."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import os
import tempfile
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from online_tk.features.reader import steps_of
from online_tk.io.folders import File, files_of
from online_tk.io.formats.base import NAMING, Options
from online_tk.io.formats.fields import listed
from online_tk.io.formats.label_lists import Spellings
from online_tk.io.models import file as model_file
from online_tk.kernels import WordVectors
from online_tk.kernels.base import Kernel
from online_tk.kernels.expression import kernel_text
from online_tk.learners.base import Learner
from online_tk.recipes import building, preparing, resuming
from online_tk.recipes.recipe import USUAL, VIEW, Recipe
from online_tk.streaming.answers import Observer
from online_tk.streaming.batches import Batch, read_batches
from online_tk.streaming.checkpoint import Checkpoint, check_resumable, load_with
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.examples import Example, candidates, labelled
from online_tk.streaming.live import LiveModel
from online_tk.streaming.ranking import in_service
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.tasks import Classification, MultiLabel, Ranking, Task, task_of
from online_tk.trees import DocumentParser, SpacyParser, View
from online_tk.trees.sources.documents import changed
from online_tk.utils.errors import InputError, brief


class Job(Observer):
    """A learner with its `recipe`: what is asked for now, over what was asked for before.

    `extra` holds plain values that are saved in the model's file, with the recipe among them.
    """

    @classmethod
    def new(cls, asked: Recipe) -> Job:
        return cls(asked, building.new_learner(asked), {})

    @classmethod
    def load(cls, asked: Recipe, path: str) -> Job:
        """A saved model, to be read and not written."""
        return cls(asked, *_loaded(asked, path, learns=False))

    @classmethod
    def at(cls, asked: Recipe, checkpoint: Checkpoint) -> Job:
        """The checkpoint's model, with the arguments that are asked for, or else a new one."""
        if checkpoint.existed:
            check_resumable(checkpoint.path)
            model, checkpoint.extra = _loaded(asked, checkpoint.path, learns=True)
        else:
            model = building.new_learner(asked)
        job = cls(asked, model, checkpoint.extra)
        if checkpoint.existed:
            now = dataclasses.replace(job.recipe, arguments=asked.arguments)
            resuming.change_arguments(model, building.learner_arguments(now))
        return job

    def __init__(self, asked: Recipe, model: Any, extra: dict[str, Any]) -> None:
        self.model = model
        self.extra = extra
        self._asked = asked
        self._kernel = _kernel_of(model)
        self._follow(asked.over(extra.get("recipe", {})))
        own = model.arguments()
        self._layout = {name: own[name] for name in ("pair", "spans", "fields") if own.get(name)}
        if self._kernel is None:
            self._check_columns()
        if asked.labels is not None:
            self._check_allowed()
        # What a new model needs to prepare its input is known only once it has met some.
        self._is_new = not model.summary().seen and not self._viewing()
        steps = preparing.with_cleaning(steps_of(model.prepare), asked)
        if asked.parser is not None:
            steps = preparing.with_parser(steps, asked.parser, self._view())
        self._prepare_with(steps)
        self._documents = asked.documents(preparing.step_of(steps, DocumentParser))
        self._remember(self._documents)

    def _follow(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.labels = recipe.labelling()
        self.extra["recipe"] = recipe.saved()

    def amend(self, **changes: Any) -> None:
        """Go on with these changes to the recipe's fields about labels, and save them with it."""
        self._follow(dataclasses.replace(self.recipe, **changes))

    def allow(self, labels: Sequence[str] | None) -> None:
        self.amend(labels=tuple(labels) if labels else None)

    def _check_allowed(self) -> None:
        if not isinstance(self.task, Classification | MultiLabel):
            raise InputError("--labels is for a model that has classes")
        if others := [label for label in self.model.classes if not self.labels.allows(label)]:
            raise InputError(
                f"--labels leaves out the model's class {brief(others[0])}: "
                "add it, or remove it with online-tk relabel"
            )

    def _check_columns(self) -> None:
        """Refuse to be given a column that the model would not read.

        One that names none reads all that it is given, unless there is a `text` or a `tree`.
        """
        if self._layout and (unused := self._asked.first_given(VIEW)):
            raise InputError(f"{unused} does not apply to fields, a pair or spans")
        named = dataclasses.replace(self.recipe, arguments=self._layout).fields() or ()
        has = self._layout.get("fields", ())
        if unread := [n for n in named if n not in has and (self._layout or n in USUAL)]:
            reads = listed([*self._layout.get("pair", ()), *has] or ["text"])
            name = next((name for name in named if name in unread and name not in USUAL), named[-1])
            raise InputError(f"the model cannot read the column {brief(name)} beside {reads}")

    def _columns(self) -> dict[str, Any]:
        """The reader's options for the columns that the model names."""
        texts, fields = self.recipe.text_from or (), self._layout.get("fields", ())
        texts = (*self._layout.get("pair", ()), *texts)
        fields = [name for name in fields if name not in (texts or USUAL)]
        return {"text_from": texts or None, "fields": fields, "spans": self._layout.get("spans")}

    @property
    def task(self) -> Task:
        return task_of(self.model, self.labels)

    @property
    def splits_files(self) -> bool:
        """Whether a source file gives an example for each function."""
        return self._documents is not None and self._documents.functions

    def fields(self) -> list[Hashable]:
        """The fields that the model's kernel names, with None for a part that names none."""
        return building.fields_of(self._kernel)

    def resumed(self, doubt: Doubt | None) -> Doubt | None:
        """The doubt, with all that was saved about the model's earlier answers."""
        return doubt and self.task.check_doubt(doubt).restore(self.extra.get("doubt"))

    # The model's preparation.

    def _prepare_with(self, steps: list[Any]) -> None:
        if steps != steps_of(self.model.prepare):
            self.model.prepare = steps[0] if len(steps) == 1 else steps

    def _remember(self, parser: DocumentParser | None) -> None:
        """Make this how a new model turns documents into trees."""
        if parser is not None and self._is_new:
            steps = steps_of(self.model.prepare)
            self._prepare_with([parser, *(s for s in steps if not isinstance(s, DocumentParser))])
            self._documents = parser

    def _view(self) -> View:
        return preparing.view_for(self.recipe, self._kernel)

    def _viewing(self) -> list[Any]:
        """The first step, if it makes trees. It leaves alone an example that has its trees."""
        return [s for s in steps_of(self.model.prepare)[:1] if isinstance(s, (SpacyParser, View))]

    def on_example(self, x: Mapping[str, Any]) -> None:
        """Show an example before the model sees it. The first one settles its preparation."""
        if self._is_new:
            parse = self._kernel is None and bool(os.environ.get("ONLINE_TK_SPACY_MODEL"))
            x = {"text": ""} if self._layout else x  # Its texts are parsed, whatever their names.
            if found := preparing.viewing_for(self.recipe, self._kernel, x, parse=parse):
                self._prepare_with(found + steps_of(self.model.prepare)[len(self._viewing()) :])
                if isinstance(found[0], SpacyParser):
                    preparing.check_parser(found[0])
            if self._kernel is not None and (named := self.recipe.fields()):
                with contextlib.suppress(InputError):  # The example is refused in its turn.
                    x = self.model.reader.prepared(x)
                _check_all_are_read(self._kernel, x, [name for name in named if name not in USUAL])
            self._is_new = False

    # Reading.

    def options(self, *, labelled: bool = True) -> Options:
        """The reader's options. A column that only the model remembers need not be there."""
        saved = self.recipe.options(documents=None)
        asked = self._asked.options(documents=None)
        chosen: dict[str, Any] = self.task.reading() if labelled else {"label": None}
        chosen["optional"] = [name for name in NAMING if getattr(asked, name) is None]
        if self._layout:
            chosen |= self._columns()
            needed = ("spans", "text_from") if "pair" in self._layout else ("spans",)
            chosen["optional"] = [name for name in chosen["optional"] if name not in needed]
        # Of the labels that no column holds, the model has never seen only a root's.
        if not labelled and asked.label_from is None and saved.implied in ("@file", "@folder"):
            chosen["label_from"] = None
        if not self._is_new and not self._viewing():
            chosen["view"] = self._view()
        known = [*self.model.summary().classes, *(self.recipe.labels or ())]
        return self.recipe.options(
            documents=self._documents,
            labelled=labelled,
            only_named=self._kernel is None,
            spellings=Spellings([*known, *(self.recipe.positive or ())]),
            **chosen,
        )

    def files(self, paths: Sequence[str | File], *, labelled: bool = True) -> list[File]:
        """The files that these paths, folders and patterns stand for."""
        files = files_of(paths, self.recipe.format, self.options(labelled=labelled))
        self._remember(_common_parser(files))
        return files

    def records(self, paths: Sequence[str | File], *, labelled: bool = True) -> Iterator[Batch]:
        """The records of these files, as they are read."""
        files = self.files(paths, labelled=labelled)
        options = self.options(labelled=labelled).changed(needs_labels=self.task.needs_labels)
        return read_batches(files, options, encoding=self.recipe.encoding)

    def batches(self, paths: Sequence[str | File], *, labelled: bool = True) -> Iterator[Batch]:
        """The same, with raw text parsed a batch at a time."""
        for batch in self.records(paths, labelled=labelled):
            if xs := batch.examples():
                self.on_example(xs[0])
            yield batch if self._layout else preparing.applied(self._viewing(), batch)

    def examples(self, paths: Sequence[str | File], rejects: Rejects) -> Iterator[Example]:
        """The labelled examples of these files, or a ranker's groups."""
        return labelled(self.task, self.batches(paths), rejects, self.recipe.group)

    def questions(self, paths: Sequence[str]) -> Iterator[Batch]:
        """The records of these files, to be answered. A ranker's have their group as their id."""
        task, needed = self.task, self._asked.group is not None
        for batch in self.batches(paths, labelled=False):
            if isinstance(task, Ranking):
                batch = candidates(task, batch, self.recipe.group, needed=needed)
            yield batch

    # Saving.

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

    def save(self, checkpoint: Checkpoint) -> None:
        checkpoint.extra = self.extra
        checkpoint.save(self.model)


@contextlib.contextmanager
def editing(
    asked: Recipe, path: str, rejects: str | None = None
) -> Iterator[tuple[Job, LiveModel]]:
    """A saved model with its windows of recent examples. It is saved only if nothing fails."""
    os.stat(path)
    with Checkpoint(path) as checkpoint:
        job = Job.at(asked, checkpoint)
        live = in_service(job.task, job.extra, window=None, rejects=rejects)
        yield job, live
        live.store(job.extra)
        job.save(checkpoint)


def _loaded(asked: Recipe, path: str, *, learns: bool) -> tuple[Any, dict[str, Any]]:
    """The saved model and its extra values, unless the recipe contradicts them."""
    parts: dict[str, Any] = {} if asked.encoder is None else {"encoder": asked.encoder}
    if asked.vectors is not None:
        parts["similarity"] = WordVectors(asked.vectors)
    model, extra = load_with(path, parts)
    if not isinstance(model, Learner):
        raise InputError(f"{path} holds a {type(model).__name__}, which is not a learner")
    # Formats 1 and 2 kept the fields that are about labels and columns under this key.
    saved = extra.setdefault("recipe", extra.pop("flags", {}))
    for flag, has in resuming.contradictions(asked, saved, model, _kernel_of(model), learns=learns):
        raise InputError(
            f"{flag} contradicts the model in {path}, which was made with {_shown(has)}: "
            "leave the flag out, or start a new model"
        )
    return model, extra


def _shown(value: Any) -> str:
    if isinstance(value, Kernel):
        return kernel_text(value)
    if value is None or isinstance(value, bool):
        return "the opposite" if value else "no such setting"
    return brief(value)


def _kernel_of(model: Any) -> Kernel | None:
    """The kernel, if it is what says which fields the model reads."""
    summary = model.summary()
    return None if summary.reads_content else summary.kernel


def _check_all_are_read(kernel: Kernel, x: Mapping[str, Any], named: Sequence[str]) -> None:
    """Refuse a column that was named, but that makes no difference to what the kernel sees."""

    def view(x: Mapping[str, Any]) -> Any:
        with contextlib.suppress(InputError):
            return kernel.view(x)

    for name in [name for name in named if name not in building.fields_of(kernel)]:
        if x.get(name) is not None and view({k: x[k] for k in x if k != name}) == view(x):
            raise preparing.FlagError(
                f"the kernel does not read the column {brief(name)}: give --kernel a part that "
                "has it as `on`, or use the default classifier"
            )


def _common_parser(files: Sequence[File]) -> DocumentParser | None:
    """The parser of all these files, with the format and the language left open if they differ."""
    parsers = [file.options.documents for file in files if file.options.documents is not None]
    if not parsers:
        return None
    first = parsers[0]
    if any(parser.format != first.format for parser in parsers):
        return changed(first, format=None, language=None)
    if any(parser.language != first.language for parser in parsers):
        return changed(first, language=None)
    return first
