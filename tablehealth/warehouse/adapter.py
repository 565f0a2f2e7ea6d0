"""What the core needs to know about a warehouse. An adapter is mostly data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum, auto
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict

from tablehealth.errors import TablehealthError
from tablehealth.warehouse import catalog
from tablehealth.warehouse.catalog import Column, Relation
from tablehealth.warehouse.column_types import ColumnTypes, Kind, struct_fields
from tablehealth.warehouse.faults import WarehouseError
from tablehealth.warehouse.names import Identifiers, Name, TableName, split_name

Value = str | bool | int | float | Decimal | date | time | None
Entries = Mapping[catalog.Path, Relation | TablehealthError]


class Rows(NamedTuple):
    columns: list[str]
    rows: Sequence[Sequence[Any]]
    affected: int | None = None
    """How many rows a write changed, if the driver says."""
    bytes_scanned: int | None = None
    """What the statement is billed for or, failing that, what it read."""
    query_id: str | None = None

    def converted(self, positions: Collection[int], convert: Callable[[Any], Any]) -> Rows:
        """Mend what a driver returns in these columns. NULL is left alone."""
        if not positions:
            return self
        rows = [
            tuple(convert(v) if n in positions and v is not None else v for n, v in enumerate(row))
            for row in self.rows
        ]
        return self._replace(rows=rows)


class Link(Protocol):
    """How an adapter reaches its warehouse, with the session's time-outs, retries and masking."""

    def query(self, sql: str) -> Rows: ...

    def write(self, sql: str, timeout: float = ...) -> int | None:
        """Run a statement that is harmless to repeat: it is sent again if its reply is lost."""

    def call[T](self, work: Callable[[Any], T], timeout: float = ...) -> T:
        """Lend a connection to `work`, for what the driver does without SQL."""


class LastWrite(NamedTuple):
    """The warehouse's sign of the last write of data. Maintenance and comments don't move it."""

    clock: str
    """What it was read from, in the warehouse's own words."""
    at: datetime | None = None
    token: str | None = None
    """Where there is no time: a value that changes with every write."""


class Need(NamedTuple):
    """A privilege that a run needs on a table. If the table is absent, the run creates it."""

    privilege: str
    """SELECT, INSERT, UPDATE or DELETE."""
    database: str
    schema: str
    table: str


class Access(Enum):
    READ = auto()
    WRITE = auto()
    CREATE = auto()  # Also make the database, where it is a file that holds only the history.


class Profile(BaseModel):
    """One target of profiles.yml. Keys that only dbt reads are ignored."""

    model_config = ConfigDict(extra="ignore", frozen=True, defer_build=True)

    placement: ClassVar[tuple[str, ...]]
    """The text fields that say where tables are. `compile` sets only these, and the defaults."""


@dataclass(frozen=True)
class Limits:
    select_columns: int
    statement_bytes: int
    keys_apart_from_rows: int | None = None
    """From this many rows on, each key, join and shortcut gets its own statement. None: never."""
    shared_tables: int = 1
    """How many small tables may share a statement, whose cost is then not recorded."""
    writes_per_ten_seconds: int | None = None

    def is_large(self, rows: int) -> bool:
        return self.keys_apart_from_rows is not None and rows >= self.keys_apart_from_rows


