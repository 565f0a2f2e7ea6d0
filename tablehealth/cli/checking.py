"""The commands that evaluate checks, or show how."""

from typing import TYPE_CHECKING, Any

import click

from tablehealth.cli.invocation import Invocation, command
from tablehealth.cli.results import Reporting, baseline_option, fail_on_option, report_options
from tablehealth.cli.streams import emit, tell

if TYPE_CHECKING:
    from tablehealth.results import FailOn

_tables = click.argument("tables", nargs=-1, metavar="[TABLE]...")
_select = click.option(
    "--select",
    "-s",
    multiple=True,
    metavar="TERMS",
    help="Names, tag:, source:, path: or state:, with + as in dbt.",
)
_exclude = click.option("--exclude", multiple=True, metavar="TERMS", help="What to leave out.")


@command(reads_artifacts=True)
@_tables
@_select
@_exclude
@fail_on_option("error")
@click.option("--no-record", is_flag=True, help="Write nothing to the history.")
@click.option("--rejudge", is_flag=True, help="Let monitors judge their interval again.")
@baseline_option
@report_options
def run(
    call: Invocation,
    tables: tuple[str, ...],
    select: tuple[str, ...],
    exclude: tuple[str, ...],
    fail_on: FailOn,
    no_record: bool,
    rejudge: bool,
    baseline: str | None,
    **reports: Any,
) -> int:
    """Evaluate every active check now, and record the results."""
    from tablehealth.cli.progress import progress

    with progress() as on_progress:
        result = call.load().run(
            tables,
            select=select,
            exclude=exclude,
            record=not no_record,
            rejudge=rejudge,
            baseline=baseline,
            on_progress=on_progress,
        )
    return Reporting(call, **reports).end(result, fail_on)


@command(formats=("text", "json", "csv"), reads_artifacts=True)
@click.argument("table")
@click.argument("check")
@click.option("--limit", type=int, default=100, metavar="N", help="The most rows. By default 100.")
def rows(call: Invocation, table: str, check: str, limit: int) -> None:
    """Fetch the rows that fail a check now. Nothing is recorded."""
    from tablehealth.reports.rows_report import rows_csv, rows_json, rows_report

    found = call.load().rows(table, check, limit=limit)
    if call.format != "csv":
        call.show(rows_json(found), rows_report(found))
        return
    emit(rows_csv(found).encode(), newline=False)
    if found.truncated:
        tell(f"More than {limit:,} rows fail. `--limit` fetches more.")


@command()
@click.argument("table")
@click.argument("check")
@click.option("--since", metavar="DATE", help="The first interval. By default 30 days ago.")
def backtest(call: Invocation, table: str, check: str, since: str | None) -> None:
    """Show what a monitor would have said of past intervals. Nothing is recorded."""
    from tablehealth.reports.backtest_report import backtest_report

    found = call.load().backtest(table, check, since=since)
    call.show(found, backtest_report(found))


@command("compile", reads_artifacts=True)
@_tables
@_select
@_exclude
@click.option("--connect", is_flag=True, help="Ask the catalog, and print exactly what would run.")
@click.option("--cost", is_flag=True, help="Connect, and ask what each statement would scan.")
def compile_(
    call: Invocation,
    tables: tuple[str, ...],
    select: tuple[str, ...],
    exclude: tuple[str, ...],
    connect: bool,
    cost: bool,
) -> None:
    """Print the checks' SQL, without a connection."""
    from tablehealth.reports.setup_reports import compile_report

    project = call.load(credentials=connect or cost)
    compiled = project.compile(tables, select=select, exclude=exclude, connect=connect, cost=cost)
    call.show(compiled, compile_report(compiled))
