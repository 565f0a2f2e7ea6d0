"""PostgreSQL, through psycopg."""

import math
import os
import re
import socket
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import AliasChoices, Field

from tablehealth.warehouse.adapter import (
    Access,
    Adapter,
    Entries,
    Limits,
    Link,
    Need,
    Profile,
    Rows,
)
from tablehealth.warehouse.catalog import Relation
from tablehealth.warehouse.column_types import (
    COMMON_KINDS,
    COMMON_SPELLINGS,
    COMMON_SYNONYMS,
    ColumnTypes,
    Kind,
)
from tablehealth.warehouse.faults import Fault, WarehouseError
from tablehealth.warehouse.names import Identifiers, Name, TableName
from tablehealth_adapters import postgres_replace
from tablehealth_adapters.replacing import replacing

if TYPE_CHECKING:
    from psycopg import Connection

_IMPATIENT = "/* without waiting */ "
# By SQLSTATE, or by its class.
_FAULTS = {
    "08": Fault.DISCONNECTED,
    "25006": Fault.DENIED,  # A read-only transaction or a replica.
    "3F000": Fault.MISSING,
    "40001": Fault.TRANSIENT,  # Serialization failure.
    "40P01": Fault.TRANSIENT,  # Deadlock.
    "42501": Fault.DENIED,
    "42P01": Fault.MISSING,
    "55P03": Fault.TRANSIENT,  # The role's lock_timeout.
    "57014": Fault.CANCELLED,
}
# Classes that are about the server or a definition. A broken constraint has its row in the detail.
_HOLD_NO_VALUES = (
    *("08", "23", "25", "2B", "40", "53", "54", "55", "57"),
    *("2201B", "42501", "42804", "42939", "42P16"),
)
_RELATIONS = """pg_catalog.pg_class c
    join pg_catalog.pg_namespace n on n.oid = c.relnamespace
    where c.relkind in ('r', 'p', 'v', 'm', 'f')"""

# A table that was just built has no `reltuples`. Asking for its size would wait for its lock.
_ROWS = """cast(case
    when c.relkind in ('r', 'm') and not c.relhassubclass and c.reltuples >= 0
        then greatest(c.reltuples, pg_catalog.pg_stat_get_live_tuples(c.oid), 1)
    else greatest(c.reltuples, pg_catalog.pg_stat_get_live_tuples(c.oid))
end as bigint)"""
# Anywhere else, each range of pages would cost a scan of the whole table.
_PAGED = """c.relam in (select oid from pg_catalog.pg_am where amname = 'heap')
    and c.relkind <> 'p' and not c.relhassubclass and not c.relrowsecurity
    and current_setting('enable_tidscan') = 'on'
    and cast(current_setting('server_version_num') as integer) >= 140000"""


class PostgresProfile(Profile):
    placement = ("dbname", "schema_name")

    host: str
    port: int = Field(5432, ge=1, le=65_535)
    user: str
    password: str | None = Field(
        None, validation_alias=AliasChoices("password", "pass"), repr=False
    )
    dbname: str = Field(validation_alias=AliasChoices("dbname", "database"))
    schema_name: str = Field(alias="schema")
    role: str | None = None
    search_path: str | None = None
    connect_timeout: int = 10
    keepalives_idle: int = 0
    sslmode: str | None = None
    sslcert: str | None = None
    sslkey: str | None = None
    sslrootcert: str | None = None


