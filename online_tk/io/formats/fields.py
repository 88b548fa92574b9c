"""From named values to an example: which is the label, which are read, and which are left out."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from online_tk.io.formats import label_lists
from online_tk.io.formats.base import NAMING, NO_LABEL, Example, Format, Options
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc

TEXTS = ("text", "sentence", "question", "headline", "message", "review", "tweet", "utterance")
ABSENT: Any = object()

_ROLES = ("id", "label", "labels", "text", "tree")
_BRACKETED = re.compile(r"(?s)\((?![0-9.,]+\)$).*\)")  # Not a negative amount, such as (2.50).
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?")
_LISTED = 20
_MAX_LEFT_OUT = 100


class Fields(Format):
    """A format whose records are names and values: JSON objects, rows, or a stream's entries."""

    can_name = NAMING
    noun = "key"
    is_table = False

    def __init__(self, options: Options, state: dict[str, Any]) -> None:
        super().__init__(options, state)
        self.named = {option: options.names(option) for option in NAMING}
        self._left_out: set[str] = set()
        self._is_refused = False  # Whether the record at hand lacks a label that it needs.

    def usual_label(self, x: Mapping[str, Any]) -> str:
        return "labels" if "labels" in x and "label" not in x else "label"

    def usual_texts(self, x: Mapping[str, Any]) -> list[str]:
        """The keys that hold the text, if none is named."""
        keys = texts_among(x, self.options)
        if keys == ["text"] or not keys:
            return keys
        if any(_is_nested(_maybe_tree(x[key])) for key in x if key not in keys):
            return []
        texts = [key for key in keys if isinstance(x[key], str | None)]
        return texts or [key for key in keys if type(x[key]) in (int, float)][:1]

    def preview_labels(self, values: dict[str, Any]) -> None:
        """Note whether several columns of labels hold classes, and not just a yes or a no."""
        found = self._take(values, "label_from")
        if any(label_lists.as_flag(value) is None for value in found.values()):
            self.state["hold_classes"] = True

    def example(self, values: Mapping[str, Any]) -> Example:
        x = {
            role if (role := key.lower()) in _ROLES and role not in values else key: value
            for key, value in values.items()
        }
        y, no_label = self.take_label(x, values)
        texts = self._take(x, "text_from")
        fields = self._take(x, "fields") | self._take(x, "spans")
        id = x.pop("id", None)
        if id is not None and (isinstance(id, bool) or not isinstance(id, (str, int, float))):
            raise InputError(f"an id must be text or a number, not {brief(id)}")
        rest = (*x.values(), *texts.values(), *fields.values())
        if id is not None and y is not None and all(value is None for value in rest):
            return Example(None, y, id)
        if not rest:
            raise InputError("the record has no fields: expected a tree, a text or features")
        self._is_refused = y is None and self.options.needs_labels
        if not texts and not fields and _instructions(x):
            x = self._with_one_text(x, None)
        else:
            x = self._read(x, texts, fields, values)
        return Example(x if id is None else {"id": str(id)} | x, y, id, no_label)

    def _take(self, x: dict[str, Any], option: str) -> dict[str, Any]:
        """Take out of `x` those that it has of the values that an option names."""
        return {name: own for name in self.named[option] if (own := take(x, name)) is not ABSENT}

    def take_label(self, x: dict[str, Any], values: Mapping[str, Any]) -> tuple[Any, str | None]:
        """Take the label out of `x`, a copy of `values`. Also give what to say if there is none."""
        names = self.named["label_from"]
        found = self._take(x, "label_from")
        if not found and not self.options.required("label_from"):
            names = (self.usual_label(x),)
            found = {name: x.pop(name) for name in names if name in x}
        if len(names) > 1 and found:
            self._note_absent(names, found)
            y = self._several_labels(found)
        else:
            y = label_lists.from_value(next(iter(found.values()), None))
        answer = x.get("answer")  # Prodigy's verdict, and then its choices.
        if y is None and answer == "accept" and x.get("accept"):
            y = label_lists.from_value(x.pop("accept"))
        if y is not None and answer in ("reject", "ignore") and not self.options.implied:
            self.warn_if_labelled('a record whose answer is "reject" or "ignore" has no label')
            return None, None
        if y is not None or not self.options.labelled:
            return y, NO_LABEL
        return None, lacking_label(names, (*_paths(values), *found), self.noun)

    def _several_labels(self, found: dict[str, Any]) -> tuple[Any, ...] | None:
        if all(value is None for value in found.values()):
            return None
        flags = {name: label_lists.as_flag(value) for name, value in found.items()}
        if None not in flags.values() and "hold_classes" not in self.state:
            self.state["hold_flags"] = True
            return tuple(name for name, flag in flags.items() if flag)
        if "hold_flags" in self.state:
            odd = next(name for name, flag in flags.items() if flag is None)
            raise InputError(f"expected 1 or 0 in {brief(odd)}, found {brief(found[odd])}")
        self.state["hold_classes"] = True
        each = [label_lists.from_value(value) for value in found.values()]
        labels = [y for ys in each for y in (ys if isinstance(ys, tuple) else [ys])]
        return tuple(dict.fromkeys(label for label in labels if label is not None))

    def _read(
        self,
        x: dict[str, Any],
        texts: dict[str, Any],
        fields: dict[str, Any],
        values: Mapping[str, Any],
    ) -> dict[str, Any]:
        """The example's fields, given the named ones and the rest."""
        wanted = self.options.required("text_from")
        if wanted and not texts and (len(wanted) == 1 or not fields):
            raise InputError(no_such(self.noun, wanted[0], _paths(values)))
        if not self.options.selects:
            return self._with_one_text(x, texts)
        names = self.named["text_from"]
        if not texts and not wanted and len(names) < 2:
            if usual := self.usual_texts(x):  # It stands in for a text that a model remembers.
                texts = {names[0] if names else "text": x.pop(usual[0])}
            if "tree" in x and not names:
                fields["tree"] = x.pop("tree")
        self._note_absent(names, texts)
        if not texts and not fields:
            first = next(name for option in NAMING[1:] for name in self.named[option])
            raise InputError(no_such(self.noun, first, _paths(values)))
        chosen: dict[str, Any] = {name: _text(name, value) for name, value in texts.items()}
        if spans := self.options.spans:  # Their offsets count the characters as they are written.
            if (found := fields.pop(spans, ABSENT)) is ABSENT:
                raise InputError(no_such(self.noun, spans, _paths(values)))
            text = next(iter(texts.values()), None)
            chosen = {"text": None if text is None else str(text)}
            chosen[spans] = label_lists.python_literal(found) if isinstance(found, str) else found
        self._note_absent(self.named["fields"], fields)
        for name in (*self.named["fields"], *fields):
            chosen.setdefault(name, self._named_field(name.lower(), fields.get(name)))
        return chosen | self._kept(x, used=())

    def _named_field(self, name: str, value: Any) -> Any:
        if name in ("text", "tree"):
            return _field(name, value)
        if isinstance(value, str) and not self.is_table and _NUMBER.fullmatch(value):
            return float(value) if "." in value else int(value)  # As it would be in a table.
        return tree if _is_nested(tree := _maybe_tree(value)) else value

    def _with_one_text(self, x: dict[str, Any], texts: dict[str, Any] | None) -> dict[str, Any]:
        if texts:
            self._note_left_out(x.keys() & {"text"})
            [x["text"]] = texts.values()
        if self.options.documents is not None:
            x = self.options.documents.transform_one(x)
        usual = self.usual_texts(x)
        if len(usual) == 1 and usual != ["text"]:
            x["text"] = x.pop(usual[0]) if self.is_table else x[usual[0]]
        x = {name: _field(name, value) for name, value in x.items()}
        return self._for_a_learner(x, usual) if self.options.only_named else x

    def _for_a_learner(self, x: dict[str, Any], texts: list[str]) -> dict[str, Any]:
        """A learner is given the texts that have usual names and the trees, or else numbers."""
        trees = [k for k, v in x.items() if (_is_nested(v) if texts else isinstance(v, Tree))]
        trees = ["tree"] if "tree" in x else trees
        used = [*texts, *trees, "text"]
        if texts or trees:
            return {key: x[key] for key in x if key in used} | self._kept(x, used)
        if _has_text([v for k, v in x.items() if not self._is_group(k)]) and not _instructions(x):
            raise InputError(
                f"no {self.noun} has a usual name for a text: name what to read with the "
                f"text_from option or the fields option, and any label with the label_from "
                f"option; there are {listed(_paths(x))}"
            )
        return x

    def _kept(self, x: dict[str, Any], used: Sequence[str]) -> dict[str, Any]:
        """The values that no learner reads but a command needs. The rest are left out."""
        kept = _instructions(x) | {key: x[key] for key in x if self._is_group(key)}
        self._note_left_out(key for key in x if key not in kept and key not in used)
        return kept

    def _is_group(self, key: str) -> bool:
        return self.options.group is not None and key.lower() == self.options.group.lower()

    def _note_left_out(self, keys: Iterable[str]) -> None:
        new = [key for key in keys if key not in self._left_out]
        is_said = self.options.only_named and not self._is_refused
        if new and is_said and len(self._left_out) < _MAX_LEFT_OUT:
            self._left_out.update(new)
            self.warn_if_labelled(
                f"leaving out {listed(new)}: to learn from a {self.noun}, name it with the "
                "text_from option or the fields option"
            )

    def _note_absent(self, names: Iterable[str], found: Mapping[str, Any]) -> None:
        for name in names:
            if name not in found:
                self.warn(f"no {self.noun} is called {brief(name)}, so its value is missing")


