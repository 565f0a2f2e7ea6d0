"""The alerts that each recipient has been sent, and has not marked as read."""

import json
from datetime import datetime, timedelta

from tablehealth.history.events import Event

INBOX_SPAN = timedelta(days=90)
_MOST = 200

Unread = dict[str, dict[str, datetime]]  # By address in lower case, then by id, oldest first.


def unread_ids(unread: Unread, address: str, now: datetime) -> list[str]:
    return [i for i, at in unread.get(address.lower(), {}).items() if now - at < INBOX_SPAN]


def after_arrival(unread: Unread, recipient: str, alert_id: str, at: datetime) -> None:
    unread[recipient] = dict([*unread.get(recipient, {}).items(), (alert_id, at)][-_MOST:])


def after_reading(unread: Unread, event: Event) -> None:
    """What arrived after the reader's look stays unread."""
    recipient, newest = (event.actor or "").lower(), json.loads(event.details or "{}")["through"]
    if newest in (waiting := unread.get(recipient, {})):
        unread[recipient] = dict(list(waiting.items())[list(waiting).index(newest) + 1 :])
