"""The commands that help to write checks."""

from importlib.util import find_spec

import click

from tablehealth.cli.invocation import Invocation, command
from tablehealth.errors import ConfigError


@command()
@click.argument("table")
@click.option("--write", is_flag=True, help="Add the checks to the files, and give their verdicts.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=7,
    metavar="N",
    help="Consider the best N, with those that the table already has. By default 7.",
)
@click.option("--column", multiple=True, metavar="NAME", help="Profile only this. Repeatable.")
def suggest(call: Invocation, table: str, write: bool, limit: int, column: tuple[str, ...]) -> int:
    """Profile a table in at most two scans, and propose the few checks most worth having."""
    from tablehealth.reports.suggest_report import suggest_report

    suggested = call.load().suggest(table, write=write, limit=limit, columns=column)
    call.show(suggested, suggest_report(suggested, call.options))
    return suggested.written.exit_code("never") if suggested.written else 0


@command(formats=("text",))
@click.option("--build", is_flag=True, help="Add the tools that profile, write and silence.")
def mcp(call: Invocation, build: bool) -> None:
    """Serve an assistant's tools by the Model Context Protocol, on standard input and output."""
    if not find_spec("mcp"):
        fix = "Install the extra: pip install 'tablehealth[mcp]'"
        raise ConfigError("`mcp` needs the Model Context Protocol's SDK", fix)
    from tablehealth.assistant.server import serve

    serve(call.load, build=build)
