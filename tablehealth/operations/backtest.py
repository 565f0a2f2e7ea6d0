"""What a monitor would have said of past intervals. Nothing is recorded."""

from datetime import date, datetime
from typing import cast

from tablehealth.checks.bounds import fit
from tablehealth.checks.kinds.monitor import Monitor
from tablehealth.checks.measures import Verdict
from tablehealth.checks.scalars import to_bound
from tablehealth.checks.table import NamedCheck, Table
from tablehealth.config.config import Config
from tablehealth.errors import ConfigError, TablehealthError
from tablehealth.history.identity import current_states
from tablehealth.operations.connecting import connections, open_history
from tablehealth.operations.monitoring import first_to_judge, watches
from tablehealth.operations.scene import look_around
from tablehealth.results import Backtest
from tablehealth.runner.execute import evaluate
from tablehealth.warehouse.column_types import Kind

_MOST_INTERVALS = 10_000


def backtest(
    config: Config, table: Table, check: NamedCheck, since: date | str | None, now: datetime
) -> Backtest:
    spec, zone = check.spec, config.suite.timezone
    if not isinstance(spec, Monitor):
        raise ConfigError(f"`{check.name}` is a `{spec.type}` check, and not a monitor")
    grid, current = spec.grid(zone), spec.current(now, zone)
    start = grid.start(current - min(29 * max(round(grid.per_day), 1), _MOST_INTERVALS))
    if since is not None:
        start = _moment(config, since)
        if start >= grid.end(current):
            raise ConfigError(f"the newest interval to judge is {grid.named(current)}")
        if start < grid.start(current - _MOST_INTERVALS):
            raise ConfigError(f"a backtest covers at most {_MOST_INTERVALS:,} intervals")
    findings = look_back(config, table, check, now, start).findings
    assert findings
    return Backtest(
        table=table.label,
        check=check.name,
        assertion=check.assertion,
        timezone=config.settings.timezone,
        predictions=list(findings.every()),
    )


def look_back(
    config: Config, table: Table, check: NamedCheck, now: datetime, since: datetime | None = None
) -> Verdict:
    """Without `since`, it covers what a run that judges again would."""
    selection, timeout = {table: [check]}, config.settings.timeout.span.total_seconds()
    with connections(config) as sessions:
        # A table with a time column has its own past, and needs no history.
        needed = not (since and vars(check.spec)["time_column"])
        history, key = open_history(config, sessions) if needed else None, ""
        if history:
            state = current_states([table], history.read(), now)[check]
            key, since = state.key, since or first_to_judge(config, check, state, now)
        watch = watches(config, history, [table], {check: (key, since or now)})
        outcomes, _ = evaluate(
            look_around(config, selection, sessions, now),
            selection,
            sessions,
            timeout=timeout,
            clock=lambda: now,
            watches=watch,
        )
    if isinstance(result := outcomes[check].result, TablehealthError):
        raise result
    return result


def _moment(config: Config, given: date | str) -> datetime:
    read = to_bound(given) if isinstance(given, str) else given
    if not isinstance(read, date):
        raise ConfigError(f"`{given}` is not a date", "Write it as 2024-01-31 or 2024-01-31 18:00.")
    return cast(datetime, fit(read, Kind.INSTANT, config.suite.timezone))
