"""Record the alerts that are due, then deliver them: one runner at a time."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache, partial

from tablehealth.config.config import Config
from tablehealth.history.snapshot import Snapshot
from tablehealth.history.store import History
from tablehealth.history.turns import a_turn
from tablehealth.notify.message import Message
from tablehealth.notify.outbox import Outbox
from tablehealth.notify.post_office import Letter, send_all
from tablehealth.notify.routing import Router
from tablehealth.operations.alerts import alert_events
from tablehealth.operations.backlog import backlog
from tablehealth.operations.connecting import read_afresh
from tablehealth.operations.overrides import with_overrides
from tablehealth.operations.people import admins_of
from tablehealth.results import Alerts, Sent, Undelivered
from tablehealth.runner.execute import Clock
from tablehealth.warehouse.faults import Fault, WarehouseError


def router_for(config: Config, snapshot: Snapshot, admins: Callable[[], Sequence[str]]) -> Router:
    return Router(
        with_overrides(config, snapshot).alerting, config.suite.target.name, cache(admins)
    )


def undelivered(
    config: Config, snapshot: Snapshot, router: Router, now: datetime
) -> list[Undelivered]:
    counts = Counter(Outbox(backlog(config, snapshot, now), router).obstacles(now))
    return [Undelivered(channel, count, cause) for (channel, cause), count in counts.items()]


class Notifier:
    def __init__(self, config: Config, history: History, clock: Clock) -> None:
        self._config, self._history, self._clock = config, history, clock
        self._admins = cache(partial(admins_of, config, history))
        self._report = Alerts()

    def run(self, snapshot: Snapshot) -> Alerts:
        """`snapshot` may be behind other runners. It only says whether to take the lease."""
        try:
            if self._has_work(snapshot):
                with a_turn(
                    self._history.lease("alerts"), self._history.adapter.lease_seconds
                ) as is_ours:
                    if is_ours():
                        snapshot = read_afresh(self._config, self._history)
                        self._deliver(snapshot, is_ours)
                    else:
                        self._report.error = "another run is still sending, so a later one will."
            self._report.undelivered = undelivered(
                self._config, snapshot, self._router(snapshot), self._clock()
            )
        except WarehouseError as error:
            advice = " `tablehealth debug` lists the grants." * (error.fault is Fault.DENIED)
            self._report.error = (
                f"{error.sentence.rstrip('.')}. A later run will try again.{advice}"
            )
        return self._report

    def _router(self, snapshot: Snapshot) -> Router:
        return router_for(self._config, snapshot, self._admins)

    def _has_work(self, snapshot: Snapshot) -> bool:
        now, outbox = self._clock(), self._outbox(snapshot)
        due = alert_events(self._config, snapshot, self._router(snapshot), now)
        return bool(next(due, None) or self._letters(outbox) or next(outbox.closings(now), None))

    def _outbox(self, snapshot: Snapshot) -> Outbox:
        return Outbox(backlog(self._config, snapshot, self._clock()), self._router(snapshot))

    def _deliver(self, snapshot: Snapshot, is_ours: Callable[[], bool]) -> None:
        raised = list(alert_events(self._config, snapshot, self._router(snapshot), self._clock()))
        self._history.append(raised, snapshot)
        self._report.raised = len(raised)
        outbox = self._outbox(snapshot)
        self._history.append(list(outbox.closings(self._clock())), snapshot)
        for letter, error in send_all(
            self._letters(outbox), self._config.alerting.channels, is_ours
        ):
            self._history.append(list(outbox.delivered(letter, error, self._clock())), snapshot)
            if reached := list(error.reached if error else letter.recipients):
                self._report.sent.append(
                    Sent(letter.channel, list(filter(None, reached)), len(letter.message.alerts))
                )

    def _letters(self, outbox: Outbox) -> list[Letter]:
        config, now = self._config, self._clock()
        about = config.name, config.suite.target.name, now, config.settings.base_url
        return outbox.letters(config.alerting, now, lambda alerts: Message(alerts, *about))
