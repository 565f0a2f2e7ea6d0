"""One operation's way from checks to recorded results: look, judge, record."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING
from uuid import uuid4

from tablehealth.checks.situation import Activity, JobStatus, Situation
from tablehealth.checks.subject import Context
from tablehealth.checks.table import NamedCheck, Table
from tablehealth.config.config import Config
from tablehealth.errors import TablehealthError
from tablehealth.history import activity
from tablehealth.history.events import Event, Status
from tablehealth.history.identity import current_states
from tablehealth.history.snapshot import Snapshot
from tablehealth.history.state import CheckState
from tablehealth.monitors.watch import Watch
from tablehealth.operations import outcomes, scene
from tablehealth.operations.aftermath import after_recording
from tablehealth.operations.connecting import connections
from tablehealth.operations.impact import Lineage
from tablehealth.operations.ledger import Ledger
from tablehealth.operations.notices import deferred_tables, untold
from tablehealth.operations.overrides import with_overrides
from tablehealth.operations.protection import enforce
from tablehealth.operations.sightings import sightings
from tablehealth.results import NO_ROWS, Alerts, CheckResult, RunResult
from tablehealth.runner.execute import Clock, Cost, Outcome, Progress, evaluate
from tablehealth.runner.prepare import Selection
from tablehealth.runner.sessions import Sessions
from tablehealth.warehouse.adapter import LastWrite
from tablehealth.warehouse.faults import WarehouseError
from tablehealth.warehouse.names import TableName

if TYPE_CHECKING:
    from tablehealth.operations.monitoring import Monitors


@dataclass(frozen=True)
class Caller:
    """What a front end gives every operation."""

    clock: Clock
    on_progress: Progress | None = None
    record: bool = True
    baseline: str | None = None
    authoring: bool = False
    triggered: bool = False
    rejudge: bool = False


@contextmanager
def a_round(
    config: Config,
    caller: Caller,
    *,
    run_id: str | None = None,
    writes: bool = False,
    waits: bool = True,
) -> Iterator[Round]:
    """Unless it `waits` for the history, the checks may still change when that has been read."""
    with connections(config) as sessions:
        this = Round(config, sessions, caller, run_id or str(uuid4()), writes)
        if waits:
            _ = this.recorded
        yield this


class Round:
    def __init__(
        self, config: Config, sessions: Sessions, caller: Caller, run_id: str, writes: bool
    ) -> None:
        self.config, self.sessions, self.caller, self.run_id = config, sessions, caller, run_id
        self.started_at, self._stopwatch = caller.clock(), time.perf_counter()
        self.ledger = Ledger(config, sessions, record=caller.record, writes=writes)
        self.notices = list(config.notices)
        self.results: dict[NamedCheck, tuple[Table, CheckResult]] = {}
        self.jobs: dict[Table, JobStatus] = {}
        self.schedule_runs: dict[Table, str] = {}
        self.candidates: dict[Table, str] = {}
        """What is being checked in a table's place, before it is published."""
        self._states: dict[NamedCheck, CheckState] = {}
        self._writes: dict[Table, LastWrite | TablehealthError] = {}
        self._events: list[Event] = []
        self._costs: list[Cost] = []
        self.monitors: Monitors | None = None
        """From the first one that is met."""

    @cached_property
    def recorded(self) -> Snapshot:
        """Empty if the history can't be read."""
        snapshot = self.ledger.snapshot() or Snapshot()
        self.notices += enforce(self.config, snapshot)
        return snapshot

    @cached_property
    def activities(self) -> dict[str, Activity]:
        return dict(self.recorded.activities)  # A checkpoint may be saving the original.

    @cached_property
    def _alerting(self) -> dict[str, object]:
        routed = with_overrides(self.config, self.recorded).alerting.routed
        return {"routed": routed, "authored": self.caller.authoring}

    def state(self, table: Table, check: NamedCheck) -> CheckState:
        if check not in self._states:
            self._states |= current_states([table], self.recorded, self.caller.clock())
        return self._states[check]

    def note(self, event: Event, *, record: bool = True) -> None:
        """Something that has happened. This round's checks see it at once."""
        if event.kind in activity.KINDS:
            before = self.activities.get(event.table_name) or Activity()
            self.activities[event.table_name] = activity.happen(before, event)
        if record:
            self._events.append(event._replace(run_id=self.run_id))

    def look(
        self,
        selection: Selection,
        *,
        watched: Collection[Table] = (),
        candidates: Mapping[str, TableName] | None = None,
    ) -> Context:
        """Ask the catalog, and for the last write of the tables that are watched or need it."""
        context = scene.look_around(
            self.config, selection, self.sessions, self.caller.clock(), candidates
        )
        self.notices += deferred_tables(context.catalog.stand_ins.keys() - set(candidates or ()))
        needing = [
            t for t, checks in selection.items() if any(c.spec.needs_last_write() for c in checks)
        ]
        asked = [
            table for table in {*needing, *watched} if table.key not in context.catalog.stand_ins
        ]
        self._writes = scene.last_writes(context, asked, self.sessions)
        for table in (each for each in selection if each.key not in context.catalog.stand_ins):
            known, relation = (
                self.activities.get(table.key) or Activity(),
                scene.relation_of(context, table),
            )
            for event in sightings(
                self.run_id, context.now, table, known, relation, self._writes.get(table)
            ):
                self.note(event)
        return context

    def situation(self, table: Table) -> Situation:
        return Situation(
            self.activities.get(table.key) or Activity(),
            self._writes.get(table),
            self.jobs.get(table),
            self.schedule_runs.get(table),
        )

    def evaluate(self, context: Context, selection: Selection, *, empty: bool = False) -> None:
        """With `empty`, the tables were built from no rows, and only an error counts."""
        situations = {table: self.situation(table) for table in selection}
        if empty:  # A missing clock is no fault of this build, and there is no SQL to prove.
            selection = {
                t: [c for c in each if not self._on_a_clock(t, c)] for t, each in selection.items()
            }
        ready = {
            table: list(
                self._not_waiting(replace(context, situation=situations[table]), table, checks)
            )
            for table, checks in selection.items()
        }
        watches = self._watches(context, ready)
        context = scene.with_dbts_sql(self.config, context, ready, self._let_go)
        found, costs = evaluate(
            context,
            ready,
            self.sessions,
            timeout=self.config.settings.timeout.span.total_seconds(),
            clock=self.caller.clock,
            situations=situations,
            watches=watches,
            on_progress=self.caller.on_progress,
        )
        self._costs += costs
        for table, checks in ready.items():
            for check in checks:
                self.take(table, check, found[check], empty=empty)

    def take(
        self, table: Table, check: NamedCheck, outcome: Outcome, *, empty: bool = False
    ) -> None:
        before = self.state(table, check)
        if before.silence:
            return self.skip(table, check, "silenced")
        if empty and check.spec.judges_rows and not isinstance(outcome.result, TablehealthError):
            return self.skip(table, check, NO_ROWS)
        result = outcomes.judged(table, check, before, outcome)
        if result.observed and table in self.candidates:
            result.observed = result.message = (
                f"{result.observed}, in the candidate {self.candidates[table]}"
            )
            result.has_rows = False  # `rows` would read the live table.
        if not self.ledger.is_readable:
            result.failing_since = None
        self.results[check] = table, result
        event = outcomes.result_event(
            self.run_id, table, check, before.key, result, outcome, self._alerting
        )
        if self.monitors and outcome.findings:
            self.monitors.take(table, check, outcome.findings, event)
        else:
            self._events.append(event)
        return None

    def skip(self, table: Table, check: NamedCheck, why: str) -> None:
        self.results[check] = table, outcomes.skipped(table, check, self.state(table, check), why)

    def finish(self, *last: Event, notify: bool = True) -> RunResult:
        """`last` is recorded after all else, so that it can vouch for the rest."""
        part = uuid4().hex[:8]  # The stages of a build share their run's id.
        costs = (
            outcomes.cost_event(self.run_id, f"{part}/{n}", c) for n, c in enumerate(self._costs)
        )
        events = [*self._events, *costs, *(e._replace(run_id=self.run_id) for e in last)]
        if self.monitors:
            events, lost = self.monitors.record(events)
            for check, (state, why) in lost.items():
                self._states[check] = state
                self.skip(self.results[check][0], check, why)
        else:
            self.ledger.record(events)
        lineage = Lineage(self.config, self._is_failing)
        for table, result in self.results.values():
            result.impact = lineage.impact_of(table) if result.status is Status.FAILING else None
        alerts = Alerts()
        if notify and self.caller.record:
            failing = any(result.status is Status.FAILING for _, result in self.results.values())
            routing = with_overrides(self.config, self.recorded)
            self.notices += untold(routing, failing, recorded=bool(self.ledger.history))
            alerts = after_recording(
                self.config,
                self.ledger.history,
                self.recorded,
                events,
                self.caller.clock,
                self.notices,
            )
        scanned = [cost.bytes_scanned for cost in self._costs if cost.bytes_scanned is not None]
        return RunResult(
            run_id=self.run_id,
            project=self.config.name,
            target=self.config.suite.target.name,
            started_at=self.started_at,
            seconds=round(time.perf_counter() - self._stopwatch, 3),
            statements=self.sessions.statements,
            bytes_scanned=sum(scanned) if scanned else None,
            recorded_in=self.ledger.recorded_in,
            record_error=self.ledger.error,
            alerts=alerts,
            notices=list(dict.fromkeys([*self.ledger.notices, *self.notices])),
            results=self._in_the_files_order(),
        )

    def _in_the_files_order(self) -> list[CheckResult]:
        """On a server, another call may have replaced a protected check meanwhile. It goes last."""
        tables, left = {table for table, _ in self.results.values()}, dict(self.results)
        checks = (c for table in self.config.suite.tables if table in tables for c in table.checks)
        found = [left.pop(check) for check in checks if check in left]
        return [result for _, result in (*found, *left.values())]

    def _not_waiting(
        self, context: Context, table: Table, checks: Iterable[NamedCheck]
    ) -> Iterator[NamedCheck]:
        for check in checks:
            state = self.state(table, check)
            stands = state.status != Status.ERROR and state.fingerprint == check.fingerprint
            why = (
                "silenced"
                if state.silence
                else check.spec.awaits(context, state.as_of if stands and state.status else None)
            )
            if check.spec.learns and not why:
                why = self._monitors().why_not(context, table, check, state)
            if why:
                self.skip(table, check, why)
            else:
                yield check

    def _monitors(self) -> Monitors:
        from tablehealth.operations.monitoring import Monitors

        self.monitors = self.monitors or Monitors(
            self.config, self.ledger, triggered=self.caller.triggered, rejudge=self.caller.rejudge
        )
        return self.monitors

    def _watches(
        self, context: Context, ready: dict[Table, list[NamedCheck]]
    ) -> Mapping[NamedCheck, Watch]:
        """A monitor whose past can't be read is taken out of `ready`, with that error."""
        learning = {c: t for t, checks in ready.items() for c in checks if c.spec.learns}
        states = {check: self.state(table, check) for check, table in learning.items()}
        try:
            return (
                self._monitors().watches(learning.values(), states, context.now) if states else {}
            )
        except WarehouseError as error:
            for check, table in learning.items():
                ready[table].remove(check)
                self.take(table, check, Outcome(context.now, error))
            return {}

    def _on_a_clock(self, table: Table, check: NamedCheck) -> bool:
        if clocked := check.spec.ages and check.spec.needs_last_write():
            self.skip(table, check, NO_ROWS)
        return clocked

    def _let_go(self) -> None:
        """DuckDB allows one process, and dbt is about to need the file."""
        self.ledger.wait()
        self.sessions.release()

    def _is_failing(self, table: Table) -> bool:
        def status(check: NamedCheck) -> str | None:
            _, result = self.results.get(check, (None, None))
            if result and result.status is not Status.SKIPPED:
                return result.status
            return self.state(table, check).state

        return any(status(check) == Status.FAILING for check in table.checks)
