"""The commands that follow builds and other work, and the one that follows the clock."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from tablehealth.cli.invocation import Invocation, command
from tablehealth.cli.results import (
    Reporting,
    baseline_option,
    fail_on_option,
    report_options,
    schedule_options,
)
from tablehealth.cli.streams import tell

if TYPE_CHECKING:
    from tablehealth.results import FailOn


@command(passes_on=True)
@click.argument("arguments", nargs=-1, required=True, type=click.UNPROCESSED, metavar="ARGS...")
@schedule_options
@fail_on_option(None)
@baseline_option
@report_options
def dbt(
    call: Invocation,
    arguments: tuple[str, ...],
    schedule: str | None,
    schedule_run: str | None,
    fail_on: FailOn | None,
    baseline: str | None,
    **reports: Any,
) -> int:
    """Run dbt, stop it at failing gates, and check what it built.

    Any option that is not listed here goes to dbt.
    """
    result = call.load(manifest=False).dbt(
        arguments,
        schedule=schedule,
        schedule_run=schedule_run,
        baseline=baseline,
        to_stderr=call.format == "json",
    )
    eventful = result.results or result.recorded_in or result.record_error or result.gate_stopped
    if call.format == "text" and not eventful:
        tell(" ".join(result.notices))  # What dbt has printed may be a script's input.
        return result.build_exit_code()
    code = Reporting(call, **reports).end(result, fail_on, first_lines=[""])
    return result.build_exit_code() or (code if fail_on else 0)


@command("after-build", reads_artifacts=True)
@schedule_options
@click.option(
    "--dbt-exit-code",
    type=int,
    metavar="N",
    help="Lets a schedule fail when dbt stopped before it wrote any results.",
)
@fail_on_option(None)
@baseline_option
@report_options
def after_build(
    call: Invocation,
    schedule: str | None,
    schedule_run: str | None,
    dbt_exit_code: int | None,
    fail_on: FailOn | None,
    baseline: str | None,
    **reports: Any,
) -> int:
    """Take in dbt's last invocation from its artifacts, and check what it built."""
    from tablehealth.cli.progress import progress

    project = call.load(manifest=False)
    with progress() as on_progress:
        result = project.after_build(
            schedule=schedule,
            schedule_run=schedule_run,
            dbt_exit_code=dbt_exit_code,
            baseline=baseline,
            on_progress=on_progress,
        )
    return Reporting(call, **reports).end(result, fail_on)


def _time(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("Write it in ISO 8601, as 2027-01-31T18:00:00Z.") from None


@command()
@click.argument(
    "kind", type=click.Choice(["build", "sync", "schedule"]), metavar="build|sync|schedule"
)
@click.argument("name")
@click.option(
    "--status",
    type=click.Choice(["success", "failure"]),
    default="success",
    help="By default success.",
)
@click.option(
    "--started-at",
    callback=_time,
    metavar="TIME",
    help="In ISO 8601. Without an offset, in the project's time zone.",
)
@click.option("--finished-at", callback=_time, metavar="TIME", help="By default now.")
@schedule_options
@fail_on_option(None)
@report_options
def record(call: Invocation, kind: Any, name: str, fail_on: FailOn | None, **given: Any) -> int:
    """Report work that dbt did not do, and evaluate the checks that it makes due."""
    from tablehealth.cli.progress import progress

    reports = {key: given.pop(key) for key in ("junit", "markdown", "verbose")}
    project = call.load(manifest=kind != "schedule")
    with progress() as on_progress:
        result = project.record(kind, name, on_progress=on_progress, **given)
    return Reporting(call, **reports).end(result, fail_on)


@command()
@click.argument("candidate")
@click.option(
    "--to", "table", required=True, metavar="TABLE", help="The live table, whose gates apply."
)
@fail_on_option("error")
@report_options
def publish(call: Invocation, candidate: str, table: str, fail_on: FailOn, **reports: Any) -> int:
    """Check a candidate with a table's gates, then put it in the table's place or refuse."""
    from tablehealth.cli.progress import progress

    project = call.load()
    with progress() as on_progress:
        result = project.publish(candidate, table, on_progress=on_progress)
    return Reporting(call, **reports).end(result, fail_on)


@command()
@fail_on_option(None)
@report_options
def tick(call: Invocation, fail_on: FailOn | None, **reports: Any) -> int:
    """Evaluate freshness and whatever else has become due. Run it from cron."""
    from tablehealth.cli.progress import progress

    project = call.load()
    with progress() as on_progress:
        result = project.tick(on_progress=on_progress)
    return Reporting(call, **reports).end(result, fail_on)
