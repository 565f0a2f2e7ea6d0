"""The commands about alerts and the people who get them, and `prune`."""

import click

from tablehealth.cli.invocation import Invocation, command

_NOT_SENT = 3


@command("test")
@click.argument("table", required=False)
@click.argument("check", required=False)
@click.option("--alert", default="check_failed", metavar="KIND", help="By default check_failed.")
@click.option("--send", is_flag=True, help="Also send a message that is marked as a test.")
def try_routes(
    call: Invocation, table: str | None, check: str | None, alert: str, send: bool
) -> int:
    """Explain which routes an alert would take, and why."""
    from tablehealth.reports.managing_reports import trial_report

    trial = call.load().try_routes(table, check, alert=alert, send=send)
    call.show(trial, trial_report(trial))
    return _NOT_SENT * (send and any(each.error for each in trial.destinations))


@command()
@click.argument("alert", metavar="KIND")
def reset(call: Invocation, alert: str) -> None:
    """End an admin's override of one kind of alert, so that the files' routes apply again."""
    from tablehealth.reports.terminal import alert_lines

    alerts = call.load().reset_routes(alert)
    call.show({"alerts": alerts}, [f"The files route `{alert}` again.", *alert_lines(alerts)])


@click.group(commands=[try_routes, reset])
def routes() -> None:
    """Try the routing of alerts, or reset it."""


@command()
@click.option("--user", metavar="EMAIL", help="Whose. By default your own.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=20,
    metavar="N",
    help="The most alerts. By default 20.",
)
def inbox(call: Invocation, user: str | None, limit: int) -> None:
    """Show the alerts that a user has been sent, newest first."""
    from tablehealth.reports.managing_reports import inbox_report

    found = call.load().inbox(user, limit=limit)
    call.show(found, inbox_report(found))


@command()
@click.argument("email")
@click.option(
    "--role",
    required=True,
    type=click.Choice(["viewer", "editor", "admin"]),
    help="What they may do.",
)
@click.option("--login", multiple=True, metavar="NAME", help="A warehouse login of theirs.")
def create(call: Invocation, email: str, role: str, login: tuple[str, ...]) -> None:
    """Add a person, or change one, and issue a password that is shown once."""
    from tablehealth.reports.managing_reports import new_user_report

    made = call.load().create_user(email, role, logins=login)
    call.show(made, new_user_report(made))


@command("list")
def list_(call: Invocation) -> None:
    """List the people, with their roles and logins."""
    from tablehealth.reports.managing_reports import users_report

    people = call.load().users()
    call.show({"users": people}, users_report(people))


@command()
@click.argument("email")
def revoke(call: Invocation, email: str) -> None:
    """Take away a person's role and password."""
    person = call.load().revoke_user(email)
    call.show(person, [f"Revoked {person.email}."])


@click.group(commands=[create, list_, revoke])
def user() -> None:
    """Manage the list of people."""


@command()
@click.option("--keep", default="90d", metavar="LENGTH", help="How much to keep. By default 90d.")
def prune(call: Invocation, keep: str) -> None:
    """Delete this target's old results. The current state and undelivered alerts stay."""
    from tablehealth.wording import counted, moment

    pruned = call.load().prune(keep)
    call.show(
        pruned, [f"Deleted {counted(pruned.rows, 'row')} from before {moment(pruned.before)}."]
    )
