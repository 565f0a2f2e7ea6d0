"""Connections to one target. There are never more than the statements that have run at once."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from tablehealth.warehouse.faults import WarehouseError


@dataclass
class Loan:
    connection: Any
    reusable: bool = False
    lost: bool = False


class Pool:
    def __init__(self, connect: Callable[[], Any], most: float = math.inf) -> None:
        self._connect = connect
        self._most = self._room = most
        self._idle: deque[tuple[float, Any]] = deque()
        self._open = self._opening = 0
        self._refusals = 0
        self._refusal: WarehouseError
        self._changed = threading.Condition()

    @contextmanager
    def lend(self) -> Iterator[Loan]:
        loan = Loan(self._take())
        try:
            yield loan
        finally:
            if loan.reusable:
                with self._changed:
                    self._idle.append((time.monotonic(), loan.connection))
                    self._changed.notify_all()
            else:
                # After a restart the others are dead too, and each would use up a retry.
                self._close([loan.connection, *(self._take_idle(0) if loan.lost else ())])

    def close_idle(self, seconds: float = 0) -> None:
        """Close the connections that have been unused for that long."""
        self._close(self._take_idle(seconds))

    def _take(self) -> Any:
        while True:
            with self._changed:
                refusals = self._refusals
                # The first is opened alone: a wrong password is tried once, and a server at its
                # limit may refuse all of those that arrive together.
                while self._open + self._opening >= (self._room if self._open else 1):
                    if self._idle or self._refusals != refusals:
                        break
                    self._changed.wait()
                if self._idle:
                    return self._idle.pop()[1]
                if self._refusals != refusals:
                    raise self._refusal
                self._opening += 1
            if (connection := self._open_another()) is not None:
                return connection

    def _open_another(self) -> Any:
        """None if the server allows fewer than `most`, so that an open one has to do."""
        connection = None
        try:
            connection = self._connect()
        except WarehouseError as error:
            with self._changed:
                if not self._open:
                    self._refusals, self._refusal = self._refusals + 1, error
                    raise
                self._room = self._open
        finally:
            with self._changed:
                self._opening -= 1
                self._open += connection is not None
                self._changed.notify_all()
        return connection

    def _take_idle(self, seconds: float) -> list[Any]:
        taken = []
        with self._changed:
            while self._idle and self._idle[0][0] <= time.monotonic() - seconds:
                taken.append(self._idle.popleft()[1])
        return taken

    def _close(self, connections: list[Any]) -> None:
        for connection in connections:
            with suppress(Exception):  # It may be broken already.
                connection.close()
        with self._changed:
            self._open -= len(connections)
            self._room = self._most
            self._changed.notify_all()
