"""DuckDB, the embedded default."""

import getpass
import json
import os
import re
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from tablehealth.errors import TablehealthError
from tablehealth.warehouse import catalog
from tablehealth.warehouse.adapter import Access, Adapter, Entries, Limits, Link, Profile, Rows
from tablehealth.warehouse.catalog import Relation, Statistics
from tablehealth.warehouse.column_types import (
    COMMON_KINDS,
    COMMON_SPELLINGS,
    COMMON_SYNONYMS,
    ColumnTypes,
    Kind,
    shortest_real,
)
from tablehealth.warehouse.faults import Fault, WarehouseError
from tablehealth.warehouse.names import Identifiers, TableName
from tablehealth_adapters import duckdb_replace
from tablehealth_adapters.duckdb_file import create_whole
from tablehealth_adapters.replacing import replacing

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MEMORY = ":memory:"
_SERVICE = re.compile(r"[a-z][a-z0-9]+:")  # Such as `md:` or `s3:`, but not a drive letter.
_SETTING_UP = threading.Lock()  # Connections share a database, and two ATTACHes would conflict.

_FAULTS = {
    "CatalogException": Fault.MISSING,
    "PermissionException": Fault.DENIED,
    "InterruptException": Fault.CANCELLED,
    "FatalException": Fault.DISCONNECTED,
}
# Raised before a row is read, or about something other than rows.
_HOLD_NO_VALUES = {
    *("BinderException", "CatalogException", "ParserException", "PermissionException"),
    *("IOException", "InterruptException", "OutOfMemoryException", "TransactionException"),
}
_HELD = ("Could not set lock", "used by another process", "already open", "different configuration")

# Those whose equal values are sure to hash alike.
_KEY_KINDS = {Kind.INTEGER, Kind.DECIMAL, Kind.TEXT, Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT}


class Attachment(Profile):
    path: str
    alias: str | None = None
    type: str | None = None
    secret: str | None = None
    options: dict[str, Any] = Field(default_factory=dict)


class Extension(Profile):
    name: str


def _named(extension: Any) -> Any:
    return {"name": extension} if isinstance(extension, str) else extension


class DuckDBProfile(Profile):
    placement = ("path", "database", "schema_name")

    path: str = MEMORY
    database: str | None = None
    schema_name: str = Field("main", alias="schema")
    config_options: dict[str, Any] = Field(default_factory=dict)
    settings: dict[str, Any] = Field(default_factory=dict)
    extensions: list[Annotated[Extension, BeforeValidator(_named)]] = Field(default_factory=list)
    secrets: list[dict[str, Any]] = Field(default_factory=list, repr=False)
    attach: list[Attachment] = Field(default_factory=list)