class Adapter(ABC):
    type: ClassVar[str]
    """The `type` in profiles.yml, and the name of the folder of macros."""
    dialect: ClassVar[str]
    """sqlglot's name for the SQL."""
    profile_model: ClassVar[Any]
    """A subclass of Profile."""
    identifiers: ClassVar[Identifiers]
    types: ClassVar[ColumnTypes]
    limits: ClassVar[Limits]
    regex_escapes: ClassVar[Mapping[str, str]] = {}
    """RE2 escapes that this warehouse spells another way."""
    macro_package: ClassVar[str] = "tablehealth_macros"
    """The package with a folder, named after `type`, of macros that replace the defaults."""
    retry_pauses: ClassVar[tuple[float, ...]] = (0.05, 0.5, 2.0)
    """The seconds before each further try of a statement whose fault may pass."""
    bills_statements: ClassVar[bool] = False
    """Whether each statement's time and bytes are worth a row in the history."""
    hides_forbidden_tables: ClassVar[bool] = False
    """Whether a table that the login may not read is also absent from the catalog."""
    sessions_lag: ClassVar[bool] = False
    """Whether an open session may miss what another has just committed."""
    stays_connected: ClassVar[bool] = False
    """Whether `serve` keeps idle connections. They must be free, and need no `sign_in`."""
    current_user_sql: ClassVar[str] = "session_user"

    database: str
    schema: str
    compute: str | None = None
    """The project's `compute`, for the checked target of a warehouse that has a choice."""
    replace_seconds: float = 3_600.0
    """The time-out of the statement in which `replace` copies a table."""

    def __init__(self, profile: Any, project_dir: Path) -> None:
        self.profile = profile
        self.project_dir = project_dir

    # Connections

    @abstractmethod
    def describe(self) -> Mapping[str, str]:
        """Where this target connects, without secrets."""

    def sign_in(self) -> AbstractContextManager[Any]:
        """What one operation's connections share, so that a person is asked to sign in once."""
        return nullcontext()

    @abstractmethod
    def connect(self, access: Access, shared: Any) -> Any:
        """Return something with `close`, that runs one statement at a time.

        `shared` is what `sign_in` gave. The driver is imported there or here, and no earlier.
        """

    @abstractmethod
    def execute(self, connection: Any, sql: str, *, timeout: float, read_only: bool) -> Rows:
        """Run one statement in UTC, and fetch its rows, with instants in UTC too.

        With `read_only`, make the warehouse refuse a second statement and, if it can, any write.
        """

    def without_waiting(self, sql: str) -> str:
        """A query of many tables must not wait for one's lock: with a load, it could deadlock."""
        return sql

    @abstractmethod
    def cancel(self, connection: Any, *, force: bool) -> None:
        """Stop a statement from another thread. `force` is set once asking hasn't worked."""

    @abstractmethod
    def explain(self, error: Exception, *, connecting: bool) -> WarehouseError:
        """Name a driver's error, and withhold its text unless that can't quote a cell."""

    # Catalog

    @abstractmethod
    def look_up(self, link: Link, names: Collection[TableName]) -> Entries:
        """Describe these tables in as few statements as possible, matching in any case."""

    @abstractmethod
    def list_tables(self, link: Link, near: Collection[TableName]) -> list[str]:
        """Return `schema.table` names to suggest, when one of `near` is missing."""

    def try_reading(self, link: Link, relation: Relation) -> None:
        """Raise as a check would if the login may not read the table, at the least cost."""
        link.query(f"select * from {relation.sql} limit 0")

    def try_statement(self, link: Link, sql: str) -> None:
        """Raise as running the query would, where that can be known for free."""
        return

    def missing_grants(self, link: Link, needs: Sequence[Need]) -> list[str]:
        """Return the GRANT statements that an administrator still has to run. Changes nothing."""
        return []

    def last_writes(
        self, link: Link, relations: Collection[Relation]
    ) -> Mapping[catalog.Path, LastWrite]:
        """Leave out the tables for which the warehouse has no trustworthy sign."""
        return {}

    @property
    def knows_last_writes(self) -> bool:
        return self.__class__.last_writes is not Adapter.last_writes

    @property
    def lease_seconds(self) -> float:
        """Several times what a small write takes."""
        return 60.0 if self.bills_statements else 10.0

    def current_user(self, link: Link) -> str:
        """The login, whichever role it has taken."""
        return str(link.query(f"select {self.current_user_sql}").rows[0][0])

    def is_view(self, link: Link, relation: Relation) -> bool:
        """Whether it stores no rows, so that building it updates nothing."""
        path = ", ".join(map(self.literal, relation.path))
        place = f"(table_catalog, table_schema, table_name) = ({path})"
        found = link.query(f"select table_type from information_schema.tables where {place}")
        return any(kind == "VIEW" for (kind,) in found.rows)

    def estimate(self, link: Link, sql: str) -> int | None:
        """How many bytes a query would scan, where the warehouse can say without running it."""
        return None

    def bytes_scanned(self, link: Link, query_ids: Collection[str]) -> Mapping[str, int]:
        """What these finished statements read, where `execute` can't say. Any may be left out."""
        return {}

    def table_name(self, written: str) -> TableName:
        parts = split_name(written)
        return TableName(
            *[Name.parse(self.database), Name.parse(self.schema)][: 3 - len(parts)], *parts
        )

    def relation(
        self, path: catalog.Path, columns: Iterable[Sequence[Any]], estimated_rows: int = 0
    ) -> Relation:
        """Build a catalog entry. A column is its name, its type and, if it differs, its base."""
        quoted, kind = self.identifiers.quoted, self.types.kind
        described = {c[0]: Column(c[0], c[1], kind(c[-1]), quoted(c[0])) for c in columns}
        return Relation(path, self, described, estimated_rows)

    def field(self, column: Column, keys: Sequence[Name]) -> Column | None:
        """A field inside a nested column, or None if it has no such field."""
        if not keys:
            return column
        if column.kind is Kind.JSON:
            texts = [key.text for key in keys]
            name, type_ = ".".join([column.name, *texts]), self.types.spellings[Kind.TEXT]
            return Column(name, type_, Kind.TEXT, self.json_text(column.sql, texts))
        name, type_ = self.identifiers.assumed(keys[0]), ""
        if column.kind is not Kind.UNKNOWN:
            fields = struct_fields(column.type, self.dialect)
            if (stored := self.identifiers.pick(keys[0], fields)) is None:
                return None
            name, type_ = stored, fields[stored]
        kind = self.types.kind(type_) if type_ else Kind.UNKNOWN
        sql = f"{column.sql}.{self.identifiers.quoted(name)}"
        return self.field(Column(f"{column.name}.{name}", type_, kind, sql), keys[1:])

    def pseudo_column(self, relation: Relation, written: str) -> Column | None:
        """A column that SQL can name although the catalog doesn't list it."""
        return None

    # Publishing

    def replace(self, link: Link, candidate: Relation, live: Relation) -> None:
        """Give the live table the candidate's columns and rows, in one step or not at all.

        An absent live table is created. One that exists keeps its grants, its views and its layout,
        and may keep the order of its columns. The candidate, a table or a view, is only read. Where
        any of this can't be done, raise a WarehouseError and change nothing.
        """
        raise WarehouseError(f"the adapter for {self.type} can't replace a table")

    # SQL

    def text_literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def literal(self, value: Value) -> str:
        match value:
            case None:
                return "null"
            case bool():
                return str(value).lower()
            case str():
                return self.text_literal(value)
            case int() | float() | Decimal():
                number = Decimal(str(value))
                # In brackets, so that a minus sign before it can't start a comment.
                return f"({number:f})" if number.is_signed() else f"{number:f}"
            case datetime():
                kind = Kind.INSTANT if value.tzinfo else Kind.TIMESTAMP
            case date():
                kind = Kind.DATE
            case time():
                kind = Kind.TIME
        return f"cast('{value}' as {self.types.spellings[kind]})"

    @abstractmethod
    def json_text(self, document: str, keys: Sequence[str]) -> str:
        """SQL for the text at these keys of a JSON value. JSON's null must give NULL."""

    def literal_for(self, column: Column, value: Value) -> str:
        """A literal to compare with this column."""
        if column.kind is Kind.FLOAT:  # Rounded as the column's values were.
            return f"cast({self.text_literal(str(value))} as {column.type})"
        return self.literal(value)

    # History

    @abstractmethod
    def rows_from_json(self, document: str, columns: Mapping[str, Kind]) -> str:
        """Return a FROM item with these columns, and a row per object of a JSON array."""

    def history_schema(self, link: Link, create: str) -> str:
        """Finish the history's CREATE SCHEMA."""
        return create

    def history_layout(self, create: str, table: str, scope: str, time: str) -> list[str]:
        """Finish the history's CREATE TABLE, so that filters on these two columns are quick."""
        return [create]

    def history_obstacle(self) -> str:
        """Say why a history kept on this target would be lost, if it would."""
        return ""
