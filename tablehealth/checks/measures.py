"""What a check asks the warehouse for, and what it makes of the answer.

A check owns no query. It asks for metrics, and the planner decides which share a statement.
"""

from collections.abc import Callable, Mapping
from datetime import datetime
from enum import Enum, auto
from typing import Any, NamedTuple

from tablehealth.checks.series import Series
from tablehealth.monitors.watch import Findings
from tablehealth.warehouse.adapter import Rows


class Count(str):
    """A COUNT whose parts are known, so that it can share a scan under another `where`."""

    __slots__ = ("argument", "distinct")
    argument: str
    distinct: bool

    def __new__(cls, argument: str = "*", distinct: bool = False) -> Count:
        count = super().__new__(cls, f"count({'distinct ' * distinct}{argument})")
        count.argument, count.distinct = argument, distinct
        return count

    def only(self, where: str) -> Count:
        # CASE, not AND, so that the argument is never tried on a row that `where` leaves out.
        argument = "1" if self.argument == "*" else self.argument
        return Count(f"case when {where} then {argument} end", self.distinct)


class Weight(Enum):
    LIGHT = auto()
    KEYED = auto()  # Hashes or sorts a key: some engines do that faster in a statement apart.
    UNKNOWN = auto()  # Holds a user's query, whose time-out must not take the neighbours along.


class Metric(NamedTuple):
    """One aggregate over the rows of `source` that `window` and `where` select."""

    target: str
    source: str
    aggregate: str
    window: str = ""
    where: str = ""
    weight: Weight = Weight.LIGHT
    plain: Metric | None = None
    """Of a shortcut: what to measure if it gives up."""

    @property
    def rows(self) -> tuple[str, str, str]:
        return self.source, self.window, self.where


class Listing(NamedTuple):
    """A query that returns a bounded number of aggregated rows."""

    target: str
    sql: str


class Verdict(NamedTuple):
    passed: bool | None
    """None from a monitor that is still learning, or has no value to judge."""
    observed: str
    failing_rows: int | None = None
    total_rows: int | None = None
    value: float | None = None
    evidence: Rows | None = None
    """What `rows` shows, for a check that is not about single rows."""
    severity: str | None = None
    """Of this failure, where it depends on what was measured."""
    holds_until: datetime | None = None
    """When a pass runs out, unless the table is updated, or a monitor has a new interval."""
    findings: Findings | None = None


Measured = Mapping[str, Any]


class Probe(NamedTuple):
    """A check, made ready for one table."""

    measures: Mapping[str, Metric | Listing | Series]
    judge: Callable[[Measured], Verdict]
    failing_rows: Callable[[], str] | None = None
    """Returns the query for the rows that fail."""
