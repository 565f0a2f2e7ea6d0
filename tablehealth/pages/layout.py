"""Arrange tables in columns, each to the right of those that it reads. Pure."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter
from statistics import fmean

from tablehealth.dbt.graph import Edges, Graph

_SWEEPS = 3


def columns(parents: Edges) -> list[list[str]]:
    """Every parent is among the keys."""
    steps: dict[str, int] = {}
    for table in _in_order(parents):
        steps[table] = 1 + max((steps[p] for p in parents[table] if p in steps), default=-1)
    for table, children in Graph(parents).children.items():
        if not parents[table]:  # A source stands beside its first reader.
            steps[table] = max(0, min(steps[each] for each in children) - 1)
    found: defaultdict[int, list[str]] = defaultdict(list)
    for table in parents:
        found[steps[table]].append(table)
    return [found[step] for step in sorted(found)]


def rows(layers: list[list[str]], parents: Edges) -> dict[str, float]:
    """Each is drawn towards its neighbours, which undoes most crossings. None overlap."""
    children = Graph(parents).children
    found = {table: float(row) for layer in layers for row, table in enumerate(layer)}
    for _ in range(_SWEEPS):
        for edges, order in (children, layers[::-1]), (parents, layers):
            for layer in order:
                found |= _spread({t: fmean(found[n] for n in edges.get(t) or [t]) for t in layer})
    top = min(found.values(), default=0)
    return {table: row - top for table, row in found.items()}


def among(parents: Edges, tables: Collection[str]) -> dict[str, list[str]]:
    return {table: [each for each in parents[table] if each in tables] for table in tables}


def _spread(wanted: Mapping[str, float]) -> dict[str, float]:
    """Neighbours that would overlap share the way that they have to move."""
    groups: list[tuple[float, list[str]]] = []
    for table in sorted(wanted, key=wanted.__getitem__):
        top, members = wanted[table], [table]
        while groups and groups[-1][0] + len(groups[-1][1]) > top:
            members = groups.pop()[1] + members
            top = fmean(wanted[each] - offset for offset, each in enumerate(members))
        groups.append((top, members))
    return {t: top + offset for top, members in groups for offset, t in enumerate(members)}


def _in_order(parents: Edges) -> list[str]:
    """Tables that check each other make a cycle, which is cut anywhere."""
    left = {table: list(each) for table, each in parents.items()}
    while True:
        try:
            return list(TopologicalSorter(left).static_order())
        except CycleError as error:
            parent, child, *_ = error.args[1]
            left[child].remove(parent)
