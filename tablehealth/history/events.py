"""One row of the history. docs/history.md describes each column."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

FORMAT_VERSION = 1
MOST_CHARACTERS = 10_000


class EventKind(StrEnum):
    RESULT = "result"
    SILENCE = "silence"
    UNSILENCE = "unsilence"
    STATEMENT = "statement"
    BUILD = "build"
    SYNC = "sync"
    WRITE = "write"
    SCHEDULE = "schedule"
    INVOCATION = "invocation"
    TICK = "tick"
    EDIT = "edit"
    PROTECT = "protect"
    UNPROTECT = "unprotect"
    NEVER_STALE = "never_stale"
    COLUMNS = "columns"
    ALERT = "alert"
    DELIVERY = "delivery"
    SEEDED = "seeded"
    SUMMARY = "summary"
    MEASUREMENT = "measurement"
    ROUTING = "routing"
    READ = "read"


class Status(StrEnum):
    PASSING = "passing"
    FAILING = "failing"
    ERROR = "error"
    SKIPPED = "skipped"


class Event(NamedTuple):
    id: str
    kind: str
    occurred_at: datetime
    table_name: str
    check_key: str | None = None
    check_id: str | None = None
    check_name: str | None = None
    fingerprint: str | None = None
    status: str | None = None
    observed: str | None = None
    message: str | None = None
    failing_rows: int | None = None
    actor: str | None = None
    expires_at: datetime | None = None
    run_id: str | None = None
    severity: str | None = None
    node_id: str | None = None
    started_at: datetime | None = None
    details: str | None = None
    # The state depends only on the fields above, so only those are read on every run.
    check_type: str | None = None
    assertion: str | None = None
    reason: str | None = None
    total_rows: int | None = None
    metric_value: float | None = None
    failing_since: datetime | None = None
    duration_ms: int | None = None
    bytes_scanned: int | None = None


STATE_FIELDS = Event._fields[: Event._fields.index("check_type")]


def storable(text: str | None, most: int = MOST_CHARACTERS) -> str | None:
    """Cut a long text, and say so. No warehouse's text type can be relied on to hold NUL."""
    if text and len(text) > most:
        mark = f"… [cut from {len(text):,} characters]"
        text = text[: most - len(mark)] + mark
    return text and text.replace("\0", "\ufffd")
