"""Read the recorded state and past results. Nothing is evaluated and nothing is written."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from tablehealth.checks.situation import Activity
from tablehealth.checks.table import NamedCheck, Table
from tablehealth.config.config import Config
from tablehealth.history.events import Status
from tablehealth.history.identity import current_states
from tablehealth.history.snapshot import Snapshot
from tablehealth.history.state import CheckState, State, marker
from tablehealth.history.store import History
from tablehealth.operations import due
from tablehealth.operations.notices import crowded_tables
from tablehealth.operations.protection import enforce
from tablehealth.operations.reading import readable_history
from tablehealth.operations.selection import find_check, find_table, named_tables
from tablehealth.results import (
    CheckStatus,
    PastResult,
    ProjectStatus,
    TableHistory,
    TableStatus,
    Undelivered,
)
from tablehealth.wording import counted, moment


class Recorded(NamedTuple):
    snapshot: Snapshot
    undelivered: list[Undelivered]
    notices: list[str]


def status(config: Config, names: Sequence[str], now: datetime) -> ProjectStatus:
    recorded = read_state(config, now)
    tables = named_tables(config.suite.tables, names)
    return status_of(config, recorded, tables, current_states(tables, recorded.snapshot, now), now)


def read_state(config: Config, now: datetime) -> Recorded:
    with readable_history(config) as store:
        snapshot = store.read()
        waiting = _undelivered(config, store, snapshot, now)
    return Recorded(snapshot, waiting, enforce(config, snapshot))


def status_of(
    config: Config,
    recorded: Recorded,
    tables: Sequence[Table],
    states: Mapping[NamedCheck, CheckState],
    now: datetime,
) -> ProjectStatus:
    snapshot, notices = recorded.snapshot, list(recorded.notices)
    active = {table: [c for c in table.checks if not states[c].silence] for table in tables}
    ends = {
        c: due.overdue_since(c.spec, state, config.suite.timezone) for c, state in states.items()
    }
    overdue = {check for check, end in ends.items() if end and end < now}
    never = not snapshot.ticked_at and any(
        due.needs_tick(c.spec) for each in active.values() for c in each
    )
    notices += crowded_tables(config, active)
    if overdue or never:
        last = (
            f"last ran at {moment(snapshot.ticked_at)}" if snapshot.ticked_at else "has never run"
        )
        late = f"is overdue, so the state of {counted(len(overdue), 'check')} is out of date. It"
        relied_on = "" if overdue else ", and freshness and scheduled checks rely on it"
        notices.append(f"`tick` {late + ' ' if overdue else ''}{last}{relied_on}.")
    return ProjectStatus(
        project=config.name,
        target=config.suite.target.name,
        as_of=now,
        ticked_at=snapshot.ticked_at,
        tick_overdue=bool(overdue),
        undelivered=recorded.undelivered,
        notices=notices,
        tables=[
            _table(t, snapshot, [_check(c, states[c], c in overdue) for c in t.checks])
            for t in tables
        ],
    )


def history(
    config: Config, table_name: str, check_name: str | None, limit: int, now: datetime
) -> TableHistory:
    with readable_history(config) as store:
        enforce(config, snapshot := store.read())
        table = find_table(config.suite.tables, table_name)
        states = current_states([table], snapshot, now)
        key = None if check_name is None else states[find_check(table, check_name)].key
        events = store.past.results(table.key, key, limit)
    names = {state.key: each.name for each, state in states.items()}
    results = [
        PastResult(
            at=event.occurred_at,
            run_id=event.run_id,
            check=names.get(event.check_key or "") or event.check_name or "",
            status=Status(event.status or ""),
            failing_rows=event.failing_rows,
            observed=event.observed,
            message=event.message or event.observed,
            failing_since=event.failing_since,
            value=event.metric_value,
            assertion=event.assertion,
            reason=event.reason,
        )
        for event in events
    ]
    return TableHistory(table=table.label, results=results)


def _undelivered(
    config: Config, store: History, snapshot: Snapshot, now: datetime
) -> list[Undelivered]:
    if not snapshot.outbox:
        return []
    from tablehealth.operations.notifying import router_for, undelivered
    from tablehealth.operations.people import admins_of

    router = router_for(config, snapshot, lambda: admins_of(config, store))
    return undelivered(config, snapshot, router, now)


def _table(table: Table, snapshot: Snapshot, checks: list[CheckStatus]) -> TableStatus:
    since = [c.failing_since for c in checks if c.failing_since and c.state is State.FAILING]
    return TableStatus(
        table=table.label,
        marker=marker(check.state for check in checks),
        failing_since=min(since, default=None),
        owner=table.owner,
        tags=list(dict.fromkeys(table.tags)),
        never_stale=bool(snapshot.activities.get(table.key, Activity()).never_stale),
        checks=checks,
    )


def _check(check: NamedCheck, state: CheckState, overdue: bool) -> CheckStatus:
    return CheckStatus(
        name=check.name,
        state=state.state,
        failing_since=state.failing_since,
        evaluated_at=state.as_of if state.status else None,
        observed=state.observed,
        message=state.message or state.observed,
        failing_rows=state.failing_rows,
        type=check.spec.type,
        severity=(state.state is State.FAILING and check.spec.dbt_unique_id and state.severity)
        or check.spec.severity,
        protected=bool(state.protection),
        overdue=overdue,
        assertion=check.assertion,
        reason=check.spec.reason,
        edited=bool(state.status) and state.fingerprint != check.fingerprint,
        silence=state.silence,
    )