def texts_among(names: Iterable[str], options: Options) -> list[str]:
    """Those that are usual for a text. Beside `text` or `tree`, no other is."""
    names = list(names)
    if "text" in names or "tree" in names:
        return ["text"] if "text" in names else []
    taken = (*options.names("fields"), *options.names("label_from"), options.group or "")
    free = set(TEXTS).difference(map(str.lower, taken))
    return [name for name in names if name.lower() in free]


def take(values: dict[str, Any], path: str) -> Any:
    """Remove and give the value at a name or a path, in any letter case. If there is none, ABSENT.

    >>> values = {"Data": {"body": "Hi", "tags": ["a", "b"]}}
    >>> take(values, "data.body"), take(values, "data.tags.1"), values
    ('Hi', 'b', {'Data': {'tags': ['a', None]}})
    """
    if path in values:
        return values.pop(path)
    path = path.lower()
    for key, inner in values.items():
        if key.lower() == path:
            return values.pop(key)
        if path.startswith(f"{key.lower()}.") and isinstance(inner, dict | list):
            is_list = isinstance(inner, list)
            rest = {str(i): item for i, item in enumerate(inner)} if is_list else dict(inner)
            if (found := take(rest, path[len(key.lower()) + 1 :])) is not ABSENT:
                values[key] = [rest.get(str(i)) for i in range(len(inner))] if is_list else rest
                if not rest:
                    del values[key]
                return found
    return ABSENT


