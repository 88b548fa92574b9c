"""Where a classifier goes wrong: its accuracy against coverage, and its commonest confusions."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import numpy as np

from online_tk.streaming.doubt import Verdict

_COVERAGES = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.25)
_CONFUSIONS = 10


class Coverage:
    """Is shown verdicts with their true labels."""

    def __init__(self) -> None:
        self._confidences: list[float] = []
        self._hits: list[bool] = []
        self._sure: list[bool] = []  # The hits among the answers that were not unsure.
        self._confusions: Counter[tuple[Any, Any]] = Counter()

    def count(self, verdict: Verdict, y: Any) -> None:
        self._confidences.append(verdict.confidence)
        self._hits.append(verdict.guess == y)
        if not verdict.unsure:
            self._sure.append(verdict.guess == y)
        if verdict.guess != y:
            self._confusions[y, verdict.guess] += 1

    def curve(self) -> list[dict[str, float]]:
        """For some thresholds: the share of answers at least so confident, and their accuracy."""
        if not self._hits:
            return []
        confidences = np.array(self._confidences)
        hits = np.array(self._hits)
        falling = np.sort(confidences)[::-1]
        thresholds = [falling[math.ceil(share * len(hits)) - 1] for share in _COVERAGES]
        return [
            {
                "confidence": float(threshold),
                "coverage": float(np.mean(confidences >= threshold)),
                "accuracy": float(np.mean(hits[confidences >= threshold])),
            }
            for threshold in dict.fromkeys(thresholds)
        ]

    def confusions(self) -> list[dict[str, Any]]:
        return [
            {"label": y, "answer": guess, "examples": count}
            for (y, guess), count in self._confusions.most_common(_CONFUSIONS)
        ]

    def sure_figures(self) -> dict[str, float | None]:
        """The share of the answers that were not unsure, and how many of those were right."""
        return {
            "coverage": len(self._sure) / len(self._hits) if self._hits else None,
            "precision": sum(self._sure) / len(self._sure) if self._sure else None,
        }
