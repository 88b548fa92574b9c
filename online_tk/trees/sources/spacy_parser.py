"""Raw text to trees, with spaCy."""

from __future__ import annotations

import itertools
import os
import re
import threading
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from river import base

from online_tk.trees.dependency import DependencyParse, is_spacy
from online_tk.trees.tree import Tree
from online_tk.trees.views import as_view, check_options, is_parse
from online_tk.utils.errors import InputError, brief, check_count, require
from online_tk.utils.frames import rows_of, with_columns
from online_tk.utils.unicode import nfc, plain

MAX_TEXT = 50_000
# spaCy's memory grows with the characters of a batch, by about 3.5 kB each.
_BATCH_TEXT = 40_000
# Its tokenizer searches all of a word again for each mark that it takes off an end. So a very long
# word is broken: in its runs of marks, and in any case at 1,000 characters.
_LONG_WORD = re.compile(r"(?<!\S)\S{100,}")
_MARKS = re.compile(r"(?:[^\w\s]|_|(?<=['’])[sS]|(?:US|[AC])(?=\$)){20}(?=\S)")
_TOO_LONG = re.compile(r"(?<!\S)\S{1001,}")
# A pipeline remembers every word that it sees. On an endless feed it is loaded afresh after these.
_MAX_NEW_STRINGS = 300_000

# Kept outside the transformers, so that clones and pickles share a pipeline and stay small.
_pipelines: dict[str, tuple[Any, int]] = {}
_lock = threading.RLock()


