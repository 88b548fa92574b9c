"""`Doubt`: when a classifier should say that it is unsure, and which labels to ask for."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, check_count, check_number

MEMORY = 3000  # Answers, and labels, from which the threshold for a precision is set.
_REFIT_EVERY = 50
# Confidences are corrected within these bins, which are evenly spaced in log odds.
_BIN_EDGES = 1 / (1 + np.exp(-np.arange(-2.0, 7.5, 0.5)))
_PRIOR = 2.0  # Each bin starts with so many labels that bear its confidences out.
_MARGINS = 500  # Answers among which a margin is ranked.
_MAX_CREDIT = 25.0  # Labels that were not asked for, and can be asked for later.


class Verdict(NamedTuple):
    """A classifier's answer, after `Doubt` has judged it.

    Attributes
    ----------
    label
        The most probable label, or None if the answer is `unsure`.
    probabilities
        The `top` most probable labels, in order. They are not scaled to add up to 1.
    unsure
        Whether the confidence was too low to answer.
    ask
        Whether this example is among those most worth labelling.
    guess, confidence
        The most probable label and its probability, even if the answer is unsure.
    margin
        How much more probable the guess is than the runner-up.
    """

    label: Any
    probabilities: dict[Any, float]
    unsure: bool
    ask: bool
    guess: Any
    confidence: float
    margin: float


class Doubt:
    """Judges a classifier's probabilities: is it sure enough, and is the label worth asking for?

    For a `precision`, the threshold is the lowest at which the recent answers above it are
    expected to be right that often. The chance that an answer is right is its confidence,
    corrected by how answers of about that confidence fared against their labels. So it needs no
    labels to start, and is not misled if only the doubtful examples get labelled.

    Parameters
    ----------
    top
        Keep only so many probabilities.
    confidence
        Be unsure when the best label's probability is below this.
    precision
        Be unsure as seldom as possible, such that this share of the other answers is right.
    ask
        Mark the examples with the smallest margins, and never more than this share of them.

    Examples
    --------
    >>> doubt = Doubt(top=2, confidence=0.8)
    >>> verdict = doubt.judge({"card": 0.3, "fee": 0.6, "pin": 0.1})
    >>> verdict.label, verdict.unsure, verdict.probabilities
    (None, True, {'fee': 0.6, 'card': 0.3})
    >>> doubt.update(verdict, "card")  # Once the true label is known.

    References
    ----------
    Chow, 1970. On optimum recognition error and reject tradeoff.

    Žliobaitė, Bifet, Pfahringer and Holmes, 2014. Active learning with drifting streaming data.
    """

    def __init__(
        self,
        *,
        top: int | None = None,
        confidence: float | None = None,
        precision: float | None = None,
        ask: float | None = None,
    ) -> None:
        if top is not None:
            check_count("top", top)
        for name, share in {"confidence": confidence, "precision": precision, "ask": ask}.items():
            if share is not None:
                check_number(name, share, at_least=0, at_most=1)
        self.top = top
        self.confidence = confidence
        self.precision = precision
        self.ask = ask
        self._confidences: deque[float] = deque(maxlen=MEMORY)
        # For each label: its answer's confidence, how far that fell short, and 1 or, for a
        # correction, 0.
        self._outcomes: deque[tuple[float, float, float]] = deque(maxlen=MEMORY)
        self._margins: deque[float] = deque(maxlen=_MARGINS)
        self._credit = 0.0
        self._threshold = precision or 0.0
        self._since_refit = 0

    @property
    def threshold(self) -> float:
        """The confidence below which an answer is unsure now."""
        return max(self.confidence or 0.0, self._threshold)

    def judge(self, probabilities: Mapping[Any, float]) -> Verdict:
        """Judge what `predict_proba_one` gave. Call it once for each example of the stream."""
        if not isinstance(probabilities, Mapping):
            raise InputError("judge takes a dict of probabilities, as predict_proba_one gives")
        verdict = self.verdict(probabilities)
        self.note(verdict)
        return verdict

    def update(self, verdict: Verdict, y: Any) -> None:
        """Tell it the true label of an example that it has judged."""
        self.score(verdict.guess, verdict.confidence, y)

    # A live model takes these two steps apart, since an answer counts only once it has been given.

    def verdict(self, probabilities: Mapping[Any, float]) -> Verdict:
        ranked = heapq.nlargest(max(self.top or 0, 2), probabilities, key=probabilities.__getitem__)
        guess = ranked[0] if ranked else None
        best = probabilities[guess] if ranked else 0.0
        second = probabilities[ranked[1]] if len(ranked) > 1 else 0.0
        unsure = self._can_abstain and (not ranked or best < self.threshold)
        kept = probabilities if self.top is None else ranked[: self.top]
        return Verdict(
            label=None if unsure else guess,
            probabilities={label: probabilities[label] for label in kept},
            unsure=unsure,
            ask=self._is_worth_asking(best - second),
            guess=guess,
            confidence=best,
            margin=best - second,
        )

    @property
    def _can_abstain(self) -> bool:
        return self.confidence is not None or self.precision is not None

    def _is_worth_asking(self, margin: float) -> bool:
        if self.ask is None or self._credit + self.ask < 1:
            return False
        rank = sum(earlier < margin for earlier in self._margins) / (len(self._margins) + 1)
        # Margins widen as a model learns, so fewer than the share would rank low enough. The
        # more credit is unspent, the higher the rank that is accepted.
        return rank <= self.ask + (1 - self.ask) * (self._credit / _MAX_CREDIT) ** 3

    def note(self, verdict: Verdict, *, is_given: bool = True) -> None:
        if self.ask is not None and is_given:
            self._margins.append(verdict.margin)
            self._credit = min(self._credit + self.ask - verdict.ask, _MAX_CREDIT)
        if verdict.guess is not None:
            self._confidences.append(verdict.confidence)
            self._changed()

    def score(self, guess: Any, confidence: float, y: Any) -> None:
        if guess is not None:
            self._outcomes.append((confidence, (guess == y) - confidence, 1.0))
            self._changed()

    def rescore(self, guess: Any, confidence: float, old: Any, new: Any) -> None:
        if guess is not None and (change := (guess == new) - (guess == old)):
            self._outcomes.append((confidence, change, 0.0))
            self._changed()

    def _changed(self) -> None:
        self._since_refit += 1
        if self._since_refit >= _REFIT_EVERY:
            self._refit()

    def _refit(self) -> None:
        self._since_refit = 0
        if self.precision is None or not self._confidences:
            return
        confidences = np.sort(self._confidences)[::-1]
        precisions = np.cumsum(self._corrected(confidences)) / np.arange(1, len(confidences) + 1)
        # A threshold cannot part equal confidences, so only the last of them can be one.
        is_last = np.append(confidences[:-1] > confidences[1:], True)
        reaching = confidences[is_last & (precisions >= self.precision)]
        self._threshold = float(reaching[-1]) if len(reaching) else np.inf

    def _corrected(self, confidences: Floats) -> Floats:
        """The chance that an answer with each of these confidences is right."""
        judged, shortfalls, labels = np.array(self._outcomes).reshape(-1, 3).T
        bins = np.digitize(judged, _BIN_EDGES)
        size = len(_BIN_EDGES) + 1
        shifts = np.bincount(bins, shortfalls, size) / (np.bincount(bins, labels, size) + _PRIOR)
        return confidences + shifts[np.digitize(confidences, _BIN_EDGES)]

    def fields(self, unsure: bool, ask: bool) -> dict[str, bool]:
        """What an answer in JSON gains: only that which this `Doubt` was asked to decide."""
        fields = {"unsure": unsure} if self._can_abstain else {}
        return fields if self.ask is None else fields | {"ask": ask}

    def state(self) -> dict[str, Any]:
        """What it has seen, in values that a model file can hold."""
        return {
            "confidences": np.array(self._confidences, dtype=float),
            "outcomes": np.array(self._outcomes, dtype=float).ravel(),
            "margins": np.array(self._margins, dtype=float),
            "credit": self._credit,
            "precision": self.precision,
            "ask": self.ask,
            "threshold": self._threshold,
            "since_refit": self._since_refit,
        }

    def restore(self, state: Mapping[str, Any] | None) -> Self:
        """Take on what another has seen, whose settings may have differed."""
        if state is not None:
            self._confidences = deque(state["confidences"].tolist(), MEMORY)
            self._outcomes = deque(map(tuple, state["outcomes"].reshape(-1, 3).tolist()), MEMORY)
            self._margins = deque(state["margins"].tolist(), _MARGINS)
            self._credit = state["credit"]
            if state["precision"] == self.precision:
                self._threshold = state["threshold"]
                self._since_refit = state["since_refit"]
            else:
                self._refit()
        return self

    def __repr__(self) -> str:
        names = ("top", "confidence", "precision", "ask")
        given = [f"{n}={getattr(self, n)!r}" for n in names if getattr(self, n) is not None]
        return f"Doubt({', '.join(given)})"
