"""The monitors' part in a round: what each has judged already, and who judges the next."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from typing import NamedTuple

from tablehealth.checks.kinds.monitor import Monitor
from tablehealth.checks.subject import Context, Subject
from tablehealth.checks.table import NamedCheck, Table
from tablehealth.config.config import Config
from tablehealth.errors import TablehealthError
from tablehealth.history.events import Event, Status
from tablehealth.history.identity import current_states
from tablehealth.history.measurements import measurement_events, readings_by_check
from tablehealth.history.snapshot import Snapshot
from tablehealth.history.state import CheckState
from tablehealth.history.store import History
from tablehealth.history.turns import a_turn
from tablehealth.history.watched import with_findings
from tablehealth.monitors.watch import Findings, Watch
from tablehealth.operations.connecting import read_afresh
from tablehealth.operations.ledger import Ledger
from tablehealth.runner.prepare import context_for
from tablehealth.warehouse.faults import WarehouseError

type _Lost = dict[NamedCheck, tuple[CheckState, str]]


class _Found(NamedTuple):
    table: Table
    findings: Findings
    result: Event


class Monitors:
    def __init__(self, config: Config, ledger: Ledger, *, triggered: bool, rejudge: bool) -> None:
        self._config, self._ledger = config, ledger
        self._triggered, self._rejudge = triggered, rejudge
        self._found: dict[NamedCheck, _Found] = {}
        self._claims: dict[NamedCheck, datetime] = {}
        self._borrowed: set[NamedCheck] = set()
        """Those that read another table in their own's place."""
        self._adopted = False

    def why_not(self, context: Context, table: Table, check: NamedCheck, state: CheckState) -> str:
        if self._config.monitors_are_off:
            return f"monitors are off on `{context.target}`, by `disabled_targets`"
        if table.key in context.catalog.stand_ins:
            self._borrowed.add(check)
        elif not self._rejudge:
            self._claims[check], spec = context.now, _monitor(check)
            with suppress(TablehealthError):  # Evaluating it will say what is wrong.
                whole = Subject(context_for(context, check), context.catalog.find(table.name))
                series = spec.series(whole.narrowed(spec.where, spec.window))
                return self._already(check, state, series)
        return ""

    def watches(
        self, tables: Iterable[Table], states: Mapping[NamedCheck, CheckState], now: datetime
    ) -> dict[NamedCheck, Watch]:
        config = self._config
        wanted = {c: (s.key, first_to_judge(config, c, s, now)) for c, s in states.items()}
        return watches(config, self._ledger.readable, tables, wanted)

    def take(self, table: Table, check: NamedCheck, findings: Findings, result: Event) -> None:
        self._found[check] = _Found(table, findings, result)

    def adopt(self) -> None:
        """What was read in a table's place has been published, and so is its past."""
        self._adopted = True

    def record(self, events: Sequence[Event]) -> tuple[list[Event], _Lost]:
        """Return all that was recorded, and the monitors whose interval another run took first.

        The lease is held only now, so a slow scan holds up nobody. Without it, a second verdict
        is better than none.
        """
        claims = [c for c in self._found if c in self._claims and self._closes(c)]
        lost: _Lost = {}
        with ExitStack() as stack:
            if claims and (history := self._ledger.writable):
                with suppress(WarehouseError):
                    lease, seconds = history.lease("monitors"), history.adapter.lease_seconds
                    stack.enter_context(a_turn(lease, seconds))
                    lost = dict(self._lost(claims, read_afresh(self._config, history)))
            ours = (e for check in self._found if check not in lost for e in self._events(check))
            self._ledger.record(recorded := [*ours, *events])
        return recorded, lost

    def _lost(
        self, claims: Sequence[NamedCheck], snapshot: Snapshot
    ) -> Iterator[tuple[NamedCheck, tuple[CheckState, str]]]:
        for check in claims:
            table, findings, _ = self._found[check]
            state = current_states([table], snapshot, self._claims[check])[check]
            if why := self._already(check, state, findings.series):
                yield check, (state, why)

    def _events(self, check: NamedCheck) -> Iterator[Event]:
        _, findings, result = self._found[check]
        if not self._is_foreign(check):
            yield from measurement_events(result, findings)
        # A refused candidate moves on too, or one bad day would shut its gate for good.
        closes = self._closes(check)
        yield with_findings(
            result, findings, advances=closes or check in self._borrowed, closes=closes
        )

    def _closes(self, check: NamedCheck) -> bool:
        """Without a verdict the interval stays open, since its rows may yet come."""
        if self._found[check].result.status == Status.SKIPPED or self._is_foreign(check):
            return False
        return self._triggered or check.spec.schedule != "ondemand"

    def _is_foreign(self, check: NamedCheck) -> bool:
        return check in self._borrowed and not self._adopted

    def _already(self, check: NamedCheck, state: CheckState, series: str) -> str:
        """Say so if it has judged its current interval."""
        spec, zone, watched = _monitor(check), self._config.suite.timezone, state.watched
        if not (watched and watched.judged and watched.closed == series):
            return ""
        current = spec.current(self._claims[check], zone)
        if (
            state.fingerprint != check.fingerprint
            or spec.grid(zone).number(watched.judged.last) != current
        ):
            return ""
        return f"already measured: {state.observed}"


def first_to_judge(config: Config, check: NamedCheck, state: CheckState, now: datetime) -> datetime:
    """It catches up on what it missed. Judging again covers all that the last verdict did."""
    spec, zone, judged = (
        _monitor(check),
        config.suite.timezone,
        state.watched and state.watched.judged,
    )
    grid, current = spec.grid(zone), spec.current(now, zone)
    first = current
    if judged and spec.time_column:
        last = grid.number(judged.last)
        first = grid.number(judged.first) if last == current else min(last + 1, current)
    return grid.start(max(first, current - spec.lookback.span // grid.span))


def watches(
    config: Config,
    history: History | None,
    tables: Iterable[Table],
    wanted: Mapping[NamedCheck, tuple[str, datetime]],
) -> dict[NamedCheck, Watch]:
    """`wanted` has each monitor's key, and where its judging starts. One statement serves all."""
    since = min(at - _monitor(check).lookback.span for check, (_, at) in wanted.items())
    keys, names = [key for key, _ in wanted.values()], {table.key for table in tables}
    stored = readings_by_check(history.past.measurements(names, keys, since) if history else ())
    return {
        check: Watch(at, stored.get(key, {}), config.limits.segments)
        for check, (key, at) in wanted.items()
    }


def _monitor(check: NamedCheck) -> Monitor:
    assert isinstance(check.spec, Monitor)
    return check.spec
