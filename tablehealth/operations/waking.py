"""When `tick` can next have something to do. Until then the warehouse may sleep. Pure."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from tablehealth.checks.base import Check
from tablehealth.config.config import Config
from tablehealth.history.identity import current_states
from tablehealth.history.snapshot import Snapshot
from tablehealth.history.state import CheckState
from tablehealth.operations import due

_SILENCE_IS_REREAD = timedelta(days=1)  # Another process may have ended it.


def next_tick(
    config: Config, snapshot: Snapshot, now: datetime, ticked: datetime | None, poll: timedelta
) -> datetime | None:
    """`ticked` is when the caller last began one. What has no time of its own waits for `poll`."""
    suite = config.suite

    def soon(pause: timedelta = poll) -> datetime:
        return ticked + pause if ticked else now

    def of_check(spec: Check, state: CheckState, watched: bool) -> Iterator[datetime]:
        if state.silence:
            yield min(filter(None, [state.silence.until, now + _SILENCE_IS_REREAD]))
        elif watched:
            yield soon()
        if state.silence or not due.needs_tick(spec):
            return
        if due.is_timed(spec):
            at = due.next_slot(spec, state, now, suite.timezone)
            # A skip is not recorded, so only `ticked` shows that a slot has been served.
            if at and ticked and (ticked >= at or not state.status):
                at = next(due.slots(spec, ticked, suite.timezone), None)
            yield from filter(None, [at])
        elif state.holds_until and not (ticked and ticked >= state.holds_until):
            yield state.holds_until
        else:
            yield soon(min(poll, spec.allowed()))

    moments = [soon()] if snapshot.outbox else []
    states = current_states(suite.tables, snapshot, now)
    for table in suite.tables:
        for check in table.checks:
            spec, state = check.spec, states[check]
            if spec.learns and config.monitors_are_off:
                continue
            watched = suite.target.adapter.knows_last_writes and due.follows_writes(table, spec)
            if state.fingerprint != check.fingerprint:  # A shorter interval may have run out.
                state = state._replace(holds_until=None)
            if watched or due.needs_tick(spec):
                moments += of_check(spec, state, watched)
    return min(moments, default=None)
