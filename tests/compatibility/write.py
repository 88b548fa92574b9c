"""Save the cases that the current format has no file for: `python -m tests.compatibility.write`.

A file stands for what users have on their disks, so none is ever written again.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import online_tk as tk
from online_tk.io.models.file import VERSION
from tests.compatibility import cases


def write(name, path):
    """Write the model file, and beside it what the model answers."""
    if path.exists() or path.with_suffix(".json").exists():
        raise FileExistsError(f"{path.name} or its scores exist already, and are kept as they are")
    with tempfile.TemporaryDirectory() as scratch:
        save = _checkpoint if name == "checkpoint" else _model
        expected = save(name, path, Path(scratch))
    path.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n", encoding="utf-8")


def _model(name, path, scratch):
    case = cases.CASES[name]
    cases.handed(name, scratch)
    # A WordNet found this way leaves no path in the file.
    with mock.patch.dict(os.environ, ONLINE_TK_WORDNET=str(scratch / "wordnet")):
        model = case.finish(cases.teach(case.build(), case.example, cases.BEFORE))
    tk.save(model, path)
    return {"before": cases.answers(model, case.example)}


def _checkpoint(name, path, scratch):
    feed, checkpoint = scratch / "feed.jsonl", scratch / path.name
    feed.write_bytes(cases.FEED[0].encode())
    list(tk.Run(feed, model=tk.OnlineSVM(), checkpoint=checkpoint))
    shutil.copyfile(checkpoint, path)
    return cases.rest_of_feed(feed, checkpoint)


def write_missing(folder):
    folder.mkdir(exist_ok=True)
    for name in [*cases.CASES, "checkpoint"]:
        try:
            write(name, folder / f"{name}.otk")
        except FileExistsError as refusal:
            print(refusal)


if __name__ == "__main__":
    write_missing(Path(__file__).with_name(f"format-{VERSION}"))
