"""`View`: the views of a dependency parse as a River transformer."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from river import base

from online_tk.trees import views
from online_tk.trees.dependency import DependencyParse, is_spacy
from online_tk.trees.options import check_options
from online_tk.trees.tree import Tree
from online_tk.trees.view_shapes import check_choices
from online_tk.utils.errors import InputError, brief


class View(base.Transformer):
    """Replace the dependency parse in an example with one or more trees made from it.

    `x` is a `DependencyParse`, a spaCy `Doc` or `Span`, or a dict that holds one; other fields
    pass through. An example that has its trees already is left as it is.

    Parameters
    ----------
    view
        `"grct"`, `"lct"`, `"loct"`, `"lpst"`, `"bow"` or `"bop"`, which becomes the field `tree`.
        With a list of these, each field is named after its view.
    word, tags, punctuation
        As for the function `grct`.
    on
        The field that holds the parse, if several could.
    into
        A name to use instead of `tree`; with a list of views, a prefix for theirs.

    Examples
    --------
    >>> parse = DependencyParse(["Dogs", "bark"], heads=[2, 0], tags=["NNS", "VBP"])
    >>> View("loct").transform_one({"parse": parse, "length": 2})
    {'length': 2, 'tree': Tree.parse('(bark::v dogs::n)')}
    >>> list(View(["grct", "bow"]).transform_one(parse))
    ['grct', 'bow']
    """

    def __init__(
        self,
        view: str | Sequence[str] = "grct",
        *,
        word: str = "lemma",
        tags: str = "penn",
        punctuation: bool = True,
        on: Hashable = None,
        into: str | None = None,
    ) -> None:
        check_options(on, punctuation=punctuation)
        self.view = view
        self.word = word
        self.tags = tags
        self.punctuation = punctuation
        self.on = on
        self.into = into
        for name in self._fields().values():
            check_choices(name, word, tags)

    def _fields(self) -> dict[str, Any]:
        """The view that goes in each field."""
        if isinstance(self.view, (list, tuple)) and self.view:
            return {f"{self.into or ''}{name}": name for name in self.view}
        return {self.into or "tree": self.view}

    def _is_done(self, x: Mapping[Any, Any]) -> bool:
        return all(name in x and is_built(x[name]) for name in self._fields())

    def transform_one(self, x: Any) -> dict[Any, Any]:
        source = "parse" if self.on is None else self.on
        if isinstance(x, Mapping):
            x = dict(x)
        elif x is not None and is_built(x) and len(self._fields()) == 1:
            return dict.fromkeys(self._fields(), x)
        else:
            x = {source: x}
        found = [name for name, value in x.items() if is_parse(value) and self.on in (None, name)]
        if len(found) > 1:
            raise InputError(f"several fields hold parses ({brief(found)}): choose one with `on`")
        if found:
            return self._added(x, x.pop(found[0]))
        if self._is_done(x):
            return x
        if x.get(source, "") is None:
            return self._added(x, x.pop(source))
        raise InputError(
            f"expected a dependency parse, found {brief(x)}; for raw text use a SpacyParser"
        )

    def _added(self, x: dict[Any, Any], parse: Any) -> dict[Any, Any]:
        if is_spacy(parse):
            parse = DependencyParse.from_spacy(parse)
        choices = self.word, self.tags, self.punctuation
        for field, view in self._fields().items():
            x[field] = None if parse is None else views.build(parse, view, *choices)
        return x


def as_view(view: Any) -> View | None:
    return view if view is None or isinstance(view, View) else View(view)


def is_parse(value: object) -> bool:
    return isinstance(value, DependencyParse) or is_spacy(value)


def is_built(value: object) -> bool:
    """Whether a value is a tree, in either form, or absent on purpose."""
    if isinstance(value, str):
        return value.lstrip().startswith("(")
    return value is None or isinstance(value, Tree)
