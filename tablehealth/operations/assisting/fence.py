"""Hold a check from an assistant to the project's tables."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from tablehealth.checks.base import SQL_KEYS
from tablehealth.checks.confinement import Confinement, refusal, require_plain_quoting
from tablehealth.checks.kinds import KINDS
from tablehealth.checks.subject import Context
from tablehealth.checks.table import NamedCheck, Table
from tablehealth.checks.templates import is_template
from tablehealth.config.config import Config
from tablehealth.errors import ConfigError
from tablehealth.history.state import CheckState
from tablehealth.operations.connecting import connections
from tablehealth.operations.profiling import any_table
from tablehealth.profiling.names import hides_values
from tablehealth.runner.prepare import catalogs, prepare, tables_read
from tablehealth.wording import did_you_mean

REFERENCE = r"""(?:ref|source)\(\s*(?:(?:\w+\s*=\s*)?(?:'[\w .-]+'|"[\w .-]+"|\d+)[\s,]*)++\)"""
_NAMES_A_TABLE = re.compile(rf"\{{\{{\s*(?:this|{REFERENCE})\s*\}}\}}")
_PLAIN = re.compile(r"(?!.*--)[\w .-]*")
_OWN_PREFIX = "tablehealth_"
_NEVER_RENDERED = ("name", "reason", "id")
_NOT_FOR_ASSISTANTS = {
    "samples": "`samples` would copy rows into the history and into alerts",
    "protected": "only a person can ask for `protected`",
    "to_target": "`to_target` reads another target",
}


class _NoEnvironment(dict[str, str]):
    def __contains__(self, name: object) -> bool:
        raise refusal("its macro reads an environment variable")


def readable(config: Config) -> list[Table]:
    """The project's tables. tablehealth's own are not among them, even if the files name one."""
    return list(filter(_may_be_read, config.suite.tables))


def readable_table(config: Config, written: str) -> Table:
    """Without dbt, nothing names a table that has just been built in the target's own schema."""
    table, target = any_table(config, written), config.suite.target
    at_home = (
        table.name.key.rpartition(".")[0] == target.adapter.table_name("t").key.rpartition(".")[0]
    )
    if table not in config.suite.tables and (config.workspace or not at_home):
        hint = did_you_mean(written, (each.label for each in config.suite.tables))
        rule = "An assistant reads only what dbt or tablehealth.yml names as the project's."
        raise ConfigError(f"no table matches `{written}`", f"{hint} {rule}".strip())
    if not _may_be_read(table):
        raise ConfigError(f"`{table.label}` is not a table that an assistant may read")
    return table


def _may_be_read(table: Table) -> bool:
    return table.stored and not table.name.table.text.lower().startswith(_OWN_PREFIX)


def require_inert(keys: Mapping[str, Any]) -> None:
    """Before the keys are loaded, since loading renders their Jinja."""
    for key, why in _NOT_FOR_ASSISTANTS.items():
        if keys.get(key):
            raise refusal(why)
    for key, value in keys.items():
        for text in _texts(value):
            if key in SQL_KEYS:
                require_plain_quoting(text)
                text = _NAMES_A_TABLE.sub("_", text)
            if is_template(text) and not (key in _NEVER_RENDERED and text is value):
                fix = "Its only Jinja is {{ this }}, {{ ref(...) }} and {{ source(...) }}, in SQL."
                raise refusal(f"`{key}` holds Jinja", fix)


def require_unprotected(name: str, protected: object) -> None:
    """Whatever the login's role: protection must hold against an admin's assistant too."""
    if protected:
        fix = "An admin can change or silence it on the command line."
        raise ConfigError(f"`{name}` is a protected check, which an assistant can't touch", fix)


def vet_wording(config: Config, table: Table, check: NamedCheck, state: CheckState) -> None:
    require_unprotected(check.name, state.protection or check.spec.protected)


def vet(now: datetime, config: Config, table: Table, check: NamedCheck, state: CheckState) -> None:
    """All of the check, also the keys that a person wrote, since it now asserts something else."""
    vet_wording(config, table, check, state)
    spec = check.spec
    require_inert({key: vars(spec).get(key) for key in (*SQL_KEYS, *_NOT_FOR_ASSISTANTS)})
    for column in (*(vars(spec).get("segment_by") or ()), *(vars(spec).get("group_by") or ())):
        if hides_values(column):
            raise refusal(
                f"the values of `{column}` look personal, and would be recorded as labels"
            )
    for key, value in (spec.model_extra or {}).items():
        if not all(map(_PLAIN.fullmatch, _texts(value))):
            raise refusal(f"a macro's argument must be a word or a number, and `{key}` is not")
    suite = replace(config.suite, environ=_NoEnvironment())
    confinement = Confinement(suite.target.adapter, (each.name for each in readable(config)))
    _confine(confinement, suite.context(now), table, check)
    if spec.type not in KINDS:  # A macro may write other SQL once it knows its columns' types.
        with connections(config) as sessions:
            found = catalogs(tables_read(suite, {table: [check]}), sessions)
            _confine(confinement, suite.context(now, found), table, check)


def _confine(confinement: Confinement, context: Context, table: Table, check: NamedCheck) -> None:
    """The statements are read whole, so it doesn't matter which key a piece came from."""
    prepared = prepare(context, table, [check])
    for error in prepared.broken.values():
        raise error
    for statement in prepared.statements:
        confinement.require(statement.sql)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        for each in value:
            yield from _texts(each)
    elif value is not None:
        yield str(value)
