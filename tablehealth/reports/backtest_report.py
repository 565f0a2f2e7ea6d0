"""A backtest for the terminal: a chart of each segment that matters, and its alarms."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched

from click import style

from tablehealth.checks.fields import zone_named
from tablehealth.monitors.prediction import Prediction
from tablehealth.reports.terminal import bold, facts, heading
from tablehealth.results import Backtest
from tablehealth.wording import counted, one_line

_HEIGHT, _WIDTH = 10, 90
_MOST_CHARTS, _MOST_ALARMS = 3, 10
_MARKS = {"failing": style("X", fg="red", bold=True), "passing": "o", "skipped": "?"}
_BAND = style(":", dim=True)


def backtest_report(backtest: Backtest) -> Iterator[str]:
    yield heading(backtest.table, backtest.check)
    yield from facts({"Asserts": backtest.assertion})
    segments: defaultdict[str | None, list[Prediction]] = defaultdict(list)
    for each in backtest.predictions:
        segments[each.segment].append(each)
    by_alarms = sorted(segments.items(), key=lambda item: -len(_alarms(item[1])))
    for segment, predictions in by_alarms[:_MOST_CHARTS]:
        yield ""
        yield from [] if segment is None else [bold(segment)]
        yield from _chart(predictions, backtest.timezone)
        alarms = _alarms(predictions)
        yield from (f"  {_MARKS['failing']} {one_line(p.message)}" for p in alarms[-_MOST_ALARMS:])
        if len(alarms) > _MOST_ALARMS:
            yield f"  and {len(alarms) - _MOST_ALARMS:,} earlier"
    yield ""
    if rest := by_alarms[_MOST_CHARTS:]:
        alarming = sum(bool(_alarms(predictions)) for _, predictions in rest)
        yield (
            f"Not shown: {counted(len(rest), 'segment')}, {alarming:,} with alarms. "
            "`--format json` has them all."
        )
    judged = [each for each in backtest.predictions if each.status != "skipped"]
    unjudged = len(backtest.predictions) - len(judged)
    yield f"o usual   {_MARKS['failing']} alarm   ? still learning   {_BAND} the band"
    yield bold(
        f"{counted(len(_alarms(judged)), 'alarm')} in {counted(len(judged), 'verdict')}"
        + f"; {unjudged:,} more had none" * bool(unjudged)
        + ". Nothing was recorded."
    )


def _alarms(predictions: Sequence[Prediction]) -> list[Prediction]:
    return [each for each in predictions if each.status == "failing"]


def _chart(predictions: Sequence[Prediction], timezone: str) -> Iterator[str]:
    """Where a column stands for several intervals, an alarm among them is the one shown."""
    groups = batched(predictions, math.ceil(len(predictions) / _WIDTH), strict=False)
    shown = [(_alarms(group) or group)[0] for group in groups]
    numbers = [n for p in shown for n in (p.value, p.lower, p.upper) if n is not None]
    if not numbers:
        return
    low, high = min(numbers), max(numbers)

    def level(number: float | None, otherwise: int) -> int:
        if number is None:
            return otherwise
        return round((number - low) / (high - low or 1) * (_HEIGHT - 1))

    def cell(each: Prediction, row: int) -> str:
        if level(each.value, -1) == row:
            return _MARKS[each.status]
        banded = each.lower is not None or each.upper is not None
        inside = banded and level(each.lower, 0) <= row <= level(each.upper, _HEIGHT)
        return _BAND if inside else " "

    labels = {level(n, 0): f"{n:,.0f}" if abs(n) >= 100 else f"{n:.3g}" for n in (high, low)}
    margin, gap = max(map(len, labels.values())) + 2, " " * (len(shown) <= _WIDTH // 2)
    for row in reversed(range(max(labels) + 1)):
        line = gap.join(cell(each, row) for each in shown)
        yield f"{labels.get(row, ''):>{margin}} | {line}".rstrip()
    ends = (predictions[n].interval_start.astimezone(zone_named(timezone)) for n in (0, -1))
    first, last = (f"{at:%Y-%m-%d}" for at in ends)
    room = len(shown) * (1 + len(gap)) - len(gap) - len(first)
    yield f"{'':>{margin}}   {first}{' ' + last:>{max(room, 0)}}"
