"""Guess from names which tables a table's columns point at."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tablehealth.checks.table import Table
from tablehealth.config.config import Config
from tablehealth.errors import TablehealthError
from tablehealth.profiling import names
from tablehealth.profiling.groups import MOST_PARENTS, Link
from tablehealth.profiling.profile import TableProfile
from tablehealth.profiling.totals import TIMES
from tablehealth.warehouse.catalog import Catalog, Column, Relation
from tablehealth.warehouse.column_types import NUMBERS, Kind
from tablehealth.warehouse.names import Name, TableName
from tablehealth.warehouse.session import Session

_MOST_COLUMNS, _MOST_NAMESAKES = 12, 3


class Parents:
    def __init__(self, config: Config, table: Table, among: Sequence[Table] | None) -> None:
        """Without `among`, a parent may also be a neighbour that the project doesn't name."""
        self._table, self._guesses = table, among is None and not config.dbt
        self._by_entity: defaultdict[str, list[Table]] = defaultdict(list)
        for other in config.suite.tables if among is None else among:
            if other.stored and other.key != table.key:
                self._by_entity[names.entity_of_table(other.name.table.text)].append(other)

    def links(self, session: Session, relation: Relation, profile: TableProfile) -> list[Link]:
        keys = (
            each.name
            for each in profile.columns
            if each.distinct
            and each.kind not in TIMES
            and not names.is_own_key(each.name, self._table.name.table.text)
        )
        asked = {name: found for name in keys if (found := dict(self._candidates(name)))}
        asked = dict(list(asked.items())[:_MOST_COLUMNS])
        if not asked:
            return []
        catalog = session.catalog({name for each in asked.values() for name in each})
        links = (
            _link(session, catalog, relation, relation.column(column), candidates)
            for column, candidates in asked.items()
        )
        return list(filter(None, links))[:MOST_PARENTS]

    def _candidates(self, column: str) -> Iterator[tuple[TableName, str]]:
        own, entity = self._table.name, names.entity_of_column(column)
        parts = entity.split("_")
        for start in range(len(parts)):  # `billing_customer_id` is a customer's too.
            namesakes = self._by_entity.get("_".join(parts[start:]), [])
            for table in sorted(namesakes, key=self._distance)[:_MOST_NAMESAKES]:
                yield table.name, _as_written(table)
        if self._guesses and names.is_identifier(column) and entity not in self._by_entity:
            schema = self._table.label.rpartition(".")[0]
            for guess in names.tables_for(entity):
                yield own._replace(table=Name(guess)), f"{schema}.{guess}".lstrip(".")

    def _distance(self, other: Table) -> tuple[bool, bool, int]:
        """A staging table's parent is a staging table."""
        ours, theirs = self._table.name, other.name
        layers = {names.words(each.table.text)[:1] for each in (ours, theirs)}
        return ours[:2] != theirs[:2], len(layers) > 1, len(theirs.table.text)


def _as_written(table: Table) -> str:
    """Through dbt's name where there is one, so that the check holds on every target."""
    if not table.nodes:
        return table.label
    kind, _, name = table.nodes[-1].split(".", 2)
    if kind == "source":
        return "source({!r}, {!r})".format(*name.split(".", 1))
    model, _, version = name.partition(".v")
    return f"ref({model!r}, v={version!r})" if version else f"ref({model!r})"


def _link(
    session: Session,
    catalog: Catalog,
    relation: Relation,
    child: Column,
    candidates: dict[TableName, str],
) -> Link | None:
    for name, label in candidates.items():
        # A parent that is missing or can't be read must not cost the rest of the profile.
        with suppress(TablehealthError):
            parent = catalog.find(name)
            if parent.path != relation.path and (key := _key(parent, child)):
                session.adapter.try_reading(session, parent)
                return Link(child, label, parent, key)
    return None


def _key(parent: Relation, child: Column) -> Column | None:
    entity = names.entity_of_table(parent.path[2])
    ending = names.words(child.name)[-1] if names.is_identifier(child.name) else "code"
    for key in filter(None, map(parent.find_column, [child.name, f"{entity}_{ending}", ending])):
        kinds = {key.kind, child.kind}
        if key.type == child.type or kinds <= NUMBERS or kinds == {Kind.TEXT}:
            return key
    return None
