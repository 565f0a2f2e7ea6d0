"""Make checks ready without a warehouse, to find mistakes in their Jinja and SQL."""

from collections.abc import Iterator
from datetime import UTC, datetime

from tablehealth.checks.base import SQL_KEYS
from tablehealth.checks.suite import Suite
from tablehealth.errors import CheckError, LimitError, Problem, TablehealthError


def rehearse(suite: Suite, *, with_sql: bool) -> Iterator[Problem]:
    """Without `with_sql`, refused SQL is left for the run, where it costs only its own check."""
    checks = [
        (table, check)
        for table in suite.tables
        for check in table.checks
        if (with_sql or check.spec.uses_jinja() or any(check.spec.other_tables()))
        and not check.spec.dbt_unique_id  # Its mistakes are dbt's, and cost only its own verdict.
        and all(target in (None, *suite.targets) for target, _ in check.spec.other_tables())
    ]
    if not checks:
        return
    context = suite.context(datetime.now(UTC))
    for table, check in checks:
        try:
            for target, written in check.spec.other_tables():
                context.on_target(target or context.target).table_name(written)
            if with_sql or check.spec.uses_jinja():
                check.spec.prepare(context, context.catalog.find(table.name))
        except TablehealthError as error:
            if with_sql or not isinstance(error, CheckError):
                sql_keys = SQL_KEYS & check.lines.keys()
                at = check.locate(*sql_keys) if len(sql_keys) == 1 else check.at
                yield from error.located(at).problems
            if isinstance(error, LimitError):  # Each check with the same macro would take as long.
                return
