"""Saved snapshots, which keep the cost of reading the state level as the history grows."""

from collections import defaultdict
from uuid import uuid4

from tablehealth.history.snapshot import Snapshot
from tablehealth.history.tables import Tables
from tablehealth.warehouse.session import Session


class Checkpoints:
    def __init__(self, session: Session, tables: Tables, scope: str) -> None:
        self._session, self._table, self._scope = session, tables.checkpoints, scope
        self._in_scope = self._table.compare("scope", "=", scope)

    def newest(self) -> Snapshot | None:
        query = self._table.select("id, part, parts, content", self._in_scope)
        found = self._session.query(f"{query} ORDER BY taken_at DESC")
        contents: defaultdict[tuple[str, int], dict[int, str]] = defaultdict(dict)
        for checkpoint, part, parts, content in found.rows:
            contents[checkpoint, parts][part] = content
        for (_, parts), pieces in contents.items():
            if len(pieces) == parts:  # Otherwise it is still being written, or never finished.
                return Snapshot.from_json("".join(pieces[part] for part in sorted(pieces)))
        return None

    def save(self, snapshot: Snapshot) -> None:
        """Older ones go only once this one is whole, so a reader always finds one."""
        table, text, checkpoint = self._table, snapshot.to_json(), uuid4().hex
        # A character takes at most four bytes, escaped or not.
        size = self._session.adapter.limits.statement_bytes // 5
        pieces = [text[start : start + size] for start in range(0, len(text), size)]
        for part, piece in enumerate(pieces):
            row = (self._scope, checkpoint, snapshot.newest, part, len(pieces), piece)
            self._session.write(table.insert(f"VALUES ({table.literals(row)})"))
        older = table.compare("taken_at", "<", snapshot.newest)
        self._session.write(table.delete(self._in_scope, older))

    def clear(self) -> None:
        """For every scope: they describe a history that is no longer there."""
        self._session.write(self._table.delete("scope IS NOT NULL"))
