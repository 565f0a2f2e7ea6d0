"""The routing that admins have chosen on the pages. It outranks the files' routes."""

import json
from dataclasses import dataclass
from datetime import datetime

from tablehealth.history.events import Event


@dataclass(frozen=True)
class Override:
    """Of one kind of alert."""

    on: bool
    channels: tuple[str, ...]
    to: tuple[str, ...]
    by: str | None
    at: datetime


def after_routing(overrides: dict[str, Override], event: Event) -> None:
    """A row without details is a reset."""
    kind = event.status or ""
    if not event.details:
        overrides.pop(kind, None)
        return
    chosen = json.loads(event.details)
    channels, to = tuple(chosen["channels"]), tuple(chosen["to"])
    overrides[kind] = Override(chosen["on"], channels, to, event.actor, event.occurred_at)
