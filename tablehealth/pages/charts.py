"""A check's past as points on a plane whose sides run from 0 to 100."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from tablehealth.history.events import Event
from tablehealth.monitors.prediction import Prediction
from tablehealth.operations.details import CheckDetails
from tablehealth.wording import counted, in_words, moment

_BELOW = 118  # Where a point without a value goes, so that it is not read as the least.
_TONES = {"skipped": "not_evaluated"}


class Point(NamedTuple):
    x: float
    y: float
    tone: str
    title: str


class Chart(NamedTuple):
    caption: str
    summary: str
    """For those who can't see it."""
    points: list[Point]
    line: str
    band: str
    top: str
    bottom: str
    start: datetime
    end: datetime


class _Sample(NamedTuple):
    at: datetime
    value: float | None
    status: str
    told: str
    lower: float | None = None
    upper: float | None = None

    @property
    def has_band(self) -> bool:
        return self.lower is not None or self.upper is not None


def charts(details: CheckDetails) -> list[Chart]:
    if details.bands and details.bands.by_segment:
        return [_of_monitor(*each) for each in details.bands.by_segment.items()]
    return [_of_results(details.results, details.ages)] if details.results else []


def _of_monitor(segment: str | None, predictions: Sequence[Prediction]) -> Chart:
    samples = [
        _Sample(p.interval_start, p.value, p.status, p.message, p.lower, p.upper)
        for p in predictions
        if p.value is not None or p.status == "failing" or p is predictions[-1]
    ]
    return _chart(
        f"{segment}: value and expected band" if segment else "Value and expected band",
        samples,
        _number,
    )


def _of_results(results: Sequence[Event], ages: bool) -> Chart:
    counts = any(each.failing_rows is not None for each in results)
    samples = [
        _Sample(
            each.occurred_at,
            each.failing_rows if counts else each.metric_value,
            each.status or "",
            f"{moment(each.occurred_at)}: {each.observed or each.message}",
        )
        for each in results
    ]
    if ages:
        return _chart("Age", samples, lambda seconds: in_words(timedelta(seconds=seconds), 1))
    measured = "Value" if any(each.value is not None for each in samples) else "Results"
    return _chart("Failing rows" if counts else measured, samples, _number, from_zero=counts)


def _chart(
    caption: str, samples: Sequence[_Sample], spell: Callable[[float], str], from_zero: bool = False
) -> Chart:
    numbers = [n for each in samples for n in (each.value, each.lower, each.upper) if n is not None]
    low, high = 0 if from_zero else min(numbers, default=0), max(numbers, default=0)
    room = (high - low) / 4 or 1  # For a band that is open on one side.
    high += room * any(each.has_band and each.upper is None for each in samples)
    low -= room * any(each.has_band and each.lower is None for each in samples)
    start, end = samples[0].at, samples[-1].at

    def place(at: datetime, value: float | None, otherwise: float = 100) -> tuple[float, float]:
        x = round((at - start) / (end - start) * 100, 2) if end > start else 100
        if value is None or high == low:
            return x, otherwise if value is None else 100
        # Halved, so that the largest floats don't overflow.
        return x, round((high / 2 - value / 2) / (high / 2 - low / 2) * 100, 2)

    def path(places: Sequence[tuple[float, float]]) -> str:
        return "M" + " ".join(f"{x},{y}" for x, y in places)

    lines = _stretches(samples, lambda each: each.value is not None)
    outlines = (
        [place(s.at, s.upper, 0) for s in each] + [place(s.at, s.lower) for s in reversed(each)]
        for each in _stretches(samples, lambda each: each.has_band)
    )
    failing = sum(each.status == "failing" for each in samples)
    return Chart(
        caption,
        f"{caption}: {counted(len(samples), 'point')}, {failing} failing. Last, {samples[-1].told}",
        [
            Point(
                *place(s.at, s.value, _BELOW if numbers else 100),
                _TONES.get(s.status, s.status),
                s.told,
            )
            for s in samples
        ],
        " ".join(path([place(s.at, s.value) for s in each]) for each in lines),
        " ".join(path(each) + "Z" for each in outlines),
        spell(high) if high > low else "",
        spell(low) if numbers else "",
        start,
        end,
    )


def _stretches(samples: Sequence[_Sample], keep: Callable[[_Sample], bool]) -> list[list[_Sample]]:
    """No line is drawn across a gap."""
    return [list(group) for kept, group in groupby(samples, keep) if kept]


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
