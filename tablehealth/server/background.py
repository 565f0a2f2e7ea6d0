"""The background pass: sleep until something can be due, then `tick`."""

import threading
from datetime import UTC, datetime, timedelta

from tablehealth.errors import TablehealthError
from tablehealth.project import Project
from tablehealth.reports.text import tally
from tablehealth.server.live import LiveProject
from tablehealth.server.log import log
from tablehealth.warehouse.faults import Fault, WarehouseError
from tablehealth.wording import moment

_LOOK_AT_FILES_SECONDS = 5.0
_RETRY_WHILE_AWAY = timedelta(minutes=1)


class Background:
    def __init__(self, live: LiveProject, poll: timedelta) -> None:
        self._live, self._poll = live, poll
        self._planned_for: Project | None = None
        self._ticked: datetime | None = None
        self._due: datetime | None = None
        self._alerts_wait, self._changed = threading.Event(), threading.Event()

    def plan_again(self) -> None:
        """A check that was un-silenced may be due at once."""
        self._changed.set()

    def note_undelivered(self) -> None:
        self._alerts_wait.set()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                due = self.step(datetime.now(UTC))
            except Exception:
                log.exception("The background pass hit a bug of tablehealth's own")
                due = self._due = datetime.now(UTC) + self._poll
            left = (due - datetime.now(UTC)).total_seconds() if due else _LOOK_AT_FILES_SECONDS
            stop.wait(min(left, _LOOK_AT_FILES_SECONDS))

    def step(self, now: datetime) -> datetime | None:
        """Do what is due, and say when more can be."""
        project = self._live.current()
        if self._alerts_wait.is_set():
            self._alerts_wait.clear()
            self._due = min(filter(None, [self._due, now + self._poll]))
        try:
            if project is not self._planned_for:
                self._planned_for, self._ticked = project, None
                self._plan(project, now)
            elif self._due and self._due <= now:
                self._tick(project)
                self._plan(project, now)
            elif self._changed.is_set():
                self._plan(project, now)
        except TablehealthError as error:
            # A warehouse that doesn't answer bills nothing, so it can be tried again soon.
            away = isinstance(error, WarehouseError) and error.fault in (
                Fault.DISCONNECTED,
                Fault.LOCKED,
            )
            self._due = now + (min(_RETRY_WHILE_AWAY, self._poll) if away else self._poll)
            log.error("The background pass failed: %s", error.sentence)
        return self._due

    def _tick(self, project: Project) -> None:
        run = project.tick()
        self._ticked = run.started_at
        log.info("Tick on %s: %s.", run.target, tally(run))
        if run.record_error:
            log.error("Not recorded: %s", run.record_error)
        for waiting in run.alerts.undelivered:
            log.warning("Not delivered: %s", waiting.cause)

    def _plan(self, project: Project, now: datetime) -> None:
        self._changed.clear()
        self._due = project.serving.next_tick(self._ticked, self._poll)
        if not self._due:
            log.info("Nothing on %s needs a tick.", self._live.target)
        elif self._due > now + timedelta(seconds=_LOOK_AT_FILES_SECONDS):
            log.info("The next tick on %s is at %s.", self._live.target, moment(self._due))
