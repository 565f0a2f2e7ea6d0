"""The commands that start a project and find what is wrong with one."""

import shlex
from pathlib import Path

import click

from tablehealth.cli.invocation import NOTHING_CHECKED, Invocation, command
from tablehealth.cli.streams import OutputError, emit, tell


@command()
def validate(call: Invocation) -> None:
    """Check the project's files, without a connection."""
    from tablehealth.reports.setup_reports import validation_report

    found = call.load(strict=True).summary()
    call.show(found, validation_report(found))


@command()
def debug(call: Invocation) -> int:
    """Check the connection, the tables and the grants."""
    from tablehealth.reports.setup_reports import debug_report

    diagnosis = call.load().debug()
    found = {"findings": diagnosis.findings, "missing_grants": diagnosis.missing_grants}
    call.show({"ok": diagnosis.ok, **found}, debug_report(diagnosis))
    return 0 if diagnosis.ok else NOTHING_CHECKED


@command()
def init(call: Invocation) -> None:
    """Start a project. No file that you wrote is replaced."""
    from tablehealth.scaffold.starter import start_project

    written = start_project(Path(call.project_dir or ""), call.profiles_dir, call.profile)
    advice = "\nAdd a table and its checks to tablehealth.yml, then try `tablehealth debug`."
    call.show({"written": written}, [*(f"Wrote {path}" for path in written), advice])


@command()
@click.argument("directory", required=False, metavar="[DIR]")
def demo(call: Invocation, directory: str | None) -> None:
    """Write a sample project with weeks of history, break its data and run it."""
    from tablehealth.reports.run_report import run_report
    from tablehealth.scaffold.demo import DAYS, write_demo

    folder = directory or call.project_dir or "tablehealth-demo"
    result = write_demo(Path(folder)).run()
    call.show(
        result,
        [
            f"Wrote a sample shop to {folder}, checked it for {DAYS} days, and broke its data.",
            "This is what `tablehealth run` says today:\n",
            *run_report(result, ["--project-dir", folder]),
            f"\nNext:\n  cd {shlex.quote(folder)}",
            "  tablehealth serve --open    # the pages, already signed in",
            "  tablehealth status",
            "  tablehealth history orders 'orders have a customer'",
            "  tablehealth compile orders",
        ],
    )


@click.command()
def schema() -> None:
    """Print the JSON Schema of tablehealth.yml, for editors."""
    from tablehealth.config.json_schema import json_schema
    from tablehealth.reports.json_report import to_json

    try:
        emit(to_json(json_schema()))
    except OutputError as error:
        tell(str(error))
        raise click.exceptions.Exit(NOTHING_CHECKED) from None
