"""The commands that read the history."""

from pathlib import Path

import click

from tablehealth.cli.invocation import Invocation, command


@command()
@click.argument("tables", nargs=-1, metavar="[TABLE]...")
@click.option("--verbose", "-v", is_flag=True, help="Show every check, as naming a table does.")
def status(call: Invocation, tables: tuple[str, ...], verbose: bool) -> None:
    """Show the recorded state of each table and check."""
    from tablehealth.reports.status_report import status_report

    found = call.load().status(tables)
    call.show(found, status_report(found, every_check=verbose or bool(tables)))


@command()
@click.argument("table")
@click.argument("check", required=False)
@click.option(
    "--limit",
    type=click.IntRange(1, 1_000_000),
    default=50,
    metavar="N",
    help="The most results. By default 50.",
)
def history(call: Invocation, table: str, check: str | None, limit: int) -> None:
    """Show past results, newest first."""
    from tablehealth.reports.status_report import history_report

    found = call.load().history(table, check, limit=limit)
    call.show(found, history_report(found))


@command()
@click.argument("directory", metavar="DIR")
def report(call: Invocation, directory: str) -> None:
    """Write the pages as static, read-only files."""
    from tablehealth.pages.report import write_report

    pages = write_report(call.load().board(), Path(directory))
    index = Path(directory, "index.html")
    call.show({"index": index, "pages": pages}, [f"Wrote {pages:,} pages. Open {index}."])