def _paths(values: Mapping[str, Any], depth: int = 3) -> Iterator[str]:
    for key, value in values.items():
        if depth and value and isinstance(value, dict):
            yield from (f"{key}.{path}" for path in _paths(value, depth - 1))
        else:
            yield key


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return (", ".join(map(brief, names[:_LISTED])) or "none") + more


def no_such(noun: str, name: str, names: Iterable[str]) -> str:
    return f"no {noun} is called {brief(name)}; there are {listed(names)}"


@functools.lru_cache(maxsize=16)
def lacking_label(wanted: tuple[str, ...], names: tuple[str, ...], noun: str) -> str:
    """Why a record that has these names has no label."""
    if there := [name for name in wanted if name in names]:
        return f"the record has no label in {listed(there)}"
    return (
        f"the record has no label: {no_such(noun, wanted[0], names)}. "
        "Name one or more with the label_from option"
    )


def _instructions(x: Mapping[str, Any]) -> dict[str, Any]:
    """What a record tells a live model to do."""
    if x.get("forget") is True:
        return {"forget": True}
    return {"relabel": x["relabel"]} if isinstance(x.get("relabel"), dict) else {}


def _has_text(values: list[Any]) -> bool:
    for value in values:  # It grows, so no nesting is too deep.
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
    return any(isinstance(value, str) for value in values)


def _text(name: str, value: Any) -> str | None:
    if isinstance(value, (list, dict, bool)):
        raise InputError(f"field {brief(name)} must be text, not {brief(value)}")
    return None if value is None else nfc(str(value))


def _field(name: str, value: Any) -> Any:
    if name == "text":
        return _text(name, value)
    if name == "tree" and not isinstance(value, Tree | None):
        try:
            return Tree.from_tuple(value) if isinstance(value, list) else Tree.parse(value)
        except InputError as error:
            cause = getattr(error, "cause", error)
            place = f", character {error.offset + 1}" if hasattr(error, "offset") else ""
            raise InputError(f"field 'tree'{place}: {cause}") from None
    return [_maybe_tree(item) for item in value] if isinstance(value, list) else _maybe_tree(value)


def _is_nested(value: Any) -> bool:
    """Whether this is a tree, and could not be a remark in brackets."""
    return isinstance(value, Tree) and len(value) > len(value.leaves()) + 1


def _maybe_tree(value: Any) -> Any:
    if isinstance(value, str) and _BRACKETED.fullmatch(value):
        try:
            return Tree.parse(value)
        except InputError:
            pass
    return value
