"""The checks that the transformers' constructors share."""

from __future__ import annotations

from typing import Any

import numpy as np

from online_tk.utils.errors import InputError, brief


def check_options(on: Any, **flags: Any) -> None:
    """Refuse a field name that no dict could hold, and flags that are merely truthy."""
    try:
        hash(on)
    except TypeError:
        raise InputError(f"on must be the name of a field, not {brief(on)}") from None
    for name, value in flags.items():
        if not isinstance(value, (bool, np.bool_)):
            raise InputError(f"{name} must be True or False, not {brief(value)}")
