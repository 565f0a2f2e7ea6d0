"""From recorded alerts to the messages that are still owed, and back to rows. Pure."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import batched
from uuid import uuid4

from tablehealth.config.alerting import Alerting
from tablehealth.history.alerts import LASTS_WHILE, Alert, Pending
from tablehealth.history.events import Event, EventKind, storable
from tablehealth.notify.failures import DeliveryError
from tablehealth.notify.message import Message
from tablehealth.notify.post_office import Letter
from tablehealth.notify.raising import STALE
from tablehealth.notify.routing import Router

_IDS_PER_ROW = 1_000
_LONGEST_PAUSE = timedelta(days=2)  # No channel is granted more, so it came from a wrong clock.
_NOBODY = "there is no owner's address and no admin to send it to"


class Outbox:
    """Destinations are worked out anew each time, so that mending a route mends its deliveries."""

    def __init__(self, pending: Mapping[str, Pending], router: Router) -> None:
        self._pending, self._router = pending, router
        self._owed: dict[str, dict[str, set[str]]] = {}
        for alert_id, each in pending.items():
            left = {
                channel: {r for r in to if (channel, r) not in each.reached}
                for channel, to in router.destinations(each.alert).items()
                if not to or any((channel, r) not in each.reached for r in to)
            }
            self._owed[alert_id] = left

    def letters(
        self, alerting: Alerting, now: datetime, write: Callable[[Sequence[Alert]], Message]
    ) -> list[Letter]:
        """One for each channel and set of recipients, unless the channel has asked for a pause."""
        paused = {
            c
            for each in self._pending.values()
            for c, at in each.retry_at.items()
            if now < at < now + _LONGEST_PAUSE
        }
        groups: defaultdict[tuple[str, tuple[str, ...], object], list[Alert]] = defaultdict(list)
        # What is over goes first, so that a receiver's last word on a check is true.
        for alert_id in sorted(self._owed, key=lambda i: not self._pending[i].alert.over):
            alert, owed = self._pending[alert_id].alert, self._owed[alert_id]
            for channel, to in owed.items():
                # A webhook's body names one kind of alert.
                by_kind = (
                    channel in alerting.channels and alerting.channels[channel].type == "webhook"
                )
                if to and channel not in paused:
                    kind = (alert.kind, alert.over) if by_kind else None
                    groups[channel, tuple(sorted(to)), kind].append(alert)
        return [Letter(channel, to, write(alerts)) for (channel, to, _), alerts in groups.items()]

    def closings(self, now: datetime) -> Iterator[Event]:
        """For alerts whose last destinations the routes no longer have.

        One that has reached nobody waits for a route for as long as it would be news.
        """
        unrouted = ((i, self._pending[i]) for i, owed in self._owed.items() if not owed)
        done = [i for i, each in unrouted if each.reached or not _is_news(each.alert, now)]
        return (
            _row(now, "closed", None, complete=ids)
            for ids in batched(done, _IDS_PER_ROW, strict=False)
        )

    def delivered(
        self, letter: Letter, error: DeliveryError | None, now: datetime
    ) -> Iterator[Event]:
        reached: Collection[str] = error.reached if error else letter.recipients
        for ids in batched(
            (alert.id for alert in letter.message.alerts), _IDS_PER_ROW, strict=False
        ):
            for owed in map(self._owed.__getitem__, ids):
                owed[letter.channel] -= set(reached)
                if not owed[letter.channel]:
                    del owed[letter.channel]
            complete = [each for each in ids if not self._owed[each]]
            told = {
                "channel": letter.channel,
                "reached": list(reached),
                "alerts": ids,
                "complete": complete,
            }
            yield _row(now, "failed" if error else "delivered", error, **told)

    def obstacles(self, now: datetime) -> Iterator[tuple[str | None, str]]:
        """For each alert and each channel that it hasn't reached, why not."""
        for alert_id, owed in self._owed.items():
            pending = self._pending[alert_id]
            for channel, to in owed.items():
                yield channel, pending.errors.get(channel, "not tried yet") if to else _NOBODY
            excused = owed or pending.reached or self._router.is_switched_off(pending.alert.kind)
            if not excused and now - pending.alert.at < STALE:
                yield None, "no route takes it any more"


def _is_news(alert: Alert, now: datetime) -> bool:
    return now - alert.at < STALE or (alert.kind in LASTS_WHILE and not alert.over)


def _row(now: datetime, status: str, error: DeliveryError | None, **details: object) -> Event:
    wait = error and error.retry_after
    return Event(
        id=f"delivery/{uuid4().hex}",
        kind=EventKind.DELIVERY,
        occurred_at=now,
        table_name="",
        status=status,
        message=storable(str(error)) if error else None,
        expires_at=now + timedelta(seconds=wait) if isinstance(wait, float | int) else None,
        details=json.dumps(details),
    )
