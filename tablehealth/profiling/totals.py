"""The first scan: each column's counts and extremes."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import combinations
from typing import Any

from tablehealth.checks.bounds import fit
from tablehealth.checks.macros import count_if
from tablehealth.checks.subject import Subject
from tablehealth.profiling import names
from tablehealth.profiling.profile import ColumnProfile, Pair, TableProfile
from tablehealth.warehouse.adapter import Rows
from tablehealth.warehouse.catalog import Column
from tablehealth.warehouse.column_types import NUMBERS, Kind

Query = Callable[[str], Rows]

TIMES = frozenset({Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT})
TEXTS = frozenset({Kind.TEXT, Kind.ENUM})
MOST_COLUMNS = 150  # Each costs a DISTINCT, which Spark pays for with a copy of every row.
_MOST_PAIRS = 8
_LONG_AGO = date(1900, 1, 1)  # Earlier times are placeholders, and some are beyond a driver.
_BYTES_AROUND_AN_AGGREGATE = 20


def can_be_key(column: Column) -> bool:
    if column.kind is Kind.DECIMAL:
        return names.is_identifier(column.name)
    return column.kind in {Kind.INTEGER, *TEXTS, *TIMES} or column.type.lower() == "uuid"


def measure_totals(
    subject: Subject, label: str, columns: Sequence[Column], query: Query
) -> TableProfile:
    """Columns that don't fit in one statement are left out, the least telling first."""
    pairs = {pair: _distinct_pairs(subject, pair) for pair in _pairs(columns)}
    asked = _fitting(subject, columns, ["count(*)", *pairs.values()])
    aggregates = ["count(*)", *pairs.values()]
    aggregates += (sql for column in asked.values() for sql in column.values())
    (row,) = query(subject.ask("profile_totals", aggregates=aggregates).output).rows
    found = dict(zip(aggregates, row, strict=True))
    rows = int(found["count(*)"])
    return TableProfile(
        table=label,
        rows=rows,
        columns=[
            _described(column, rows, {key: found[sql] for key, sql in asked[column].items()})
            for column in columns
            if column in asked
        ],
        pairs=[
            Pair([each.name for each in pair], int(found[sql]))
            for pair, sql in pairs.items()
            if asked.keys() >= set(pair)
        ],
    )


def _fitting(
    subject: Subject, columns: Sequence[Column], others: Sequence[str]
) -> dict[Column, dict[str, str]]:
    def is_telling(column: Column) -> bool:
        hints = names.is_identifier, names.is_category, names.is_quantity
        return column.kind in TIMES or any(hint(column.name) for hint in hints)

    def size(aggregates: Sequence[str]) -> int:
        return sum(len(each.encode()) + _BYTES_AROUND_AN_AGGREGATE for each in aggregates)

    limits, asked = subject.adapter.limits, {}
    count, used = len(others), size([*others, subject.relation.sql])
    for column in sorted(columns, key=is_telling, reverse=True)[:MOST_COLUMNS]:
        own = dict(_aggregates(subject, column))
        count, used = count + len(own), used + size(list(own.values()))
        if count > limits.select_columns or used > limits.statement_bytes:
            break
        asked[column] = own
    return asked


def _aggregates(subject: Subject, column: Column) -> Iterator[tuple[str, str]]:
    yield "present", f"count({subject.ask('key_marker', columns=[column]).output})"
    if can_be_key(column):
        yield "distinct", f"count(distinct {column})"
    if column.kind in TEXTS:
        yield "longest", f"max(length({subject.ask('as_text', value=column).output}))"
    if names.is_personal(column.name):
        return
    value = str(column)
    if column.kind in TIMES:
        context = subject.context
        tomorrow = (context.now + timedelta(days=1)).astimezone(context.timezone)
        low, high = (_time(subject, column, each) for each in (_LONG_AGO, tomorrow))
        value = f"case when {column} between {low} and {high} then {column} end"
        yield "in_the_future", count_if(f"{column} > {high}")
    if column.kind in NUMBERS | TIMES:
        yield from (("min", f"min({value})"), ("max", f"max({value})"))


def _time(subject: Subject, column: Column, at: date) -> str:
    if isinstance(at, datetime):
        at = at.date() if column.kind is Kind.DATE else at.replace(microsecond=0)
    return subject.adapter.literal(fit(at, column.kind, subject.context.timezone))


def _described(column: Column, rows: int, found: dict[str, Any]) -> ColumnProfile:
    extremes = {key: found.pop(key, None) for key in ("min", "max")}
    if column.kind in NUMBERS and not all(
        each is not None and math.isfinite(each) for each in extremes.values()
    ):
        extremes = {}
    counts: dict[str, Any] = {key: int(each) for key, each in found.items() if each is not None}
    nulls = rows - counts.pop("present")
    return ColumnProfile(
        name=column.name, type=column.type, kind=column.kind, nulls=nulls, **extremes, **counts
    )


def _pairs(columns: Sequence[Column]) -> list[tuple[Column, Column]]:
    """A compound key is nearly always among the first columns, or is one of them and a time."""
    keys = [
        each
        for each in columns
        if can_be_key(each) and (names.is_identifier(each.name) or not names.is_quantity(each.name))
    ]
    times = [each for each in columns if each.kind in TIMES and each not in keys[:4]]
    with_time = [(key, time) for time in times for key in keys[:2] if key != time]
    return [*combinations(keys[:4], 2), *with_time][:_MOST_PAIRS]


def _distinct_pairs(subject: Subject, pair: tuple[Column, Column]) -> str:
    return subject.ask("check_primary_key", columns=pair).aggregates["distinct"]
