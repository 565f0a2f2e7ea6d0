"""What each form of the pages does. Each returns the news for its visitor."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from starlette.datastructures import QueryParams

from tablehealth.history.people import Person, Role
from tablehealth.project import Project
from tablehealth.results import Alerts, Change
from tablehealth.wording import counted

News = Iterator[tuple[str, str]]
_ONE_CLICK = "Silenced on the pages, with no reason given."


class Submission(NamedTuple):
    project: Project
    """It acts as the person."""
    person: Person
    form: QueryParams

    def text(self, name: str) -> str:
        return self.form.get(name, "").replace("\r\n", "\n")  # As browsers send a line break.


def _silence(sent: Submission) -> News:
    reason, until = sent.text("reason").strip() or _ONE_CLICK, sent.text("until") or None
    yield _told(sent.project.silence(*_names(sent), reason=reason, until=until))


def _unsilence(sent: Submission) -> News:
    yield _told(sent.project.unsilence(*_names(sent)))


def _never_stale(sent: Submission) -> News:
    yield _told(sent.project.never_stale(sent.text("table"), undo=bool(sent.text("undo"))))


def _mark_read(sent: Submission) -> News:
    sent.project.mark_read(sent.person.email, sent.text("through"))
    yield "passing", "Marked as read."


def _override(sent: Submission) -> News:
    alert, on = sent.text("alert"), "on" in sent.form
    to = re.findall(r"[^\s,;]+", " ".join(sent.form.getlist("to")))
    alerts = sent.project.override_routes(
        alert, on=on, channels=sent.form.getlist("channels"), to=to
    )
    yield "passing", f"Saved. `{alert}` is {'on' if on else 'off'}."
    yield from _deliveries(alerts)


def _reset(sent: Submission) -> News:
    alerts = sent.project.reset_routes(sent.text("alert"))
    yield "passing", f"The files route `{sent.text('alert')}` again."
    yield from _deliveries(alerts)


def _send_a_test(sent: Submission) -> News:
    for each in sent.project.try_routes(alert=sent.text("alert"), send=True).destinations:
        by = f"by `{each.channel}`" + f" to {', '.join(each.recipients)}" * bool(each.recipients)
        if each.error:
            yield "error", f"No test went {by}: {each.error}"
        elif each.sent:
            yield "passing", f"Sent a test {by}, along the saved route."
        else:
            yield "not_evaluated", f"An alert would go {by}. The inbox keeps no test."


def _names(sent: Submission) -> tuple[str, str]:
    return sent.text("table"), sent.text("check")


def _told(change: Change) -> tuple[str, str]:
    return "passing", f"{change.check or change.table}: {change.message}"


def _deliveries(alerts: Alerts) -> News:
    for sent in alerts.sent:
        yield "passing", f"Sent {counted(sent.alerts, 'waiting alert')} by `{sent.channel}`."
    if alerts.error:
        yield "error", alerts.error


ACTIONS: dict[str, tuple[Role, Callable[[Submission], News]]] = {
    "/silence": (Role.EDITOR, _silence),
    "/unsilence": (Role.EDITOR, _unsilence),
    "/never-stale": (Role.EDITOR, _never_stale),
    "/inbox/read": (Role.VIEWER, _mark_read),
    "/routing": (Role.ADMIN, _override),
    "/routing/reset": (Role.ADMIN, _reset),
    "/routing/test": (Role.ADMIN, _send_a_test),
}
"""By path, with the least role. The operations hold protected checks to more."""
