"""Try the routing on an alert that is made up."""

from dataclasses import replace
from datetime import datetime
from uuid import uuid4

from tablehealth.checks.table import Table
from tablehealth.config.config import Config
from tablehealth.errors import ConfigError, Location
from tablehealth.history.alerts import AlertKind
from tablehealth.history.snapshot import Snapshot
from tablehealth.notify.message import Message
from tablehealth.notify.post_office import Letter, send_all
from tablehealth.operations.alerts import about
from tablehealth.operations.notices import why_nobody_is_told
from tablehealth.operations.notifying import router_for
from tablehealth.operations.overrides import with_overrides
from tablehealth.operations.people import admins_of
from tablehealth.operations.reading import readable_history
from tablehealth.operations.selection import find_check, find_table
from tablehealth.results import Destination, RouteStep, RouteTrial
from tablehealth.warehouse.faults import WarehouseError
from tablehealth.wording import suggest


def try_routes(
    config: Config, now: datetime, names: tuple[str | None, str | None], kind: str, send: bool
) -> RouteTrial:
    require_kind(kind)
    alerting, target = config.alerting, config.suite.target.name
    table = (
        find_table(config.suite.tables, names[0])
        if names[0]
        else Table.abstract("any table", Location(""))
    )
    check = find_check(table, names[1]) if names[1] else None
    alert = replace(
        about(table, check, AlertKind(kind), now), id=f"test-{uuid4().hex[:12]}", observed="nothing"
    )
    if not check and kind != AlertKind.WIDENED:
        alert = replace(alert, check="any check", severity="error")
    snapshot, admins, unknown = _recorded(config)
    router = router_for(
        replace(config, alerting=replace(alerting, sends=True)), snapshot, admins.copy
    )
    steps, found = router.steps(alert, alert.kind), router.destinations(alert)
    why = why_nobody_is_told(with_overrides(config, snapshot), kind)
    trial = RouteTrial(
        alert=alert.kind,
        table=table.label,
        check=alert.check,
        routes=[
            RouteStep(
                str(s.at or "built in"), list(s.route.channels), not s.miss, s.miss or "it matches"
            )
            for s in steps
        ],
        destinations=[
            Destination(name, list(filter(None, to)), None if to else "it has no recipient")
            for name, to in found.items()
        ],
        notices=list(filter(None, [why, unknown])),
    )
    if send and not (alerting.sends and found):
        raise ConfigError(f"no test was sent. {why or 'No route takes the alert.'}")
    if send:
        message = Message([alert], config.name, target, now, config.settings.base_url, test=True)
        letters = [
            Letter(name, to, message)
            for name, to in found.items()
            if to and name in alerting.channels
        ]
        errors = {
            letter.channel: error
            for letter, error in send_all(letters, alerting.channels, lambda: True)
        }
        for each in (each for each in trial.destinations if each.channel in errors):
            error = errors[each.channel]
            each.sent, each.error = not error, str(error) if error else None
    return trial


def require_kind(kind: str) -> None:
    if kind not in AlertKind:
        raise ConfigError(f"there is no alert `{kind}`", suggest(kind, AlertKind))


def _recorded(config: Config) -> tuple[Snapshot, list[str], str]:
    """A channel can be tried without the warehouse."""
    try:
        with readable_history(config) as history:
            return history.read(), admins_of(config, history), ""
    except WarehouseError as error:
        told = f"Only the files count here, since the history can't be read: {error.sentence}"
        return Snapshot(), [each.email for each in config.settings.admins], told
