"""What the operations of one long-lived process share: a limit on statements, and connections."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

from tablehealth.warehouse.adapter import Access
from tablehealth.warehouse.login import Login
from tablehealth.warehouse.pool import Pool
from tablehealth.warehouse.target import Target
from tablehealth.warehouse.watchdog import Watchdog


class Capacity:
    def __init__(self) -> None:
        self._running = 0
        self._changed = threading.Condition()
        self._thread = threading.local()
        self._pools: dict[tuple[str, str], Pool] = {}
        self._watchdogs: WeakSet[Watchdog] = WeakSet()
        self._cancelled = False

    def mark_worker(self) -> None:
        """This thread's statements may be many and slow."""
        self._thread.is_worker = True

    @contextmanager
    def place(self, most: int) -> Iterator[None]:
        """Wait until fewer than `most` statements are running."""
        # Workers leave one place free, so that a lease or a sign-in never waits behind scans.
        limit = max(1, most - getattr(self._thread, "is_worker", False))
        with self._changed:
            self._changed.wait_for(lambda: self._running < limit)
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def pool(self, target: Target) -> Pool:
        """Reloading makes new targets. They keep their connections if their profile is the same."""
        key = target.adapter.type, target.adapter.profile.model_dump_json()
        with self._changed:
            # A login for each connection, so that one refusal doesn't stand for good.
            return self._pools.setdefault(key, Pool(lambda: Login(target, Access.WRITE).connect()))

    def close_idle(self, seconds: float) -> None:
        """Close the connections that have been unused for that long."""
        with self._changed:
            pools = list(self._pools.values())
        for pool in pools:
            pool.close_idle(seconds)

    def enrol(self, watchdog: Watchdog) -> None:
        with self._changed:
            self._watchdogs.add(watchdog)
            if self._cancelled:
                watchdog.cancel_all()

    def cancel(self) -> None:
        """Stop every operation's statements, and refuse what comes after."""
        with self._changed:
            self._cancelled = True
            for watchdog in self._watchdogs:
                watchdog.cancel_all()
