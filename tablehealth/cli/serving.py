"""The commands for a pipeline that triggers checks, and for the server that it calls."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import click

from tablehealth.cli.invocation import Invocation, command
from tablehealth.cli.results import Reporting, fail_on_option, report_options
from tablehealth.cli.streams import tell
from tablehealth.errors import ConfigError

if TYPE_CHECKING:
    from tablehealth.results import FailOn


@command()
@click.argument("tables", nargs=-1, required=True, metavar="TABLE...")
@click.option("--rejudge", is_flag=True, help="Measure a monitor's interval again, after a repair.")
@fail_on_option("error")
@click.option(
    "--url",
    metavar="URL",
    help="Ask this server, as TABLEHEALTH_CLIENT_ID with TABLEHEALTH_CLIENT_SECRET.",
)
@report_options
def trigger(
    call: Invocation,
    tables: tuple[str, ...],
    rejudge: bool,
    fail_on: FailOn,
    url: str | None,
    **reports: Any,
) -> int:
    """Evaluate the on-demand checks of these tables, here or on a server."""
    if url is None:
        from tablehealth.cli.progress import progress

        with progress() as on_progress:
            result = call.load().trigger(tables, rejudge=rejudge, on_progress=on_progress)
    else:
        from tablehealth import remote

        if call.vars or call.profile:
            raise ConfigError("with `--url`, the server decides `--vars` and `--profile`")
        result = remote.trigger(url, tables, rejudge=rejudge, target=call.target, on_wait=_waiting)
    code = Reporting(call, **reports).end(result, fail_on)
    if result.message:
        from tablehealth.wording import one_line

        tell(one_line(result.message))
    return code


def _waiting(seconds: int) -> None:
    tell(f"Throttled. Trying again in {seconds} s.")


def _number(flag: str, least: int, default: int, unit: str, text: str) -> Callable[[Any], Any]:
    kind, text = click.IntRange(least, 65_535), f"{text} By default {default}."
    return click.option(flag, type=kind, default=default, metavar=unit, help=text)


@command(formats=("text",))
@click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. By default 127.0.0.1."
)
@_number("--port", 0, 8000, "N", "0 takes any free one.")
@click.option("--also-target", multiple=True, metavar="NAME", help="Serve this target too.")
@_number("--throttle", 0, 5, "SECONDS", "The pause between calls for the same tables.")
@_number("--token-lifetime", 1, 3600, "SECONDS", "How long a token lasts.")
@_number("--poll", 1, 60, "MINUTES", "How often to tick for what has no time of its own.")
@click.option("--no-tick", is_flag=True, help="Leave out the background pass.")
@click.option(
    "--open", "opens_browser", is_flag=True, help="Open the pages, signed in as yourself."
)
def serve(
    call: Invocation,
    host: str,
    port: int,
    also_target: tuple[str, ...],
    throttle: int,
    token_lifetime: int,
    poll: int,
    no_tick: bool,
    opens_browser: bool,
) -> None:
    """Serve the pages and the API, and run `tick` when something can be due."""
    if not all(map(find_spec, ["fastapi", "uvicorn"])):
        fix = "Install the extra: pip install 'tablehealth[server]'"
        raise ConfigError("`serve` needs FastAPI and uvicorn", fix)
    if not host.strip():  # An unset variable in a script must not mean every interface.
        raise ConfigError("`--host` is empty")
    from tablehealth.server import process
    from tablehealth.server.options import Options

    options = Options(
        host=host,
        port=port,
        throttle_seconds=throttle,
        token_seconds=token_lifetime,
        poll=None if no_tick else timedelta(minutes=poll),
        opens_browser=opens_browser,
    )
    targets = dict.fromkeys([call.target, *also_target])
    process.serve([replace(call, target=name).load for name in targets], options)


@command()
@click.argument("name")
@click.option(
    "--scope",
    multiple=True,
    metavar="SCOPE",
    help="What it may do: SCOPE_DATACHECKS_TRIGGER, SCOPE_STATUS_READ or SCOPE_CHECKS_SILENCE.",
)
def create(call: Invocation, name: str, scope: tuple[str, ...]) -> None:
    """Issue an id and a secret for a program that calls the server. The secret is shown once."""
    from tablehealth.reports.client_reports import new_client_report

    made = call.load().create_client(name, scope)
    call.show(made, new_client_report(made))


@command("list")
def list_(call: Invocation) -> None:
    """List the clients, with their scopes."""
    from tablehealth.reports.client_reports import clients_report

    clients = call.load().clients()
    call.show({"clients": clients}, clients_report(clients))


@command()
@click.argument("name")
def revoke(call: Invocation, name: str) -> None:
    """End a client's secret and its tokens. NAME may also be its id."""
    revoked = call.load().revoke_client(name)
    call.show({"clients": revoked}, [f"Revoked {c.name} ({c.client_id})." for c in revoked])


@click.group(commands=[create, list_, revoke])
def client() -> None:
    """Manage the programs that may call the server."""
