"""What a user should know about a project, though it stops nothing."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from tablehealth.checks.table import SCHEDULE_PREFIX, NamedCheck, Table
from tablehealth.config.config import Config
from tablehealth.operations.due import follows_writes
from tablehealth.wording import counted, listed


def crowded_tables(config: Config, active: Mapping[Table, Sequence[NamedCheck]]) -> list[str]:
    limit, notices = config.limits.checks_per_table, []
    for table, checks in active.items():
        has = f"{table.at}: {table.label} has"
        if (count := sum(check.spec.takes_slot for check in checks)) > limit:
            over = f"{count:,} active checks, and `limits.checks_per_table` is {limit}"
            notices.append(f"{has} {over}. All of them run. Remove some, or raise the limit.")
        if (count := sum(check.spec.type == "freshness" for check in checks)) > 1:
            notices.append(f"{has} {count} active `freshness` checks. All of them run. Keep one.")
    return notices


def tables_without_checks(config: Config) -> list[str]:
    empty = (table for table in config.suite.tables if table.listed and not table.checks)
    return [f"{table.at}: {table.label} has no checks." for table in empty]


def deferred_tables(keys: Collection[str]) -> list[str]:
    told = f"Deferred, and read where the `--state` has them: {listed(sorted(keys), 5)}."
    return [told] if keys else []


def why_nobody_is_told(config: Config, kind: str) -> str:
    alerting = config.alerting
    if not alerting.sends:
        return f"The target `{config.suite.target.name}` is not one of `notifications.targets`."
    if kind in alerting.off:
        return f"An admin has switched `{kind}` off, on the routing page."
    is_on = kind == "column_widened" or kind in alerting.routed
    return "" if is_on else f"`{kind}` is off until a route in `notifications` switches it on."


def untold(config: Config, failing: bool, *, recorded: bool) -> list[str]:
    why = why_nobody_is_told(config, "check_failed")
    why = why or "An alert is sent only once it is recorded." * (not recorded)
    return [f"Nobody was told. {why}"] if failing and why else []


def advice(config: Config) -> Iterator[str]:
    """For `validate`: what is missing, what is there twice, and what nothing will run."""
    yield from _on_schedules(config.suite.tables)
    yield from _on_routes(config) if config.alerting.channels or config.alerting.routes else ()
    watches = config.suite.target.adapter.knows_last_writes
    idle = [
        f"{table.label}: {check.name}"
        for table in config.suite.tables
        if table.stored and not table.built_by_dbt
        for check in table.checks
        if check.spec.waits_for_a_build and not (watches and follows_writes(table, check.spec))
    ]
    if idle:
        yield (
            f"Only `run` or `record build` will evaluate {counted(len(idle), 'check')}, because "
            f"dbt doesn't build the table and `tick` can't see its writes: "
            f"{listed(idle, 5, '; ')}. For `tick`, set a `schedule`."
        )
    disabled = config.dbt.manifest.disabled() if config.dbt else ()
    if count := sum(node.get("resource_type") == "test" for node in disabled):
        yield f"{counted(count, 'test')} disabled in dbt, and so not run."


def _on_schedules(tables: Sequence[Table]) -> Iterator[str]:
    def has(table: Table, kind: str) -> bool:
        return any(check.spec.type == kind for check in table.checks)

    for table in tables:
        if table.label.startswith(SCHEDULE_PREFIX) and not has(table, "schedule_status"):
            unnoticed = "so a failed run goes unnoticed"
            yield f"{table.at}: {table.label} has no `schedule_status` check, {unnoticed}."
    covering = [table.label for table in tables if has(table, "schedule_status")]
    jobs = [table.label for table in tables if table.built_by_dbt and has(table, "job_status")]
    if jobs and covering:
        yield (
            f"`schedule_status` on {listed(covering)} covers every job of its runs. That makes "
            f"`job_status` redundant on {listed(jobs)}, unless other runs build them too."
        )


def _on_routes(config: Config) -> Iterator[str]:
    """These may be right on another target, or with another profiles.yml."""
    from tablehealth.notify.routing import any_fits, table_names

    tables, alerting = config.suite.tables, config.alerting
    names = [name for t in tables for name in table_names(t.label, (t.key, *t.dbt_names))]
    tags = [tag for t in tables for c in t.checks for tag in (*t.tags, *c.spec.tags)]
    for target in set(alerting.targets) - set(config.profiles.target_names):
        yield f"`notifications.targets` lists `{target}`, which the profile doesn't have."
    for route, at in alerting.routes:
        for what, known in ("tables", names), ("tags", tags):
            for pattern in getattr(route.match, what, None) or ():
                if not any_fits([pattern], known):
                    yield f"{at}: the route wants `{pattern}`, and none of the {what} match that."
