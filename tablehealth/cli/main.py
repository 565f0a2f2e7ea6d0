"""The group of all commands."""

import click

from tablehealth.cli.alerting import inbox, prune, routes, user
from tablehealth.cli.assisting import mcp, suggest
from tablehealth.cli.building import after_build, dbt, publish, record, tick
from tablehealth.cli.checking import backtest, compile_, rows, run
from tablehealth.cli.managing import check, never_stale
from tablehealth.cli.reading import history, report, status
from tablehealth.cli.serving import client, serve, trigger
from tablehealth.cli.setting_up import debug, demo, init, schema, validate


@click.group(
    commands=[
        *(run, status, history, rows, backtest, compile_),
        *(dbt, after_build, record, publish, tick),
        *(trigger, serve, report, client),
        *(check, never_stale, routes, inbox, user, prune),
        *(suggest, mcp),
        *(validate, debug, init, demo, schema),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="tablehealth")
def cli() -> None:
    """Run data checks on a warehouse's tables, and keep their history there."""
