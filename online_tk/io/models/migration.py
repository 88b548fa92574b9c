"""Bringing a learner's state from formats 1 and 2 to format 3.

In those, each store had its own copy of an example. Here the copies are matched up and numbered.
The recipes below say what those releases did, so they never change.
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from typing import Any

import numpy as np

from online_tk.engines.coding import NO_CLASS
from online_tk.engines.held import MAX_TEXT, Entry
from online_tk.features.content import content_of, flat_tree
from online_tk.features.identity import digest_of
from online_tk.features.reader import digest_of_words
from online_tk.kernels import PTK, Polynomial
from online_tk.kernels.vector import HashedCosine
from online_tk.kernels.views import trees_in
from online_tk.utils.arrays import dense, sparse

State = dict[str, Any]

_OF_A_TREE = [1 / 6, 1 / 6, 1 / 6, 1 / 4, 1 / 4]
_CONTENT = {
    "fold": False,
    "shares": [[0.42, 0.42, 0.16, *_OF_A_TREE], [0.21, 0.21, 0.08, *_OF_A_TREE]],
    "max_nodes": 500,
    "flat_words": 0,
    "conceals": False,
}
_SVM = {"kind": "svm", "C": 4.0, "steps": 10, "max_features": 1024}
_MEMBERS = [
    {"name": "the table", "kind": "table", "C": 3.0, "steps": 9},
    {
        "name": "the tree kernel",
        **_SVM,
        "kernel": HashedCosine() * (0.5 * PTK(0.4, mu=0.4, leaf_weight=5.0, on="tree") + 0.5),
    },
    {
        "name": "the sentence vectors",
        **_SVM,
        "kernel": Polynomial(3, gamma=0.5, coef0=0.5, on="sentence"),
    },
    {"name": "naive Bayes", "kind": "bayes"},
]


@dataclasses.dataclass(eq=False)
class _Old:
    """An example that some stores hold."""

    age: int
    id: Any
    text: str | None
    digests: tuple[bytes | None, bytes | None]
    label: Any  # The labels themselves, since the members of a blend number them differently.
    weight: float
    cost: float
    stores: set[int] = dataclasses.field(default_factory=set)
    extras: State = dataclasses.field(default_factory=dict)
    number: int = -1


class _Examples:
    def __init__(self) -> None:
        self.all: list[_Old] = []
        self._by_origin: dict[Any, list[_Old]] = defaultdict(list)
        self._n_stores = 0

    def matched(self, found: list[_Old]) -> list[_Old]:
        """A store's examples, with those that an earlier store has in place of their copies."""
        self._n_stores += 1
        return list(map(self._match, found))

    def _match(self, new: _Old) -> _Old:
        keys = [(new.id, new.text)] if new.id or new.text else [new.digests, new.age]
        alike = [old for key in keys if key != (None, None) for old in self._by_origin[key]]
        alike = [
            old for old in alike if old.label == new.label and self._n_stores not in old.stores
        ]
        same = min(alike, key=lambda old: abs(old.age - new.age), default=new)
        if same is new:
            self.all.append(new)
            for key in keys:
                self._by_origin[key].append(new)
        same.stores.add(self._n_stores)
        return same

    def held(self, labels: list[Any] | None) -> State:
        """Number them, oldest first."""
        numbers = {label: number for number, label in enumerate(labels or [])}
        entries = []
        for number, old in enumerate(sorted(self.all, key=lambda old: -old.age)):
            old.number = number
            truth = old.label
            if labels is not None and isinstance(truth, list):
                truth = [numbers[label] for label in truth]
            elif labels is not None:
                truth = numbers.get(truth, NO_CLASS)
            entries.append((number, old.id, *old.digests, old.text, truth, old.weight, old.cost))
        return {"next": len(entries), "entries": entries, "unsettled": (0.0, 0)}


def migrated(model: Any, old: State) -> State:
    """The state for a blank learner that was made from the file's arguments."""
    examples = _Examples()
    recipe, engine, drift = _parts(model, old, examples)
    held = examples.held(old["classes"]["labels"] if "classes" in old else None)
    state = {"coding": _coding(old), "engine": engine, "drift": drift}
    if "members" in old or "table" in old:
        recipe = recipe | {"votes_from": held["next"]}
    return _numbered(state) | {"recipe": recipe, "held": held}


def _numbered(value: Any) -> Any:
    if isinstance(value, _Old):
        return value.number
    if isinstance(value, dict):
        return {name: _numbered(item) for name, item in value.items()}
    return type(value)(map(_numbered, value)) if type(value) in (list, tuple) else value


