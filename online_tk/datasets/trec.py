"""The TREC questions of Li and Roth, as KeLP parsed them."""

from __future__ import annotations

import hashlib
import http.client
import os
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from river.datasets import base

from online_tk.io import read
from online_tk.utils.atomic import replacing
from online_tk.utils.errors import InputError, brief, check_choice
from online_tk.utils.text import printable


class KnownFile(NamedTuple):
    name: str
    size: int
    sha256: str


_URL = (
    "https://raw.githubusercontent.com/SAG-KeLP/kelp-full/"
    "da68b9153e5fc8791f02bc89d160a682aeb3f0ca/src/main/resources/qc"
)
_FILES = {
    "train": KnownFile(
        "train_5500.coarse.klp.gz",
        1_420_295,
        "ffae7694fc5664e228e4daf30bf17b93d987276e6c38cddca485a5a63beb0175",
    ),
    "test": KnownFile(
        "TREC_10.coarse.klp.gz",
        83_852,
        "f2d72def84ecd6907b38e711f421016352ba8233505bbb3c849a140a57cf18f4",
    ),
}
_N_SAMPLES = {"train": 5452, "test": 500}


class TREC(base.Dataset):
    """English questions in six classes, labelled by Li and Roth and parsed by KeLP's authors.

    Each `x` holds the text (`quest`), a bag of words (`bow`) and five views of the dependency
    parse (`grct`, `lct`, `loct`, `cgrct`, `clct`), so a kernel picks one with `on`.

    The file is read from the folder that `ONLINE_TK_DATA` names, or from `trec/` inside it.
    If it is not there, the first iteration downloads it to `online_tk/` in River's data folder
    (`RIVER_DATA`, or `~/river_data`) and checks its SHA-256.

    Parameters
    ----------
    split
        `"train"` or `"test"`.
    url
        The address of a folder with copies of the files, to use in place of KeLP's repository.

    Examples
    --------
    >>> TREC().n_samples, TREC("test").n_samples
    (5452, 500)
    """

    classes = ("ABBR", "DESC", "ENTY", "HUM", "LOC", "NUM")

    def __init__(self, split: str = "train", *, url: str | None = None) -> None:
        self.split = check_choice("split", split, _FILES)
        if url is not None and not isinstance(url, str):
            raise InputError(f"url must be text, not {brief(url)}")
        super().__init__(
            task=base.MULTI_CLF,
            n_features=7,
            n_samples=_N_SAMPLES[split],
            n_classes=len(self.classes),
        )
        self.url = url

    def download(self) -> Path:
        """The file's path. It is downloaded only if there is no copy yet."""
        file = _FILES[self.split]
        if data := os.environ.get("ONLINE_TK_DATA"):
            for folder in (Path(data, "trec"), Path(data)):
                if os.path.isfile(path := folder.expanduser() / file.name):
                    return path
        cache = Path(os.environ.get("RIVER_DATA") or "~/river_data", "online_tk").expanduser()
        path = cache / file.name
        url = f"{(self.url or _URL).rstrip('/')}/{file.name}"
        try:
            if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != file.sha256:
                cache.mkdir(parents=True, exist_ok=True)
                with urllib.request.urlopen(url, timeout=30) as response:
                    # One byte too many is enough to tell a wrong file, however long it goes on.
                    content = response.read(file.size + 1)
                if hashlib.sha256(content).hexdigest() != file.sha256:
                    raise ValueError(f"it sent a cut or different file, not SHA-256 {file.sha256}")
                with replacing(path) as stored:
                    stored.write(content)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise InputError(
                f"cannot download {printable(url)} to {printable(cache)}: {printable(error)}. "
                f"To use a copy, set ONLINE_TK_DATA to a folder that holds {file.name}"
            ) from error
        return path

    def __iter__(self) -> Iterator[tuple[dict[str, Any], Any]]:
        return iter(read(self.download()))
