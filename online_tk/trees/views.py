"""The trees that can be made from a dependency parse, as functions and as a transformer."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

from river import base

from online_tk.trees.dependency import DependencyParse, arrange, check_choices, is_spacy
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief, check_flag


def build(parse: Any, view: str, word: str, tags: str, punctuation: bool) -> Tree:
    """One view of a `DependencyParse`, or of a spaCy `Doc` or `Span`."""
    if not isinstance(parse, DependencyParse):
        if not is_spacy(parse):
            raise InputError(f"expected a DependencyParse, Doc or Span, found {brief(parse)}")
        parse = DependencyParse.from_spacy(parse)
    return arrange(parse, view, word, tags, punctuation)[0]


def grct(parse: Any, *, word: str = "lemma", tags: str = "penn", punctuation: bool = True) -> Tree:
    """Each relation over its word's dependents and the tagged word itself, in word order.

    Parameters
    ----------
    parse
        A `DependencyParse`, or a spaCy `Doc` or `Span`. Several roots go under an added `ROOT`.
    word
        `"lemma"` or `"form"`. Either is put in lower case.
    tags
        `"penn"` (the language's own tags) or `"universal"`. The other stands in for a missing one.
    punctuation
        Whether to keep it. The dependents of a dropped mark move up to its head.

    Examples
    --------
    >>> parse = DependencyParse(
    ...     ["Dogs", "bark"], heads=[2, 0], relations=["nsubj", "root"], tags=["NNS", "VBP"]
    ... )
    >>> print(grct(parse))
    (root (nsubj (NNS dogs::n)) (VBP bark::v))
    """
    return build(parse, "grct", word, tags, punctuation)


def lct(parse: Any, *, word: str = "lemma", tags: str = "penn", punctuation: bool = True) -> Tree:
    """Each word over its dependents, then its tag and its relation. Parameters as for `grct`."""
    return build(parse, "lct", word, tags, punctuation)


def loct(parse: Any, *, word: str = "lemma", tags: str = "penn", punctuation: bool = True) -> Tree:
    """Each word over its dependents, and nothing else. Parameters as for `grct`."""
    return build(parse, "loct", word, tags, punctuation)


def lpst(parse: Any, *, word: str = "lemma", tags: str = "penn", punctuation: bool = True) -> Tree:
    """The tagged words in a row under `ROOT`. Parameters as for `grct`."""
    return build(parse, "lpst", word, tags, punctuation)


def bow(parse: Any, *, word: str = "lemma", tags: str = "penn", punctuation: bool = True) -> Tree:
    """The words in a row under `BOW`, each over the leaf `*`. Parameters as for `grct`."""
    return build(parse, "bow", word, tags, punctuation)


def bop(parse: Any, *, word: str = "lemma", tags: str = "penn", punctuation: bool = True) -> Tree:
    """The tags in a row under `BOP`, each over the leaf `*`. Parameters as for `grct`."""
    return build(parse, "bop", word, tags, punctuation)


@dataclass(eq=False, repr=False)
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

    view: str | Sequence[str] = "grct"
    _: KW_ONLY
    word: str = "lemma"
    tags: str = "penn"
    punctuation: bool = True
    on: Hashable = None
    into: str | None = None

    def __post_init__(self) -> None:
        check_options(self)
        for name in self.fields().values():
            check_choices(name, self.word, self.tags)

    def fields(self) -> dict[str, Any]:
        """The view that goes in each field."""
        if isinstance(self.view, (list, tuple)) and self.view:
            return {f"{self.into or ''}{name}": name for name in self.view}
        return {self.into or "tree": self.view}

    def is_done(self, x: Mapping[Any, Any]) -> bool:
        return all(name in x and is_built(x[name]) for name in self.fields())

    def transform_one(self, x: Any) -> dict[Any, Any]:
        source = "parse" if self.on is None else self.on
        if isinstance(x, Mapping):
            x = dict(x)
        elif x is not None and is_built(x) and len(self.fields()) == 1:
            return dict.fromkeys(self.fields(), x)
        else:
            x = {source: x}
        found = [name for name, value in x.items() if is_parse(value) and self.on in (None, name)]
        if len(found) > 1:
            raise InputError(f"several fields hold parses ({brief(found)}): choose one with `on`")
        if found:
            return self.added(x, x.pop(found[0]))
        if self.is_done(x):
            return x
        if x.get(source, "") is None:
            return self.added(x, x.pop(source))
        raise InputError(
            f"expected a dependency parse, found {brief(x)}; for raw text use a SpacyParser"
        )

    def added(self, x: dict[Any, Any], parse: Any) -> dict[Any, Any]:
        if is_spacy(parse):
            parse = DependencyParse.from_spacy(parse)
        choices = self.word, self.tags, self.punctuation
        for field, view in self.fields().items():
            x[field] = None if parse is None else build(parse, view, *choices)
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


def check_options(transformer: Any) -> None:
    """Refuse an `on` that no dict could hold, and flags that are merely truthy."""
    try:
        hash(transformer.on)
    except TypeError:
        raise InputError(f"on must be the name of a field, not {brief(transformer.on)}") from None
    for field in fields(transformer):
        if isinstance(field.default, bool):
            check_flag(field.name, getattr(transformer, field.name))
