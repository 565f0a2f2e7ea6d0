"""Proposals about keys and values.

The extremes and the rarest values of one month are seldom those of the next. So a bound is a
natural one or a very wide one, and what may be chance is left out or given a tolerance.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from tablehealth.checks.scalars import Plain, shown
from tablehealth.profiling import names
from tablehealth.profiling.groups import is_measure
from tablehealth.profiling.profile import ColumnProfile, Pair, TableProfile
from tablehealth.profiling.proposal import Proposal, rounded_up, tolerance
from tablehealth.profiling.totals import TIMES
from tablehealth.warehouse.column_types import Kind
from tablehealth.wording import counted

FEWEST_ROWS = 50
_SMALL = 600
_MOST_COMPLETE = 6
_PASSES_BY = re.compile(r"(19|20)\d\d\W?[WQ\d]|\w\.(csv|json|parquet|txt|gz|xlsx?)$")
_COLLISIONS = 20  # What chance would have caused, for their absence to mean something.
_LIGHT_TAIL = 20  # Values above a third of the highest.


def key(profile: TableProfile, table_name: str) -> Proposal | None:
    rows, first = profile.rows, profile.columns[0]
    unique = [each for each in profile.columns if rows and each.distinct == rows]
    own = [each for each in unique if names.is_own_key(each.name, table_name)]
    # One day of a daily snapshot is unique by what will repeat tomorrow.
    one_day = any(c.kind is Kind.DATE and c.min and c.min == c.max for c in profile.columns)
    leading = [first] if first in unique and not one_day and _leads_like_a_key(first, rows) else []
    found = [[each.name] for each in (*own, *leading)]
    found += (pair.columns for pair in profile.pairs if _is_compound_key(profile, pair))
    if not found:
        return None
    return Proposal(
        0,
        {"type": "primary_key", **naming(found[0])},
        f"Each row is one {' and '.join(found[0])}. A repeat would be counted twice in joins "
        "and totals.",
        f"unique and never NULL in {counted(rows, 'row')}",
    )


def relationships(profile: TableProfile) -> Iterator[Proposal]:
    for column in profile.columns:
        parent, present = column.parent, profile.rows - column.nulls
        if parent and present and parent.orphans <= present / 200:
            keys = {"column": column.name, "to": parent.table, "to_column": parent.column}
            room = tolerance(profile.rows, parent.orphans) if parent.orphans else {}
            yield Proposal(
                1,
                {"type": "relationships", **keys, **room},
                f"A row whose {column.name} is not in {parent.table} drops out of joins to it.",
                f"{present - parent.orphans:,} of {counted(present, 'value')} found there",
            )


def complete(profile: TableProfile, keyed: list[str]) -> list[ColumnProfile]:
    """The complete columns that most depends on."""

    def weight(column: ColumnProfile) -> int:
        joins = column.parent or names.is_identifier(column.name)
        if joins or column.name == profile.time_column:
            return 3
        if is_measure(column) or column.values:
            return 1 + (names.is_quantity(column.name) or names.is_category(column.name))
        return 0

    others = (c for c in profile.columns if c.name not in keyed and c.nulls <= profile.rows / 2000)
    return sorted(filter(weight, others), key=weight, reverse=True)[:_MOST_COMPLETE]


def not_null(profile: TableProfile, columns: list[ColumnProfile]) -> Proposal:
    named, nulls = [each.name for each in columns], sum(each.nulls for each in columns)
    # What a small table could have missed is a large share, which must not grow with it.
    room = (
        tolerance(profile.rows, nulls)
        if nulls or profile.rows >= _SMALL
        else {"tolerate": Plain("6")}
    )
    return Proposal(
        2,
        {"type": "not_null", **naming(named), **room},
        "A row with a NULL here would silently drop out of joins, filters and sums.",
        f"{counted(nulls, 'NULL')} in {counted(profile.rows, 'row')}",
    )


def accepted_values(profile: TableProfile) -> Iterator[Proposal]:
    for column in sorted(profile.columns, key=lambda each: not names.is_category(each.name)):
        name, values = column.name, column.values or {}
        # Only the newest rows are `pending`, which is no sign that more values are coming.
        grows = names.moves_on(name) or (column.drifts and not names.is_lifecycle(name))
        grows |= any(map(_PASSES_BY.search, values))  # Dates and files.
        is_open = names.is_identifier(name) and not names.is_category(name)
        if len(values) < 2 or grows or is_open or column.parent:
            continue
        present, rarest = sum(values.values()), min(values.values())
        # Values that were seen once or twice stand for those that were not seen at all.
        scarce = sum(count for count in values.values() if count <= 2)
        if scarce > present / 200:
            continue
        closed = rarest >= max(15, present / 100)
        room = {} if closed else tolerance(profile.rows, scarce)
        typed = Plain if column.kind is Kind.INTEGER else str
        yield Proposal(
            4 if names.is_category(name) else 5.5,
            {
                "type": "accepted_values",
                "column": name,
                "values": [typed(each) for each in sorted(values)],
                **room,
            },
            f"Whatever filters or groups by {name} would miss a new or misspelt value.",
            f"{len(values)} values in {counted(present, 'row')}, the rarest in {rarest:,}",
        )


def ranges(profile: TableProfile) -> Iterator[Proposal]:
    measures = filter(is_measure, profile.columns)
    for column in sorted(measures, key=lambda each: not names.is_quantity(each.name)):
        if profile.rows - column.nulls < FEWEST_ROWS or not (found := _bounds(column)):
            continue
        bounds, reason = found
        yield Proposal(
            5,
            {"type": "range", "column": column.name, **bounds},
            reason,
            f"from {shown(column.min)} to {shown(column.max)}",
        )


def not_empty(profile: TableProfile) -> Proposal:
    reason = "An empty table passes every check on its rows, and empties whatever reads it."
    return Proposal(6, {"type": "row_count"}, reason, counted(profile.rows, "row"))


def naming(columns: list[str]) -> dict[str, Any]:
    return {"column": columns[0]} if len(columns) == 1 else {"columns": columns}


def _leads_like_a_key(column: ColumnProfile, rows: int) -> bool:
    """In a small table, a reference to another may be unique by chance."""
    if column.kind in TIMES:
        return column.kind is Kind.DATE and rows >= 20 and (column.max - column.min).days < 2 * rows
    counts_up = column.max is not None and column.max - column.min < 2 * rows
    enough = 20 if counts_up else 200
    return rows >= enough and (counts_up or not names.hides_values(column.name))


def _is_compound_key(profile: TableProfile, pair: Pair) -> bool:
    first, second = (profile.column(name).distinct or 0 for name in pair.columns)
    rows = profile.rows
    return 0 < rows == pair.distinct and rows**2 >= 2 * _COLLISIONS * first * second


def _bounds(column: ColumnProfile) -> tuple[dict[str, Any], str] | None:
    name, low, high = column.name, Decimal(str(column.min)), Decimal(str(column.max))
    for applies, most in (names.is_latitude, 90), (names.is_longitude, 180):
        if applies(name) and max(-low, high) <= most:
            return {"min": -most, "max": most}, f"No place has a {name} beyond {most} degrees."
    stays_up = names.is_quantity(name) or names.is_share(name) or low == 0 or low >= high / 2
    if low < 0 or low == high or names.is_signed(name) or not stays_up:
        return None
    if names.is_share(name) and high <= 1:
        return {"min": 0, "max": 1}, f"{name} is a fraction. More than 1 would be a percentage."
    if (column.near_max or 0) < _LIGHT_TAIL or column.drifts:
        return {"min": 0}, f"A negative {name} would be a mistake, and would distort totals."
    reason = f"A negative {name}, or one far above any so far, points to a wrong sign or unit."
    return {"min": 0, "max": Plain(f"{rounded_up(high * 5):f}")}, reason
