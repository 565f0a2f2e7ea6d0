"""Show each kind of alert's routing, and let an admin override the files' routes for it."""

import json
from collections.abc import Sequence
from typing import NamedTuple
from uuid import uuid4

from tablehealth.config.alerting import Alerting
from tablehealth.config.config import Config
from tablehealth.config.notifications import INBOX, Route, recipient
from tablehealth.errors import ConfigError, Location
from tablehealth.history.alerts import AlertKind
from tablehealth.history.events import Event, EventKind
from tablehealth.history.overrides import Override
from tablehealth.history.people import Role
from tablehealth.history.snapshot import Snapshot
from tablehealth.notify.routing import built_in_route
from tablehealth.operations.desk import a_desk
from tablehealth.operations.notices import why_nobody_is_told
from tablehealth.operations.notifying import Notifier
from tablehealth.operations.overrides import with_overrides
from tablehealth.operations.reading import readable_history
from tablehealth.operations.routes import require_kind
from tablehealth.results import Alerts
from tablehealth.runner.execute import Clock
from tablehealth.wording import suggest

_MOST_RECIPIENTS = 100


class Choice(NamedTuple):
    on: bool
    channels: Sequence[str] = ()
    to: Sequence[str] = ()


class KindRouting(NamedTuple):
    kind: AlertKind
    on: bool
    routes: list[tuple[Route, Location | None]]
    """Those that apply now. One without a place is built in."""
    override: Override | None
    in_files: int


class Routing(NamedTuple):
    kinds: list[KindRouting]
    channels: dict[str, str]
    """Each one's type."""
    notices: list[str]


def routing(config: Config) -> Routing:
    with readable_history(config) as history:
        snapshot = history.read()
    alerting, kinds = with_overrides(config, snapshot).alerting, list[KindRouting]()
    for kind in AlertKind:
        routes = _routes_of(alerting, kind)
        in_files = sum(kind in route.alert for route, _ in config.alerting.routes)
        kinds.append(
            KindRouting(kind, bool(routes), routes, snapshot.overrides.get(kind), in_files)
        )
    channels = _channels(config)
    notices = [problem.sentence for problem in alerting.unready()]
    notices += [] if alerting.sends else [why_nobody_is_told(config, "") + " Nothing is sent."]
    notices += (
        f"The override of `{kind}` names the channel `{name}`, which the files no longer have."
        for kind, each in snapshot.overrides.items()
        for name in each.channels
        if each.on and name not in channels
    )
    return Routing(kinds, channels, notices)


def reroute(config: Config, clock: Clock, kind: str, choice: Choice | None) -> Alerts:
    """Without a choice, the files' routes apply again. What that makes due is sent at once."""
    require_kind(kind)
    with a_desk(config, clock()) as desk:
        desk.actor.require(Role.ADMIN, "change the routing")
        users = [
            p.email.lower() for p in desk.history.people().read() if p.role is not Role.REVOKED
        ]
        choice = choice and _checked(config, choice, users)
        if choice and _undoes_switching_off(config, AlertKind(kind), choice, desk.snapshot):
            choice = None
        details = json.dumps(choice._asdict()) if choice else None
        row = Event(f"routing/{uuid4().hex}", EventKind.ROUTING, desk.now, "", status=kind)
        desk.history.append([row._replace(actor=desk.actor.name, details=details)], desk.snapshot)
        return Notifier(config, desk.history, clock).run(desk.snapshot)


def _routes_of(alerting: Alerting, kind: AlertKind) -> list[tuple[Route, Location | None]]:
    if kind in alerting.off:
        return []
    if own := [each for each in alerting.routes if kind in each[0].alert]:
        return list(own)
    if kind is AlertKind.ERROR:
        return _routes_of(alerting, AlertKind.FAILED)
    return [(built_in_route(alerting), None)] if kind is AlertKind.WIDENED else []


def _undoes_switching_off(
    config: Config, kind: AlertKind, choice: Choice, snapshot: Snapshot
) -> bool:
    """The form can show only the files' last route. Off and on again must not drop the others."""
    before, routes = snapshot.overrides.get(kind), _routes_of(config.alerting, kind)
    if not (choice.on and before and not before.on and routes):
        return False
    last, _ = routes[-1]
    return (set(choice.channels), set(choice.to)) == (set(last.channels), set(last.to))


def _channels(config: Config) -> dict[str, str]:
    return {name: each.type for name, each in config.alerting.channels.items()} | {INBOX: INBOX}


def _checked(config: Config, choice: Choice, users: Sequence[str]) -> Choice:
    known = _channels(config)
    for name in (each for each in choice.channels if each not in known):
        raise ConfigError(f"there is no channel `{name}`", suggest(name, known))
    if len(choice.to) > _MOST_RECIPIENTS:
        raise ConfigError(f"a route can have at most {_MOST_RECIPIENTS} recipients")
    try:
        to = list(dict.fromkeys(map(recipient, choice.to)))
    except ValueError as error:
        raise ConfigError(str(error)) from None
    if choice.on and not choice.channels:
        raise ConfigError("an alert that is on needs a channel")
    if choice.on and not to and any(known[name] in ("email", INBOX) for name in choice.channels):
        raise ConfigError("email and the inbox need a recipient")
    if choice.on and {known[name] for name in choice.channels} & {"email", INBOX} == {INBOX}:
        for address in (each for each in to if "@" in each and each.lower() not in users):
            raise ConfigError(f"`{address}` is not a user, and so has no inbox")
    return Choice(choice.on, list(dict.fromkeys(choice.channels)), to or ["owner"])
