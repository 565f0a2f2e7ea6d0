"""Silence and protect checks, and mark tables. None of it evaluates anything."""

from dataclasses import replace
from datetime import datetime, timedelta
from uuid import uuid4

from tablehealth.checks.fields import read_duration
from tablehealth.config.config import Config
from tablehealth.errors import ConfigError
from tablehealth.history.events import Event, EventKind, storable
from tablehealth.history.identity import NEVER_STALE, identify
from tablehealth.operations.desk import a_desk
from tablehealth.operations.protection import definition
from tablehealth.operations.selection import find_check, find_table
from tablehealth.results import Change
from tablehealth.wording import listed, moment

_MOST_YEARS = 10


def silence(
    config: Config, now: datetime, names: tuple[str, str], reason: str, until: datetime | str | None
) -> Change:
    if not reason.strip():
        raise ConfigError("a silence needs a reason")
    end = None if until is None else _end(config, now, until)
    with a_desk(config, now) as desk:
        table, check, state = desk.find(*names)
        desk.require_right("silence", state.protection)
        told = {"message": storable(reason), "expires_at": end}
        desk.history.append([desk.event(EventKind.SILENCE, table, check, state, **told)])
    ends = f" until {moment(end)}" if end else ""
    return Change(table.label, check.name, f"Silenced {_on(config)}{ends}.")


def unsilence(config: Config, now: datetime, names: tuple[str, str]) -> Change:
    with a_desk(config, now) as desk:
        table, check, state = desk.find(*names)
        if not state.silence:
            return Change(
                table.label, check.name, f"It is not silenced {_on(config)}.", changed=False
            )
        desk.require_right("un-silence", state.protection)
        desk.require_slot(table, check)
        desk.history.append([desk.event(EventKind.UNSILENCE, table, check, state)])
    return Change(table.label, check.name, f"Un-silenced {_on(config)}. It is not yet evaluated.")


def protect(config: Config, now: datetime, names: tuple[str, str]) -> Change:
    """Record the check as the files have it, which also accepts a change to a protected one."""
    with a_desk(config, now) as desk:
        desk.require_right("create or change", protected=True)
        table = find_table(config.suite.tables, names[0])
        key = next((c.key for c in table.checks if c.name == names[1]), None)
        if table.as_written is not None:
            table = replace(table, checks=table.as_written)
        written = identify(table, desk.snapshot.states.get(table.key, {}))
        check = next((c for c, state in written.items() if state.key == key), None)
        if key and not check:
            raise ConfigError(
                f"the files no longer have `{names[1]}`", "`check unprotect` accepts that."
            )
        check = check or find_check(table, names[1])
        recorded = definition(config, table, check)
        desk.history.append(
            [desk.event(EventKind.PROTECT, table, check, written[check], details=recorded)]
        )
    told = f"Protected {_on(config)}, as the files now have it."
    if desk.states(table)[check].silence:
        told += " It stays silenced, and so doesn't run. Only an admin can un-silence it."
    return Change(table.label, check.name, told)


def unprotect(config: Config, now: datetime, names: tuple[str, str]) -> Change:
    with a_desk(config, now) as desk:
        table, check, state = desk.find(*names)
        if not state.protection:
            return Change(
                table.label, check.name, f"It is not protected {_on(config)}.", changed=False
            )
        desk.require_right("downgrade", protected=True)
        desk.history.append([desk.event(EventKind.UNPROTECT, table, check, state)])
    return Change(
        table.label, check.name, f"No longer protected {_on(config)}. The files decide what runs."
    )


def never_stale(
    config: Config, now: datetime, name: str, *, undo: bool, reason: str | None = None
) -> Change:
    with a_desk(config, now) as desk:
        table = find_table(config.suite.tables, name)
        if not table.stored:
            raise ConfigError(f"`{table.label}` is not a table that can be stale")
        if desk.is_never_stale(table) != undo:
            return Change(
                table.label,
                None,
                f"It is {'not' if undo else 'already'} marked never stale {_on(config)}.",
                changed=False,
            )
        watching = {c: state for c, state in desk.states(table).items() if c.spec.ages}
        desk.require_right(
            "silence", not undo and any(state.protection for state in watching.values())
        )
        mark = Event(f"never_stale/{uuid4().hex}", EventKind.NEVER_STALE, now, table.key)
        mark = mark._replace(message=storable(reason))
        events = [mark._replace(status="off" if undo else "on", actor=desk.actor.name)]
        for check, state in () if undo else watching.items():
            events.append(desk.event(EventKind.SILENCE, table, check, state, message=NEVER_STALE))
        desk.history.append(events, desk.snapshot)
        silenced = listed(
            [c.name for c, state in desk.states(table).items() if c.spec.ages and state.silence]
        )
    if undo:
        rest = f" Still silenced, until `check unsilence`: {silenced}." * bool(silenced)
        return Change(table.label, None, f"No longer marked never stale {_on(config)}.{rest}")
    return Change(
        table.label,
        None,
        f"Marked never stale {_on(config)}." + f" Silenced: {silenced}." * bool(silenced),
    )


def _on(config: Config) -> str:
    return f"on the target `{config.suite.target.name}`"


def _end(config: Config, now: datetime, until: datetime | str) -> datetime:
    if isinstance(until, str):
        try:
            until = (
                now + read_duration(until).span
                if until[-1:].isalpha() and "-" not in until
                else datetime.fromisoformat(until)
            )
        except ValueError:
            fix = "Write a length such as 3d, a date such as 2027-01-31, or a time in ISO 8601."
            raise ConfigError(f"`{until}` is not a time for a silence to end", fix) from None
    end = until if until.tzinfo else until.replace(tzinfo=config.suite.timezone)
    # A time at either end of the calendar can't be put in UTC, so these don't try.
    if end <= now:
        raise ConfigError(
            f"a silence can't end at {end.isoformat(' ', 'minutes')}, which has passed"
        )
    if end > now + timedelta(days=366 * _MOST_YEARS):
        fix = "For one that has no end, leave out `--until`."
        raise ConfigError(f"a silence can end at most {_MOST_YEARS} years from now", fix)
    return end
