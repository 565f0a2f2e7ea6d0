"""A JSON webhook, with an optional signature."""

import hmac
import time

from pydantic_core import to_json

from tablehealth.config.notifications import WebhookChannel
from tablehealth.notify.failures import DeliveryError
from tablehealth.notify.message import Message
from tablehealth.notify.web import post

_FIELDS = (
    *("id", "table", "check", "reason", "observed", "failing_since", "at", "assertion", "severity"),
    *("owner", "tags", "downstream", "downstream_count", "exposures", "failing_upstream"),
    *("samples", "over"),
)


def send(channel: WebhookChannel, message: Message, recipients: object) -> None:
    """The message's alerts are all of one kind."""
    alerts = [
        {name: getattr(alert, name) for name in _FIELDS} | {"link": message.link(alert)}
        for alert in message.ordered
    ]
    about = {"project": message.project, "target": message.target, "test": message.test}
    body = to_json({"alert": message.alerts[0].kind, **about, "alerts": alerts})
    headers = dict(channel.headers)
    if channel.secret:
        sent_at = str(int(time.time()))  # Signed too, so that a copy can't be replayed later.
        digest = hmac.new(
            channel.secret.encode(), f"{sent_at}.".encode() + body, "sha256"
        ).hexdigest()
        headers |= {
            "X-Tablehealth-Timestamp": sent_at,
            "X-Tablehealth-Signature": f"sha256={digest}",
        }
    status, _ = post(channel.url, body, headers)
    if not 200 <= status < 300:
        raise DeliveryError(f"HTTP {status}")
