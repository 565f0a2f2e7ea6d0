"""Whether each table is fresh: by its freshness check, or else by a fixed allowance."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from typing import Literal, NamedTuple

from tablehealth.checks.kinds import freshness
from tablehealth.checks.kinds.source_freshness import SourceFreshness
from tablehealth.checks.situation import NEVER, Activity, Situation
from tablehealth.checks.table import NamedCheck, Table
from tablehealth.config.config import Config
from tablehealth.errors import CheckError, TablehealthError
from tablehealth.history.events import Status
from tablehealth.history.snapshot import Snapshot
from tablehealth.history.state import CheckState
from tablehealth.operations.reading import checked_session
from tablehealth.warehouse.adapter import LastWrite
from tablehealth.wording import in_words, moment

WITHOUT_A_CHECK = timedelta(days=30)
_WORST_FIRST = "stale", "unknown", "fresh"


class Freshness(NamedTuple):
    verdict: Literal["stale", "unknown", "fresh", "never_stale"]
    why: str


def judge(
    config: Config,
    tables: Sequence[Table],
    snapshot: Snapshot,
    states: Mapping[NamedCheck, CheckState],
    now: datetime,
) -> dict[Table, Freshness]:
    def of(table: Table, write: LastWrite | TablehealthError | None = None) -> Freshness:
        situation = Situation(snapshot.activities.get(table.key, Activity()), write)
        active = {c: s for c in table.checks if (s := states.get(c)) and not s.silence}
        return _of_table(active, situation, now, config.suite.timezone)

    found = {table: of(table) for table in tables}
    doubtful = [table for table, each in found.items() if each.verdict in ("stale", "unknown")]
    if doubtful and config.suite.target.adapter.knows_last_writes:
        found |= {table: of(table, each) for table, each in _last_writes(config, doubtful).items()}
    return found


def _last_writes(
    config: Config, tables: Sequence[Table]
) -> Mapping[Table, LastWrite | TablehealthError]:
    try:
        with checked_session(config) as session:
            catalog, relations = session.catalog([table.name for table in tables]), {}
            for table in tables:
                with suppress(CheckError):
                    relations[table] = catalog.find(table.name)
            writes = session.adapter.last_writes(session, list(relations.values()))
    except TablehealthError as error:
        return dict.fromkeys(tables, error)
    return {table: writes[each.path] for table, each in relations.items() if each.path in writes}


def _of_table(
    active: Mapping[NamedCheck, CheckState], situation: Situation, now: datetime, zone: tzinfo
) -> Freshness:
    activity, write = situation.activity, situation.write
    if mark := activity.never_stale:
        return Freshness("never_stale", f"{mark[0]} marked it so on {moment(mark[1])}.")
    ageing = {check: state for check, state in active.items() if check.spec.ages}
    if not ageing or any(check.spec.needs_last_write() for check in ageing):
        if isinstance(write, TablehealthError):
            return Freshness("unknown", f"Its last write can't be read: {write.sentence}")
        if write and write.token and activity.token not in (None, write.token):
            # A token has no time. A check would date the write to now.
            if not ageing and now - (activity.token_seen_at or NEVER) > WITHOUT_A_CHECK:
                return Freshness("unknown", "It was written at some time since a run last saw it.")
            seen_at = now if ageing else activity.token_seen_at
            situation = Situation(
                replace(activity, token_seen_at=seen_at, token_changed=True), write
            )
    verdicts = [_by_check(check, state, situation, now, zone) for check, state in ageing.items()]
    if verdicts:
        return min(verdicts, key=lambda each: _WORST_FIRST.index(each.verdict))
    if not (update := situation.last_update()):
        return Freshness("unknown", "It has no freshness check, and no build or write is known.")
    age = max(now - update.at, timedelta(0))
    told = f"Updated {in_words(age)} ago, by {update.clock}. Without a check, 30 days are allowed."
    return Freshness("stale" if age > WITHOUT_A_CHECK else "fresh", told)


def _by_check(
    check: NamedCheck, state: CheckState, situation: Situation, now: datetime, zone: tzinfo
) -> Freshness:
    """A pass runs out by itself, so this doesn't wait for a tick."""
    spec, named = check.spec, f"`{check.name}`"
    assert isinstance(spec, freshness.Freshness | SourceFreshness)
    status = state.status if state.fingerprint == check.fingerprint else None
    if status == Status.ERROR:
        return Freshness("unknown", f"{named} couldn't be evaluated.")
    ends = [state.holds_until] if status == Status.PASSING and state.holds_until else []
    if spec.needs_last_write() and (update := situation.last_update()):
        ends.append(spec.fresh_until(update.at, check.timezone or zone))
    if ends and now <= max(ends):
        return Freshness("fresh", f"{named} holds until {moment(max(ends))}.")
    if status == Status.FAILING:
        return Freshness("stale", f"{named} is failing: {state.observed}.")
    if not ends:
        return Freshness("unknown", f"{named} is not yet evaluated.")
    ran_out = f"{named} ran out at {moment(max(ends))}."
    if spec.schedule != "build" and not spec.needs_last_write():
        return Freshness("unknown", f"{ran_out} Newer rows would show only at its next run.")
    return Freshness("stale", f"{ran_out} No update is known.")
