"""A small table beside the history. Rows are only appended, and the first creates it."""

from collections.abc import Sequence
from typing import Any

from tablehealth.history.tables import Table, Tables
from tablehealth.warehouse.adapter import Value
from tablehealth.warehouse.faults import Fault, WarehouseError
from tablehealth.warehouse.session import Session


class SideTable:
    def __init__(self, session: Session, tables: Tables, table: Table) -> None:
        self._session, self._tables, self._table = session, tables, table
        self._missing = False

    def rows(self, columns: str, order: str) -> Sequence[Sequence[Any]]:
        try:
            return self._session.query(f"{self._table.select(columns)} ORDER BY {order}").rows
        except WarehouseError as error:
            if error.fault is not Fault.MISSING:
                raise
            self._missing = True
            return []

    def append(self, *values: Value) -> None:
        """To be called after `rows`. The last column gets the warehouse's time."""
        table = self._table
        if self._missing:
            self._tables.create(self._session, [table.definition])
            self._missing = False
        self._session.write(table.insert(f"VALUES ({table.literals(values)}, current_timestamp)"))
