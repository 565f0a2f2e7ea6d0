"""A check's SQL as the pages and the assistant show it."""

from dataclasses import replace
from datetime import datetime

from tablehealth.checks.table import NamedCheck, Table
from tablehealth.config.config import Config
from tablehealth.operations.scene import with_dbts_sql
from tablehealth.runner.prepare import Selection, prepare


class ShownSql:
    """Written without the catalog, and without the environment, which may hold secrets."""

    def __init__(self, config: Config, selection: Selection, now: datetime) -> None:
        masked = replace(config.suite, environ={name: f"${name}" for name in config.suite.environ})
        self._context = with_dbts_sql(config, masked.context(now), selection, None)

    def of(self, table: Table, check: NamedCheck) -> str:
        if check.spec.needs_compiling and check.spec.dbt_unique_id not in self._context.compiled:
            return "-- dbt writes this test's SQL when it runs."
        # A protected check's recorded macros would have the environment.
        prepared = prepare(self._context, table, [replace(check, macros=None)])
        for error in prepared.broken.values():
            return f"-- There is none: {error.sentence}"
        return ";\n\n".join(each.sql for each in prepared.statements)
