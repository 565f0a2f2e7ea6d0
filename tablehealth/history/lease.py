"""A lease that at most one runner holds, on warehouses that enforce no keys.

Inserting is never a lock there. So the rows are made once, by the statement that makes their
table, and are taken with an UPDATE that depends on the version just read.
"""

from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import uuid4

from tablehealth.history.tables import Tables
from tablehealth.warehouse.adapter import Value
from tablehealth.warehouse.faults import Fault, WarehouseError
from tablehealth.warehouse.session import Session

NAMES = ("alerts", "monitors")


class _Seen(NamedTuple):
    holder: str | None
    expires_at: datetime | None
    version: int
    now: datetime
    """By the warehouse's clock, the only one that all runners share."""


class Lease:
    def __init__(self, session: Session, tables: Tables, name: str) -> None:
        self._session, self._tables = session, tables
        self._token = uuid4().hex
        self._table = tables.leases
        self._this_one = self._table.compare("name", "=", name)

    def take(self, duration: timedelta) -> bool:
        """Take it, or extend it, unless another runner holds it. Doesn't wait."""
        seen, table = self._read(), self._table
        if seen.holder != self._token and seen.expires_at and seen.expires_at > seen.now:
            return False
        claim: dict[str, Value] = {
            "holder": self._token,
            "expires_at": seen.now + duration,
            "version": seen.version + 1,
        }
        unchanged = table.compare("version", "=", seen.version)
        if self._session.write(table.update(claim, self._this_one, unchanged)) == 1:
            return True
        # No count, or none changed: perhaps the first try went through and its reply was lost.
        return self._read().holder == self._token

    def release(self) -> None:
        """Does nothing if it has run out and passed to another runner."""
        ours, free = (
            self._table.compare("holder", "=", self._token),
            {"holder": None, "expires_at": None},
        )
        self._session.write(self._table.update(free, self._this_one, ours))

    def _read(self) -> _Seen:
        sql = self._table.select("holder, expires_at, version, current_timestamp", self._this_one)
        try:
            rows = self._session.query(sql).rows
        except WarehouseError as error:
            if error.fault is not Fault.MISSING:
                raise
            self._create()
            rows = self._session.query(sql).rows
        if len(rows) != 1:
            name = self._table.name
            raise WarehouseError(f"{name} has lost a row, or has one twice", "Drop the table.")
        return _Seen(*rows[0])

    def _create(self) -> None:
        table = self._table

        def row(name: str) -> str:
            cells = zip(
                table.columns, map(table.adapter.literal, (name, None, None, 0)), strict=True
            )
            return "SELECT " + ", ".join(
                f"CAST({v} AS {table.type_of(c)}) AS {c}" for c, v in cells
            )

        rows = " UNION ALL ".join(map(row, NAMES))
        create = f"CREATE TABLE IF NOT EXISTS {self._table.name} AS {rows}"
        self._tables.create(self._session, [create])
