"""The default model and each of its members, beside River, Vowpal Wabbit and a batch linear SVM.

Run: python -m benchmarks.classifier [STREAM ...]

It needs the extras spacy, encoder and sklearn, and the package vowpalwabbit. The first run parses
and encodes the texts, which takes about 20 minutes, and keeps them in the --cache folder.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

import online_tk as tk
from benchmarks import curves, peers, streams
from benchmarks.accuracy import calibration_error
from benchmarks.baseline import held_out_accuracy, stream_accuracy
from benchmarks.streams import Stream
from online_tk.engines.blend import Mixture

TABLE, TREES, SENTENCES, BAYES = "Table", "Tree-kernel SVM", "Sentence SVM", "Naive Bayes"
FULL, ENCODED = "`Classifier()`", "With the encoder"
BLENDS = {"No tree kernel": [TABLE, BAYES], FULL: [TABLE, TREES, BAYES]}
PEERS = {"River": peers.River, "Vowpal Wabbit": peers.VowpalWabbit}
Figures = dict[str, list[float | None]]  # For each model, its stream and test accuracy.


def peer_figures(stream: Stream) -> Figures:
    found: Figures = {}
    for name, kind in PEERS.items():
        model: Any = kind(stream.train)
        train, test = ([(model.prepare(x), y) for x, y in part] for part in stream)
        found[name] = [
            stream_accuracy(model, train),
            held_out_accuracy(model, test) if test else None,
        ]
    found["Batch `LinearSVC`"] = [None, peers.batch_accuracy(*stream) if stream.test else None]
    return found


def own_figures(stream: Stream, encoder: Any = None) -> Figures:
    """One run gives every row: members learn alone, so any blend of them needs only its weights."""
    model = tk.Classifier(encoder=encoder)
    members = [TABLE, TREES, *([SENTENCES] if encoder else []), BAYES]
    whole = ENCODED if encoder else FULL
    blends = {name: [name] for name in members} | BLENDS
    rows_of = {name: list(map(members.index, blends[name])) for name in blends if name != whole}
    mixtures = {name: Mixture(len(rows)) for name, rows in rows_of.items()}
    found: Figures = {name: [] for name in [*mixtures, whole, "calibration"]}
    for part in stream:
        right: dict[str, list[bool]] = {name: [] for name in [*mixtures, whole]}
        confidences = []
        for x, y in part:
            odds = model.predict_proba_one(x)
            right[whole].append(max(odds, key=odds.get, default=None) == y)
            confidences.append(max(odds.values(), default=0.0))
            scores = model._meet(model._preparation.example(x)).rows
            truth = list(odds).index(y) if y in odds else None
            for name, mixture in mixtures.items():
                own = scores[rows_of[name]]
                right[name].append(bool(odds) and (mixture.weights @ own).argmax() == truth)
                if part is stream.train and truth is not None and len(own) > 1:
                    mixture.learn(own, truth, 1.0)
            if part is stream.train:
                model.learn_one(x, y)
        for name, hits in right.items():
            found[name].append(100 * float(np.mean(hits)) if part else None)
        error = calibration_error(np.array(confidences), np.array(right[whole])) if part else None
        found["calibration"].append(error)
    return found


def parsed_figures(name: str, cache: Path) -> Figures:
    has_vectors = name in streams.TEXTS and name != "Health news"
    encoder = streams.cached_encoder(name, cache) if has_vectors else None
    return own_figures(streams.load(name, cache), encoder)


def quantised_figures(name: str, cache: Path) -> Figures:
    encoder = streams.cached_encoder(name, cache, "model_quantized")
    return {"Its quantised weights": own_figures(streams.load(name, cache), encoder)[ENCODED]}


def unparsed_figures(name: str) -> Figures:
    found = own_figures(streams.load(name))
    return {"Table, no parser": found[TABLE], f"{FULL}, no parser": found[FULL]}


def cell(pair: list[float | None], digits: int = 1) -> str:
    shown = ["–" if value is None else f"{value:.{digits}f}" for value in pair]
    return " / ".join(shown if pair[1] is not None else shown[:1])


def main() -> None:
    parser = curves.options(__doc__)
    parser.add_argument("streams", nargs="*", default=[*streams.TEXTS, *streams.TREES])
    parser.add_argument("--cache", type=Path, default=Path(".cache"))
    parser.add_argument("--quantised", action="store_true", help="also try the quantised encoder")
    args = parser.parse_args()
    results = curves.Results(args.results)
    columns = {}
    for name in args.streams:
        found = results.get(f"{name}, peers", lambda n: peer_figures(streams.load(n)), name)
        found = found | results.get(name, parsed_figures, name, args.cache)
        if args.quantised and ENCODED in found:
            found |= results.get(f"{name}, quantised", quantised_figures, name, args.cache)
        if name in streams.TEXTS:
            found |= results.get(f"{name}, no parser", unparsed_figures, name)
        found["Calibration error"] = found.pop("calibration")
        columns[name] = found
    for group in (streams.TEXTS, streams.TREES):
        shown = {name: found for name, found in columns.items() if name in group}
        rows = [
            [
                model,
                *(
                    cell(f.get(model, [None, None]), 3 if "error" in model else 1)
                    for f in shown.values()
                ),
            ]
            for model in dict.fromkeys(model for found in shown.values() for model in found)
        ]
        if rows:
            curves.table(["Stream / test", *shown], rows)


if __name__ == "__main__":
    main()