class DuckDBAdapter(Adapter):
    type = dialect = "duckdb"
    profile_model = DuckDBProfile
    identifiers = Identifiers(quote='"', fold=str, max_bytes=1 << 16)
    types = ColumnTypes(
        synonyms={
            **COMMON_SYNONYMS,
            **dict.fromkeys(["char", "character", "bpchar", "nvarchar"], "text"),
            **dict.fromkeys(["bytea", "binary", "varbinary"], "blob"),
            **{"float": "real", "long": "bigint", "short": "smallint", "int1": "tinyint"},
            **{"int16": "smallint", "int32": "integer", "int64": "bigint", "int128": "hugeint"},
            **{"signed": "integer", "logical": "boolean", "timestamp_us": "timestamp"},
        },
        kinds={
            **COMMON_KINDS,
            **dict.fromkeys(["tinyint", "hugeint", "bignum", "varint"], Kind.INTEGER),
            **{f"u{size}int": Kind.INTEGER for size in ("tiny", "small", "big", "huge")},
            **{f"timestamp_{unit}": Kind.TIMESTAMP for unit in ("s", "ms", "ns")},
            **{"uinteger": Kind.INTEGER, "time_ns": Kind.TIME, "timestamptz_ns": Kind.INSTANT},
        },
        spellings=COMMON_SPELLINGS,
        unsized=frozenset({"text"}),
    )
    limits = Limits(
        select_columns=200,  # More are allowed, but their time grows faster than their number.
        statement_bytes=8 << 20,
        keys_apart_from_rows=1_000_000,
        shared_tables=8,  # Planning more together takes longer than it saves.
    )

    profile: DuckDBProfile

    def __init__(self, profile: DuckDBProfile, project_dir: Path) -> None:
        super().__init__(profile, project_dir)
        self._file = self._local_file(profile.path)
        self.database = profile.database or _database_name(profile.path)
        self.schema = profile.schema_name

    def describe(self) -> Mapping[str, str]:
        # A service's address may carry a token after the question mark.
        return {"path": str(self._file or self.profile.path.partition("?")[0])}

    def connect(self, access: Access, shared: None) -> DuckDBPyConnection:
        import duckdb

        file, config = self._file, dict(self.profile.config_options)
        path = str(file or self.profile.path)
        if path == MEMORY:  # With a name, the connections share it, and attach each file once.
            path += f"tablehealth{id(self)}"
        if file and access is not Access.CREATE and not file.is_file():
            fix = "Correct `path` in profiles.yml. A relative path starts at the project's folder."
            raise WarehouseError(f"there is no file {file}", fix, fault=Fault.MISSING)
        if file and not file.exists():
            create_whole(file, config)
        # Readers can share the file with other readers.
        if file and file.exists() and (access is Access.READ or self._is_write_protected()):
            config["access_mode"] = "read_only"
        with _SETTING_UP:
            try:
                connection = duckdb.connect(path, config=config)
            except duckdb.ConnectionException:
                # This process already has the file open for writing, and modes can't be mixed.
                connection = duckdb.connect(path, config=self.profile.config_options)
            try:
                for statement in self._set_up():
                    connection.execute(statement)
            except BaseException:
                connection.close()
                raise
        return connection

    def execute(
        self, connection: DuckDBPyConnection, sql: str, *, timeout: float, read_only: bool
    ) -> Rows:
        import duckdb

        if read_only:
            if ";" in sql and _has_separator(sql):
                raise WarehouseError("the SQL was refused: it holds more than one statement")
            connection.execute("begin transaction read only")
        try:
            rows = connection.execute(sql).fetchall()
            if not read_only:
                return Rows([], [], affected=rows[0][0] if rows else None)
            columns = connection.description or ()
            reals = [n for n, column in enumerate(columns) if str(column[1]) == "FLOAT"]
            return Rows([column[0] for column in columns], rows).converted(reals, shortest_real)
        except duckdb.BinderException as error:
            if "pivot" in sql.lower():  # It makes columns of values, and the message names them.
                raise WarehouseError.withholding("BinderError", str(error), Fault.BAD_SQL) from None
            raise
        finally:
            if read_only:
                with suppress(duckdb.Error):  # The statement's own error says more.
                    connection.rollback()

    def cancel(self, connection: DuckDBPyConnection, *, force: bool) -> None:
        connection.interrupt()

    def explain(self, error: Exception, *, connecting: bool) -> WarehouseError:
        name = error.__class__.__name__
        # What follows the blank line is an excerpt of the SQL, which may be a CREATE SECRET.
        message = " ".join(re.split(r"\n+LINE \d+:", str(error))[0].split())
        if connecting and any(words in message for words in _HELD):
            holder = re.search(r"\(PID \d+\)", message)
            cause = f"{self._file} is in use by another program {holder[0] if holder else ''}"
            fix = "DuckDB allows one writer. Let dbt finish, or raise `lock_timeout`."
            return WarehouseError(cause.strip(), fix, fault=Fault.LOCKED)
        if connecting:
            return WarehouseError(message, fault=Fault.NEEDS_PERSON)
        if name == "TransactionException" and "conflict" in message.lower():
            return WarehouseError("two writes conflicted", fault=Fault.TRANSIENT)
        fault = _FAULTS.get(name, Fault.BAD_SQL)
        if name in _HOLD_NO_VALUES:
            return WarehouseError(message, fault=fault)
        return WarehouseError.withholding(name.replace("Exception", "Error"), message, fault)

    def look_up(self, link: Link, names: Collection[TableName]) -> Entries:
        wanted = ", ".join(sorted({f"lower({self.literal(n.table.text)})" for n in names}))
        found = link.query(f"""
            select database_name, schema_name, table_name, any_value(estimated_size),
                list([column_name, data_type] order by column_index)
            from duckdb_tables()
            join duckdb_columns() using (database_name, schema_name, table_name)
            where lower(table_name) in ({wanted})
            group by all
            union all
            select database_name, schema_name, view_name, null, null
            from duckdb_views() where lower(view_name) in ({wanted})
        """)
        entries: dict[catalog.Path, Relation | TablehealthError] = {}
        for database, schema, table, size, columns in found.rows:
            path = (database, schema, table)
            try:
                # The catalog keeps a view's columns as they were when it was made.
                columns = columns or self._describe_view(link, path)
                entries[path] = self._with_statistics(link, self.relation(path, columns, size or 0))
            except WarehouseError as error:
                entries[path] = error
        return entries

    def list_tables(self, link: Link, near: Collection[TableName]) -> list[str]:
        found = link.query(
            "select table_schema || '.' || table_name from information_schema.tables"
        )
        return [name for (name,) in found.rows]

    def current_user(self, link: Link) -> str:
        return getpass.getuser()  # DuckDB has no logins.

    def replace(self, link: Link, candidate: Relation, live: Relation) -> None:
        with replacing(candidate, live):
            duckdb_replace.replace(self, link, candidate, live)

    def json_text(self, document: str, keys: Sequence[str]) -> str:
        pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
        return f"json_extract_string({document}, {self.literal(pointer)})"

    def rows_from_json(self, document: str, columns: Mapping[str, Kind]) -> str:
        shape = json.dumps([{name: self.types.spellings[kind] for name, kind in columns.items()}])
        parsed = f"from_json({self.literal(document)}, {self.literal(shape)})"
        return f"(select unnest({parsed}, max_depth := 2))"

    def history_obstacle(self) -> str:
        if self.profile.path == MEMORY:
            return "an in-memory database keeps nothing"
        if str(self.profile.config_options.get("access_mode")).lower() == "read_only":
            return "the profile opens the database read-only"
        return f"{self._file} is read-only" if self._is_write_protected() else ""

    def _is_write_protected(self) -> bool:
        return bool(self._file and self._file.exists() and not os.access(self._file, os.W_OK))

    def _with_statistics(self, link: Link, relation: Relation) -> Relation:
        if not (relation.columns and self.limits.is_large(relation.estimated_rows)):
            return relation
        columns = [c for c in relation.columns.values() if c.kind in _KEY_KINDS or c.type == "UUID"]
        statistics = {}
        with suppress(WarehouseError):  # They only choose a plan.
            asked = ", ".join(f"stats({column})" for column in columns)
            for row in link.query(f"select {asked} from {relation.sql} limit 1").rows:
                for column, found in zip(columns, row, strict=True):
                    if isinstance(found, dict):  # Before DuckDB 2 it is a sentence.
                        statistics[column.name] = _statistics(found, relation.estimated_rows)
        return replace(relation, statistics=statistics)

    def _describe_view(self, link: Link, path: catalog.Path) -> list[Any]:
        described = link.query(f"describe {self.identifiers.qualified(*path)}")
        return [row[:2] for row in described.rows]

    def _local_file(self, path: str) -> Path | None:
        if path == MEMORY or _SERVICE.match(path):
            return None
        return (self.project_dir / Path(path).expanduser()).resolve()

    def _set_up(self) -> Iterator[str]:
        quoted = self.identifiers.quoted
        yield "set autoinstall_known_extensions = false"
        yield "set enable_progress_bar = false"  # It prints to standard output.
        yield f"set file_search_path = {self.literal(str(self.project_dir))}"
        for extension in self.profile.extensions:
            yield f"load {quoted(extension.name)}"
        yield "set timezone = 'UTC'"
        for key, value in self.profile.settings.items():
            if key.lower() not in ("timezone", "lock_configuration"):
                yield f"set {quoted(key)} = {self._option(value)}"
        for number, secret in enumerate(self.profile.secrets):
            options = {k: v for k, v in secret.items() if k not in ("name", "persistent")}
            name = quoted(secret.get("name") or f"tablehealth_{number}")
            yield f"create or replace temporary secret {name} ({self._options(options)})"
        for each in self.profile.attach:
            # Read-only, so that a mistyped path is an error and not a new database.
            options = {**each.options, "read_only": "true"}
            options |= {key: v for key, v in (("type", each.type), ("secret", each.secret)) if v}
            is_file = options.get("type", "duckdb").lower() in ("duckdb", "sqlite")
            path = self.literal(str((is_file and self._local_file(each.path)) or each.path))
            alias = f" as {quoted(each.alias)}" if each.alias else ""
            yield f"attach if not exists {path}{alias} ({self._options(options)})"

    def _options(self, options: Mapping[str, Any]) -> str:
        return ", ".join(
            f"{self.identifiers.quoted(key)} {self._option(value)}"
            for key, value in options.items()
        )

    def _option(self, value: Any) -> str:
        if isinstance(value, dict):
            pairs = (f"{self.literal(key)}: {self._option(each)}" for key, each in value.items())
            return "map {" + ", ".join(pairs) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(self._option, value)) + "]"
        return self.literal(value)


def _statistics(found: Mapping[str, Any], rows: int) -> Statistics:
    bounds = found.get("min"), found.get("max")
    known = all(isinstance(bound, int) for bound in bounds)
    return Statistics(found.get("approx_unique") or rows, *(bounds if known else ()))


def _has_separator(sql: str) -> bool:
    """By DuckDB's own tokenizer. Counting statements won't do: one PIVOT parses as two."""
    import duckdb

    raw = sql.encode()
    return any(raw[start : start + 1] == b";" for start, _ in duckdb.tokenize(sql))


def _database_name(path: str) -> str:
    """DuckDB names a database after its file, up to the first dot."""
    if path == MEMORY:
        return "memory"
    name = re.split(r"[/\\:]", path.partition("?")[0])[-1].lstrip(".").partition(".")[0]
    return f"{name}_db" if name in ("main", "temp", "system") else name or "my_db"