def _coding(old: State) -> State:
    if "usual_miss" in old:
        return {"usual_miss": old["usual_miss"], "judged": min(old["seen"], 500)}
    fits = {name: old[name] for name in ("calibration", "calibrations") if name in old}
    return old.get("metrics") or old.get("classes", {}) | fits


def _parts(model: Any, old: State, examples: _Examples) -> tuple[State, State, State | None]:
    """The recipe, and the states of the engine and of the drift monitor."""
    if "mixture" in old:
        return (_classifier if hasattr(model, "encoder") else _blend)(model, old, examples)
    if "table" in old:
        hashed, table, _, drift = _table(old, model.C, examples)
        return _CONTENT, hashed | {"members": [table]}, drift
    if "supports" in old:
        return {}, *_machine(old, getattr(model, "C", 1.0), examples)
    if "fingerprints" in old:
        return _CONTENT, _nearest(old, examples), None
    return {}, old, None


def _blend(model: Any, old: State, examples: _Examples) -> tuple[State, State, None]:
    recipes, members = [], []
    for member, own in zip(model.members, old["members"], strict=True):
        recipe, engine, _ = _parts(member, own, examples)
        recipes.append(recipe)
        members.append({"offset": 0, "coding": _coding(own), "members": [engine]})
    return {"members": recipes}, old["mixture"] | {"members": members}, None


def _classifier(model: Any, old: State, examples: _Examples) -> tuple[State, State, State | None]:
    first, *others = old["members"]
    hashed, table, bayes, drift = _table(first, 3.0, examples)
    machines = []
    for own, field in zip(others, ("tree", "sentence"), strict=False):
        machines.append({"members": [_machine(own | {"watch": None}, 4.0, examples, field)[0]]})
    for own in filter(lambda own: isinstance(own, _Old), hashed["window"]["numbers"]):
        if own.extras["tree"] is None and own.text:
            own.extras["tree"] = flat_tree(content_of({"text": own.text}, fold=False), 40)
        if len(others) > 1:
            own.extras.setdefault("sentence", None)
    members = [*_MEMBERS[: 1 + len(others)], _MEMBERS[-1]]
    mixture = old["mixture"] | {"members": [table, *machines, bayes]}
    recipe = _CONTENT | {"flat_words": 40, "members": members}
    return recipe, hashed | {"members": [mixture]}, drift


def _table(old: State, C: float, examples: _Examples) -> tuple[State, State, State, State | None]:
    """The states of a `Hashed`, a `Table`, a `Bayes` and a drift monitor."""
    table = old["table"]
    window = table["window"]
    size, width, unit = len(window["entries"]), int(table["room"]), table["unit"]
    applying = dense(window["targets"], size * width, np.int8).reshape(size, width) > 1
    found = {}
    for place, entry in enumerate(window["entries"]):
        if entry is not None:
            fingerprint, id, text, tree = entry
            found[place] = _Old(
                size - 1 - place,
                id,
                text,
                _digests(fingerprint, text, tree),
                _label(old, np.flatnonzero(applying[place]).tolist()),
                window["counted"].item(place) / unit,
                window["costs"].item(place) / (C * unit),
                extras={"tree": tree},
            )
    held = dict(zip(found, examples.matched(list(found.values())), strict=True))
    numbers = [held.get(place, -1) for place in range(size)]
    extras = [found[place].extras if place in found else {} for place in range(size)]
    for place, own in held.items():
        own.extras = extras[place]
    new = {"numbers": numbers, "counted": window["counted"] > 0, "extras": extras}
    shared = {name: table[name] for name in ("room", "unit", "seen")}
    own_counts = sparse((applying * window["counted"][:, np.newaxis]).astype(np.float32))
    drift = old["drift"]
    return (
        {"rarity": table["rarity"], "window": window | new},
        shared | window | {"cells": table["weights"], "own": window["duals"], "entries": None},
        shared | {"cells": table["counts"], "own": own_counts, "totals": table["totals"]},
        drift and _drift(old, drift, numbers[max(size - len(drift["lessons"]), 0) :]),
    )


