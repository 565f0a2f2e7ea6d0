"""What the history remembers for alerts: their causes, and what is still to be delivered.

A cause is derived from the results as they are read, so a run that dies after recording a failure
can't lose its alert.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from tablehealth.checks.situation import NEVER
from tablehealth.history.events import Event, Status
from tablehealth.history.unread import Unread, after_arrival

REMINDER = "reminder"
CLOCK_SLACK = timedelta(minutes=5)
_MOST_CAUSES = 20


class AlertKind(StrEnum):
    """In the order that a message gives them."""

    FAILED = "check_failed"
    ERROR = "check_error"
    WIDENED = "column_widened"
    RECOVERED = "check_recovered"


class Audience(StrEnum):
    ROUTED = "routed"
    REMINDER = REMINDER  # Those who heard of a recovery, and not of the relapse.
    NOT_REMINDED = "not_reminded"  # The others, later on the day of such a reminder.


LASTS_WHILE = {AlertKind.FAILED: Status.FAILING, AlertKind.ERROR: Status.ERROR}


@dataclass(frozen=True)
class Cause:
    kind: AlertKind
    at: datetime
    routed: bool
    """Whether such alerts were on at the time. If not, it counts only while it lasts."""
    observed: str | None
    failing_since: datetime | None
    severity: str | None
    samples: list[dict[str, Any]] | None = None


@dataclass(frozen=True)
class Memory:
    """Of one check."""

    causes: tuple[Cause, ...] = ()
    errors: int = 0
    """How many results running were errors."""
    errors_noted: bool = False
    raised: Mapping[str, datetime] = field(default_factory=dict)
    """The last alert of each kind, and the last reminder."""
    recorded: Mapping[str, datetime] = field(default_factory=dict)
    """For those that came from a clock that is ahead, the warehouse's time."""
    authored: bool = False
    """Its last result, which is no pass, came from `check add` or `check edit`."""

    def afresh(self) -> Memory:
        """The cap of one alert a day outlasts a fresh start."""
        return Memory(raised=self.raised, recorded=self.recorded)

    def set_back(self, now: datetime, horizon: datetime) -> Memory:
        """Times past the horizon came from a wrong clock, and would hold back alerts until then."""
        wrong = {k: min(at, now) for k, at in self.recorded.items() if self.raised[k] > horizon}
        if not (wrong or any(cause.at > horizon for cause in self.causes)):
            return self
        causes = (
            replace(c, at=now, failing_since=c.failing_since and min(c.failing_since, now))
            if c.at > horizon
            else c
            for c in self.causes
        )
        return replace(self, causes=tuple(causes), raised={**self.raised, **wrong})


@dataclass(frozen=True, kw_only=True)
class Alert:
    id: str
    kind: AlertKind
    audience: Audience = Audience.ROUTED
    at: datetime
    table: str
    table_names: tuple[str, ...] = ()
    """What else a route may call it."""
    check: str | None = None
    reason: str | None = None
    assertion: str | None = None
    observed: str | None = None
    failing_since: datetime | None = None
    severity: str = "error"
    owner: str | None = None
    tags: tuple[str, ...] = ()
    downstream: tuple[str, ...] = ()
    downstream_count: int = 0
    exposures: tuple[str, ...] = ()
    failing_upstream: tuple[str, ...] = ()
    samples: list[dict[str, Any]] | None = None
    over: bool = False
    """By the time it is sent, it no longer says where the check stands."""
    ended_at: datetime | None = None
    """When a failure that is over ended, if that is known."""


@dataclass(frozen=True)
class Pending:
    """An alert that is recorded, and has not reached all of its destinations."""

    alert: Alert
    table_key: str
    check_key: str | None
    reached: tuple[tuple[str, str], ...] = ()
    """Channels, each with a recipient if it has any."""
    errors: Mapping[str, str] = field(default_factory=dict)
    retry_at: Mapping[str, datetime] = field(default_factory=dict)


def after_result(
    memory: Memory, before: str | None, since: datetime | None, event: Event
) -> Memory:
    """`before` is the check's status until now. `since` is when the failure began, if any did."""
    status, kind = event.status, None
    if status == Status.PASSING and not (since or memory.errors):
        return memory
    errors = memory.errors + 1 if status == Status.ERROR else 0
    noted = memory.errors_noted and bool(errors)
    if status == Status.FAILING and before != Status.FAILING:
        kind = AlertKind.FAILED
    elif status == Status.PASSING and since:
        kind = AlertKind.RECOVERED
    elif errors >= 2 and not noted:
        kind = AlertKind.ERROR
    causes = [c for c in memory.causes if c.routed or LASTS_WHILE.get(c.kind) == status]
    details = json.loads(event.details or "{}") if kind or status != Status.PASSING else {}
    routed = kind in details.get("routed", ())
    if kind and not details.get("authored") and (routed or kind in LASTS_WHILE):
        told = event.observed or event.message
        at, samples = event.occurred_at, details.get("samples")
        causes.append(Cause(kind, at, routed, told, since, event.severity, samples))
        noted = kind is AlertKind.ERROR
    authored = status != Status.PASSING and bool(details.get("authored"))
    kept = tuple(causes[-_MOST_CAUSES:])
    return Memory(kept, errors, noted, memory.raised, memory.recorded, authored)


def after_alert(
    memory: Memory, alert: Alert, caused_at: datetime, recorded_at: datetime
) -> Memory | None:
    """None if the alert has been taken in before."""
    key = REMINDER if alert.audience is Audience.REMINDER else alert.kind
    if memory.raised.get(key, NEVER) >= alert.at:
        return None
    left = tuple(cause for cause in memory.causes if cause.at > caused_at)
    recorded = {kind: at for kind, at in memory.recorded.items() if kind != key}
    if alert.at > recorded_at + CLOCK_SLACK:
        recorded[key] = recorded_at
    return replace(memory, causes=left, raised={**memory.raised, key: alert.at}, recorded=recorded)


def after_delivery(outbox: dict[str, Pending], unread: Unread, event: Event) -> None:
    details = json.loads(event.details or "{}")
    channel = details.get("channel", "")
    for alert_id in details.get("alerts", ()):
        if not (pending := outbox.get(alert_id)):
            continue
        reached = [(channel, each) for each in details.get("reached", ())]
        for recipient in {each for _, each in reached if each} - {r for _, r in pending.reached}:
            after_arrival(unread, recipient, alert_id, pending.alert.at)
        errors = {c: e for c, e in pending.errors.items() if c != channel}
        outbox[alert_id] = replace(
            pending,
            reached=tuple(dict.fromkeys([*pending.reached, *reached])),
            errors=errors | ({channel: event.message} if event.message else {}),
            retry_at={
                **pending.retry_at,
                **({channel: event.expires_at} if event.expires_at else {}),
            },
        )
    for alert_id in details.get("complete", ()):
        outbox.pop(alert_id, None)


@cache
def alert_codec() -> TypeAdapter[Alert]:
    return TypeAdapter(Alert)
