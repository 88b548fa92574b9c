"""What an example is known by, and the index through which every store finds it."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from online_tk.trees.tree import Tree
from online_tk.utils.unicode import nfc

K = TypeVar("K", bound=Hashable)

_NESTING = frozenset({Tree, tuple, bytes})


class Identity(NamedTuple):
    """An id, and digests of a whole content. A part that is not known is None.

    The content has two parts, since an example may be named with or without its parse.
    """

    id: str | int | None = None  # 7 and "7" are the same.
    text: bytes | None = None
    rest: bytes | None = None  # Of its trees, or of whatever else a model reads.

    def is_copy_of(self, other: Identity) -> bool:
        """Whether the two have a part of their content in common, and differ in none."""
        pairs = (self.text, other.text), (self.rest, other.rest)
        agreeing = [own == theirs for own, theirs in pairs if own and theirs]
        return bool(agreeing) and all(agreeing)


def digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=8).digest()


def digest_of_text(text: str) -> bytes:
    text = nfc(text)
    return digest(text.encode(errors="surrogatepass"))


def digest_of(value: Any) -> bytes:
    """Of a tree or a plain value, or of tuples of them. It is the same in every process."""
    if isinstance(value, Tree):
        return digest(value.packed)
    if isinstance(value, tuple) and not _NESTING.isdisjoint(map(type, value)):
        digests = list(map(digest_of, value))
        return digests[0] if len(set(digests)) == 1 else digest(b"".join(digests))
    return digest(value if isinstance(value, bytes) else ascii(value).encode())


def id_of(x: Any) -> str | int | None:
    id = x.get("id") if isinstance(x, (dict, Mapping)) else None
    if isinstance(id, np.integer):
        return int(id)
    return id if type(id) in (str, int) else None


def identity_of(record: Mapping[str, Any]) -> Identity:
    """That of a record as it is, before any model has read it.

    >>> a, b = identity_of({"id": 1, "text": "Hello"}), identity_of({"id": 2, "text": "Hello"})
    >>> a.is_copy_of(b), a.is_copy_of(identity_of({"text": "Hell"}))
    (True, False)
    """
    text = record.get("text")
    has_text = isinstance(text, str) and bool(text.strip())
    others = sorted((str(name), name) for name in record if name not in ("id", "text"))
    rest: tuple[Any, ...] = tuple(record[n] for _, n in others if isinstance(record[n], Tree))
    if not rest and not has_text:
        rest = tuple((shown, record[name]) for shown, name in others)
    return Identity(
        id_of(record),
        digest_of_text(str(text)) if has_text else None,
        digest_of(rest) if rest else None,
    )


class Identities(Generic[K]):
    """Finds a store's keys by an id or by a whole content. Each answer is oldest first."""

    def __init__(self) -> None:
        self._identities: dict[K, tuple[int, Identity]] = {}
        self._keys: dict[str | bytes, set[K]] = {}  # An id is text here, and a digest is bytes.
        self._added = 0

    def add(self, key: K, identity: Identity) -> None:
        self.discard(key)
        self._added += 1
        self._identities[key] = self._added, identity
        for name in _names(identity):
            self._keys.setdefault(name, set()).add(key)

    def discard(self, key: K) -> None:
        for name in _names(self._identities.pop(key, (0, Identity()))[1]):
            self._keys[name].discard(key)
            if not self._keys[name]:
                del self._keys[name]

    def with_id(self, id: str | int | None) -> list[K]:
        return [] if id is None else self._ordered(self._keys.get(str(id), set()))

    def copies_of(self, identity: Identity) -> list[K]:
        """The keys of the examples that have this content, under any id."""
        digests = _names(identity._replace(id=None))
        keys = self._ordered({key for name in digests for key in self._keys.get(name, ())})
        return [key for key in keys if identity.is_copy_of(self._identities[key][1])]

    def _ordered(self, keys: set[K]) -> list[K]:
        return sorted(keys, key=lambda key: self._identities[key][0])


def _names(identity: Identity) -> set[str | bytes]:
    id, text, rest = identity
    return {name for name in (None if id is None else str(id), text, rest) if name is not None}
