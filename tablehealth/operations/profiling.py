"""Profile a table, and propose checks for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from tablehealth.checks.base import Check
from tablehealth.checks.kinds import kind_named
from tablehealth.checks.subject import Subject
from tablehealth.checks.table import Table
from tablehealth.checks.templates import is_template
from tablehealth.config.config import Config
from tablehealth.config.yaml_edit import flow
from tablehealth.config.yaml_file import read_strictly
from tablehealth.errors import ConfigError, Location
from tablehealth.history.identity import current_states
from tablehealth.history.snapshot import Snapshot
from tablehealth.operations.authoring import add_checks
from tablehealth.operations.connecting import connections
from tablehealth.operations.parents import Parents
from tablehealth.operations.protection import enforce_if_readable
from tablehealth.operations.round import Caller
from tablehealth.operations.selection import find_table, tables_called
from tablehealth.profiling import names
from tablehealth.profiling.choosing import Claim, choose, claims_of
from tablehealth.profiling.groups import measure_groups
from tablehealth.profiling.profile import TableProfile
from tablehealth.profiling.proposal import Proposal
from tablehealth.profiling.totals import measure_totals
from tablehealth.results import Authored
from tablehealth.warehouse.column_types import NUMBERS
from tablehealth.wording import counted, listed

FEW = 7


@dataclass(slots=True, kw_only=True)
class Suggestion:
    assertion: str
    reason: str
    evidence: str
    """What in the profile supports it."""
    check: dict[str, Any]
    """Its keys, as `add_check` takes them."""


@dataclass(slots=True, kw_only=True)
class Suggested:
    table: str
    suggestions: list[Suggestion]
    notices: list[str]
    profile: TableProfile
    written: Authored | None = None
    """The verdicts, if the suggestions were added."""


class Scope(NamedTuple):
    """Narrows a profile."""

    columns: Sequence[str] = ()
    parents: Sequence[Table] | None = None
    """The only other tables that may be read."""


def profile(config: Config, table: Table, now: datetime, scope: Scope) -> TableProfile:
    if not table.stored:
        raise ConfigError(f"`{table.label}` is not a stored table, so it can't be profiled")
    parents = Parents(config, table, scope.parents)
    with connections(config) as sessions:
        session = sessions.open(config.suite.target.name)
        catalog = session.catalog([table.name])
        relation = catalog.find(table.name)
        subject = Subject(config.suite.context(now, lambda _: catalog), relation)
        wanted = list(dict.fromkeys(map(relation.column, scope.columns or relation.columns or ())))
        # A check that named such a column would have its name rendered.
        columns = [each for each in wanted if not is_template(each.name)]
        query = partial(session.query, timeout=config.settings.timeout.span.total_seconds())
        found = measure_totals(subject, table.label, columns, query)
        measure_groups(subject, found, parents.links(session, relation, found), query)
    if left := [c.name for c in wanted if c.name not in {each.name for each in found.columns}]:
        told = f"Not profiled: {counted(len(left), 'column')}, such as {listed(left, 3)}."
        found.notices.append(f"{told} Name the columns that you want.")
    return found


def suggest(
    config: Config, caller: Caller, table: Table, scope: Scope, most: int = FEW, write: bool = False
) -> Suggested:
    if most < 1:
        raise ConfigError("the limit must be at least 1")
    now = caller.clock()
    found = profile(config, table, now, scope)
    snapshot = _recorded(config, found.notices)
    made = set[Claim]().union(*(_claims(config, check.spec) for check in table.checks))
    proposals = choose(found, table.name.table.text, made, most, now, config.suite.timezone)
    states = current_states([table], snapshot, now)
    taken = sum(check.spec.takes_slot and not state.silence for check, state in states.items())
    free, suggestions = config.limits.checks_per_table - taken, []
    marked = getattr(snapshot.activities.get(table.key), "never_stale", None)
    for spec, suggestion in map(_suggestion, proposals):
        free -= spec.takes_slot
        if not (spec.takes_slot and free < 0) and not (spec.ages and marked):
            suggestions.append(suggestion)
    notices = [*found.notices, *_flaws(found, table.name.table.text)]
    if free < 0 and len(suggestions) < len(proposals):
        notices.append("Some checks are left out, to stay within `limits.checks_per_table`.")
    result = Suggested(table=table.label, suggestions=suggestions, notices=notices, profile=found)
    if write and suggestions:
        result.written = add_checks(config, caller, table.label, [s.check for s in suggestions])
    return result


def any_table(config: Config, written: str) -> Table:
    """One of the project's, or one that its files don't name yet."""
    if tables_called(config.suite.tables, written):
        return find_table(config.suite.tables, written)
    try:
        name = config.suite.table_name(config.suite.target, written)
    except ValueError as error:
        raise ConfigError(str(error)) from None
    known = (each for each in config.suite.tables if each.key == name.key)
    return next(known, Table(written, name, Location("")))


def _recorded(config: Config, notices: list[str]) -> Snapshot:
    if snapshot := enforce_if_readable(config):
        return snapshot
    notices.append("The history can't be read, so silences and marks are not taken into account.")
    return Snapshot()


def _claims(config: Config, check: Check) -> set[Claim]:
    node = config.dbt.manifest.nodes.get(check.dbt_unique_id or "", {}) if config.dbt else {}
    return claims_of(check, node.get("test_metadata"))


def _suggestion(proposal: Proposal) -> tuple[Check, Suggestion]:
    """The keys are read as they will be from the file."""
    entry = read_strictly(flow(proposal.keys).encode(), "the suggestion")
    spec = kind_named(entry["type"]).model_validate(entry)
    return spec, Suggestion(
        assertion=spec.asserts(),
        reason=proposal.reason,
        evidence=proposal.evidence,
        check=proposal.keys | {"reason": proposal.reason},
    )


def _flaws(found: TableProfile, table_name: str) -> Iterator[str]:
    """What keeps a check from being proposed may be the very fault to find."""
    for column in found.columns:
        surplus = found.rows - (column.distinct or found.rows)
        if surplus and names.is_own_key(column.name, table_name):
            rows = counted(surplus, "row")
            yield f"{column.name} looks like the key, but repeats or is NULL in {rows}."
        is_amount = names.is_quantity(column.name) and not names.is_signed(column.name)
        if is_amount and column.kind in NUMBERS and column.min is not None and column.min < 0:
            yield f"{column.name} has negative values."
        if column.parent and column.parent.orphans:
            rows = counted(column.parent.orphans, "row")
            yield f"In {rows}, {column.name} is not found in {column.parent.table}."
