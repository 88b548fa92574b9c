"""Real drift: which outlet wrote each of 63,322 health headlines, in time order.

Run: python -m benchmarks.health_news --plot docs/images/health-news.png

The first run parses the headlines with the spaCy model in ONLINE_TK_SPACY_MODEL, or else
en_core_web_sm, which takes a few minutes, and keeps the trees in the --parsed file.
"""

from __future__ import annotations

import os
import re
import time
from pathlib import Path
from typing import Any

import numpy as np
from river import drift

import online_tk as tk
from benchmarks import corpora, curves
from benchmarks.baseline import hits, river_baseline, word_features

BUDGET, LAST, WINDOW = 500, 10_000, 3000
PLOTTED = ("projection", "weakest", "oldest", "random", "stop", "`half_life=5000`", "River")


def headlines(parsed: Path) -> corpora.Examples:
    if not parsed.exists():
        parser = tk.trees.SpacyParser(os.environ.get("ONLINE_TK_SPACY_MODEL", "en_core_web_sm"))
        raw = tk.read(corpora.folder() / "health-news" / "headlines.tsv.gz")
        parsed.parent.mkdir(parents=True, exist_ok=True)
        tk.write(parser.transform_stream(raw), parsed)
    return list(tk.read(parsed))


def models() -> dict[str, Any]:
    return {
        "River": river_baseline(),
        "projection": tk.OnlineSVM(budget=BUDGET),
        "`half_life=5000`": tk.OnlineSVM(budget=BUDGET, half_life=5000),
        "`drift_detector=ADWIN()`": tk.OnlineSVM(budget=BUDGET, drift_detector=drift.ADWIN()),
        **{p: tk.OnlineSVM(budget=BUDGET, eviction=p, seed=0) for p in curves.POLICIES[1:]},
    }


def run(model: Any, examples: corpora.Examples) -> dict[str, Any]:
    if isinstance(model, tk.OnlineSVM):
        stream = ((x["tree"], y) for x, y in examples)
    else:
        stream = ((word_features(re.findall(r"\w+|\S", x["text"])), y) for x, y in examples)
    start = time.process_time()
    right = hits(model, stream)
    seconds = time.process_time() - start
    return {"hits": list(map(int, right)), "seconds": seconds, "bytes": size(model)}


def size(model: Any) -> int:
    if isinstance(model, tk.OnlineSVM):
        return model.support.nbytes + model._machine.supports.cache.lines.matrix.nbytes
    return model._raw_memory_usage


def plot(found: dict[str, dict[str, Any]], path: Path) -> None:
    drawing, (axis,) = curves.figure(width=10)
    for name in PLOTTED:
        line = curves.rolling(found[name]["hits"], WINDOW)[::100]
        style = curves.BASELINE if name == "River" else {}
        axis.plot(WINDOW + 100 * np.arange(len(line)), line, label=name.strip("`"), **style)
    axis.set(xlabel="Headlines, 2011 to 2015", ylabel=f"Accuracy over the last {WINDOW:,} (%)")
    axis.set_title(f"Health news, budget {BUDGET:,}")
    drawing.legend(frameon=False, loc="outside right center", fontsize=9)
    drawing.savefig(path)


def main() -> None:
    parser = curves.options(__doc__)
    parser.add_argument("--parsed", type=Path, default=Path(".cache/health-news.jsonl"))
    args = parser.parse_args()
    examples, results = headlines(args.parsed), curves.Results(args.results)
    found = {name: results.get(name, run, model, examples) for name, model in models().items()}
    rows = [
        [
            name,
            f"{100 * np.mean(result['hits']):.1f}",
            f"{100 * np.mean(result['hits'][-LAST:]):.1f}",
            f"{result['bytes'] / 1e6:.0f} MB",
        ]
        for name, result in found.items()
    ]
    curves.table(["Model", "All", f"Last {LAST:,}", "Size at the end"], rows)
    if args.plot:
        plot(found, args.plot)


if __name__ == "__main__":
    main()