@dataclass(eq=False, repr=False)
class SpacyParser(base.MiniBatchTransformer):
    """Parse raw text with spaCy, and add a view of the parse to the example.

    `x` is a string or a dict with a text field; its fields pass through. A text of several
    sentences becomes one tree, under an added `ROOT`. What is parsed already (a tree, a
    `DependencyParse`, a `Doc` or a `Span`) is not parsed again, and does not load spaCy.

    Parameters
    ----------
    model
        An installed spaCy model's name or a model's folder, loaded on first use; or a pipeline
        that you loaded, which a model file cannot hold.
    view
        A view's name, a list of names, or a `View`. With None, the field `parse` is added instead.
    on
        The field that holds the text.
    batch_size
        How many texts `transform_many` and `transform_stream` parse together, if they are short.
    fold
        Whether to drop invisible characters and undo compatibility forms, such as `ﬁ`, first.

    Examples
    --------
    >>> parser = SpacyParser("en_core_web_sm", view="loct")
    >>> parser.transform_one("Who wrote Hamlet")["tree"]  # doctest: +SKIP
    Tree.parse('(write::v who::w hamlet::n)')
    >>> parser.transform_one(Tree.parse("(sing::v who::w)"))
    {'tree': Tree.parse('(sing::v who::w)')}
    """

    model: Any = "en_core_web_sm"
    _: KW_ONLY
    view: Any = "grct"
    on: Hashable = "text"
    batch_size: int = 256
    fold: bool = True

    def __post_init__(self) -> None:
        model = self.model
        if isinstance(model, os.PathLike) or (isinstance(model, str) and os.path.isdir(model)):
            self.model = os.path.abspath(model)  # A saved model is loaded from other folders too.
        elif not isinstance(model, str) and not hasattr(model, "pipe"):
            raise InputError(f"model must be a spaCy model, its name or folder, not {brief(model)}")
        as_view(self.view)
        check_options(self)
        check_count("batch_size", self.batch_size)

    def transform_one(self, x: Any) -> dict[Any, Any]:
        return self.transform_many([x])[0]

    def transform_many(self, X: Any) -> Any:
        """Transform a list of examples or a data frame, several times as fast as one by one."""
        if isinstance(X, (str, Mapping)):
            raise InputError(f"expected a list of examples, found {brief(X)}")
        view = as_view(self.view)
        if not isinstance(X, list) and (rows := rows_of(X)) is not None:
            return with_columns(X, self.transform_many(rows), view.fields() if view else ["parse"])
        pairs = [self._split(x) for x in X]
        parses = iter(self._parse([source for _, source in pairs if isinstance(source, str)]))
        for x, source in pairs:
            if source is _DONE:
                continue
            parse = next(parses) if isinstance(source, str) else source
            if view is not None:
                view.added(x, parse)
            else:
                x["parse"] = DependencyParse.from_spacy(parse) if is_spacy(parse) else parse
        return [x for x, _ in pairs]

    def transform_stream(self, examples: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
        """Transform `(x, y)` pairs lazily, reading a batch ahead: for files, not for live feeds."""
        rest = iter(examples)
        while batch := list(itertools.islice(rest, self.batch_size)):
            xs, ys = zip(*batch, strict=True)
            yield from zip(self.transform_many(xs), ys, strict=True)

    def _split(self, x: Any) -> tuple[dict[Any, Any], Any]:
        """The fields to keep, and the text or parse from which the rest is made."""
        view = as_view(self.view)
        if view is not None and (tree := _as_tree(x)) is not None:
            return view.transform_one(tree), _DONE
        x = dict(x) if isinstance(x, Mapping) else {self.on: x}
        name = self.on if is_parse(x.get(self.on)) else "parse"
        if is_parse(x.get(name)):
            parse = x.pop(name)
            if is_spacy(parse):
                x.setdefault(self.on, parse.text)
            elif "text" in parse.comments:
                x.setdefault(self.on, parse.comments["text"])
            return x, parse
        text = x.get(self.on)
        if view is not None and view.is_done(x):
            empty = all(x[field] is None for field in view.fields())
            if not (empty and isinstance(text, str)):
                return x, _DONE
        if self.on not in x:
            raise InputError(f"the example has no field {brief(self.on)}; it has {brief(list(x))}")
        return x, None if text is None else _checked(text, self.fold)

    def _parse(self, texts: list[str]) -> list[DependencyParse]:
        if not texts:
            return []
        with _lock:
            pipeline = _pipeline(self.model) if isinstance(self.model, str) else self.model
            batches = _batches(map(_with_breaks, texts), self.batch_size)
            docs = (doc for batch in batches for doc in pipeline.pipe(batch, batch_size=len(batch)))
            return [DependencyParse.from_spacy(doc) for doc in docs]


_DONE = object()


def _with_breaks(text: str) -> str:
    text = _LONG_WORD.sub(lambda word: _MARKS.sub(r"\g<0> ", word[0]), text)
    return _TOO_LONG.sub(lambda word: " ".join(re.findall(".{1,1000}", word[0])), text)


def _batches(texts: Iterable[str], most: int) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        if len(batch) == most or (batch and size + len(text) > _BATCH_TEXT):
            yield batch
            batch = []
            size = 0
        batch.append(text)
        size += len(text)
    yield batch


def _as_tree(x: Any) -> Tree | None:
    """A string counts as a tree only if brackets nest: "(so it goes)" is text."""
    if isinstance(x, str) and x.lstrip().startswith("(") and x.count("(") > 1:
        try:
            return Tree.parse(x)
        except InputError:
            return None
    return x if isinstance(x, Tree) else None


def _checked(text: Any, fold: bool) -> str:
    if not isinstance(text, str):
        raise InputError(f"expected text to parse, found {brief(text)}")
    if len(text) > MAX_TEXT:
        raise InputError(f"the text has more than {MAX_TEXT:,} characters, which is the limit")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"the text is not valid Unicode: {brief(text)}") from None
    return " ".join((plain(text) if fold else nfc(text)).split())


def _pipeline(model: str) -> Any:
    pipeline, limit = _pipelines.get(model, (None, 0))
    if pipeline is not None and len(pipeline.vocab.strings) <= limit:
        return pipeline
    spacy = require("spacy", "spacy")
    # spacy.load would import any package of that name, and the name may come from a model file.
    if not os.path.isabs(model) and model not in spacy.util.get_installed_models():
        raise InputError(
            f"no spaCy model is called {brief(model)}: give a model's folder, "
            "or install one, as with python -m spacy download en_core_web_sm"
        )
    try:
        pipeline = spacy.load(model, exclude=["ner"])
    except (OSError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"the spaCy model {model!r} cannot be loaded: {cause}") from None
    _pipelines[model] = pipeline, len(pipeline.vocab.strings) + _MAX_NEW_STRINGS
    return pipeline
