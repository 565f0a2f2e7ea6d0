"""Tokens are random and live only here, so nothing that is stored can make one."""

import secrets
import threading
import time
from collections import OrderedDict

_MOST = 100_000


def new_token() -> str:
    return secrets.token_urlsafe(32)


class Tokens[T]:
    def __init__(self, seconds: int) -> None:
        self.seconds = seconds
        self._issued: OrderedDict[str, tuple[float, T]] = OrderedDict()
        self._lock = threading.Lock()

    def issue(self, meaning: T) -> str:
        token, now, issued = new_token(), time.monotonic(), self._issued
        with self._lock:
            issued[token] = now + self.seconds, meaning
            while len(issued) > _MOST or next(iter(issued.values()))[0] <= now:
                issued.popitem(last=False)
        return token

    def find(self, token: str) -> T | None:
        return _unexpired(self._issued.get(token))

    def end(self, token: str) -> T | None:
        with self._lock:
            return _unexpired(self._issued.pop(token, None))


def _unexpired[T](entry: tuple[float, T] | None) -> T | None:
    return entry[1] if entry and entry[0] > time.monotonic() else None
