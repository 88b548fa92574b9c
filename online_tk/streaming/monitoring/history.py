"""A run's figures over time, in bounded memory."""

from __future__ import annotations

from typing import NamedTuple

MAX_SAMPLES = 400
FIRST_STRIDE = 25


class Sample(NamedTuple):
    """How things stood after so many examples."""

    examples: int
    seconds: float
    busy: float  # The seconds that the model itself took.
    accuracy: dict[str, float]  # Rolling, for each contender that has been scored.
    alarms: int
    supports: int
    dag_nodes: int
    tree_nodes: int  # What the supports would take if they shared nothing.
    model_bytes: int
    process_bytes: int


def speeds(earlier: Sample, later: Sample) -> tuple[float, float]:
    """Trees a second between two samples: in all, and in the model's own time."""
    examples = later.examples - earlier.examples
    return (
        examples / max(later.seconds - earlier.seconds, 1e-9),
        examples / max(later.busy - earlier.busy, 1e-9),
    )


class History:
    """Evenly spaced samples. When there are too many, every other one goes."""

    def __init__(self, stride: int = FIRST_STRIDE) -> None:
        self.samples: list[Sample] = []
        self.stride = stride

    def is_due(self, examples: int) -> bool:
        return examples % self.stride == 0

    def add(self, sample: Sample) -> None:
        self.samples.append(sample)
        if len(self.samples) > MAX_SAMPLES:
            self.samples = self.samples[::2]
            self.stride *= 2
