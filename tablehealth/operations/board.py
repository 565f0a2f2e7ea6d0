"""One reading of the history, from which any number of pages can be made. Nothing is written."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from tablehealth.checks.table import Table
from tablehealth.config.config import Config
from tablehealth.dbt.graph import Graph
from tablehealth.history.identity import current_states
from tablehealth.history.state import State
from tablehealth.history.unread import unread_ids
from tablehealth.operations import staleness
from tablehealth.operations.details import Details, read_details
from tablehealth.operations.impact import Lineage, table_graph
from tablehealth.operations.schemas import Schema, read_schemas
from tablehealth.operations.selection import find_table
from tablehealth.operations.status import read_state, status_of
from tablehealth.results import Impact


class Board:
    """Tables go by their labels. What only some pages need is read when it is first asked for."""

    def __init__(self, config: Config, now: datetime) -> None:
        recorded = read_state(config, now)
        self._config, self._snapshot = config, recorded.snapshot
        tables = [each for each in config.suite.tables if each.stored or each.checks]
        self._tables = {table.label: table for table in tables}
        self._states = current_states(tables, self._snapshot, now)
        self._lineage = Lineage(config, self._is_failing)
        self._details: dict[str, Details] = {}
        self._schemas: dict[str, Schema] = {}
        self.status = status_of(config, recorded, tables, self._states, now)
        self.tables = {each.table: each for each in self.status.tables}

    def label(self, written: str) -> str:
        return find_table(list(self._tables.values()), written).label

    def unread(self, email: str) -> int:
        return len(unread_ids(self._snapshot.unread, email, self.status.as_of))

    def impact(self, label: str) -> Impact | None:
        return self._lineage.impact_of(self._tables[label])

    def is_stored(self, label: str) -> bool:
        return self._tables[label].stored

    @cached_property
    def graph(self) -> Graph:
        return table_graph(self._config)

    @property
    def has_lineage(self) -> bool:
        return self._config.dbt is not None

    @cached_property
    def freshness(self) -> dict[str, staleness.Freshness]:
        stored = [each for each in self._tables.values() if each.stored]
        found = staleness.judge(
            self._config, stored, self._snapshot, self._states, self.status.as_of
        )
        return {table.label: each for table, each in found.items()}

    def details(self, labels: Sequence[str]) -> list[Details]:
        if tables := [self._tables[each] for each in labels if each not in self._details]:
            self._details |= read_details(
                self._config, tables, self._snapshot, self._states, self.status.as_of
            )
        return [self._details[each] for each in labels]

    def schemas(self, labels: Sequence[str]) -> list[Schema]:
        if tables := [self._tables[each] for each in labels if each not in self._schemas]:
            self._schemas |= read_schemas(self._config, tables, self._snapshot)
        return [self._schemas[each] for each in labels]

    def _is_failing(self, table: Table) -> bool:
        return any(s.state is State.FAILING for c in table.checks if (s := self._states.get(c)))
