"""Put the routing that admins have recorded in place of the files'. Pure."""

from dataclasses import replace

from tablehealth.config.config import Config
from tablehealth.errors import Location
from tablehealth.history.snapshot import Snapshot
from tablehealth.wording import moment


def with_overrides(config: Config, snapshot: Snapshot) -> Config:
    """`config` is as it was loaded."""
    if not snapshot.overrides:
        return config
    from tablehealth.config.notifications import INBOX, Route

    alerting = config.alerting
    routes, off = alerting.routes, set[str]()
    for kind, chosen in snapshot.overrides.items():
        channels = [each for each in chosen.channels if each == INBOX or each in alerting.channels]
        if chosen.on and not channels:
            continue  # The files have dropped its channels. Their routes are better than none.
        others = (r.model_copy(update={"alert": tuple(set(r.alert) - {kind})}) for r, _ in routes)
        routes = [(route, at) for route, (_, at) in zip(others, routes, strict=True)]
        if chosen.on:
            route = Route.model_validate(
                {"alert": kind, "channels": channels, "to": list(chosen.to)}
            )
            routes.append((route, Location(f"an override by {chosen.by} on {moment(chosen.at)}")))
        else:
            off.add(kind)
    return replace(config, alerting=replace(alerting, routes=routes, off=frozenset(off)))
