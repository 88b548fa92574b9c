"""Adding a sentence's vector to an example."""

from __future__ import annotations

import collections
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from river import base

from online_tk.features.fields import check_field_name, field, names
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, brief, check_count, check_flag
from online_tk.utils.frames import rows_of, with_columns

_REMEMBERED = 1024


class SentenceVectors(base.MiniBatchTransformer):
    """A River transformer that adds the vector of an example's text, for a vector kernel to read.

    The last 1,024 texts are remembered, so predicting and then learning encodes once. The encoder
    is shared by clones and is not stored in a model file: hand it to `tk.load(path, encoder=...)`.

    Parameters
    ----------
    encoder
        A function from a text to its vector, or an object whose `encode` takes a list of texts and
        gives a vector for each, as a sentence-transformers model does.
    on
        The field with the text. A `Tree` there stands for its leaves, joined by spaces. By default,
        the field "text", or else the one field that holds a string or a tree.
    into
        The field to add. It is None where the text is None.
    normalize
        Whether to scale each vector to length 1, so that a dot product is a cosine.
    batch_size
        The most texts that `transform_many` hands to `encode` at once.

    Examples
    --------
    >>> embed = SentenceVectors(lambda text: [text.count("o"), text.count("w")], normalize=False)
    >>> embed.transform_one({"text": "who wrote Othello"})
    {'text': 'who wrote Othello', 'vector': array([3., 2.])}
    """

    def __init__(
        self,
        encoder: Any,
        *,
        on: Hashable = None,
        into: Hashable = "vector",
        normalize: bool = True,
        batch_size: int = 64,
    ) -> None:
        if isinstance(encoder, str) or not (callable(encoder) or hasattr(encoder, "encode")):
            raise InputError(
                f"encoder must be a function or an object with `encode`, not {brief(encoder)}"
            )
        self.encoder = encoder
        self.on = check_field_name(on)
        self.into = check_field_name(into, "into")
        self.normalize = check_flag("normalize", normalize)
        self.batch_size = check_count("batch_size", batch_size)
        self._recent: collections.OrderedDict[str, Floats] = collections.OrderedDict()

    def transform_one(self, x: Any) -> dict[Any, Any]:
        """A copy of `x` with the vector. A bare text or tree becomes the field "text" or "tree"."""
        return self.transform_many([x])[0]

    def transform_many(self, X: Any) -> Any:
        """Encode in batches, which is much quicker with a neural encoder.

        It takes a list and gives a list, or takes a data frame and gives one with another column.
        """
        if not isinstance(X, list) and (rows := rows_of(X)) is not None:
            return with_columns(X, self.transform_many(rows), [self.into])
        if isinstance(X, (str, Mapping)) or not isinstance(X, Iterable):
            raise InputError(f"expected a list of examples, found {brief(X)}")
        examples = [self._example(x) for x in X]
        texts = [self._text(example) for example in examples]
        encoded = {text: self._recent.get(text) for text in texts if text is not None}
        # An encoder pads a batch to its longest text, so like lengths go together.
        missing = sorted((text for text, vector in encoded.items() if vector is None), key=len)
        for start in range(0, len(missing), self.batch_size):
            batch = missing[start : start + self.batch_size]
            for text, vector in zip(batch, self._encode(batch), strict=True):
                encoded[text] = self._recent[text] = vector
        while len(self._recent) > _REMEMBERED:
            self._recent.popitem(last=False)
        for example, own in zip(examples, texts, strict=True):
            example[self.into] = None if own is None else encoded[own]
        return examples

    def _example(self, x: Any) -> dict[Any, Any]:
        if isinstance(x, Mapping):
            return dict(x)
        if not isinstance(x, (str, Tree)):
            raise InputError(f"expected a dict, a text or a tree, found {brief(x)}")
        usual = "tree" if isinstance(x, Tree) else "text"
        return {usual if self.on is None else self.on: x}

    def _text(self, x: dict[Any, Any]) -> str | None:
        on = self.on
        if on is None:
            texts = [name for name, value in x.items() if isinstance(value, (str, Tree))]
            if "text" not in x and len(texts) != 1:
                raise InputError(
                    f"name the field with the text in `on`; the example has {names(x)}"
                )
            on = "text" if "text" in x else texts[0]
        value = field(x, on)
        if isinstance(value, Tree):
            return " ".join(value.leaves())
        if value is not None and not isinstance(value, str):
            raise InputError(f"field {brief(on)}: expected text, found {brief(value)}")
        return value

    def _encode(self, texts: list[str]) -> list[Floats]:
        if hasattr(self.encoder, "encode"):
            results = self.encoder.encode(texts)
        else:
            results = [self.encoder(text) for text in texts]
        results = list(results) if isinstance(results, Iterable) else []
        if len(results) != len(texts):
            raise InputError(
                "the encoder's `encode` must take a list of texts and give a vector for each, "
                f"but for {len(texts)} it gave {len(results)}"
            )
        return [self._vector(text, result) for text, result in zip(texts, results, strict=True)]

    def _vector(self, text: str, result: Any) -> Floats:
        try:
            vector = np.array(result.tolist() if hasattr(result, "tolist") else result, np.float64)
        except (TypeError, ValueError, OverflowError):
            vector = np.zeros(0)
        if vector.ndim == 2 and len(vector) == 1:
            vector = vector[0]
        if vector.ndim != 1 or not len(vector) or not np.isfinite(vector).all():
            raise InputError(
                f"for {brief(text)} the encoder gave {brief(result)}, "
                "which is not a vector of finite numbers"
            )
        if self.normalize and vector.any():
            vector /= np.abs(vector).max()
            vector /= np.linalg.norm(vector)
        vector.flags.writeable = False  # Examples with the same text share it.
        return vector

    def _get_params(self) -> dict[str, Any]:
        return {**super()._get_params(), "encoder": self.encoder}

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A fresh transformer with the same encoder, which is not copied."""
        return type(self)(**{**self._get_params(), **(new_params or {})})

    def __deepcopy__(self, memo: object) -> Self:
        return self.clone()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_recent": collections.OrderedDict()}
