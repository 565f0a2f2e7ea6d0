"""What has happened to a table or a schedule, as a pure function of its events."""

import json
from dataclasses import replace
from datetime import datetime

from tablehealth.checks.situation import NEVER, Activity, JobStatus, ScheduleRun
from tablehealth.history.columns import after_sight
from tablehealth.history.events import Event, EventKind

KINDS = frozenset(
    {
        EventKind.BUILD,
        EventKind.SYNC,
        EventKind.WRITE,
        EventKind.SCHEDULE,
        EventKind.COLUMNS,
        EventKind.NEVER_STALE,
    }
)
_MOST_RUNS = 60
_MOST_FAILURES = 50


def happen(activity: Activity, event: Event) -> Activity:
    """Events may come twice, and late."""
    if event.kind == EventKind.COLUMNS:
        return after_sight(activity, event)
    if event.kind == EventKind.NEVER_STALE:
        mark = (event.actor, event.occurred_at) if event.status == "on" else None
        return replace(activity, never_stale=mark)
    at, details = event.occurred_at, json.loads(event.details or "{}")
    if event.kind == EventKind.SCHEDULE:
        run = _with_part(activity.runs.get(details["run"]), event, details)
        runs = sorted(
            {**activity.runs, details["run"]: run}.items(), key=lambda r: r[1].finished_at
        )
        kept = dict(runs[-_MOST_RUNS:]) | {details["run"]: run}
        return replace(activity, runs=kept)
    if event.kind == EventKind.WRITE:
        if details["token"] == activity.token or at < (activity.token_seen_at or NEVER):
            return activity
        changed = activity.token is not None
        return replace(activity, token=details["token"], token_seen_at=at, token_changed=changed)
    if event.kind == EventKind.BUILD and not (activity.last_build and at < activity.last_build[0]):
        activity = replace(activity, last_build=(at, event.status == JobStatus.SUCCESS))
    if event.status != JobStatus.SUCCESS:
        return activity
    if event.kind == EventKind.SYNC:
        return replace(activity, synced_at=_later(activity.synced_at, at))
    if details.get("empty"):
        return replace(activity, emptied_at=_later(activity.emptied_at, at))
    return (
        activity
        if details.get("view")
        else replace(activity, built_at=_later(activity.built_at, at))
    )


def _later(known: datetime | None, at: datetime) -> datetime:
    return max(known or at, at)


def _with_part(run: ScheduleRun | None, event: Event, details: dict[str, object]) -> ScheduleRun:
    run = run or ScheduleRun(None, event.occurred_at)
    failures = details.get("failures")
    told = dict.fromkeys([*run.failures, *(failures if isinstance(failures, list) else ())])
    return ScheduleRun(
        started_at=min(filter(None, [run.started_at, event.started_at]), default=None),
        finished_at=max(run.finished_at, event.occurred_at),
        failures=tuple(told)[:_MOST_FAILURES],
        closed=run.closed or bool(details.get("closes")),
        empty=run.empty or bool(details.get("empty")),
    )
