"""What a failure reaches, and where it may come from."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property

from tablehealth.checks.table import Table
from tablehealth.config.config import Config
from tablehealth.dbt.graph import Edges, Graph, nearest_first
from tablehealth.dbt.manifest import is_ephemeral, kind_of, name_of
from tablehealth.errors import TablehealthError
from tablehealth.results import Impact

_MOST_NAMES = 100


class Lineage:
    def __init__(self, config: Config, is_failing: Callable[[Table], bool]) -> None:
        self._dbt, self._is_failing = config.dbt, cache(is_failing)
        self.impact_of = cache(self._impact_of)

    @cached_property
    def _readers(self) -> Edges:
        children = self._dbt.manifest.graph.children if self._dbt else {}
        return {node: [c for c in each if kind_of(c) != "test"] for node, each in children.items()}

    def _impact_of(self, table: Table) -> Impact | None:
        if not (self._dbt and table.nodes):
            return None
        manifest, tables, nodes = (
            self._dbt.manifest,
            self._dbt.tables,
            self._dbt.manifest.selectable,
        )
        below = nearest_first(self._readers, table.nodes)[len(table.nodes) :]
        models = [name_of(nodes[i]) for i in below if i in tables and not is_ephemeral(nodes[i])]
        exposures = [
            nodes[i].get("label") or nodes[i]["name"] for i in below if kind_of(i) == "exposure"
        ]
        above = (
            tables[i] for i in nearest_first(manifest.graph.parents, table.nodes) if i in tables
        )
        causes = [t.label for t in dict.fromkeys(above) if t is not table and self._is_failing(t)]
        return Impact(
            models[:_MOST_NAMES], len(models), exposures[:_MOST_NAMES], causes[::-1][:_MOST_NAMES]
        )


def table_graph(config: Config) -> Graph:
    """Of the stored tables, by label. Without dbt, a table follows those that its checks read."""
    suite, dbt = config.suite, config.dbt
    labels = {table.key: table.label for table in suite.tables if table.stored}

    def stores_nothing(node: str) -> bool:
        return not (dbt and node in dbt.tables and dbt.tables[node].stored)

    def parents(table: Table) -> Iterator[str]:
        if dbt:
            read = dbt.manifest.graph.read_by(table.nodes, stores_nothing)
            yield from (dbt.tables[node].label for node in read if not stores_nothing(node))
            return
        for target, written in (each for c in table.checks for each in c.spec.other_tables()):
            with suppress(TablehealthError, KeyError):  # It may not be one of the project's.
                if target in (None, suite.target.name):
                    yield labels[suite.table_name(suite.target, written).key]

    return Graph({t.label: sorted(set(parents(t)) - {t.label}) for t in suite.tables if t.stored})
