"""What an assistant is told. Every list and every text has a bound.

None has slots, because the protocol's SDK would take them for default values.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from tablehealth.history.events import Status
from tablehealth.history.state import State
from tablehealth.operations.profiling import Suggestion
from tablehealth.profiling.profile import TableProfile


@dataclass(kw_only=True)
class TableHealth:
    table: str
    marker: str
    failing_since: datetime | None
    owner: str | None
    tags: list[str]
    checks: int
    failing: list[str]
    """The names of its first failing checks."""
    out_of_date: bool
    """A check is overdue, or was changed after its last verdict."""
    never_stale: bool


@dataclass(kw_only=True)
class TableList:
    target: str
    total: int
    """How many tables match."""
    tables: list[TableHealth]
    next_offset: int | None
    notices: list[str]


@dataclass(kw_only=True)
class CheckHealth:
    check: str
    state: State
    severity: str
    assertion: str
    reason: str | None
    observed: str | None
    failing_since: datetime | None
    evaluated_at: datetime | None
    out_of_date: bool
    protected: bool


@dataclass(kw_only=True)
class TableChecks:
    table: TableHealth
    checks: list[CheckHealth]
    next_offset: int | None
    notices: list[str]


@dataclass(kw_only=True)
class PastVerdict:
    at: datetime
    status: Status
    observed: str | None


@dataclass(kw_only=True)
class Explanation(CheckHealth):
    table: str
    type: str
    schedule: str
    location: str
    silenced: str | None
    """By whom, why and until when."""
    sql: str | None
    recent: list[PastVerdict]
    """Newest first."""
    notices: list[str]


@dataclass(kw_only=True)
class TableWarning:
    table: str
    marker: str
    upstream_of: list[str]
    """The tables in the SQL that it feeds."""
    checks: list[CheckHealth]
    """Those that fail or couldn't be evaluated."""
    more_checks: int


@dataclass(kw_only=True)
class SqlHealth:
    verdict: Literal["failing", "unknown", "passing"]
    summary: str
    read: list[TableWarning]
    upstream: list[TableWarning]
    """Only those with a check that fails or couldn't be evaluated."""
    unknown_tables: list[str]
    doubts: list[str]
    """Why the SQL can't be called sound, apart from failing checks."""
    notices: list[str]


@dataclass(kw_only=True)
class Written:
    table: str
    check: str
    location: str
    status: Status | None
    """None if it asserts what it did before, and so was not evaluated."""
    assertion: str
    observed: str | None
    failing_rows: int | None
    notices: list[str]


@dataclass(kw_only=True)
class Profiled:
    suggestions: list[Suggestion]
    notices: list[str]
    profile: TableProfile


@dataclass
class Done:
    table: str
    message: str
    changed: bool
