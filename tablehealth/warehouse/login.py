"""One operation's way into a target: it signs in once, and opens connections with that."""

import time
from contextlib import ExitStack, suppress
from typing import Any

from tablehealth.warehouse.adapter import Access
from tablehealth.warehouse.faults import Fault, WarehouseError
from tablehealth.warehouse.target import Target


class Login:
    def __init__(self, target: Target, access: Access, lock_seconds: float = 0) -> None:
        self._target, self._access, self._lock_seconds = target, access, lock_seconds
        self._refused: WarehouseError | None = None
        self._signed_in = ExitStack()
        try:
            self._shared = self._signed_in.enter_context(target.adapter.sign_in())
        except Exception as error:
            raise target.explain(error, connecting=True) from None

    def connect(self) -> Any:
        deadline = time.monotonic() + self._lock_seconds
        while not self._refused:
            try:
                return self._target.adapter.connect(self._access, self._shared)
            except Exception as error:
                failure = self._target.explain(error, connecting=True)
            if failure.fault is Fault.NEEDS_PERSON:
                self._refused = failure  # More tries could lock the account.
            if failure.fault is not Fault.LOCKED or time.monotonic() > deadline:
                raise failure
            time.sleep(0.1)
        raise self._refused

    def close(self) -> None:
        with suppress(Exception):  # The work is done, and the warehouse ends idle sessions itself.
            self._signed_in.close()