def _machine(
    old: State, C: float, examples: _Examples, field: str | None = None
) -> tuple[State, State | None]:
    """In a `Classifier`, its views were made from this `field` of the extras."""
    saved = old["supports"]
    columns = saved["columns"]
    found = []
    for slot, (view, id, text) in enumerate(_with_origins(saved["examples"], saved)):
        label = None
        if "usual_miss" in old:
            label = columns["targets"].item(0, slot)
        elif "calibrations" in old:
            label = _label(old, np.flatnonzero(columns["targets"][:, slot] > 0).tolist())
        elif "classes" in old and columns["owner"][slot] != NO_CLASS:
            label = _label(old, [columns["owner"].item(slot)])
        cost = columns["cost"].item(slot) / (C * saved["unit"]) if "duals" in columns else 1.0
        digests = _whole(text), None if field else digest_of(view)
        if field == "tree":
            digests = _digests(view[0][:8], text, None)
        age = old["seen"] - 1 - columns["arrived"].item(slot)
        found.append(_Old(age, id, text, digests, label, cost, cost))
    held = examples.matched(found)
    for own, view in zip(held, saved["examples"], strict=True):
        if field == "tree":
            own.extras["tree"] = next(trees_in(view), None)
        elif field and view:
            own.extras[field] = np.frombuffer(view, "<f8").astype(np.float32)
    beside = [Entry(0, own.id, None, None, own.text, 0, 0, 0).lesson().beside for own in found]
    supports = saved | {"numbers": held, "beside": beside, "origins": None}
    state: State = old | {"supports": supports, "recent": [], "views": [], "watch": None}
    state["can_rewind"] = 1  # It has no recent examples yet, and its next step settles this.
    if (watch := old["watch"]) is None:
        return state, None

    found = []
    lessons = watch["lessons"]
    for place, (view, id, text) in enumerate(_with_origins([own[0] for own in lessons], watch)):
        _, _, truth, _, cost = lessons[place]
        if "classes" in old:
            truth = _label(old, truth if isinstance(truth, list) else [truth])
        digests = _whole(text), digest_of(view)
        found.append(_Old(len(lessons) - 1 - place, id, text, digests, truth, cost, cost))
    recent = examples.matched(found)
    views = [lesson[0] for lesson, own in zip(lessons, recent, strict=True) if own not in held]
    return state | {"recent": recent, "views": views}, _drift(old, watch, recent)


def _nearest(old: State, examples: _Examples) -> State:
    found = []
    for place, (fingerprint, id, text) in enumerate(_with_origins(old["fingerprints"], old)):
        digests = _digests(fingerprint, text, old["trees"][place])
        found.append(_Old(-place, id, text, digests, None, 1.0, 1.0))
    kept = list(zip(examples.matched(found), old["vectors"], old["trees"], strict=True))
    scores = np.column_stack([np.full(len(old["scores"]), -1), old["scores"]])
    return {"seen": old["seen"], "rarity": old["rarity"], "kept": kept, "scores": scores}


def _drift(old: State, watch: State, numbers: list[Any]) -> State:
    """Only a model with several labels numbered its claims as all do now."""
    lessons = watch["lessons"][len(watch["lessons"]) - len(numbers) :]
    window = [(number, *own[1:4]) for number, own in zip(numbers, lessons, strict=True)]
    earlier = watch["earlier"]
    if "calibrations" not in old:
        earlier = {2 * claim + 1: record for claim, record in earlier.items()}
    return {
        "alarms": watch["alarms"],
        "reviewing": watch["vigil"],
        "window": window,
        "earlier": earlier,
        "losses": np.zeros(0),
        **{name: {} for name in ("sums", "outdated", "evidence", "before")},
    }


def _with_origins(values: list[Any], saved: State) -> list[tuple[Any, Any, Any]]:
    """Format 1 has no ids and no texts."""
    origins = saved.get("origins") or [None] * len(values)
    return [(own, *(origin or (None, None))) for own, origin in zip(values, origins, strict=True)]


def _label(old: State, outputs: list[int]) -> Any:
    labels = [old["classes"]["labels"][output] for output in outputs]
    return labels if "calibrations" in old else next(iter(labels), None)


def _whole(text: str | None) -> bytes | None:
    """The digest of a text, unless only its beginning was kept."""
    return digest_of_words(text) if text and len(text) < MAX_TEXT else None


def _digests(fingerprint: bytes, text: str | None, tree: Any) -> tuple[bytes | None, bytes | None]:
    """Where the fingerprint is not simply that of the text, a reader looks for it too."""
    whole = _whole(text)
    if whole is not None and _bits(whole) == _bits(fingerprint):
        return whole, None if tree is None else digest_of(tree)
    return whole, _bits(fingerprint) or None


def _bits(fingerprint: bytes) -> bytes:
    return (np.frombuffer(fingerprint, "<i4") & 0x7FFFFFFF).tobytes()
