"""The shape that XML and HTML share: an element over its attributes, words and elements."""

from __future__ import annotations

from collections.abc import Mapping

from online_tk.trees.sources.builder import Builder
from online_tk.utils.errors import InputError

MAX_ATTRIBUTES = 5_000
# Longer values are data, such as a drawing's path or an image in a URL.
_VALUE_WORDS = 20


def check_attributes(count: int) -> None:
    if count > MAX_ATTRIBUTES:
        raise InputError(f"an element has more than {MAX_ATTRIBUTES:,} attributes, the limit")


def add_attributes(tree: Builder, attributes: Mapping[str, str | None], values: bool) -> None:
    """Add `(@name words of the value)` for each attribute. Their order means nothing, so sort."""
    for name, value in sorted(attributes.items()):
        tree.open(f"@{name}")
        if values and value:
            tree.words(value, _VALUE_WORDS)
        tree.close()
