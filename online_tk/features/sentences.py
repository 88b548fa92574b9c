"""The sentence vectors of a `Classifier`, each computed once."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np

from online_tk.features.content import Content
from online_tk.features.sentence_vectors import SentenceVectors

# As many as a feed keeps records waiting for their labels, unless it is told otherwise.
_REMEMBERED = 10_000
_BATCH = 32


class Sentences:
    """An encoder, and the vectors of the latest texts by their fingerprints."""

    def __init__(self, encoder: Any) -> None:
        self._template = SentenceVectors(encoder, on="text", batch_size=_BATCH)
        self._recent: OrderedDict[bytes, bytes] = OrderedDict()
        self._lock = threading.RLock()

    def vectors(self, contents: Sequence[Content]) -> list[bytes | None]:
        """Each one's unit vector as float32, or None if it has no words."""
        keys = [content.fingerprint() if len(content.spans) else b"" for content in contents]
        with self._lock:
            found = {key: self._recent[key] for key in keys if key in self._recent}
        pairs = zip(keys, contents, strict=True)
        missing = {key: content.words for key, content in pairs if key and key not in found}
        # A transformer remembers texts, so none is kept for longer than this.
        encoded = self._template.clone().transform_many(missing.values()) if missing else []
        for key, x in zip(missing, encoded, strict=True):
            found[key] = x["vector"].astype(np.float32).tobytes()
        with self._lock:
            self._recent.update(found)
            while len(self._recent) > _REMEMBERED:
                self._recent.popitem(last=False)
        return [found.get(key) for key in keys]

    def clear(self) -> None:
        with self._lock:
            self._recent.clear()
