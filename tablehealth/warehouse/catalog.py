"""Tables and columns as the warehouse stores them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from tablehealth.errors import CheckError, TablehealthError
from tablehealth.warehouse.column_types import Kind
from tablehealth.warehouse.names import Name, TableName
from tablehealth.wording import did_you_mean, suggest

if TYPE_CHECKING:
    from tablehealth.warehouse.adapter import Adapter

_STEP = re.compile(r'"[^"]+"|[^."]+')

Path = tuple[str, str, str]  # Database, schema and table, as stored.


class Column(NamedTuple):
    name: str
    type: str
    kind: Kind
    sql: str

    def __str__(self) -> str:
        return self.sql


class Statistics(NamedTuple):
    """What the warehouse believes about a column."""

    distinct: int
    low: int | None = None
    high: int | None = None


@dataclass(frozen=True)
class Relation:
    path: Path
    adapter: Adapter
    columns: Mapping[str, Column] | None = None
    """None when the catalog wasn't asked."""
    estimated_rows: int = 0
    """0 if unknown. Like the two below, it may choose a plan, and never decides a verdict."""
    statistics: Mapping[str, Statistics] = field(default_factory=dict, kw_only=True)
    """Of a large table, by column."""
    paged: bool = field(default=False, kw_only=True)
    """Whether a range of its pages can be read alone."""

    @cached_property
    def sql(self) -> str:
        return self.adapter.identifiers.qualified(*self.path)

    def find_column(self, written: str) -> Column | None:
        """A column, or a field inside one, as in `address.city`."""
        if found := self._top_level(written):
            return found
        root, *keys = _STEP.findall(written) or [written]
        if not keys:
            return self.adapter.pseudo_column(self, written)
        found = self._top_level(root)
        return found and self.adapter.field(found, list(map(Name.parse, keys)))

    def _top_level(self, written: str) -> Column | None:
        identifiers, name = self.adapter.identifiers, Name.parse(written)
        if self.columns is None:
            if len(_STEP.findall(written)) > 1:
                return None
            assumed = identifiers.assumed(name)
            return Column(assumed, "", Kind.UNKNOWN, identifiers.quoted(assumed))
        if written in self.columns:
            return self.columns[written]
        stored = identifiers.pick(name, self.columns)
        return None if stored is None else self.columns[stored]

    def column(self, written: str) -> Column:
        if found := self.find_column(written):
            return found
        cause = f"{'.'.join(self.path[1:])} has no column `{written}`"
        raise CheckError(cause, suggest(written, self.columns or ()))


class MissingTableError(CheckError):
    """The catalog has no such table."""


class Catalog:
    """The tables that one operation needs. An entry is an error where a table can't be read."""

    def __init__(
        self, adapter: Adapter, entries: Mapping[Path, Relation | TablehealthError] | None
    ) -> None:
        self._adapter, self._identifiers = adapter, adapter.identifiers
        self._offline = entries is None
        self._tree: dict[str, Any] = {}
        self.other_tables: Sequence[str] = ()  # For suggestions, once a table is missing.
        self.stand_ins: Mapping[str, TableName] = {}  # What is read in a table's place, by its key.
        for (database, schema, table), entry in (entries or {}).items():
            self._tree.setdefault(database, {}).setdefault(schema, {})[table] = entry

    def lacks(self, names: Iterable[TableName]) -> bool:
        try:
            return any(self._entry(name) is None for name in names)
        except CheckError:
            return True

    def estimated_rows(self, name: TableName) -> int:
        try:
            return getattr(self._entry(name), "estimated_rows", 0)
        except CheckError:
            return 0

    def assume(self, name: TableName) -> Relation:
        """The table as it is most likely stored."""
        database, schema, table = map(self._identifiers.assumed, self._meant(name))
        return Relation((database, schema, table), self._adapter)

    def find(self, name: TableName) -> Relation:
        if self._offline:
            return self.assume(name)
        entry, name = self._entry(name), self._meant(name)
        if isinstance(entry, Relation):
            return entry
        if entry:
            raise CheckError(entry.sentence)
        written = f"{name.schema.text}.{name.table.text}"
        hidden = "Or the login may not see it: `tablehealth debug` lists the grants."
        fix = did_you_mean(
            written, self.other_tables, hidden * self._adapter.hides_forbidden_tables
        )
        if written in self.other_tables:
            fix = "Another database has it. Check the database's name."
        cause = f"there is no table `{written}` in the database `{name.database.text}`"
        raise MissingTableError(cause, fix)

    def _meant(self, name: TableName) -> TableName:
        return self.stand_ins.get(name.key, name) if self.stand_ins else name

    def _entry(self, name: TableName) -> Relation | TablehealthError | None:
        level: Any = self._tree
        for part in self._meant(name):
            stored = self._identifiers.pick_relation(part, level)
            if stored is None:
                return None
            level = level[stored]
        entry: Relation | TablehealthError = level
        return entry
