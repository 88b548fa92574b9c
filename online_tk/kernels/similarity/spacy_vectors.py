"""The word vectors of a spaCy model.

Only the files of the vocabulary are read. That is quicker than loading the pipeline, and it runs
none of the model's code, which matters when the name comes from a model file.
"""

from __future__ import annotations

import importlib.util
import json
from pathlib import Path
from typing import Any

import numpy as np

from online_tk.kernels.similarity.table import VectorTable
from online_tk.utils.errors import InputError, brief, require

_ADVICE = "use a model that has a table of them, such as en_core_web_lg"


def spacy_key(word: str) -> int:
    """The number under which spaCy files a word."""
    from spacy.strings import get_string_id

    return int(get_string_id(word.encode(errors="replace").decode()))


def installed_model(name: str) -> Path | None:
    """The folder of an installed package, found without importing it."""
    try:
        spec = importlib.util.find_spec(name) if name.isidentifier() else None
    except ValueError:
        return None
    folders = list(spec.submodule_search_locations or ()) if spec else []
    return Path(folders[0]) if folders else None


def read_model(folder: Path, name: str) -> VectorTable:
    """Read a model's own folder, or that of the package around it."""
    found = sorted(folder.glob("vocab/key2row")) or sorted(folder.glob("*/vocab/key2row"))
    if len(found) != 1:
        raise InputError(f"{name!r} is not the folder of one spaCy model with word vectors")
    vocab = found[0].parent
    require("spacy", "spacy")
    try:
        settings = vocab / "vectors.cfg"
        mode = json.loads(settings.read_bytes()).get("mode") if settings.exists() else None
        rows = dict(require("srsly", "spacy").read_msgpack(vocab / "key2row"))
        matrix = np.load(vocab / "vectors", allow_pickle=False)
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise InputError(f"cannot read the vectors of {name!r}: {brief(error)}") from error
    return _checked(rows, matrix, mode, name)


def from_pipeline(model: Any) -> VectorTable:
    """Take the vectors of a loaded pipeline or of its `vocab`, without copying them."""
    vectors = getattr(model, "vocab", model).vectors
    path = getattr(model, "path", None)
    name = None if path is None else str(Path(path).resolve())
    matrix = vectors.data.get() if hasattr(vectors.data, "get") else vectors.data  # From a GPU.
    return _checked(dict(vectors.key2row), matrix, vectors.mode, name)


def _checked(rows: dict[int, int], matrix: Any, mode: str | None, name: str | None) -> VectorTable:
    model = "the spaCy model" if name is None else f"the spaCy model {name!r}"
    if mode == "floret":
        raise InputError(f"{model} builds its vectors from parts of words: {_ADVICE}")
    if not rows or not matrix.size:
        raise InputError(f"{model} has no word vectors: {_ADVICE}")
    if matrix.ndim != 2 or max(rows.values()) >= len(matrix):
        raise InputError(f"the vectors of {model} are damaged: some words have no row")
    return VectorTable(rows, np.ascontiguousarray(matrix, np.float32), name, spacy_key)
