"""Write a check into the user's files, and give its verdict at once. That verdict alerts nobody."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from tablehealth.checks.table import NamedCheck, Table
from tablehealth.config.config import Config
from tablehealth.config.files import SETTINGS_FILES
from tablehealth.config.loader import load
from tablehealth.config.rehearsal import rehearse
from tablehealth.config.yaml_edit import Position, YamlText
from tablehealth.config.yaml_file import read_bytes
from tablehealth.errors import ConfigError, Location, TablehealthError
from tablehealth.history.events import Event, EventKind
from tablehealth.history.state import CheckState
from tablehealth.operations.connecting import connections
from tablehealth.operations.desk import Desk, a_desk
from tablehealth.operations.protection import definition, enforce
from tablehealth.operations.round import Caller, a_round
from tablehealth.operations.selection import find_table, tables_called
from tablehealth.results import Authored
from tablehealth.wording import one_line

_FIRST = ("name", "reason", "type")


Vet = Callable[[Config, Table, NamedCheck, CheckState], None]
"""Sees a check as it would be, before anything is recorded or run, and raises to refuse it."""


class _Draft(NamedTuple):
    """The project as it will be, once a file is written."""

    config: Config
    table: Table
    checks: list[NamedCheck]
    path: Path
    before: bytes
    after: bytes


def add_check(config: Config, caller: Caller, name: str, keys: Mapping[str, Any]) -> Authored:
    return add_checks(config, caller, name, [keys])


def add_checks(
    config: Config,
    caller: Caller,
    name: str,
    entries: Sequence[Mapping[str, Any]],
    vet: Vet | None = None,
) -> Authored:
    """All are added or none is, and they share their scans. The result is named for the first."""
    items = [_item(keys) for keys in entries]
    with a_desk(config, caller.clock()) as desk:
        draft = _draft(config, *_appended(config, name, items))
        table, events = draft.table, []
        states = desk.states(table)
        for check in draft.checks:
            state = states[check]
            _refuse_twin(table, check)
            if vet:
                vet(draft.config, table, check, state)
            protected = check.spec.protected
            events += _events(desk, draft, check, state, "add", protected=protected, activates=True)
        desk.history.append(events)
    return _conclude(draft, caller, evaluate=True)


def edit_check(
    config: Config,
    caller: Caller,
    names: tuple[str, str],
    changes: Mapping[str, Any],
    vet: Vet | None = None,
) -> Authored:
    """A key whose value is None is removed."""
    _require_words(changes)
    with a_desk(config, caller.clock()) as desk:
        _, old, state = desk.find(*names)
        if not old.position:
            why = (
                "the files have dropped or changed it"
                if old.recorded_as
                else f"it is in {old.at.file}, which is dbt's"
            )
            raise ConfigError(f"`{old.name}` has to be edited by hand: {why}")
        if not changes:
            raise ConfigError("there is nothing to change", "Give keys, as in `min=0`.")
        text = _open(config, old.at.file)
        for key, value in sorted(changes.items(), key=lambda change: change[1] is None):
            if value is not None:
                text.set(old.position, key, value)
            elif key in (old.entry or ()):
                text.remove(old.position, key)
            else:
                raise ConfigError(f"`{old.name}` has no `{key}` to remove", at=old.at)
        draft = _draft(config, old.at.file, text, [old.position])
        (check,) = draft.checks
        if vet:
            vet(draft.config, draft.table, check, state)
        activates = not state.silence and check.spec.type != old.spec.type
        protected = check.spec.protected if "protected" in changes else bool(state.protection)
        desk.history.append(
            _events(desk, draft, check, state, "change", protected=protected, activates=activates)
        )
    return _conclude(draft, caller, evaluate=check.fingerprint != old.fingerprint)


def _item(keys: Mapping[str, Any]) -> dict[str, Any]:
    _require_words(keys)
    item = {key: keys[key] for key in (*_FIRST, *keys) if keys.get(key) is not None}
    if not item:
        raise ConfigError("the check has no keys", "Give them, as in `type=not_null column=id`.")
    return item


def _require_words(keys: Iterable[str]) -> None:
    """Keys go into the file without quotes, where anything else could be read as more YAML."""
    for key in keys:
        if not str(key).isidentifier():
            raise ConfigError(f"`{one_line(str(key), 60)}` is not a key of a check")


def _appended(
    config: Config, name: str, items: list[dict[str, Any]]
) -> tuple[str, YamlText, list[Position]]:
    known = tables_called(config.suite.tables, name) and find_table(config.suite.tables, name)
    if known and known.positions:
        file, entry = known.positions[0]
        text = _open(config, file)
        return file, text, [(*entry, "checks", text.append(entry, "checks", i)) for i in items]
    file = next((n for n in SETTINGS_FILES if (config.directory / n).is_file()), SETTINGS_FILES[0])
    text, naming = _open(config, file), _naming(known) if known else _existing(config, name)
    place = text.append((), "tables", naming | {"checks": items})
    return file, text, [("tables", place, "checks", n) for n in range(len(items))]


def _refuse_twin(table: Table, check: NamedCheck) -> None:
    for other in table.checks:
        same = other.fingerprint == check.fingerprint and other.spec.severity == check.spec.severity
        if same and other is not check:
            cause = f"{table.label} already has this check, as `{other.name}`"
            raise ConfigError(cause, at=other.at)


def _open(config: Config, file: str) -> YamlText:
    path = config.directory / file
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ConfigError("the file is read-only", at=Location(file))
    return YamlText(_content(path), file)


def _content(path: Path) -> bytes:
    return read_bytes(path, path.name) if path.exists() else b""


def _naming(table: Table) -> dict[str, Any]:
    if not table.nodes:
        return {"table": table.label}
    place = next((n for n, node in enumerate(table.nodes) if not node.startswith("source.")), None)
    return (
        {"source": table.dbt_names[0]}
        if place is None
        else {"ref": table.nodes[place].split(".", 2)[2]}
    )


def _existing(config: Config, written: str) -> dict[str, Any]:
    """A table that no file names yet must be in the warehouse, or a typo would be written down."""
    target = config.suite.target
    try:
        name = config.suite.table_name(target, written)
    except ValueError as error:
        raise ConfigError(str(error)) from None
    with connections(config) as sessions:
        sessions.open(target.name).catalog([name]).find(name)
    return {"table": written}


def _draft(config: Config, file: str, text: YamlText, positions: Sequence[Position]) -> _Draft:
    path, after = config.directory / file, bytes(text)
    try:
        new = load(replace(config.files, overlay={path: after}), config.choices)
        found = {
            c: t
            for t in new.suite.tables
            for c in t.checks
            if c.at.file == file and c.position in positions
        }
        checks, (table,) = list(found), set(found.values())
        if problems := list(
            rehearse(
                replace(
                    new.suite,
                    tables=[*(replace(t, checks=checks * (t is table)) for t in new.suite.tables)],
                ),
                with_sql=True,
            )
        ):
            raise ConfigError.of(problems)
    except TablehealthError as error:  # Its lines are those of a file that was never written.
        raise ConfigError.of(each._replace(at=None) for each in error.problems) from None
    return _Draft(new, table, checks, path, _content(path), after)


def _events(
    desk: Desk,
    draft: _Draft,
    check: NamedCheck,
    state: CheckState,
    verb: str,
    *,
    protected: bool,
    activates: bool,
) -> list[Event]:
    table = draft.table
    if verb == "add":  # One that the files have dropped can't be downgraded by adding it.
        protected = protected or bool(state.protection)
    desk.require_right(verb, protected or state.protection)
    check.key = state.key
    if activates:
        enforce(draft.config, desk.snapshot)
        desk.require_slot(table, next(c for c in table.checks if c.key == state.key))
    recorded = definition(draft.config, table, check) if protected else None
    unprotected = EventKind.UNPROTECT if state.protection else EventKind.EDIT
    kind = EventKind.PROTECT if protected else unprotected
    events = [desk.event(kind, table, check, state, details=recorded)]
    if verb == "add" and state.silence:  # That was of an earlier check with its name.
        events.append(desk.event(EventKind.UNSILENCE, table, check, state))
    return events


def _conclude(draft: _Draft, caller: Caller, *, evaluate: bool) -> Authored:
    """The verdict is recorded before the file is written, so that no run can alert on it first."""
    with a_round(draft.config, replace(caller, authoring=True)) as this:
        selection = {draft.table: draft.checks} if evaluate else {}
        this.evaluate(this.look(selection), selection)
        result = this.finish(notify=False)
    _write(draft)
    return Authored(
        **vars(result),
        table=draft.table.label,
        check=draft.checks[0].name,
        location=str(draft.checks[0].at),
    )


def _write(draft: _Draft) -> None:
    path, at = draft.path.resolve(), Location(draft.checks[0].at.file)
    if _content(path) != draft.before:
        raise ConfigError("the file changed meanwhile, so it was not written", "Try again.", at)
    whole = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        whole.write_bytes(draft.after)
        if path.exists():
            shutil.copymode(path, whole)
        whole.replace(path)
    except OSError as error:
        whole.unlink(missing_ok=True)
        raise ConfigError(f"can't write the file: {error.strerror}", at=at) from None
