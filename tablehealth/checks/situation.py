"""What has happened to a table or a schedule, as far as checks depend on it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

from tablehealth.errors import TablehealthError
from tablehealth.warehouse.adapter import LastWrite

NEVER = datetime.min.replace(tzinfo=UTC)


class JobStatus(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    CANCELLED = "cancelled"  # Something upstream failed, so it never started.


@dataclass(frozen=True)
class ScheduleRun:
    started_at: datetime | None
    finished_at: datetime
    failures: tuple[str, ...] = ()
    closed: bool = False
    empty: bool = False
    """It built from no rows, so its length says nothing about other runs."""

    @property
    def seconds(self) -> float | None:
        return (self.finished_at - self.started_at).total_seconds() if self.started_at else None


@dataclass(frozen=True)
class Activity:
    """What the history holds about one table or schedule."""

    built_at: datetime | None = None
    last_build: tuple[datetime, bool] | None = None
    """When the last one ended, whatever came of it, and whether it succeeded."""
    emptied_at: datetime | None = None
    """The last build from no rows."""
    synced_at: datetime | None = None
    token: str | None = None
    token_seen_at: datetime | None = None
    token_changed: bool = False
    """False for the first token that was seen, whose write may be of any age."""
    runs: dict[str, ScheduleRun] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    """Each one's kind."""
    columns_at: datetime | None = None
    widened: tuple[tuple[datetime, tuple[str, ...]], ...] = ()
    """Changes that no alert has told yet."""
    never_stale: tuple[str | None, datetime] | None = None
    """Who marked the table so, and when."""


class Moment(NamedTuple):
    at: datetime
    clock: str


@dataclass(frozen=True)
class Situation:
    activity: Activity = field(default_factory=Activity)
    write: LastWrite | TablehealthError | None = None
    job: JobStatus | None = None
    """How the build went that is being taken in now."""
    schedule_run: str | None = None
    """The run that is being taken in now."""

    def last_update(self) -> Moment | None:
        """The later of the last recorded build and the warehouse's last write of data."""
        activity, write, known = self.activity, self.write, []
        if activity.built_at:
            known.append(Moment(activity.built_at, "the last recorded build"))
        emptied = activity.emptied_at
        # The warehouse takes a build from no rows for a write.
        if isinstance(write, LastWrite) and not (
            emptied and emptied > (activity.built_at or NEVER)
        ):
            at = write.at or (activity.token_seen_at if activity.token_changed else None)
            known += [Moment(at, write.clock)] if at else []
        return max(known, default=None)

    @property
    def watched_since(self) -> datetime | None:
        """Since when a write would have been noticed, where none has been."""
        has_token = isinstance(self.write, LastWrite) and self.write.token
        return (
            self.activity.token_seen_at if has_token and not self.activity.token_changed else None
        )
