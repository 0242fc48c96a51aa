"""What the event times in replies say about overlap on the device."""

from collections.abc import Iterable
from typing import Any

COPY_IN, KERNEL, COPY_OUT = 1, 2, 3

Interval = tuple[float, float]


def intervals(report: Any, *activities: int) -> list[Interval]:
    spans = [span for span in report.timeline if span.activity in activities]
    return [(span.start_ms, span.start_ms + span.duration_ms) for span in spans]


def time_with(at_least: int, spans: Iterable[Interval]) -> float:
    """For how many milliseconds at least so many of the spans are running."""
    edges = sorted(edge for start, end in spans for edge in [(start, 1), (end, -1)])
    total, running, previous = 0.0, 0, 0.0
    for moment, change in edges:
        if running >= at_least:
            total += moment - previous
        running, previous = running + change, moment
    return total


def overlap(first: list[Interval], second: list[Interval]) -> float:
    """For how many milliseconds one of each is running."""
    return time_with(1, first) + time_with(1, second) - time_with(1, first + second)
