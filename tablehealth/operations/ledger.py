"""The history's part in one run. Its failure costs no verdict, and is never hidden."""

from collections.abc import Sequence
from concurrent.futures import Future
from datetime import datetime

from tablehealth.config.config import Config
from tablehealth.history.events import Event
from tablehealth.history.snapshot import Snapshot
from tablehealth.history.store import History
from tablehealth.operations.connecting import open_history
from tablehealth.runner.sessions import Sessions
from tablehealth.warehouse.adapter import Access
from tablehealth.warehouse.faults import Fault, WarehouseError


class Ledger:
    def __init__(self, config: Config, sessions: Sessions, *, record: bool, writes: bool) -> None:
        """Connect to the checked target, then start reading the state in the background."""
        self.notices: list[str] = []
        self.error: str | None = None
        self.recorded_in: str | None = None
        self.is_readable = True
        self._sessions = sessions
        self._history: History | None = None
        self._reading: Future[Snapshot] | None = None
        self._saving: Future[None] | None = None
        checked, keeper = config.suite.target, config.history.target
        if record and (obstacle := keeper.adapter.history_obstacle()):
            self.error = f"{obstacle}. Set `history.target`, or use `--no-record`."
        self._record = record and not self.error
        # Two targets may be one file, which can't be open in two modes.
        together = keeper.adapter.describe() == checked.adapter.describe()
        sessions.open(
            checked.name, Access.WRITE if writes or (self._record and together) else Access.READ
        )
        try:
            access = Access.CREATE if self._record else Access.READ
            self._history = open_history(config, sessions, access)
            self._reading = sessions.submit(self._history.read)
        except WarehouseError as error:
            self._unreadable(error)

    def snapshot(self) -> Snapshot | None:
        """None if the history can't be read."""
        if not (self._history and self._reading):
            return None
        try:
            snapshot = self._reading.result()
        except WarehouseError as error:
            self._unreadable(error)
            return None
        if self._record and snapshot.deserves_checkpoint:
            self._saving = self._sessions.submit(self._history.checkpoint, snapshot)
        return snapshot

    def run_of(self, event_id: str, since: datetime) -> list[Event]:
        """To be asked once the snapshot has been."""
        try:
            return (
                self._history.past.run_of(event_id, since) if self._history and self._record else []
            )
        except WarehouseError as error:
            self._unreadable(error)
            return []

    def wait(self) -> None:
        """Until nothing is being read or saved in the background."""
        for work in self._reading, self._saving:
            if work:
                work.exception()

    def record(self, events: Sequence[Event]) -> None:
        if not (self._history and self._record):
            return
        try:
            if events:
                self._history.append(events)
            self.recorded_in = self._history.tables.label
        except WarehouseError as error:
            self.error = _with_advice(error)
        if self._saving and (failure := self._saving.exception()) and not self.error:
            self.notices.append(f"No checkpoint was saved, so runs will slow down: {failure}")

    @property
    def history(self) -> History | None:
        """Once this run's results are in it."""
        return self._history if self.recorded_in else None

    @property
    def readable(self) -> History | None:
        return self._history if self.is_readable else None

    @property
    def writable(self) -> History | None:
        return self._history if self._record else None

    def _unreadable(self, error: WarehouseError) -> None:
        self.is_readable = False
        if self._record:  # Without the state, a renamed check would be recorded as a new one.
            self._record, self.error = False, _with_advice(error)
        self.notices.append(
            f"The history couldn't be read, so silences and earlier failures are unknown: "
            f"{error.sentence}"
        )


def _with_advice(error: WarehouseError) -> str:
    if error.fault is Fault.DENIED:
        return f"{error.sentence.rstrip('.')}. `tablehealth debug` lists the missing grants."
    return error.sentence
