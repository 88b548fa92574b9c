"""`Doubt`: when a classifier should say that it is unsure, and which labels to ask for."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, check_count, check_number

MEMORY = 1000  # Answers among whose confidences the threshold for a precision is chosen.
_REFIT_EVERY = 25
_MARGINS = 500  # Answers among which a margin is ranked.
_MAX_CREDIT = 25.0  # Labels that were not asked for, and can be asked for later.

_SUREST = 1 - 1e-4
_PIVOT = 2.0  # The log odds at which the slope has no effect.
_SLOPE_SCALE = 0.1  # The variance of the slope, beside that of the offset.
_DRIFT = 4e-4  # The variance that the offset gains with each answer.
_LONGEST_GAP = 50  # The answers between two labels that count towards that.
_CAUTION = 0.8  # Standard deviations by which the log odds are lowered.


@dataclass
class _Reliability:
    """The chance that an answer is right, given its confidence, as the labels show it.

    The log odds are those of the confidence, plus an offset, plus a slope times their distance from
    the pivot. An extended Kalman filter follows the two as they drift. With only two to learn, a
    few dozen labels show a change, such as questions that fit no class.
    """

    offset: float = 0.0
    slope: float = 0.0
    offset_variance: float = 1.0
    covariance: float = 0.0
    slope_variance: float = _SLOPE_SCALE
    labels: int = 0
    unlabelled: int = 0  # Answers since the last label.

    def learn(self, confidence: float, is_right: bool) -> None:
        drift = _DRIFT * min(max(self.unlabelled, 1), _LONGEST_GAP)
        self.offset_variance += drift
        self.slope_variance += drift * _SLOPE_SCALE
        self.labels += 1
        self.unlabelled = 0
        distance = _log_odds(confidence) - _PIVOT
        chance = 0.5 + 0.5 * math.tanh(self._log_odds(distance) / 2)
        with_offset, with_slope = self._covariances(distance)
        information = chance * (1 - chance)
        gain = information / (1 + information * (with_offset + with_slope * distance))
        self.offset_variance -= gain * with_offset * with_offset
        self.covariance -= gain * with_offset * with_slope
        self.slope_variance -= gain * with_slope * with_slope
        self.shift(confidence, is_right - chance)

    def shift(self, confidence: float, surprise: float) -> None:
        with_offset, with_slope = self._covariances(_log_odds(confidence) - _PIVOT)
        self.offset += with_offset * surprise
        self.slope += with_slope * surprise

    def chances(self, confidences: Floats) -> Floats:
        """They are cautious while the labels leave doubt. With none, confidences are believed."""
        if not self.labels:
            return confidences
        clipped = np.clip(confidences, 1 - _SUREST, _SUREST)
        distances = np.log(clipped / (1 - clipped)) - _PIVOT
        with_offset, with_slope = self._covariances(distances)
        deviations = np.sqrt(with_offset + with_slope * distances)
        return 0.5 + 0.5 * np.tanh((self._log_odds(distances) - _CAUTION * deviations) / 2)

    def _log_odds(self, distance: Any) -> Any:
        return _PIVOT + self.offset + (1 + self.slope) * distance

    def _covariances(self, distance: Any) -> tuple[Any, Any]:
        """Those of the log odds at this distance, with the offset and with the slope."""
        return (
            self.offset_variance + self.covariance * distance,
            self.covariance + self.slope_variance * distance,
        )


def _log_odds(confidence: float) -> float:
    clipped = min(max(confidence, 1 - _SUREST), _SUREST)
    return math.log(clipped / (1 - clipped))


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
    corrected by how recent answers fared against their labels. So it needs no labels to start, and
    is not misled if mostly the doubtful examples get labelled. The fewer the labels, the more
    cautious it is. For an example that fits no class, give any label that is not a class.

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
        self._reliability = _Reliability()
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
        ranked = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
        guess = ranked[0] if ranked else None
        best = probabilities[guess] if ranked else 0.0
        second = probabilities[ranked[1]] if len(ranked) > 1 else 0.0
        unsure = self._can_abstain and (not ranked or best < self.threshold)
        top = {label: probabilities[label] for label in ranked[: self.top or 0]}
        return Verdict(
            label=None if unsure else guess,
            probabilities=top or dict(probabilities),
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
            self._reliability.unlabelled += 1
            self._changed()

    def score(self, guess: Any, confidence: float, y: Any) -> None:
        if guess is not None:
            self._reliability.learn(confidence, bool(guess == y))
            self._changed()

    def rescore(self, guess: Any, confidence: float, old: Any, new: Any) -> None:
        if guess is not None and (change := (guess == new) - (guess == old)):
            self._reliability.shift(confidence, change)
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
        chances = self._reliability.chances(confidences)
        precisions = np.cumsum(chances) / np.arange(1, len(confidences) + 1)
        # A threshold cannot part equal confidences, so only the last of them can be one.
        is_last = np.append(confidences[:-1] > confidences[1:], True)
        reaching = confidences[is_last & (precisions >= self.precision)]
        self._threshold = float(reaching[-1]) if len(reaching) else np.inf

    def fields(self, unsure: bool, ask: bool) -> dict[str, bool]:
        """What an answer in JSON gains: only that which this `Doubt` was asked to decide."""
        fields = {"unsure": unsure} if self._can_abstain else {}
        return fields if self.ask is None else fields | {"ask": ask}

    def state(self) -> dict[str, Any]:
        """What it has seen, in values that a model file can hold."""
        return {
            "confidences": np.array(self._confidences, dtype=float),
            "reliability": list(astuple(self._reliability)),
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
            self._reliability = _Reliability(*state.get("reliability", ()))
            # Format 2 has each label's confidence, how far that fell short, and 0 for a correction.
            for confidence, short, is_label in np.reshape(
                state.get("outcomes", ()), (-1, 3)
            ).tolist():
                if is_label:
                    self._reliability.learn(confidence, confidence + short > 0.5)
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
