"""What a table's page shows besides the state: each check's SQL and past, and the builds."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from tablehealth.checks.kinds.monitor import Monitor
from tablehealth.checks.table import NamedCheck, Table
from tablehealth.config.config import Config
from tablehealth.history.columns import widenings
from tablehealth.history.events import Event, EventKind
from tablehealth.history.measurements import readings_by_check
from tablehealth.history.past import Past
from tablehealth.history.snapshot import Snapshot
from tablehealth.history.state import CheckState
from tablehealth.monitors.bands import Bands, bands, intervals_shown
from tablehealth.operations.people import admins_of
from tablehealth.operations.reading import readable_history
from tablehealth.operations.shown_sql import ShownSql

_SPAN = timedelta(days=90)
_MOST_POINTS, _FEWEST_POINTS, _POINTS_PER_PAGE = 60, 10, 3_000
_WORK = EventKind.BUILD, EventKind.SYNC, EventKind.SCHEDULE


class CheckDetails(NamedTuple):
    sql: Callable[[], str]
    results: Sequence[Event]
    """Oldest first."""
    bands: Bands | None
    ages: bool


class Work(NamedTuple):
    kind: str
    status: str
    finished_at: datetime
    seconds: float | None
    facts: Mapping[str, object]


class Details(NamedTuple):
    checks: Mapping[str, CheckDetails]
    """By name."""
    work: Sequence[Work]
    """Newest first, like `widened`."""
    widened: Sequence[tuple[datetime, list[str]]]
    admins: Sequence[str]


def read_details(
    config: Config,
    tables: Sequence[Table],
    snapshot: Snapshot,
    states: Mapping[NamedCheck, CheckState],
    now: datetime,
) -> dict[str, Details]:
    """Three statements at most, for any number of tables."""
    selection = {table: [c for c in table.checks if c in states] for table in tables}
    with readable_history(config) as history:
        history.resume(snapshot)
        kinds = EventKind.RESULT, EventKind.COLUMNS, *_WORK
        events = history.past.recent(
            [table.key for table in tables], kinds, _SPAN, max(map(_points, tables))
        )
        banded = _bands(config, history.past, selection, states)
        admins = admins_of(config, history)
    rows: defaultdict[tuple[str, str], list[Event]] = defaultdict(list)
    for event in events:
        what = event.check_key or ("work" if event.kind in _WORK else event.kind)
        rows[event.table_name, what].append(event)
    shown = ShownSql(config, selection, now)

    def of_check(table: Table, check: NamedCheck) -> CheckDetails:
        results = rows[table.key, states[check].key][-_points(table) :]
        sql = cache(partial(shown.of, table, check))
        return CheckDetails(sql, results, banded.get(check), check.spec.ages)

    return {
        table.label: Details(
            {check.name: of_check(table, check) for check in checks},
            [_work(event) for event in reversed(rows[table.key, "work"])],
            _widened(rows[table.key, EventKind.COLUMNS]),
            admins,
        )
        for table, checks in selection.items()
    }


def _points(table: Table) -> int:
    return max(_FEWEST_POINTS, min(_MOST_POINTS, _POINTS_PER_PAGE // max(len(table.checks), 1)))


def _bands(
    config: Config,
    past: Past,
    selection: Mapping[Table, Sequence[NamedCheck]],
    states: Mapping[NamedCheck, CheckState],
) -> dict[NamedCheck, Bands]:
    """The measurements from before an edit may be of something else."""
    monitors = {
        check: (table, check.spec, state)
        for table, checks in selection.items()
        for check in checks
        if isinstance(check.spec, Monitor)
        and (state := states[check]).fingerprint == check.fingerprint
        and state.as_of
    }
    if not monitors:
        return {}
    since = min(
        state.as_of - spec.lookback.span - spec.interval.span * intervals_shown(spec.interval.span)
        for _, spec, state in monitors.values()
        if state.as_of
    )
    names = {table.key for table, _, _ in monitors.values()}
    rows = past.measurements(names, [state.key for _, _, state in monitors.values()], since)
    newest, stored = {row.check_key: row.fingerprint for row in rows}, readings_by_check(rows)
    return {
        check: bands(
            spec.explainer(check.timezone or config.suite.timezone),
            stored[state.key][newest[state.key]],
            state.watched.failing if state.watched else (),
        )
        for check, (_, spec, state) in monitors.items()
        if state.key in newest
    }


def _work(event: Event) -> Work:
    seconds = None if event.duration_ms is None else event.duration_ms / 1000
    facts = json.loads(event.details or "{}")
    return Work(event.kind, event.status or "", event.occurred_at, seconds, facts)


def _widened(sights: Sequence[Event]) -> list[tuple[datetime, list[str]]]:
    columns = [json.loads(each.details or "{}") for each in sights]
    changes = (list(widenings(*pair)) for pair in pairwise(columns))
    return [(s.occurred_at, c) for s, c in zip(sights[1:], changes, strict=True) if c][::-1]
