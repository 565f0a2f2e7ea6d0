"""The data map: all of a small project, and of a large one an overview or one lineage."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from tablehealth.dbt.graph import Edges, Graph, nearest_first
from tablehealth.operations.board import Board
from tablehealth.pages import layout, marks
from tablehealth.pages.marks import Mark

_MOST_DRAWN = 60
_WIDTH, _HEIGHT, _ACROSS, _DOWN, _MARGIN = 216, 52, 272, 66, 6


class Drawing(NamedTuple):
    boxes: dict[str, tuple[int, int]]
    links: list[tuple[str, str, str]]
    """From, to, and the path."""
    width: int
    height: int
    unlinked: list[str]
    left_out: int
    box: tuple[int, int] = _WIDTH, _HEIGHT


class DataMap:
    def __init__(self, board: Board, lens: str) -> None:
        self.lens, self._graph = lens, board.graph
        self.marks: dict[str, Mark] = {
            label: marks.health(board.tables[label])
            if lens == "health"
            else marks.freshness(board.freshness[label])
            for label in self._graph.parents
            if label in board.tables
        }
        self.is_large = len(self.marks) > _MOST_DRAWN

    @property
    def legend(self) -> list[tuple[Mark, int]]:
        counts, words = Counter(m.tone for m in self.marks.values()), marks.LEGENDS[self.lens]
        return [(Mark(tone, words[tone]), counts[tone]) for tone in marks.TONES if counts[tone]]

    def overview(self) -> list[list[str]]:
        return [self._worst_first(each) for each in layout.columns(self._parents)]

    def drawing(self, chosen: str | None) -> Drawing:
        if not (self.is_large and chosen):
            return self._whole
        above, below = (nearest_first(each, [chosen]) for each in (self._parents, self._children))
        room = max(_MOST_DRAWN // 2, _MOST_DRAWN - min(len(above), len(below)))
        shown = dict.fromkeys([*above[:room], *below[:room]])
        return self._draw(shown, len({*above, *below}) - len(shown))

    @cached_property
    def _whole(self) -> Drawing:
        return self._draw(self.marks, 0)

    @cached_property
    def _parents(self) -> Edges:
        """Where not all fit, those in trouble are the ones to keep."""
        known = layout.among(self._graph.parents, self.marks)
        return {table: self._worst_first(each) for table, each in known.items()}

    @cached_property
    def _children(self) -> Edges:
        return {t: self._worst_first(each) for t, each in Graph(self._parents).children.items()}

    def _worst_first(self, tables: Collection[str]) -> list[str]:
        return sorted(tables, key=lambda each: (marks.rank(self.marks[each].tone), each))

    def _draw(self, tables: Collection[str], left_out: int) -> Drawing:
        parents = layout.among(self._parents, tables)
        pairs = [(parent, child) for child, each in parents.items() for parent in each]
        linked = dict.fromkeys(table for pair in pairs for table in pair)
        layers = layout.columns(layout.among(parents, linked))
        rows = layout.rows(layers, parents)
        boxes = {
            table: (_MARGIN + step * _ACROSS, _MARGIN + round(rows[table] * _DOWN))
            for step, layer in enumerate(layers)
            for table in sorted(layer, key=rows.__getitem__)
        }
        return Drawing(
            boxes,
            [(parent, child, _curve(boxes[parent], boxes[child])) for parent, child in pairs],
            max((x + _WIDTH + _MARGIN for x, _ in boxes.values()), default=0),
            max((y + _HEIGHT + _MARGIN for _, y in boxes.values()), default=0),
            self._worst_first([table for table in tables if table not in linked]),
            left_out,
        )


def _curve(parent: tuple[int, int], child: tuple[int, int]) -> str:
    x1, y1, x2, y2 = parent[0] + _WIDTH, parent[1] + _HEIGHT // 2, child[0], child[1] + _HEIGHT // 2
    bend = (_ACROSS - _WIDTH) * 2 // 3
    return f"M{x1},{y1} C{x1 + bend},{y1} {x2 - bend},{y2} {x2 - 2},{y2}"
