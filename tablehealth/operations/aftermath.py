"""What follows the recording of a round. Most rounds need none of it, and load none of it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from tablehealth.config.config import Config
from tablehealth.history.events import Event, EventKind, Status
from tablehealth.history.identity import identify
from tablehealth.history.snapshot import Snapshot
from tablehealth.history.state import REMOVED
from tablehealth.history.store import History
from tablehealth.operations.overrides import with_overrides
from tablehealth.results import Alerts
from tablehealth.runner.execute import Clock
from tablehealth.warehouse.faults import WarehouseError


def after_recording(
    config: Config,
    history: History | None,
    snapshot: Snapshot,
    events: Sequence[Event],
    clock: Clock,
    notices: list[str],
) -> Alerts:
    """`snapshot` is from before the events, and takes them in."""
    if not history:
        return Alerts()
    if config.settings.admins and not snapshot.seeded:
        notices += _seed(config, history, clock)
    with suppress(WarehouseError):  # The next round finds the same ones.
        history.append(list(_removals(config, snapshot, clock())), snapshot)
    routed = with_overrides(config, snapshot).alerting.routed
    for event in (each for each in events if routed or each.kind == EventKind.COLUMNS):
        snapshot.apply(event, event.occurred_at)
    widened = {table: each.widened for table, each in snapshot.activities.items() if each.widened}
    for event in (each for each in events if each.kind == EventKind.COLUMNS):
        changes = (c for at, c in widened.get(event.table_name, ()) if at == event.occurred_at)
        notices += (
            f"The columns of {event.table_name} have widened: {'; '.join(c)}." for c in changes
        )
    if not (routed or widened or snapshot.outbox):
        return Alerts()
    from tablehealth.operations.notifying import Notifier

    return Notifier(config, history, clock).run(snapshot)


def _removals(config: Config, snapshot: Snapshot, now: datetime) -> Iterator[Event]:
    """A check that left the files while it didn't pass must start afresh if it comes back."""
    if config.lacks_manifest:
        return
    tables = {table.key: table for table in config.suite.tables}
    for table_key, states in snapshot.states.items():
        # What a command has just written may not have reached this runner's files yet.
        unwell = [
            state
            for state in states.values()
            if state.status in (Status.FAILING, Status.ERROR)
            and not (state.protection or state.memory.authored)
        ]
        table = tables.get(table_key)
        present = (
            {each.key for each in identify(table, states).values()} if unwell and table else ()
        )
        for state in (each for each in unwell if each.key not in present):
            row_id = f"{REMOVED}/{state.key}/{state.run_id}"
            identity = table_key, state.key, state.id, state.name, state.fingerprint
            yield Event(row_id, EventKind.EDIT, now, *identity, status=REMOVED, run_id=state.run_id)


def _seed(config: Config, history: History, clock: Clock) -> list[str]:
    """At the first run, so that a later edit of the file can't make anyone an admin."""
    from tablehealth.operations.people import seed

    try:
        seed(config, history.people())
        history.append([Event("seeded", EventKind.SEEDED, clock(), "")])
    except WarehouseError as error:
        return [f"`admins` couldn't be put in the list of people: {error.sentence}"]
    return []
