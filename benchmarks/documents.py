"""Learning from folders of documents and of code.

Run: python -m benchmarks.documents                    the packages of the standard library
     python -m benchmarks.documents FORMAT FOLDER...   what each option is worth on these folders
"""

from __future__ import annotations

import contextlib
import io
import json
import random
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

import online_tk as tk
from benchmarks import curves
from benchmarks.baseline import river_baseline, stream_accuracy
from online_tk import cli
from online_tk.datasets.functions import PACKAGES, sources_of
from online_tk.trees.tree import fold

OPTIONS = {
    "xml": ["attributes", "values", "text"],
    "html": ["attributes", "values", "text"],
    "json": ["values"],
    "python": ["identifiers", "values", "text"],
}


def labels_and_edges(tree: tk.Tree) -> dict[str, float]:
    features: Counter[str] = Counter()

    def note(label: str, children: list[str]) -> str:
        features.update([label, *(f"{label} {child}" for child in children)])
        return label

    fold(tree, note)
    return dict.fromkeys(features, 1.0)


def unit_length(features: dict[str, float]) -> dict[str, float]:
    return dict.fromkeys(features, len(features) ** -0.5)


def by_command(folder: Path, *flags: str) -> float:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        cli.main(["learn", str(folder), "--label-from", "@folder", "--json", *flags])
    return 100 * json.loads(output.getvalue())["accuracy"]


def packages(folder: Path) -> None:
    """Each model meets the examples in the command's order. Files are few, so they get three."""
    for package in PACKAGES:  # They are copied, to leave out the tests that some Pythons ship.
        (folder / package).mkdir()
        for number, path in enumerate(sources_of(package)):
            (folder / package / f"{number:03}.py").write_bytes(path.read_bytes())
    rows = []
    for name, flags, seeds in [("Files", [], range(3)), ("Functions", ["--functions"], range(1))]:
        parser = tk.trees.DocumentParser("python", functions=bool(flags))
        pairs = tk.read(folder, documents=parser, label_from="@folder")
        examples = [(labels_and_edges(x["tree"]), y) for x, y in pairs]
        runs = []
        for seed in seeds:
            random.Random(seed).shuffle(stream := examples.copy())
            runs.append(
                [
                    by_command(folder, "--seed", str(seed), *flags),
                    stream_accuracy(river_baseline(), stream),
                    stream_accuracy(river_baseline(), [(unit_length(x), y) for x, y in stream]),
                ]
            )
        means = [f"{statistics.mean(column):.1f}" for column in zip(*runs, strict=True)]
        rows.append([f"{name} ({len(examples):,})", *means])
    curves.table(["Stream", "`online-tk learn`", "Linear", "Linear, unit length"], rows)


def options(format: str, folders: list[str]) -> None:
    """`TableSVM` on files, or on functions for Python, with each option turned off in turn."""
    row = []
    for off in [None, *OPTIONS[format]]:
        changes = {} if off is None else {off: False}
        parser = tk.trees.DocumentParser(format, functions=format == "python", **changes)
        pairs = tk.read(
            list(folders),
            documents=parser,
            label_from="@folder",
            shuffle=True,
            on_error=lambda *_: None,
        )
        examples = list(pairs)
        row.append(f"{stream_accuracy(tk.TableSVM(), examples):.1f}")
    header = ["Examples", "Classes", "All", *(f"No {option}" for option in OPTIONS[format])]
    curves.table(header, [[str(len(examples)), str(len({y for _, y in examples})), *row]])


if __name__ == "__main__":
    if sys.argv[1:]:
        options(sys.argv[1], sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            packages(Path(scratch))