class PostgresAdapter(Adapter):
    type = dialect = "postgres"
    profile_model = PostgresProfile
    identifiers = Identifiers(quote='"', fold=str.lower, max_bytes=63, crosses_databases=False)
    types = ColumnTypes(
        synonyms={
            **COMMON_SYNONYMS,
            **{"float": "double", "char": "character", "bpchar": "character"},
            **{"smallserial": "smallint", "serial": "integer", "bigserial": "bigint"},
            "varbit": "bit varying",
        },
        kinds={
            **COMMON_KINDS,
            **dict.fromkeys(["character", "name", "citext"], Kind.TEXT),
            "jsonb": Kind.JSON,
        },
        spellings=COMMON_SPELLINGS,
    )
    limits = Limits(
        select_columns=1_664,
        statement_bytes=8 << 20,
        keys_apart_from_rows=200_000,  # A DISTINCT aggregate stops the parallel scan.
        shared_tables=32,
    )
    regex_escapes: ClassVar[Mapping[str, str]] = {r"\b": r"\y", r"\B": r"\Y", r"\z": r"\Z"}
    stays_connected = True

    profile: PostgresProfile

    def __init__(self, profile: PostgresProfile, project_dir: Path) -> None:
        super().__init__(profile, project_dir)
        self.database = profile.dbname
        self.schema = profile.schema_name

    def describe(self) -> Mapping[str, str]:
        shown = self.profile.model_dump(include={"host", "port", "user", "role", "sslmode"})
        return {key: str(value) for key, value in shown.items() if value}

    def connect(self, access: Access, shared: None) -> Connection[Any]:
        import psycopg

        given = self.profile.model_dump(exclude={"schema_name", "role", "search_path"})
        arguments = {key: value for key, value in given.items() if value}  # Blank: the default.
        connection = psycopg.connect(
            **arguments,
            application_name="tablehealth",
            client_encoding="utf8",
            autocommit=True,
            prepare_threshold=None,
        )
        for name in ("date", "timestamp", "timestamptz", "time"):
            connection.adapters.register_loader(name, _lenient_loader(name))
        # The first decides where a string ends; psycopg reads dates in one style only.
        status = connection.info.parameter_status
        if status("standard_conforming_strings") != "on" or "ISO" not in (
            status("DateStyle") or ""
        ):
            connection.execute("set standard_conforming_strings = on; set datestyle = iso")
        return connection

    def execute(
        self, connection: Connection[Any], sql: str, *, timeout: float, read_only: bool
    ) -> Rows:
        # LOCAL settings end with the transaction, so a pooler passes none to another client.
        settings = [f"statement_timeout = {min(math.ceil(timeout * 1000), 2**31 - 1)}"]
        settings.append("timezone = 'UTC'")
        settings.append("jit = off")  # Compiling hundreds of counts takes longer than running them.
        if _IMPATIENT in sql[:100]:
            settings.append("lock_timeout = 20")  # All its waits end before a deadlock is sought.
        if self.profile.role:
            settings.append(f"role {self._as_sql_name(self.profile.role)}")
        if self.profile.search_path:
            path = map(self._as_sql_name, self.profile.search_path.split(","))
            settings.append(f"search_path = {', '.join(path)}")
        prefix = "".join(f"set local {setting}; " for setting in settings)
        if not read_only:  # Statements that are sent together are one transaction.
            cursor = connection.execute((prefix + sql).encode())
            while cursor.nextset():
                pass
            return Rows([], [], affected=cursor.rowcount)
        try:
            if ";" in sql:  # A pipeline takes one statement only, however the text is quoted.
                connection.execute(f"begin read only; {prefix}".encode())
                with connection.pipeline():
                    cursor = connection.execute(sql.encode())
            else:
                cursor = connection.execute(f"begin read only; {prefix}{sql}\n; rollback".encode())
                while cursor.description is None and cursor.nextset():
                    pass
            return Rows([column.name for column in cursor.description or ()], cursor.fetchall())
        finally:
            if not connection.broken:
                connection.rollback()  # Sends nothing if the transaction has ended.

    def without_waiting(self, sql: str) -> str:
        return _IMPATIENT + sql

    def cancel(self, connection: Connection[Any], *, force: bool) -> None:
        if force:
            with socket.socket(fileno=os.dup(connection.fileno())) as line:
                line.shutdown(socket.SHUT_RDWR)
        else:
            connection.cancel_safe(timeout=2)

    def explain(self, error: Exception, *, connecting: bool) -> WarehouseError:
        import psycopg

        message = " ".join(str(error).split())
        if connecting:
            refused = re.search(r"password|pg_hba|does not exist|not permitted|denied", message)
            fault = Fault.NEEDS_PERSON if refused else Fault.DISCONNECTED
            return WarehouseError(message, "Check the target in profiles.yml.", fault=fault)
        if not isinstance(error, psycopg.Error) or not error.sqlstate:
            if isinstance(error, psycopg.OperationalError):
                cause = f"the connection was lost: {message}"
                return WarehouseError(cause, fault=Fault.DISCONNECTED)
            return WarehouseError.withholding("a value it can't return", message, Fault.BAD_SQL)
        code, details = error.sqlstate, error.diag
        fault = _FAULTS.get(code) or _FAULTS.get(code[:2], Fault.BAD_SQL)
        message = details.message_primary or ""
        if details.severity_nonlocalized in ("FATAL", "PANIC"):  # The server has hung up.
            return WarehouseError(f"the connection was lost: {message}", fault=Fault.DISCONNECTED)
        if self.profile.role and f"role {self._as_sql_name(self.profile.role)}" in message:
            return WarehouseError(message, "Check `role`.", fault=Fault.NEEDS_PERSON)
        if fault is Fault.CANCELLED and "timeout" in message:
            fault = Fault.TIMED_OUT
        # A position means that the parser complained, before any row was read. A context means
        # that a function did, and a function can raise any code with any text.
        if not details.context and (details.statement_position or code.startswith(_HOLD_NO_VALUES)):
            return WarehouseError(message, details.message_hint or "", fault=fault)
        kind = f"{error.__class__.__name__} (SQLSTATE {code})"
        return WarehouseError.withholding(kind, message, fault)

    def look_up(self, link: Link, names: Collection[TableName]) -> Entries:
        def any_case(column: str, texts: set[str]) -> str:
            literals = (self.literal(self.identifiers.cut(text)) for text in sorted(texts))
            lowered = ", ".join(f'lower({each} collate "default")' for each in literals)
            return f'lower({column}::text collate "default") in ({lowered})'

        # Not information_schema, which leaves out materialized views and is slow.
        found = link.query(f"""
            select n.nspname, c.relname, {_ROWS}, {_PAGED}, (
                select json_agg(json_build_array(
                    a.attname,
                    format_type(a.atttypid, a.atttypmod),
                    case t.typtype
                        when 'e' then 'enum'
                        when 'd' then format_type(t.typbasetype, null)
                        else format_type(a.atttypid, null)
                    end
                ) order by a.attnum)
                from pg_catalog.pg_attribute a join pg_catalog.pg_type t on t.oid = a.atttypid
                where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
            )
            from {_RELATIONS}
                and {any_case("n.nspname", {name.schema.text for name in names})}
                and {any_case("c.relname", {name.table.text for name in names})}
        """)
        relations = (
            replace(self.relation((self.database, schema, table), columns or (), rows), paged=paged)
            for schema, table, rows, paged, columns in found.rows
        )
        return {relation.path: relation for relation in relations}

    def list_tables(self, link: Link, near: Collection[TableName]) -> list[str]:
        found = link.query(f"""
            select n.nspname || '.' || c.relname from {_RELATIONS}
                and n.nspname not in ('pg_catalog', 'information_schema')
        """)
        return [name for (name,) in found.rows]

    def missing_grants(self, link: Link, needs: Sequence[Need]) -> list[str]:
        wanted = ", ".join(f"({', '.join(map(self.literal, need))})" for need in needs)
        found = link.query(f"""
            select distinct format('GRANT %s TO %I;', missing, current_user)
            from (values {wanted}) as need(privilege, database_name, schema_name, table_name)
            left join pg_catalog.pg_namespace n on n.nspname = schema_name
            left join pg_catalog.pg_class c on c.relnamespace = n.oid and c.relname = table_name
            cross join unnest(array[
                case when n.oid is null and not has_database_privilege(current_database(), 'create')
                    then format('CREATE ON DATABASE %I', current_database()) end,
                case when not has_schema_privilege(n.oid, 'usage')
                    then format('USAGE ON SCHEMA %I', schema_name) end,
                case when c.oid is null and not has_schema_privilege(n.oid, 'create')
                    then format('CREATE ON SCHEMA %I', schema_name) end,
                case when not has_table_privilege(c.oid, privilege)
                    then format('%s ON %I.%I', privilege, schema_name, table_name) end
            ]) as missing
            where missing is not null order by 1
        """)
        return [grant for (grant,) in found.rows]

    def replace(self, link: Link, candidate: Relation, live: Relation) -> None:
        with replacing(candidate, live):
            postgres_replace.replace(self, link, candidate, live)

    def text_literal(self, text: str) -> str:
        # An escape string reads the same whatever standard_conforming_strings is.
        if "\\" in text:
            return "e" + super().text_literal(text.replace("\\", "\\\\"))
        return super().text_literal(text)

    def json_text(self, document: str, keys: Sequence[str]) -> str:
        return f"({document} #>> array[{', '.join(map(self.literal, keys))}])"

    def rows_from_json(self, document: str, columns: Mapping[str, Kind]) -> str:
        shape = ", ".join(f"{name} {self.types.spellings[kind]}" for name, kind in columns.items())
        return f"json_to_recordset({self.literal(document)}) as batch({shape})"

    def history_layout(self, create: str, table: str, scope: str, time: str) -> list[str]:
        return [
            create,
            f"create index if not exists tablehealth_recent on {table} ({scope}, {time})",
            f"create index if not exists tablehealth_past on {table} (kind, table_name, {time})",
        ]

    def _as_sql_name(self, written: str) -> str:
        return self.identifiers.quoted(self.identifiers.assumed(Name.parse(written.strip())))


@cache
def _lenient_loader(type_name: str) -> Any:
    """Return `infinity` and years past 9999, which Python can't hold, as text."""
    import psycopg

    oid = psycopg.adapters.types[type_name].oid
    strict: Any = psycopg.adapters.get_loader(oid, psycopg.pq.Format.TEXT)

    class Lenient(psycopg.adapt.Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            self._load = strict(oid, context).load

        def load(self, data: Any) -> Any:
            try:
                value = self._load(data)
            except psycopg.DataError:
                return bytes(data).decode()
            # psycopg moves an instant to the session's zone, which SET LOCAL has left alone.
            return value.astimezone(UTC) if type_name == "timestamptz" else value

    return Lenient
