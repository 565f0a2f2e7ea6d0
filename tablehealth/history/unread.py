"""The alerts that each recipient has been sent, and has not marked as read."""

import json

from tablehealth.history.events import Event

MOST_UNREAD = 200

Unread = dict[str, tuple[str, ...]]  # By address in lower case, the ids, oldest first.


def after_arrival(unread: Unread, recipient: str, alert_id: str) -> None:
    unread[recipient] = (*unread.get(recipient, ())[1 - MOST_UNREAD :], alert_id)


def after_reading(unread: Unread, event: Event) -> None:
    """What arrived after the reader's look stays unread."""
    recipient, newest = (event.actor or "").lower(), json.loads(event.details or "{}")["through"]
    if newest in (waiting := unread.get(recipient, ())):
        unread[recipient] = waiting[waiting.index(newest) + 1 :]
