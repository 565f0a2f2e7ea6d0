"""Look-ups of past rows. The state doesn't depend on them."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from tablehealth.history.events import Event, EventKind
from tablehealth.history.measurements import Measurement
from tablehealth.history.tables import Table
from tablehealth.warehouse.session import Session

_CLOCKS_APART = timedelta(days=2)
_EVENT = ", ".join(Event._fields)


class Past:
    def __init__(self, session: Session, table: Table, ours: str, newest: datetime | None) -> None:
        """`newest` is when the last batch was recorded. Without one there is nothing to ask for."""
        self._session, self._table, self._ours, self._newest = session, table, ours, newest
        self._among = table.among

    def results(self, table_name: str, check_key: str | None, limit: int) -> list[Event]:
        """The newest, each once."""
        wanted = [self._among("table_name", [table_name])]
        wanted += [self._among("check_key", [check_key])] if check_key else []
        return self._newest_rows(EventKind.RESULT, wanted, limit)

    def rows_of(self, kind: EventKind, span: timedelta, limit: int) -> list[Event]:
        """The newest rows of one kind, each once, from the history's last `span`."""
        return self._newest_rows(kind, [self._last(span)], limit)

    def recent(
        self, tables: Collection[str], kinds: Collection[EventKind], span: timedelta, each: int
    ) -> list[Event]:
        """The newest rows of each table, kind and check, oldest first."""
        turn = "PARTITION BY table_name, kind, check_key ORDER BY recorded_at DESC"
        wanted = [self._among("kind", kinds), self._among("table_name", tables), self._last(span)]
        numbered = self._select(f"{_EVENT}, row_number() OVER ({turn}) AS th_age", wanted)
        rows = self._rows(f"SELECT {_EVENT} FROM ({numbered}) AS recent WHERE th_age <= {each}")
        return sorted(_each_once(rows), key=lambda event: (event.occurred_at, event.id))

    def measurements(
        self, tables: Collection[str], check_keys: Collection[str], since: datetime
    ) -> list[Measurement]:
        """Of the intervals that start from then on, in the order of recording."""
        wanted = [
            self._among("kind", [EventKind.MEASUREMENT]),
            self._among("table_name", tables),
            self._among("check_key", check_keys),
            self._since(since),
            self._table.compare("started_at", ">=", since - _CLOCKS_APART),
        ]
        query = self._select(", ".join(Measurement._fields), wanted)
        return [Measurement(*row) for row in self._rows(f"{query} ORDER BY recorded_at")]

    def run_of(self, event_id: str, since: datetime) -> list[Event]:
        """The rows of the run that recorded an event, if one has done so since then."""
        recent = self._since(since)
        runs = self._rows(
            f"{self._select('run_id', [recent, self._among('id', [event_id])])} LIMIT 1"
        )
        if not runs:
            return []
        return _each_once(
            self._rows(self._select(_EVENT, [recent, self._among("run_id", runs[0])]))
        )

    def _newest_rows(self, kind: EventKind, wanted: Sequence[str], limit: int) -> list[Event]:
        most = limit * (1 + len(self._session.adapter.retry_pauses))  # A retry may write again.
        query = self._select(_EVENT, [self._among("kind", [kind]), *wanted])
        events = _each_once(self._rows(f"{query} ORDER BY recorded_at DESC LIMIT {most}"))
        by_name = sorted(events, key=lambda event: event.check_name or "")
        return sorted(by_name, key=lambda event: event.occurred_at, reverse=True)[:limit]

    def _since(self, at: datetime) -> str:
        """By a runner's clock, which the warehouse's need not agree with."""
        return self._table.compare("recorded_at", ">=", min(at, self._newest or at) - _CLOCKS_APART)

    def _last(self, span: timedelta) -> str:
        return self._table.compare("recorded_at", ">=", self._newest and self._newest - span)

    def _select(self, columns: str, conditions: Sequence[str]) -> str:
        return self._table.select(columns, self._ours, *conditions)

    def _rows(self, query: str) -> Sequence[Sequence[Any]]:
        return self._session.query(query).rows if self._newest else []


def _each_once(rows: Iterable[Sequence[Any]]) -> list[Event]:
    return list({row[0]: Event(*row) for row in rows}.values())
