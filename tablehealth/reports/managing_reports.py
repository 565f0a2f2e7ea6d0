"""What the commands about checks, routes and people print."""

from collections.abc import Iterator, Sequence

from click import style

from tablehealth.history.people import Person
from tablehealth.reports.run_report import result_block
from tablehealth.reports.terminal import bold, facts, grid, heading, not_recorded, notes
from tablehealth.results import Authored, Change, Inbox, NewUser, RouteTrial
from tablehealth.wording import moment, one_line


def change_report(change: Change) -> Iterator[str]:
    yield heading(change.table, change.check)
    yield one_line(change.message)


def verdict_lines(authored: Authored, options: Sequence[str]) -> Iterator[str]:
    for result in authored.results:
        yield from result_block(authored, result, options)
    yield from notes(authored.notices)
    if authored.record_error:
        yield not_recorded(authored.record_error)


def authored_report(authored: Authored, options: Sequence[str]) -> Iterator[str]:
    yield from verdict_lines(authored, options)
    unchanged = " It asserts the same, so it was not evaluated." * (not authored.results)
    yield one_line(f"Wrote `{authored.check}` to {authored.location}.{unchanged}")


def trial_report(trial: RouteTrial) -> Iterator[str]:
    yield f"{trial.alert} for {heading(trial.table, trial.check)}"
    for step in trial.routes:
        mark = style("taken    ", fg="green") if step.taken else style("not taken", dim=True)
        yield f"  {mark}  {one_line(f'{step.location} ({", ".join(step.channels)}): {step.why}')}"
    for each in trial.destinations:
        to = f" to {', '.join(each.recipients)}" * bool(each.recipients)
        verb = "Can't send" if each.error else "Sent a test" if each.sent else "Would go"
        yield one_line(f"{verb} by {each.channel}{to}{f': {each.error}' if each.error else ''}.")
    yield from notes(trial.notices or ["Nobody would be told."] * (not trial.destinations))


def inbox_report(inbox: Inbox) -> Iterator[str]:
    for alert in inbox.alerts:
        yield f"{moment(alert.at)}  {alert.kind}  {heading(alert.table, alert.check)}"
        yield from facts({"Reason": alert.reason, "Observed": alert.observed})
    if not inbox.alerts:
        yield f"Nothing has been sent to {inbox.user}."


def new_user_report(made: NewUser) -> Iterator[str]:
    yield bold(made.email)
    yield from facts(
        {"Role": made.role, "Logins": ", ".join(made.logins), "Password": made.password}
    )
    yield "The password is not stored, and is shown only now."


def users_report(people: Sequence[Person]) -> Iterator[str]:
    if not people:
        yield "Nobody is listed. Until there is an admin, everyone is one."
        return
    yield from grid(
        ["Email", "Role", "Logins"], [[p.email, p.role, ", ".join(p.logins)] for p in people]
    )
