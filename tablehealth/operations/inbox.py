"""What a person has been sent, by email or to the inbox."""

import json
from datetime import datetime
from uuid import uuid4

from tablehealth.config.config import Config
from tablehealth.errors import ConfigError
from tablehealth.history.alerts import alert_codec
from tablehealth.history.events import Event, EventKind
from tablehealth.history.people import Role
from tablehealth.history.unread import INBOX_SPAN, unread_ids
from tablehealth.operations.connecting import writable_history
from tablehealth.operations.people import listed_or_seeds
from tablehealth.operations.reading import readable_history
from tablehealth.results import Inbox
from tablehealth.wording import suggest

_RECENT_ROWS = 5_000


def inbox(config: Config, now: datetime, user: str | None, limit: int) -> Inbox:
    with readable_history(config) as history:
        snapshot = history.read()
        people = [
            p for p in listed_or_seeds(config, history.people()) if p.role is not Role.REVOKED
        ]
        login = user or history.current_user()
        people.sort(key=lambda each: each.email.casefold() != login.casefold())
        if not (person := next((each for each in people if each.answers_to(login)), None)):
            fix = suggest(login, (each.email for each in people)) or "Add one with `user create`."
            raise ConfigError(f"`{login}` is not a user, and so has no inbox", fix)
        address, past = person.email.lower(), history.past
        sent = past.rows_of(EventKind.DELIVERY, INBOX_SPAN, _RECENT_ROWS)
        deliveries = (json.loads(row.details or "") for row in sent)
        theirs = {i for d in deliveries if address in d.get("reached", ()) for i in d["alerts"]}
        rows = past.rows_of(EventKind.ALERT, INBOX_SPAN, _RECENT_ROWS)
    shown = [row for row in rows if row.id in theirs][:limit]
    alerts = [alert_codec().validate_json(row.details or "") for row in shown]
    return Inbox(person.email, alerts, unread_ids(snapshot.unread, address, now))


def mark_read(config: Config, now: datetime, user: str, through: str) -> None:
    with writable_history(config) as history:
        if through in history.read().unread.get(user.lower(), ()):
            row = Event(f"read/{uuid4().hex}", EventKind.READ, now, "", actor=user)
            history.append([row._replace(details=json.dumps({"through": through}))])
