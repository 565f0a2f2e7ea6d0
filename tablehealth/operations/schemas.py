"""A table's columns as the catalog has them now, with dbt's descriptions and their checks."""

from collections.abc import Sequence
from typing import NamedTuple

from tablehealth.checks.situation import Activity
from tablehealth.checks.table import Table
from tablehealth.config.config import Config
from tablehealth.errors import TablehealthError
from tablehealth.history.snapshot import Snapshot
from tablehealth.operations.reading import checked_session
from tablehealth.warehouse.catalog import Catalog


class DescribedColumn(NamedTuple):
    name: str
    type: str
    description: str
    checks: list[str]


class Schema(NamedTuple):
    columns: list[DescribedColumn]
    problem: str
    """Why the catalog doesn't say. The columns are then those that a run last saw."""


def read_schemas(config: Config, tables: Sequence[Table], snapshot: Snapshot) -> dict[str, Schema]:
    catalog: Catalog | TablehealthError
    try:
        with checked_session(config) as session:
            catalog = session.catalog([table.name for table in tables if table.stored])
    except TablehealthError as error:
        catalog = error
    return {
        table.label: _schema(config, table, catalog, snapshot.activities.get(table.key, Activity()))
        for table in tables
    }


def _schema(
    config: Config, table: Table, catalog: Catalog | TablehealthError, seen: Activity
) -> Schema:
    try:
        if isinstance(catalog, TablehealthError):
            raise catalog
        found = catalog.find(table.name).columns or {}
        types, problem = {name: column.type for name, column in found.items()}, ""
    except TablehealthError as error:
        types, problem = seen.columns, error.sentence
    nodes = config.dbt.manifest.nodes if config.dbt else {}
    descriptions = {
        _plain(name): column.get("description") or ""
        for node in table.nodes
        for name, column in (nodes[node].get("columns") or {}).items()
    }
    checks: dict[str, list[str]] = {}
    for check in table.checks:
        for name in check.spec.named_columns():
            checks.setdefault(_plain(name), []).append(check.name)
    columns = [
        DescribedColumn(
            name, type_, descriptions.get(_plain(name), ""), checks.get(_plain(name), [])
        )
        for name, type_ in types.items()
    ]
    return Schema(columns, problem)


def _plain(name: str) -> str:
    return name.strip('"`').casefold()
