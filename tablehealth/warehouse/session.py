"""Statements to one target during one operation: timed, tagged, paced and retried."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

from tablehealth.warehouse.adapter import Access, Rows
from tablehealth.warehouse.capacity import Capacity
from tablehealth.warehouse.catalog import Catalog
from tablehealth.warehouse.faults import Fault, WarehouseError
from tablehealth.warehouse.login import Login
from tablehealth.warehouse.names import TableName
from tablehealth.warehouse.pool import Loan, Pool
from tablehealth.warehouse.target import Target
from tablehealth.warehouse.watchdog import Watchdog

TAG = "/* tablehealth */ "
# The user's `timeout` is for checks. A short one must not lose their results.
HOUSEKEEPING_SECONDS = 300.0


class Session:
    def __init__(
        self,
        target: Target,
        access: Access,
        *,
        concurrency: int,
        lock_seconds: float,
        shared: Capacity | None = None,
    ) -> None:
        self.target = target
        self.adapter = target.adapter
        self._place = partial(shared.place, concurrency) if shared else nullcontext
        self._login: Login | None = None
        if shared and self.adapter.stays_connected:
            self._pool = shared.pool(target)
        else:
            self._login = Login(target, access, lock_seconds)
            self._pool = Pool(self._login.connect, concurrency)
        self.statements = 0
        self._counting = threading.Lock()
        self._unreachable: WarehouseError | None = None
        self._writes: deque[float] = deque(maxlen=self.adapter.limits.writes_per_ten_seconds or 0)
        self._watchdog = Watchdog(self.adapter)
        if shared:
            shared.enrol(self._watchdog)
        try:  # An operation that can't connect must fail at its start.
            with nullcontext() if self._login else self._place(), self._pool.lend() as loan:
                loan.reusable = True
        except BaseException:
            self.close()
            raise

    def query(self, sql: str, timeout: float = HOUSEKEEPING_SECONDS) -> Rows:
        execute = partial(self.adapter.execute, sql=TAG + sql, timeout=timeout, read_only=True)
        return self.call(execute, timeout)

    def write(self, sql: str, timeout: float = HOUSEKEEPING_SECONDS) -> int | None:
        """Run a statement that is harmless to repeat, and return how many rows it changed."""
        if self._unreachable and self._unreachable.fault is Fault.DISCONNECTED:
            self._unreachable = None  # Results are worth another try.
        if self._writes and len(self._writes) == self._writes.maxlen:
            time.sleep(max(0.0, self._writes[0] + 10 - time.monotonic()))
        self._writes.append(time.monotonic())
        execute = partial(self.adapter.execute, sql=TAG + sql, timeout=timeout, read_only=False)
        return self.call(execute, timeout).affected

    def call[T](self, work: Callable[[Any], T], timeout: float = HOUSEKEEPING_SECONDS) -> T:
        if threading.current_thread() is not threading.main_thread():
            return self._with_retries(work, timeout)
        # Drivers swallow Ctrl-C or hold it back, so the thread that gets it only waits.
        with ThreadPoolExecutor(1) as worker:
            try:
                return worker.submit(self._with_retries, work, timeout).result()
            except KeyboardInterrupt:
                self.cancel()
                raise

    def catalog(self, names: Collection[TableName]) -> Catalog:
        found = Catalog(self.adapter, self.adapter.look_up(self, names))
        if found.lacks(names):
            with suppress(WarehouseError):  # They are only for a suggestion.
                found.other_tables = self.adapter.list_tables(self, names)
        return found

    def bytes_scanned(self, query_ids: Collection[str]) -> Mapping[str, int]:
        """Ask once for all of a run's statements. No verdict depends on it, so it never fails."""
        try:
            return self.adapter.bytes_scanned(self, query_ids) if query_ids else {}
        except WarehouseError:
            return {}

    def cancel(self) -> None:
        """Stop what is running, and refuse what comes after."""
        self._watchdog.cancel_all()

    def release(self) -> None:
        """Close the idle connections. The next statement opens a new one."""
        if self._login:  # Shared ones block nobody.
            self._pool.close_idle()

    def close(self) -> None:
        self._watchdog.close()
        if self._login:
            self._pool.close_idle()
            self._login.close()

    def _with_retries[T](self, work: Callable[[Any], T], timeout: float) -> T:
        pauses = list(self.adapter.retry_pauses)
        while True:
            if self._watchdog.cancelled:
                raise WarehouseError("the run was cancelled", fault=Fault.CANCELLED)
            if self._unreachable:
                raise self._unreachable
            loan = None
            try:
                with self._place(), self._pool.lend() as loan:
                    return self._attempt(loan, work, timeout)
            except WarehouseError as error:
                if not pauses or error.fault not in (Fault.TRANSIENT, Fault.DISCONNECTED):
                    if loan is None or error.fault is Fault.NEEDS_PERSON:
                        self._unreachable = error  # Every other statement would fare the same.
                    raise
            self._watchdog.pause(pauses.pop(0))

    def _attempt[T](self, loan: Loan, work: Callable[[Any], T], timeout: float) -> T:
        with self._counting:
            self.statements += 1
        with self._watchdog.watch(loan.connection, timeout) as watch:
            try:
                result = work(loan.connection)
            except Exception as error:
                failure = self.target.explain(error, connecting=False)
                if watch.overdue or failure.fault is Fault.TIMED_OUT:
                    cause = f"the statement timed out after {timeout:g} s"
                    is_ours = timeout is HOUSEKEEPING_SECONDS  # No setting changes that one.
                    fix = "Is a table locked?" if is_ours else "Raise `timeout`, or add a `window`."
                    raise WarehouseError(cause, fix, fault=Fault.TIMED_OUT) from None
                loan.lost = failure.fault is Fault.DISCONNECTED
                loan.reusable = not loan.lost
                raise failure from None
        # A cancel request may still be on its way, and must not hit the next statement.
        loan.reusable = not watch.overdue
        return result
