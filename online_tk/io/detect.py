"""The table of formats, and telling which one a file is in."""

from __future__ import annotations

import re
from collections.abc import Sequence

from online_tk.errors import InputError, brief
from online_tk.io.brackets import Brackets
from online_tk.io.format import Format, Options, is_filler
from online_tk.io.kelp import Kelp
from online_tk.io.svmlight import SvmLight

FORMATS: dict[str, type[Format]] = {"brackets": Brackets, "kelp": Kelp, "svmlight": SvmLight}


def check_format(name: str) -> str:
    if not isinstance(name, str) or name not in FORMATS:
        raise InputError(f"format must be one of {', '.join(FORMATS)}, not {brief(name)}")
    return name


def detect(texts: Sequence[str], ending: str, options: Options) -> str:
    first = next((text for text in texts if not is_filler(text)), "")
    if re.match(r"[^|(]*\|(B[A-Z]+:|<\|)", first):
        return "kelp"
    return "svmlight" if re.match(r"[^|(]*\|BT\|", first) else "brackets"
