"""Trim the history."""

from datetime import datetime, timedelta

from tablehealth.checks.fields import read_duration
from tablehealth.config.config import Config
from tablehealth.errors import ConfigError
from tablehealth.history.events import EventKind
from tablehealth.history.people import Role
from tablehealth.operations.desk import a_desk
from tablehealth.results import Pruned

# Who silenced, protected, edited or routed what is kept for good.
_TRIMMED = (
    *(EventKind.RESULT, EventKind.STATEMENT, EventKind.BUILD, EventKind.SYNC, EventKind.WRITE),
    *(EventKind.SCHEDULE, EventKind.INVOCATION, EventKind.TICK, EventKind.COLUMNS),
    *(EventKind.ALERT, EventKind.DELIVERY, EventKind.READ),
)


def prune(config: Config, now: datetime, keep: str) -> Pruned:
    try:
        span = read_duration(keep).span
    except ValueError as error:
        raise ConfigError(str(error)) from None
    if span < timedelta(days=1):
        raise ConfigError(
            "at least a day of history is kept", "`m` means minutes. Write days, as 90d."
        )
    with a_desk(config, now) as desk:
        desk.actor.require(Role.ADMIN, "prune the history")
        monitors = (vars(c.spec) for t in config.suite.tables for c in t.checks if c.spec.learns)
        needed = any(each["lookback"].span > span for each in monitors)
        kinds = _TRIMMED if needed else (*_TRIMMED, EventKind.MEASUREMENT)
        return Pruned(desk.history.prune(now - span, kinds), now - span)
