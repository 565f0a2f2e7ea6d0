"""The server's copy of the clients or the users, read again only for those who earn it."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping

from tablehealth.errors import Problem, TablehealthError
from tablehealth.history.credentials import Credential
from tablehealth.server.allowance import Allowance
from tablehealth.server.log import log
from tablehealth.server.refusal import Refusal

FAILURES_A_MINUTE = 10
VAIN_LOOK_UPS_A_DAY = 5


class Failures:
    """The right secret gets in, whoever else shares its address. It is too long to guess."""

    def __init__(self) -> None:
        self._allowance = Allowance(FAILURES_A_MINUTE, 60)

    def note(self, address: str) -> None:
        if wait := self._allowance.take(address):
            raise Refusal.throttled(wait)
        log.warning("A sign-in from %s failed.", address)


class Roster[T]:
    def __init__(
        self, read: Callable[[], Mapping[str, Credential[T]]], look_ups: Allowance | None = None
    ) -> None:
        self._read = read
        self._known: Mapping[str, Credential[T]] = {}
        self._read_at = float("-inf")
        self._problems: list[Problem] = []
        self._lock = threading.RLock()
        self._vain_look_ups = look_ups or Allowance(VAIN_LOOK_UPS_A_DAY, 86_400)
        self._sought_in_vain: deque[str] = deque(maxlen=1_000)

    @property
    def is_empty(self) -> bool:
        return not any(map(self._unrevoked, self._known))

    def refresh(self, asked_at: float | None = None) -> None:
        """Callers that wait together share one read, or its failure."""
        asked_at = asked_at or time.monotonic()
        with self._lock:
            if self._read_at <= asked_at:
                started_at = time.monotonic()
                try:
                    self._known, self._problems = self._read(), []
                except TablehealthError as error:
                    self._problems = error.problems
                self._read_at = started_at
            if self._problems:
                raise TablehealthError.of(self._problems)

    def sign_in(self, key: str, secret: str) -> T | None:
        """A key's secret never changes, so a wrong one is refused without asking the warehouse."""
        if key in self._known:
            return self.active(key) if self._accepted(key, secret) else None
        self._look_up(key)
        return self._accepted(key, secret)

    def active(self, key: str, known_for: float = 0) -> T | None:
        """As the warehouse has it now, or had it at most that many seconds ago."""
        if self._unrevoked(key):
            self.refresh(time.monotonic() - known_for)
        credential = self._unrevoked(key)
        return credential.holder if credential else None

    def _look_up(self, key: str) -> None:
        """It may be a new one. But a stranger must not be able to keep the warehouse awake."""
        asked_at = time.monotonic()
        with self._lock:
            settled = key in self._known or key in self._sought_in_vain
            if settled or self._vain_look_ups.wait():
                return
            self.refresh(asked_at)
            if key not in self._known:
                self._sought_in_vain.append(key)
                self._vain_look_ups.take()

    def _accepted(self, key: str, secret: str) -> T | None:
        credential = self._unrevoked(key)
        return credential.holder if credential and credential.accepts(secret) else None

    def _unrevoked(self, key: str) -> Credential[T] | None:
        credential = self._known.get(key)
        return credential if credential and not credential.revoked else None
