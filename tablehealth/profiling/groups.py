"""The second scan: rows by day, by value and by whether they have a parent.

The first has shown which columns have few values, so every grouping is small.
"""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Any, NamedTuple

from tablehealth.checks.series import Timeline
from tablehealth.checks.subject import Subject
from tablehealth.checks.templates import is_template
from tablehealth.monitors.intervals import DAY, Grid
from tablehealth.profiling import names
from tablehealth.profiling.profile import ColumnProfile, Parent, TableProfile
from tablehealth.profiling.totals import TEXTS, TIMES, Query
from tablehealth.warehouse.catalog import Column, Relation
from tablehealth.warehouse.column_types import NUMBERS, Kind

MOST_VALUES, MOST_PARENTS = 12, 4
_MOST_FACETS = 12  # Of each sort. With the day and the parents, under Spark's 32 grouping columns.
_DAYS = 90
_LONGEST_VALUE, _ROWS_PER_VALUE = 40, 10
# An address, a long number, or a sentence.
_NOT_A_LABEL = re.compile(r"@|://|(\d[ ().-]{0,2}){7}|(\S+\s+){4}")
_FULL_NAME = re.compile(r"[A-Z][^\W\dA-Z_]+(?:,? [A-Z][\w.'-]*){1,2}")


class Link(NamedTuple):
    """A column, and the one of another table that it may point at."""

    child: Column
    label: str
    relation: Relation
    key: Column


class _Group(NamedTuple):
    value: Any
    rows: int
    first_day: Any


def measure_groups(
    subject: Subject, profile: TableProfile, links: Sequence[Link], query: Query
) -> None:
    """Add to the profile. Nothing is sent if there is nothing to ask."""
    column, clock = subject.relation.column, _time_column(profile)
    labels = sorted(
        (each for each in profile.columns if _has_labels(each, profile.rows)),
        key=lambda each: not names.is_category(each.name),
    )[:_MOST_FACETS]
    amounts = sorted(
        (each for each in profile.columns if is_measure(each) and each.max > 0),
        key=lambda each: not names.is_quantity(each.name),
    )[:_MOST_FACETS]
    grid = Grid(DAY, subject.context.timezone)
    day = _day(subject, grid, clock) if clock else "0"
    facets = [str(column(each.name)) for each in labels]
    facets += (_is_high(subject, column(each.name), each.max) for each in amounts)
    facets += [day] * bool(clock)
    if not (profile.rows and (facets or links)):
        return
    # Twice what is expected, in case the table has changed since the first scan.
    most = 2 * (_DAYS + (len(facets) + len(links)) * (MOST_VALUES + 1))
    sql = subject.ask("profile_groups", facets=facets, parents=links, day=day, most=most).output
    rows = query(sql).rows
    profile.scans += 1
    if len(rows) == most:
        profile.notices.append("The table changed while it was profiled. Try again.")
        return
    groups = [
        [_Group(row[n], int(row[-3]), row[-2]) for row in rows if row[n] is not None]
        for n in range(len(facets) + len(links))
    ]
    for link, orphans in zip(links, groups[len(facets) :], strict=True):
        lacking = sum(each.rows for each in orphans)
        profile.column(link.child.name).parent = Parent(link.label, link.key.name, lacking)
    days = {int(each.value): each.rows for each in groups[len(facets) - 1]} if clock else {}
    if clock:
        profile.time_column = clock.name
        profile.days = {grid.wall(number).date(): days[number] for number in sorted(days)}
    for each, found in zip([*labels, *amounts], groups, strict=False):
        each.drifts = any(_began_late(group, days, profile.rows) for group in found)
        if each in amounts:
            each.near_max = sum(group.rows for group in found)
        else:
            each.values = _as_labels(each.name, found)


def is_measure(column: ColumnProfile) -> bool:
    """A number that is neither a key, a category nor a part of the calendar."""
    name = column.name
    counter = names.moves_on(name) and not names.is_quantity(name)
    named_otherwise = names.is_identifier(name) or counter or _is_coded(column)
    return column.kind in NUMBERS and column.max is not None and not named_otherwise


def day_of(at: date, zone: tzinfo) -> date:
    if not isinstance(at, datetime):
        return at
    return (at.astimezone(zone) if at.tzinfo else at).date()


def _is_coded(column: ColumnProfile) -> bool:
    few = (column.distinct or 0) <= MOST_VALUES
    return column.kind is Kind.INTEGER and few and names.is_category(column.name)


def _has_labels(column: ColumnProfile, rows: int) -> bool:
    distinct = column.distinct or 0
    short = column.kind in TEXTS and (column.longest or 0) <= _LONGEST_VALUE
    return (
        (short or _is_coded(column))
        and 0 < distinct <= min(MOST_VALUES, (rows - column.nulls) / _ROWS_PER_VALUE)
        and not names.hides_values(column.name)
    )


def _as_labels(name: str, groups: Sequence[_Group]) -> dict[str, int] | None:
    values = {str(g.value): g.rows for g in sorted(groups, key=lambda g: (-g.rows, str(g.value)))}
    # Jinja in a value would be rendered once it stood in a check.
    unfit = (_NOT_A_LABEL.search(v) or is_template(v) or not v.isprintable() for v in values)
    people = 2 * sum(bool(_FULL_NAME.fullmatch(each)) for each in values) > len(values)
    return None if any(unfit) or (people and not names.is_category(name)) else values


def _is_high(subject: Subject, column: Column, highest: Any) -> str:
    third = Decimal(f"{Decimal(str(highest)) / 3:.3g}")
    bound = int(third) if column.kind is Kind.INTEGER else third
    return f"case when {column} > {subject.adapter.literal_for(column, bound)} then 1 end"


def _began_late(group: _Group, days: dict[int, int], rows: int) -> bool:
    """So many rows came before its first that chance would have put ten of its own among them."""
    if group.first_day is None:
        return False
    before = sum(count for number, count in days.items() if number < group.first_day)
    return before * group.rows >= 10 * rows


def _time_column(profile: TableProfile) -> ColumnProfile | None:
    """The one that best says when a row arrived."""
    candidates = (
        each
        for each in profile.columns
        if each.kind in TIMES
        and each.max is not None
        and each.nulls + (each.in_the_future or 0) * 10 <= profile.rows / 100
        and not names.marks_no_arrival(each.name)
    )
    return min(
        candidates,
        key=lambda each: (
            each.distinct == 1,
            names.is_overwritten(each.name),
            not names.marks_arrival(each.name),
        ),
        default=None,
    )


def _day(subject: Subject, grid: Grid, clock: ColumnProfile) -> str:
    column = subject.relation.column(clock.name)
    seconds = subject.ask("unix_seconds_of", column=column).output
    timeline = Timeline(str(column), column.kind, seconds, grid, subject.adapter.literal)
    last = number_of(day_of(clock.max, grid.zone), grid)
    span = last - _DAYS + 1, last
    return f"case when {timeline.condition(*span)} then {timeline.number(*span)} end"


def number_of(day: date, grid: Grid) -> int:
    midnight = datetime(day.year, day.month, day.day, tzinfo=grid.zone)
    return grid.number(midnight + timedelta(hours=12))
