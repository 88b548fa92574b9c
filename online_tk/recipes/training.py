"""Training a job's model, in one pass, in several, as a batch or on a cluster; and judging it."""

from __future__ import annotations

import contextlib
import copy
import os
import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from online_tk.io import folders
from online_tk.io.records import log
from online_tk.io.spool import Spool
from online_tk.learners import Blend, Classifier, CuttingPlaneSVM, TableSVM
from online_tk.learners.kernel_learner import KernelClassifier
from online_tk.recipes.describing import name_of
from online_tk.recipes.job import Job
from online_tk.streaming import passes
from online_tk.streaming.doubt import Doubt
from online_tk.streaming.examples import Example
from online_tk.streaming.live import LiveModel
from online_tk.streaming.monitoring.coverage import Coverage
from online_tk.streaming.order import Order, is_held_out
from online_tk.streaming.rejects import Rejects
from online_tk.streaming.signals import Stop
from online_tk.streaming.tasks import Classification, Ranking
from online_tk.streaming.tasks.base import Tally
from online_tk.utils.errors import InputError, require

# Is given the title of a stage of the work, and its tally if it has one. Within, it gives a
# function that is told how much is done, from 0 to 1, or None if that is unknown.
Progress = Callable[[str, Tally | None], AbstractContextManager[Callable[[float | None], None]]]


class Results(NamedTuple):
    tally: Tally
    coverage: Coverage  # Empty, unless there was a doubt.


def evaluate(
    job: Job,
    examples: Iterable[Example],
    rejects: Rejects,
    progress: Progress,
    doubt: Doubt | None = None,
    *,
    tells_doubt: bool = False,
) -> Results:
    """With `tells_doubt`, the doubt is updated with each label after it has judged the answer."""
    tally = job.task.tally()
    coverage = Coverage()
    judged = passes.evaluate(job.task, examples, tally, rejects, job.recipe.threads)
    with progress("testing", tally) as update:
        for example, prediction in judged:
            if doubt is not None:
                verdict = doubt.judge(prediction.probabilities)
                coverage.count(verdict, example.y)
                if tells_doubt:
                    doubt.update(verdict, example.y)
            update(example.done)
    return Results(tally, coverage)


