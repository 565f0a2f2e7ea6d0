"""The body of the trigger call, and the ways in which it can name a table."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AliasChoices,
    AliasGenerator,
    BaseModel,
    ConfigDict,
    Field,
    model_validator,
)
from pydantic.alias_generators import to_camel

from tablehealth.server.body import as_model, read_json
from tablehealth.wording import listed

MOST_ENTRIES = 1_000
_Text = Annotated[str, Field(min_length=1, max_length=1_024)]


class _Message(BaseModel):
    """As protobuf's JSON is read: a key has two spellings, and null means that it is absent."""

    model_config = ConfigDict(
        alias_generator=AliasGenerator(validation_alias=lambda n: AliasChoices(n, to_camel(n))),
        extra="forbid",
        strict=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("expected an object")
        return {key: value for key, value in given.items() if value is not None}


class WarehouseTable(_Message):
    warehouse: ClassVar[str]
    """The `type` in profiles.yml."""

    def path(self, default_database: str) -> tuple[str, ...]:
        """Each kind's last three fields are its words for the database, schema and table."""
        database, *rest = list(dict(self).values())[-3:]
        return database or default_database, *rest

    def is_at(self, connection: Mapping[str, str]) -> bool:
        return True


_Schema = Annotated[_Text, Field(alias="schema", validation_alias="schema")]


class SnowflakeTable(WarehouseTable):
    warehouse = "snowflake"
    account: _Text
    database: _Text
    schema_name: _Schema
    table: _Text

    def is_at(self, connection: Mapping[str, str]) -> bool:
        ours, theirs = (
            _host(each).removesuffix(".snowflakecomputing.com").replace("_", "-")
            for each in (connection.get("account", ""), self.account)
        )
        return ours == theirs


class BigqueryTable(WarehouseTable):
    warehouse = "bigquery"
    project: _Text
    dataset: _Text
    table: _Text


class DatabricksTable(WarehouseTable):
    warehouse = "databricks"
    workspace: _Text
    """Its host name, its URL, or the short form `adb_1234567890123456`."""
    catalog: _Text
    schema_name: _Schema
    table: _Text

    def is_at(self, connection: Mapping[str, str]) -> bool:
        host = _host(connection.get("host", ""))
        return _host(self.workspace) in (host, host.partition(".")[0].replace("-", "_"))


class PostgresTable(WarehouseTable):
    warehouse = "postgres"
    host: _Text
    """As in the profile, without the port."""
    database: _Text
    schema_name: _Schema
    table: _Text

    def is_at(self, connection: Mapping[str, str]) -> bool:
        hosts = {self.host.casefold(), connection.get("host", "").casefold()}
        return len(hosts) == 1 or hosts <= {"localhost", "127.0.0.1", "::1"}


class DuckdbTable(WarehouseTable):
    warehouse = "duckdb"
    database: str | None = Field(None, max_length=1_024)
    """By default the target's."""
    schema_name: _Schema
    table: _Text


class DbtCoreNode(_Message):
    integration_id: _Text
    """The dbt project's name."""
    node_id: _Text
    """Such as `model.shop.orders`."""


class SynqPath(_Message):
    path: _Text
    """A table as the command line takes it, or an `entity_id` from a reply."""


Kind = WarehouseTable | DbtCoreNode | SynqPath


class Identifier(_Message):
    """A table, named in exactly one way."""

    snowflake_table: SnowflakeTable | None = None
    bigquery_table: BigqueryTable | None = None
    databricks_table: DatabricksTable | None = None
    postgres_table: PostgresTable | None = None
    duckdb_table: DuckdbTable | None = None
    dbt_core_node: DbtCoreNode | None = None
    synq_path: SynqPath | None = None
    entity_id: str | None = None
    """In a reply, the table's name as configured. In a request it is ignored."""

    @property
    def kind(self) -> Kind:
        return next(value for _, value in self if isinstance(value, Kind))

    @model_validator(mode="after")
    def _names_one_table(self) -> Self:
        if sum(isinstance(value, Kind) for _, value in self) != 1:
            raise ValueError(f"give exactly one of {_kinds()}")
        return self

    def __str__(self) -> str:
        return ".".join(filter(None, dict(self.kind).values()))


class TriggerRequest(_Message):
    """Keys may be in snake_case or in lowerCamelCase. The reply's are spelt as `entity_ids` is."""

    entity_ids: list[Identifier] = Field(min_length=1, max_length=MOST_ENTRIES)
    rejudge: bool = False
    """Measure a monitor's interval again, although it has been judged."""
    target: _Text | None = None
    """Look only on this one of the served targets."""
    include_reports: bool = False
    """Add `reports` to the reply."""
    include_after_run: bool = False
    """It changes nothing: no check here is marked `after_run`."""


def read_request(body: bytes) -> tuple[TriggerRequest, bool]:
    """Also say whether it is written in lowerCamelCase."""
    document, hints = read_json(body), {3: f"; use one of {_kinds()}"}
    return as_model(TriggerRequest, document, hints), "entityIds" in document


def _kinds() -> str:
    return listed([name for name in Identifier.model_fields if name != "entity_id"])


def _host(address: str) -> str:
    return re.sub(r"^https?://|[/?].*", "", address.casefold())
