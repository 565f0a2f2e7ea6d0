"""Append to the history, and read the state from it."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any, NamedTuple
from uuid import uuid4

from pydantic_core import to_json

from tablehealth.errors import HistoryFormatError
from tablehealth.history.checkpoints import Checkpoints
from tablehealth.history.clients import Clients
from tablehealth.history.events import FORMAT_VERSION, STATE_FIELDS, Event, EventKind
from tablehealth.history.lease import Lease
from tablehealth.history.past import Past
from tablehealth.history.people import People
from tablehealth.history.snapshot import Snapshot
from tablehealth.history.summaries import summarise
from tablehealth.history.tables import EVENT_COLUMNS, Tables
from tablehealth.warehouse.faults import Fault, WarehouseError
from tablehealth.warehouse.session import Session

EVERY_SCOPE = "*"  # The scope of the row with which a later release announces its format.
_PAGE_ROWS = 100_000
_MOST_BATCH_ROWS = _PAGE_ROWS // 5  # A batch must fit in a page, even if it was written again.
_AN_INSTANT = timedelta(microseconds=1)
_BYTES_AROUND_A_BATCH = 10_000


class Scope(NamedTuple):
    """Runs share state only when all of these are equal."""

    project: str
    target: str
    database: str
    schema: str

    @property
    def key(self) -> str:
        return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in self)


class History:
    def __init__(self, session: Session, tables: Tables, scope: Scope) -> None:
        self._session, self._scope = session, scope
        self.tables, self.adapter = tables, session.adapter
        self._checkpoints = Checkpoints(session, self.tables, scope.key)
        self._table, self._ours = tables.history, tables.history.compare("scope", "=", scope.key)
        self._missing: set[str] = set()
        self._newest: datetime | None = None

    def read(self) -> Snapshot:
        """The newest checkpoint, brought up to date with the rows recorded since."""
        snapshot = Snapshot()
        self._missing.clear()
        try:
            snapshot = self._checkpoints.newest() or snapshot
        except WarehouseError as error:
            if error.fault is Fault.MISSING:
                self._missing.add("checkpoints")
            elif not error.fault.may_be_one_check:
                raise
        try:
            while self._read_page(snapshot):
                pass
        except WarehouseError as error:
            if error.fault is Fault.MISSING:
                self._missing.add("history")
                return Snapshot()
            if error.fault is Fault.BAD_SQL:  # A later format may have other columns.
                newest = self._table.select("max(format_version)")
                self._require_format(self._rows(newest)[0][0] or FORMAT_VERSION)
            raise
        self._newest = snapshot.newest
        return snapshot

    @property
    def past(self) -> Past:
        """To be used after `read`."""
        return Past(self._session, self._table, self._ours, self._newest)

    def resume(self, snapshot: Snapshot) -> None:
        """In place of `read`, where another session has just done that."""
        self._newest = snapshot.newest

    def lease(self, name: str) -> Lease:
        return Lease(self._session, self.tables, name)

    def checkpoint(self, snapshot: Snapshot) -> None:
        if "checkpoints" in self._missing:
            self._create()
        self._checkpoints.save(snapshot)

    def people(self) -> People:
        return People(self._session, self.tables)

    def clients(self) -> Clients:
        return Clients(self._session, self.tables)

    def current_user(self) -> str:
        return self.adapter.current_user(self._session)

    def append(self, events: Sequence[Event], into: Snapshot | None = None) -> None:
        """`into` is brought up to date with them, and is then no longer fit for a checkpoint."""
        if events and "history" in self._missing:
            self._create()
        for document in self._documents(events):
            self._session.write(self._insert(document))
        if into:
            for event in events:
                into.apply(event, event.occurred_at)

    def prune(self, before: datetime, kinds: Sequence[EventKind]) -> int:
        """Delete the batches that only have rows from before then, and return how many rows went.

        What they add up to is first written in their place, so the state can still be rebuilt.
        """
        if "history" in self._missing:
            return 0
        table, ours = self._table, self._ours
        newer = table.select("min(recorded_at)", ours, table.compare("occurred_at", ">=", before))
        old = [table.compare("recorded_at", "<", at) for (at,) in self._rows(newer) if at]
        ((last,),) = self._rows(table.select("max(recorded_at)", ours, *old))
        if last is None:
            return 0
        doomed = f"{table.compare('recorded_at', '<=', last)} AND {table.among('kind', kinds)}"
        ((count,),) = self._rows(table.select("count(*)", ours, doomed))
        if count:
            snapshot = Snapshot()
            while self._read_page(snapshot, until=last):
                pass
            for document in self._documents(list(summarise(snapshot, before - _AN_INSTANT))):
                self._session.write(self._insert(document, in_place_of=last))
            earlier = f"{table.compare('recorded_at', '<', last)} AND kind = '{EventKind.SUMMARY}'"
            self._session.write(table.delete(ours, f"({doomed} OR {earlier})"))
        return int(count)

    def _read_page(self, snapshot: Snapshot, until: datetime | None = None) -> bool:
        """Take in the next batches, and say whether there may be more."""
        table = self._table
        wanted = [table.among("scope", [self._scope.key, EVERY_SCOPE])]
        wanted.append(table.compare("kind", "<>", EventKind.MEASUREMENT))
        wanted += [table.compare("recorded_at", "<=", until)] if until else []
        if settled := snapshot.settled:
            unseen = f"batch_id NOT IN ({table.literals(snapshot.recent_batches)})"
            wanted.append(table.compare("recorded_at", ">=", settled))
            wanted.append(f"({unseen} OR format_version > {FORMAT_VERSION})")
        query = table.select(
            f"format_version, batch_id, recorded_at, {', '.join(STATE_FIELDS)}", *wanted
        )
        rows = self._rows(f"{query} ORDER BY recorded_at, batch_id, occurred_at LIMIT {_PAGE_ROWS}")
        self._require_format(max((row[0] for row in rows), default=FORMAT_VERSION))
        batches = [(key, list(batch)) for key, batch in groupby(rows, key=lambda row: row[1:3])]
        more = len(rows) == _PAGE_ROWS
        if more and len(batches) > 1:
            batches.pop()  # The limit may have cut it short.
        for (batch_id, recorded_at), batch in batches:
            snapshot.take_in(batch_id, recorded_at, (Event(*row[3:]) for row in batch))
        snapshot.forget_settled_batches()
        return more

    def _require_format(self, found: int) -> None:
        if found > FORMAT_VERSION:
            raise HistoryFormatError(
                f"{self.tables.label} has format {found}, and this release reads up to format "
                f"{FORMAT_VERSION}",
                "Upgrade tablehealth. The history was left as it is.",
            )

    def _rows(self, query: str) -> Sequence[Sequence[Any]]:
        return self._session.query(query).rows

    def _create(self) -> None:
        self.tables.create(self._session, self.tables.create_tables())
        if self._missing == {"history"}:
            self._checkpoints.clear()
        self._missing.clear()

    def _documents(self, events: Sequence[Event]) -> Iterator[str]:
        """Rows travel as one JSON text, which is far quicker to parse than a VALUES list."""
        # Quoting can double every byte.
        room = (self._session.adapter.limits.statement_bytes - _BYTES_AROUND_A_BATCH) // 2
        batch: list[bytes] = []
        size = 0
        for event in events:
            row = to_json(
                {k: v for k, v in zip(Event._fields, event, strict=True) if v is not None}
            )
            if batch and (size + len(row) > room or len(batch) == _MOST_BATCH_ROWS):
                yield f"[{b','.join(batch).decode()}]"
                batch, size = [], 0
            batch.append(row)
            size += len(row) + 1
        if batch:
            yield f"[{b','.join(batch).decode()}]"

    def _insert(self, document: str, in_place_of: datetime | None = None) -> str:
        literal, scope, recorded_at = self.adapter.literal, self._scope, "current_timestamp"
        if in_place_of:
            recorded_at = literal(in_place_of)
        elif self._newest:
            # If the clock was set back, readers must not take the rows for old ones.
            recorded_at = f"greatest({recorded_at}, {literal(self._newest + _AN_INSTANT)})"
        # A summary has the time of the batch that it follows, and an id that sorts after any other.
        batch_id = "z" * bool(in_place_of) + uuid4().hex
        batch = self._table.literals([batch_id, scope.key, scope.project, scope.target])
        cells = ", ".join([*EVENT_COLUMNS, str(FORMAT_VERSION), recorded_at, batch])
        source = self.adapter.rows_from_json(document, EVENT_COLUMNS)
        return self._table.insert(f"SELECT {cells} FROM {source}")