class Training:
    """One run of `learn`. If it is stopped, the model is whole, and has learned what `tally` says.

    `on_sorted` is called if the examples are found to be sorted by class, before they are shuffled.
    `was_left_sorted` tells of a sorted pipe that was too long for that.
    """

    def __init__(
        self, job: Job, rejects: Rejects, progress: Progress, on_sorted: Callable[[], None]
    ) -> None:
        self.tally = job.task.tally()
        self._is_batch = bool(job.recipe.batch) or job.recipe.learner == "cutting-plane"
        self.was_left_sorted = False
        self.seconds = 0.0
        self.convergence: dict[str, Any] | None = None  # Of a batch.
        self.holdout: Results | None = None
        self._is_shuffled = bool(job.recipe.shuffle)
        self._job = job
        self._recipe = job.recipe
        self._rejects = rejects
        self._progress = progress
        self._on_sorted = on_sorted
        self._epochs = job.recipe.epochs or 1
        self._has_order = job.task.needs_labels and not isinstance(job.task, Ranking)
        self._kept: list[tuple[Any, Any]] = []  # For further passes.
        self._check()

    def _check(self) -> None:
        recipe, model = self._recipe, self._job.model
        unsuited = f"does not apply to the learner {name_of(model.summary())}"
        if recipe.learner == "cutting-plane" and recipe.epochs is not None:
            raise InputError("--epochs does not apply to cutting-plane: try --max-planes")
        if recipe.group is not None and not isinstance(self._job.task, Ranking):
            raise InputError("--group is for the learner ranker")
        flag = "--scheduler" if recipe.scheduler else "--epochs" if self._epochs > 1 else None
        if flag and not isinstance(model, (KernelClassifier, TableSVM, Blend, Classifier)):
            raise InputError(f"{flag} {unsuited}")
        if self._is_batch and not hasattr(model, "fit"):
            raise InputError(f"--batch {unsuited}")
        if recipe.holdout is not None and (recipe.scheduler or not 0 < recipe.holdout < 1):
            raise InputError("--holdout needs a share between 0 and 1, and no --scheduler")
        if recipe.tolerance is not None and not self._is_batch:
            raise InputError("--tolerance needs --batch")

    def learn(self, paths: Sequence[str], stop: Stop, *, resumed: bool) -> None:
        """Learn from the files, and judge the model on the holdout if the recipe asks for one."""
        started = time.perf_counter()
        with Spool[Example]() as held_out:
            try:
                self._learn(paths, stop, held_out, resumed)
            finally:
                self.seconds = time.perf_counter() - started
            if self._is_batch:
                self.convergence = getattr(self._job.model, "convergence", None)
            if self._recipe.holdout and self.tally.examples:
                self.holdout = self._judge(held_out)

    def _learn(
        self, paths: Sequence[str], stop: Stop, held_out: Spool[Example], resumed: bool
    ) -> None:
        job, recipe = self._job, self._recipe
        if recipe.scheduler or self._is_batch or self._epochs > 1:
            job.extra.pop("doubt", None)  # Earlier answers say nothing about the model to come.
        files = job.files(paths)
        can_reread = all(os.path.isfile(str(file.source)) and file.source != "-" for file in files)
        is_sorted = folders.is_by_class(files) or (
            can_reread and self._has_order and self._survey(files)
        )
        if is_sorted and recipe.shuffle is None and not self._is_batch:
            self._on_sorted()
            self._is_shuffled = True
        if recipe.scheduler:
            self._on_cluster(paths, resumed)
            return
        with Spool[Example](recipe.seed) as mixed:
            stream = self._stream(files, held_out, mixed)
            if self._is_batch:
                self._solve(stream, resumed)
                return
            if can_reread:
                self._first_pass(passes.read_ahead(job.model, stream), stop)
            elif recipe.shuffle is None and self._has_order:
                self._from_pipe(stream, mixed, stop)
            else:
                self._first_pass(stream, stop)
        self._further_passes(stop)

    def _survey(self, files: Sequence[folders.File]) -> bool:
        """Read the files for their labels alone, and tell whether they are sorted by class.

        Their faults are left for the real reading.
        """
        job = self._job
        order = Order()
        kinds = set()
        with self._progress("reading", None) as update, _muted(), contextlib.suppress(InputError):
            for batch in job.records(files):
                for y in (record.y for record in batch.records if record.y is not None):
                    order.add(y)
                    kinds.add(type(y))
                update(batch.done)
        if kinds >= {bool, str} and not job.model.classes:
            job.amend(literal_labels=True)  # SVM-light's 1 is no boolean beside a 2.
        return order.is_sorted

    def _stream(
        self, files: list[folders.File], held_out: Spool[Example], mixed: Spool[Example]
    ) -> Iterator[Example]:
        by_file = all(map(folders.is_one_example, files))  # Then only their names are shuffled.
        if self._is_shuffled and by_file:
            random.Random(self._recipe.seed).shuffle(files)
        stream = self._job.examples(files, self._rejects)
        if self._recipe.holdout:
            stream = self._holding_out(stream, self._recipe.holdout, held_out)
        if by_file or not self._is_shuffled:
            return stream
        with self._progress("shuffling", None) as update:
            for example in stream:
                mixed.add(example)
                update(example.done)
        return _counted_off(mixed)

    def _holding_out(
        self, stream: Iterable[Example], share: float, held_out: Spool[Example]
    ) -> Iterator[Example]:
        for example in stream:
            if is_held_out(example.x, share, self._recipe.seed):
                held_out.add(example)
            else:
                yield example

    def _judge(self, held_out: Spool[Example]) -> Results:
        job = self._job
        doubt = job.resumed(Doubt()) if isinstance(job.task, Classification) else None
        examples = _counted_off(held_out)
        results = evaluate(job, examples, self._rejects, self._progress, doubt, tells_doubt=True)
        if doubt is not None:
            job.extra["doubt"] = doubt.state()
        return results

    def _first_pass(
        self, stream: Iterable[Example], stop: Stop, note: Callable[[Example], None] | None = None
    ) -> None:
        job = self._job
        live = LiveModel(job.task, job.extra, window=None)
        with self._progress("learning", self.tally) as update:
            try:
                for example in passes.learn(live, stream, self.tally, self._rejects, stop):
                    if note is not None:
                        note(example)
                    if self._epochs > 1:
                        self._kept.append((job.model.reader.example(example.x), example.y))
                    update(example.done)
            finally:
                if self._epochs == 1:  # How the answers fared is saved, for a later --precision.
                    live.store(job.extra)

    def _from_pipe(self, stream: Iterable[Example], mixed: Spool[Example], stop: Stop) -> None:
        """A pipe may never end, so learn it as it comes. If it proves sorted, start again."""
        job = self._job
        model, extra = copy.deepcopy((job.model, job.extra))
        order = Order()

        def note(example: Example) -> None:
            order.add(example.y)
            if mixed.is_in_memory:
                mixed.add(example)

        self._first_pass(stream, stop, note)
        self.was_left_sorted = order.is_sorted and not mixed.is_in_memory
        if order.is_sorted and mixed.is_in_memory:
            self._on_sorted()
            model.prepare = job.model.prepare  # The first example has settled it.
            with stop:
                job.model, job.extra = model, extra
                self.tally, self._kept = job.task.tally(), []
            self._first_pass(_counted_off(mixed), stop)

    def _further_passes(self, stop: Stop) -> None:
        for epoch in range(2, self._epochs + 1):
            with self._progress(f"pass {epoch} of {self._epochs}", None) as update:
                for number, (prepared, y) in enumerate(self._kept):
                    with stop:
                        self._job.model.learn_example(prepared, y, again=True)
                    update(number / len(self._kept))

    def _solve(self, stream: Iterable[Example], resumed: bool) -> None:
        model, recipe = self._job.model, self._recipe
        xs: list[Any] = []
        ys: list[Any] = []
        with self._progress("reading", None) as update:
            for example in stream:
                try:  # Here a fault still has its file and line.
                    model.reader.example(example.x)
                    ys.append(example.y)
                    xs.append(example.x)
                except InputError as error:
                    example.reject(self._rejects, error)
                update(example.done)
        if xs:
            chosen = {} if recipe.tolerance is None else {"tolerance": recipe.tolerance}
            with self._progress("solving", None):
                model.fit(xs, ys, warm_start=resumed, threads=recipe.threads, **chosen)
            self.tally.examples = len(xs)

    def _on_cluster(self, paths: Sequence[str], resumed: bool) -> None:
        """Replace the model with one that the cluster has trained."""
        distributed = require("distributed", "dask")
        from online_tk import dask
        from online_tk.dask.files import Partition, spread

        job, recipe = self._job, self._recipe
        if self._is_batch and (resumed or not isinstance(job.model, CuttingPlaneSVM)):
            raise InputError("a cluster solves a batch only for a new --learner cutting-plane")
        if not all(path != "-" and os.path.isfile(path) for path in paths):
            raise InputError(
                "--scheduler needs files that the workers can open, not a pipe or a folder"
            )
        # The first example settles the model's preparation, which the workers then apply.
        next((batch for batch in job.batches(paths) if batch.examples()), None)
        try:
            client = distributed.Client(recipe.scheduler, set_as_default=False)
        except ValueError as error:
            raise InputError(f"--scheduler {recipe.scheduler}: {error}") from None
        files = job.files([os.path.abspath(path) for path in paths])
        seed = recipe.seed if self._is_shuffled else None
        with client, self._progress("learning", None):
            whole = Partition(files, recipe.encoding, job.labels, seed)
            parts, count = spread(client, whole, self._rejects)
            if parts and self._is_batch:
                job.model = dask.fit(client, job.model, parts, tolerance=recipe.tolerance)
            elif parts:
                rounds = {} if recipe.epochs is None else {"rounds": recipe.epochs}
                job.model = dask.train(client, job.model, parts, **rounds)
        self.tally.examples = count


def _counted_off(spool: Spool[Example]) -> Iterator[Example]:
    return (example._replace(done=number / len(spool)) for number, example in enumerate(spool))


@contextlib.contextmanager
def _muted() -> Iterator[None]:
    """Meanwhile the readers keep their guesses to themselves."""
    log.disabled = True
    try:
        yield
    finally:
        log.disabled = False
