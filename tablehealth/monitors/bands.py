"""A monitor's recent intervals with their bands, worked out again from its readings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from tablehealth.monitors.explaining import Explainer
from tablehealth.monitors.prediction import Prediction
from tablehealth.monitors.readings import Reading

_MOST_SEGMENTS = 6


class Bands(NamedTuple):
    by_segment: Mapping[str | None, Sequence[Prediction]]
    """The failing segments, and then the largest."""
    segments: int


def intervals_shown(interval: timedelta) -> int:
    return 30 if interval >= timedelta(days=1) else 48


def bands(
    explainer: Explainer, readings: Mapping[datetime, Reading], failing: Sequence[str]
) -> Bands:
    from tablehealth.monitors.judging import judge

    grid, sizes = explainer.rule.grid, Counter[str]()
    for reading in readings.values():
        sizes.update(dict(zip(reading.segments, reading.counts, strict=True)))
    shown = list(dict.fromkeys([*failing, *dict(sizes.most_common())]))[:_MOST_SEGMENTS]
    numbered = {grid.number(start): _only(shown, each) for start, each in readings.items()}
    last = max(numbered)
    numbers = range(max(min(numbered), last + 1 - intervals_shown(grid.span)), last + 1)
    judgement = judge(explainer.rule, numbered, numbers)
    found: dict[str | None, list[Prediction]] = {segment: [] for segment in shown}
    for at in judgement.every():
        prediction = explainer.prediction(judgement, *at)
        found.setdefault(prediction.segment, []).append(prediction)
    return Bands({segment: each for segment, each in found.items() if each}, len(sizes))


def _only(segments: Sequence[str], reading: Reading) -> Reading:
    kept = [n for n, segment in enumerate(reading.segments) if segment in segments]
    return Reading(
        reading.rows,
        [reading.segments[n] for n in kept],
        [reading.values[n] for n in kept],
        [reading.counts[n] for n in kept],
    )
