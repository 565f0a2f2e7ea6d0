"""A check's state, as a pure function of its events."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from tablehealth.history.alerts import CLOCK_SLACK, Memory, after_result
from tablehealth.history.events import Event, EventKind, Status
from tablehealth.history.watched import Watched, after_watching, has_spread
from tablehealth.wording import counted

REMOVED = "removed"  # The status of an edit that says the files no longer have the check.


class State(StrEnum):
    PASSING = "passing"
    FAILING = "failing"
    ERROR = "error"
    NOT_EVALUATED = "not_evaluated"
    SILENCED = "silenced"


WORST_FIRST = (State.FAILING, State.ERROR, State.NOT_EVALUATED, State.PASSING, State.SILENCED)


@dataclass(frozen=True)
class Silence:
    by: str | None
    at: datetime
    reason: str | None
    until: datetime | None


class CheckState(NamedTuple):
    key: str
    id: str | None = None
    name: str | None = None
    fingerprint: str | None = None
    status: str | None = None
    as_of: datetime | None = None
    """When the last result was measured, or when the check started afresh."""
    failing_since: datetime | None = None
    observed: str | None = None
    message: str | None = None
    failing_rows: int | None = None
    silence: Silence | None = None
    switched_at: datetime | None = None
    """When it was last silenced or un-silenced."""
    cleared_at: datetime | None = None
    """When it last passed or started afresh."""
    run_id: str | None = None
    ahead: bool = False
    """The last result came from a clock that is well ahead of the warehouse's."""
    severity: str | None = None
    holds_until: datetime | None = None
    node_id: str | None = None
    """dbt's id for the table, which is the same on every target."""
    memory: Memory = Memory()
    protection: str | None = None
    """The definition that an admin recorded."""
    watched: Watched | None = None

    @property
    def state(self) -> State:
        return State.SILENCED if self.silence else State(self.status or State.NOT_EVALUATED)

    def verdict_on(self, fingerprint: str | None) -> Status | None:
        """The last on this assertion. An error since then doesn't end a failure."""
        if self.fingerprint != fingerprint or not self.status:
            return None
        if self.status == Status.ERROR:
            return Status.FAILING if self.failing_since else None
        return Status(self.status)

    def at(self, now: datetime) -> CheckState:
        """The state at a time when a silence may have run out."""
        if self.silence and self.silence.until and self.silence.until <= now:
            return self._afresh(self.silence.until)
        return self

    def _afresh(self, at: datetime) -> CheckState:
        identity = self.key, self.id, self.name, self.fingerprint
        return CheckState(
            *identity,
            as_of=at,
            switched_at=self.switched_at,
            cleared_at=at,
            memory=self.memory.afresh(),
            protection=self.protection,
        )


def advance(state: CheckState, event: Event, recorded_at: datetime) -> CheckState:
    """Events come in the order of recording, and any of them may come twice.

    Runs overlap, so a result can land after a silence or after a newer verdict.
    """
    at = event.occurred_at
    state, horizon = state.at(at), recorded_at + CLOCK_SLACK
    ahead = at > horizon
    if event.kind == EventKind.RESULT:
        again = (at, event.run_id, event.status) == (state.as_of, state.run_id, state.status)
        if state.silence or again:
            return state
        # One runner with a wrong clock must not make every later result look late.
        if state.as_of and at < state.as_of and (ahead or not state.ahead):
            return _with_late_result(state, event.status, at)
        if not ahead and (state.ahead or state.memory.recorded):
            state = _set_back(state, at, horizon)
        watched = after_watching(state.watched, event)
        if event.status == Status.SKIPPED:
            return _without_verdict(state, event)._replace(watched=watched)
        before = None if has_spread(state.watched, watched) else state.status
        since = failing_since(state.failing_since, event.status, at)
        return CheckState(
            *(state.key, event.check_id, event.check_name, event.fingerprint, event.status, at),
            failing_since=since,
            observed=event.observed,
            message=event.message,
            failing_rows=event.failing_rows,
            switched_at=state.switched_at,
            cleared_at=at if event.status == Status.PASSING else state.cleared_at,
            run_id=event.run_id,
            ahead=ahead,
            severity=event.severity,
            holds_until=event.expires_at,
            node_id=event.node_id,
            memory=after_result(state.memory, before, since or state.failing_since, event),
            protection=state.protection,
            watched=watched,
        )
    if event.kind == EventKind.EDIT and event.status == REMOVED:
        if event.run_id != state.run_id:  # It has been evaluated since.
            return state
        # Identity goes by `as_of` and `run_id`, so they stay.
        fresh = state._afresh(at)._replace(as_of=state.as_of, run_id=state.run_id)
        return fresh._replace(silence=state.silence, ahead=state.ahead or ahead)
    if event.kind in (EventKind.EDIT, EventKind.PROTECT, EventKind.UNPROTECT):
        # A verdict stays with the assertion that it was of.
        judged = state.status and not state.silence
        fingerprint = state.fingerprint if judged else event.fingerprint
        state = state._replace(id=event.check_id, name=event.check_name, fingerprint=fingerprint)
        return state if event.kind == EventKind.EDIT else state._replace(protection=event.details)
    if state.switched_at and at < state.switched_at:
        return state
    if event.kind == EventKind.SILENCE:
        silence = Silence(event.actor, at, event.message, event.expires_at)
        fingerprint = state.fingerprint or event.fingerprint
        named = state._replace(id=event.check_id, name=event.check_name, fingerprint=fingerprint)
        return named._replace(silence=silence, switched_at=at)
    if event.kind == EventKind.UNSILENCE:
        state = state._afresh(at)._replace(ahead=ahead) if state.silence else state
        return state._replace(switched_at=at)
    return state


def _without_verdict(state: CheckState, event: Event) -> CheckState:
    """A monitor has measured, and can't judge. A verdict on the same assertion still stands."""
    if not (standing := state.verdict_on(event.fingerprint)):
        state = state._afresh(event.occurred_at)
    return state._replace(
        status=standing,
        id=event.check_id,
        name=event.check_name,
        fingerprint=event.fingerprint,
        message=event.message,
        run_id=event.run_id,
        holds_until=event.expires_at,
    )


def _set_back(state: CheckState, now: datetime, horizon: datetime) -> CheckState:
    since, cleared_at = state.failing_since, state.cleared_at
    return state._replace(
        failing_since=since and min(since, now),
        cleared_at=None if cleared_at and cleared_at > horizon else cleared_at,
        memory=state.memory.set_back(now, horizon),
    )


def _with_late_result(state: CheckState, status: str | None, at: datetime) -> CheckState:
    """It replaces no verdict, but may show that the failure began at another time."""
    if status == Status.SKIPPED or (state.cleared_at and at <= state.cleared_at):
        return state
    since = state.failing_since
    if status != Status.PASSING:
        return state._replace(failing_since=failing_since(since, status, at))
    if since and since <= at:
        since = state.as_of if state.status == Status.FAILING else None
    return state._replace(failing_since=since, cleared_at=at)


def failing_since(before: datetime | None, status: str | None, at: datetime) -> datetime | None:
    if status == Status.FAILING:
        return min(before or at, at)
    return None if status == Status.PASSING else before  # Not knowing is not a recovery.


def marker(states: Iterable[State]) -> str | None:
    """The one line that says where a table stands."""
    found = list(states)
    if failing := found.count(State.FAILING):
        return f"{counted(failing, 'check')} failing"
    if State.ERROR in found:
        return "Couldn't be evaluated"
    if State.NOT_EVALUATED in found:
        return "Not yet evaluated"
    return "Checks passing" if State.PASSING in found else None
