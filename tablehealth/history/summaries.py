"""The state as rows of the history, which stand for the rows that `prune` deletes."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from tablehealth.checks.situation import Activity
from tablehealth.history.alerts import Pending
from tablehealth.history.events import Event, EventKind
from tablehealth.history.state import CheckState
from tablehealth.history.unread import Unread

if TYPE_CHECKING:
    from tablehealth.history.snapshot import Snapshot


def summarise(snapshot: Snapshot, at: datetime) -> Iterator[Event]:
    def row(part: str, table: str, key: str, value: Any) -> Event:
        row_id, details = f"summary/{at}/{part}/{table}/{key}", to_json(value).decode()
        return Event(row_id, EventKind.SUMMARY, at, table, status=part, details=details)

    for table, checks in snapshot.states.items():
        yield from (row("check", table, key, state._asdict()) for key, state in checks.items())
    yield from (row("table", table, "", each) for table, each in snapshot.activities.items())
    yield from (row("alert", "", alert_id, each) for alert_id, each in snapshot.outbox.items())
    yield row("outbox", "", "", list(snapshot.outbox))
    yield from (row("unread", "", to, {to: ids}) for to, ids in snapshot.unread.items())
    yield row("project", "", "", {"ticked_at": snapshot.ticked_at, "seeded": snapshot.seeded})


def restore(snapshot: Snapshot, event: Event) -> None:
    table, text = event.table_name, event.details or ""
    if event.status == "check":
        state = _codec(CheckState).validate_json(text)
        snapshot.states.setdefault(table, {})[state.key] = state
    elif event.status == "table":
        snapshot.activities[table] = _codec(Activity).validate_json(text)
    elif event.status == "alert":
        pending = _codec(Pending).validate_json(text)
        snapshot.outbox[pending.alert.id] = pending
    elif event.status == "outbox":  # A checkpoint may hold alerts whose deliveries were pruned.
        owed = _codec(set[str]).validate_json(text)
        snapshot.outbox = {i: each for i, each in snapshot.outbox.items() if i in owed}
    elif event.status == "unread":
        snapshot.unread |= _codec(Unread).validate_json(text)
    elif event.status == "project":
        whole = _codec(dict[str, bool | datetime | None]).validate_json(text)
        snapshot.ticked_at, snapshot.seeded = whole["ticked_at"], whole["seeded"]


@cache
def _codec(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
