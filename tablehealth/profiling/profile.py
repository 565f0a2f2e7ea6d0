"""What two scans say of a table."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from tablehealth.warehouse.column_types import Kind


@dataclass(slots=True)
class Parent:
    table: str
    column: str
    orphans: int
    """The rows whose value it lacks."""


@dataclass(slots=True, kw_only=True)
class ColumnProfile:
    name: str
    type: str
    kind: Kind
    nulls: int
    distinct: int | None = None
    """None for a type that is neither a key nor a category."""
    min: Any = None
    max: Any = None
    """Of numbers, if all are finite, and of times up to tomorrow. Never of a personal column."""
    in_the_future: int | None = None
    longest: int | None = None
    """In characters."""
    near_max: int | None = None
    """How many values are above a third of `max`. Few means a heavy tail."""
    values: dict[str, int] | None = None
    """Each value with its rows, where there are few, and they don't look personal."""
    drifts: bool = False
    """One of its values, or its high numbers, began only in the later days."""
    parent: Parent | None = None


@dataclass(slots=True)
class Pair:
    columns: list[str]
    distinct: int


@dataclass(slots=True, kw_only=True)
class TableProfile:
    table: str
    rows: int
    columns: list[ColumnProfile]
    pairs: list[Pair] = field(default_factory=list)
    """The candidates for a compound key."""
    time_column: str | None = None
    days: dict[date, int] = field(default_factory=dict)
    """The rows of each day that has any, in the 90 days up to the newest."""
    scans: int = 1
    notices: list[str] = field(default_factory=list)

    def column(self, name: str) -> ColumnProfile:
        return next(each for each in self.columns if each.name == name)
