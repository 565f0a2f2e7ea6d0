"""Where an alert goes, and why. Pure."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from tablehealth.checks.fields import EMAIL
from tablehealth.config.alerting import Alerting
from tablehealth.config.notifications import INBOX, Match, Route
from tablehealth.errors import Location
from tablehealth.history.alerts import Alert, AlertKind, Audience
from tablehealth.wording import listed


class Step(NamedTuple):
    route: Route
    at: Location | None
    """None for the route that `column_widened` has from the start."""
    miss: str
    """Why it isn't taken. Empty if it is."""


Destinations = dict[str, tuple[str, ...]]
"""By channel, the recipients. One that takes none has only the empty text."""


class Router:
    def __init__(
        self, alerting: Alerting, target: str, admins: Callable[[], Sequence[str]]
    ) -> None:
        self._alerting, self._target, self._admins = alerting, target, admins

    def is_switched_off(self, kind: AlertKind) -> bool:
        return kind in self._alerting.off

    def steps(self, alert: Alert, kind: AlertKind) -> list[Step]:
        if self.is_switched_off(kind):
            return []
        steps, done = [], False
        for route, at in self._alerting.routes:
            if kind in route.alert:
                miss = "an earlier route has taken it" if done else self._miss(route.match, alert)
                done |= not (miss or route.goes_on)
                steps.append(Step(route, at, miss))
        if all(step.miss for step in steps) and kind is AlertKind.ERROR:
            return steps + self.steps(alert, AlertKind.FAILED)
        if not steps and kind is AlertKind.WIDENED:
            return [Step(built_in_route(self._alerting), None, "")]
        return steps

    def destinations(self, alert: Alert) -> Destinations:
        """A channel that needs recipients and has none is there, with none."""
        if not self._alerting.sends:
            return {}
        if alert.audience is Audience.REMINDER:
            return self._of(alert, AlertKind.RECOVERED)
        found = self._of(alert, alert.kind)
        if alert.audience is Audience.NOT_REMINDED:
            reminded = self._of(alert, AlertKind.RECOVERED)
            found = {
                c: tuple(r for r in to if r not in reminded.get(c, ())) for c, to in found.items()
            }
        # An alert that nobody asked for needn't wait for recipients.
        optional = alert.audience is Audience.NOT_REMINDED or any(
            step.at is None for step in self.steps(alert, alert.kind)
        )
        return {channel: to for channel, to in found.items() if to or not optional}

    def _of(self, alert: Alert, kind: AlertKind) -> Destinations:
        found: Destinations = {}
        for route in (step.route for step in self.steps(alert, kind) if not step.miss):
            for name in route.channels:
                addressed = name == INBOX or self._alerting.channels[name].type == "email"
                to = self._recipients(route, alert) if addressed else [""]
                found[name] = tuple(sorted({*found.get(name, ()), *to}))
        return found

    def _recipients(self, route: Route, alert: Alert) -> Iterator[str]:
        for each in route.to:
            owners = (
                list(filter(EMAIL.fullmatch, _addresses(alert.owner))) if each == "owner" else []
            )
            named = owners or (self._admins() if each in ("owner", "admins") else [each])
            yield from map(str.lower, named)

    def _miss(self, match: Match | None, alert: Alert) -> str:
        if not match:
            return ""
        tries = {
            "table": (match.tables, table_names(alert.table, alert.table_names)),
            "tag": (match.tags, alert.tags),
            "owner": (match.owners, [alert.owner or "", *_addresses(alert.owner)]),
            "severity": (match.severity, [alert.severity]),
            "target": (match.targets, [self._target]),
        }
        for what, (wanted, own) in tries.items():
            if wanted and not any_fits(wanted, own):
                return f"it wants the {what} {listed(wanted, separator=' or ')}"
        return ""


def built_in_route(alerting: Alerting) -> Route:
    mail = [name for name, each in alerting.channels.items() if each.type == "email"]
    return Route(alert=("column_widened",), channels=(INBOX, *mail[:1]))


def _addresses(owner: str | None) -> list[str]:
    """Each is a whole word, because a part of one would be somebody else's address."""
    words = re.split(r"""[\s<>()\[\],;:"]+""", owner or "")
    return [word.rstrip(".").strip("'") for word in words if "@" in word]


def table_names(label: str, others: Iterable[str]) -> list[str]:
    parts = [name.split(".") for name in (label, *others)]
    return [".".join(each[start:]) for each in parts for start in range(len(each))]


def any_fits(patterns: Iterable[str], names: Sequence[str]) -> bool:
    pairs = ((name.casefold(), each.casefold()) for each in patterns for name in names)
    return any(name == pattern or fnmatchcase(name, pattern) for name, pattern in pairs)
