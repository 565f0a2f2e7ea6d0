"""Proposals about when rows arrive, and how many."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta, tzinfo
from itertools import pairwise
from statistics import median

from tablehealth.checks.kinds.monitor import Monitor
from tablehealth.monitors.readings import WHOLE, Reading
from tablehealth.profiling import names
from tablehealth.profiling.groups import day_of, number_of
from tablehealth.profiling.profile import TableProfile
from tablehealth.profiling.proposal import Proposal
from tablehealth.wording import counted

_FEWEST_DAYS, _DAYS_TO_LEARN = 7, 14
_LONGEST_LAG = 3  # Days. Beyond it, the table has more likely stopped than it is slow.
_FEWEST_A_DAY = 20
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri"]


def timing(profile: TableProfile, now: datetime, zone: tzinfo) -> Iterator[Proposal]:
    """A table that has stopped gets a notice, since both checks would fail at once."""
    days, column = list(profile.days), profile.time_column
    if not column or len(days) < _FEWEST_DAYS:
        return
    rests = len(days) >= 10 and all(day.weekday() < len(_WEEKDAYS) for day in days)
    gap = max(_days_between(*pair, rests) for pair in pairwise(days))
    lag = max(_days_between(days[-1], day_of(now, zone), rests) - gap, 0)
    if lag > _LONGEST_LAG:
        profile.notices.append(
            f"The newest {column} is of {days[-1]}, so no check on freshness or volume is proposed."
        )
        return
    # A day more for a load that comes once a day. A quiet day or a holiday may have a neighbour.
    steady = gap == 1 and median(profile.days.values()) >= 5 and not rests
    interval = lag + (2 if steady else 2 * gap + 1)
    yield Proposal(
        3,
        {"type": "freshness", "column": column, "interval": f"{interval}d"}
        | ({"days": _WEEKDAYS} if rests else {}),
        "If the load stops, everything that reads the table goes on showing old data.",
        f"rows on {len(days)} days since {days[0]}, at most {counted(gap, 'day')} apart",
    )
    usual = median(profile.days.values())
    if len(days) < _DAYS_TO_LEARN or usual < _FEWEST_A_DAY or names.is_overwritten(column):
        return
    keys = {"type": "monitor", "metric": "volume", "time_column": column, "sensitivity": "low"}
    keys |= {"severity": "warn"} | ({"delay": f"{lag}d"} if lag else {})
    if _would_be_quiet(Monitor.model_validate(keys), profile.days, now, zone):
        reason = "A load that is cut short or runs twice leaves every row valid, and totals wrong."
        yield Proposal(5.2, keys, reason, f"usually about {usual:,.0f} rows a day")


def _days_between(start: date, end: date, rests: bool) -> int:
    weeks, rest = divmod(max((end - start).days, 0), 7)
    later = (start + timedelta(days=n + 1) for n in range(rest))
    running = len(_WEEKDAYS) if rests else 7
    return weeks * running + sum(day.weekday() < running for day in later)


def _would_be_quiet(monitor: Monitor, days: dict[date, int], now: datetime, zone: tzinfo) -> bool:
    """Replay the monitor on the counts: it passes now, and would seldom have failed."""
    from tablehealth.monitors.judging import judge

    rule = monitor.explainer(zone).rule
    counts = {number_of(day, rule.grid): rows for day, rows in days.items()}
    numbers = range(min(counts), monitor.current(now, zone) + 1)
    readings = {
        n: Reading(rows, [WHOLE], [float(rows)], [rows])
        for n in numbers
        for rows in [counts.get(n, 0)]
    }
    (failing,) = judge(rule, readings, numbers).failing
    return not failing[-1] and failing.sum() <= len(numbers) // 30
