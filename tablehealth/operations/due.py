"""When `tick` has to evaluate a check, and when it has failed to. Pure."""

from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from itertools import islice

from tablehealth.checks.base import Check
from tablehealth.checks.fields import CRON_OF
from tablehealth.checks.situation import Situation
from tablehealth.checks.table import Table
from tablehealth.errors import TablehealthError
from tablehealth.history.state import CheckState

_LENIENCY = timedelta(minutes=15)


def is_timed(spec: Check) -> bool:
    return spec.schedule not in ("build", "ondemand")


def needs_tick(spec: Check) -> bool:
    return is_timed(spec) or (spec.ages and spec.schedule == "build")


def is_due(spec: Check, state: CheckState, now: datetime, zone: tzinfo) -> bool:
    if not is_timed(spec):
        return needs_tick(spec)
    due_at = next_slot(spec, state, now, zone)
    return bool(due_at and due_at <= now)


def next_slot(spec: Check, state: CheckState, now: datetime, zone: tzinfo) -> datetime | None:
    """When a check with a time of its own is next due. That may have passed."""
    if state.as_of and state.as_of > now + _LENIENCY:  # That runner's clock was wrong.
        return now
    slot = next(slots(spec, state.as_of, zone), None) if state.status and state.as_of else now
    # A monitor has nothing to judge until its next interval is complete.
    idle_until = spec.learns and state.fingerprint == spec.fingerprint() and state.holds_until
    return max(slot, idle_until) if slot and idle_until else slot


def follows_writes(table: Table, spec: Check) -> bool:
    """Whether a new last write is its cue, as a build would be."""
    reads = spec.waits_for_a_build and spec.reads_table and table.stored
    return reads and (not table.built_by_dbt or spec.needs_last_write())


def was_written(situation: Situation, state: CheckState) -> bool:
    if isinstance(situation.write, TablehealthError):
        return True  # Rather check once too often than miss a write.
    if not situation.write:
        return False
    update = situation.last_update()
    return not (state.status and state.as_of) or bool(update and update.at > state.as_of)


def overdue_since(spec: Check, state: CheckState, zone: tzinfo) -> datetime | None:
    """When its recorded state stops being trustworthy, unless it is evaluated again."""
    if state.silence or not (needs_tick(spec) and state.status and state.as_of):
        return None
    if is_timed(spec):  # One slot may pass between two ticks. Two may not.
        idle_until = state.holds_until if spec.learns else None
        return next(islice(slots(spec, idle_until or state.as_of, zone), 1, 2), None)
    return (state.holds_until or state.as_of + spec.allowed()) + _LENIENCY


def slots(spec: Check, after: datetime, zone: tzinfo) -> Iterator[datetime]:
    from cronsim import CronSim

    return CronSim(CRON_OF.get(spec.schedule, spec.schedule), after.astimezone(zone))
