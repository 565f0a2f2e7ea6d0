"""Let small tables share a statement, where a round trip takes longer than reading them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tablehealth.checks.measures import Weight
from tablehealth.checks.table import Table
from tablehealth.runner.plan import Size, Statement
from tablehealth.warehouse.adapter import Limits

# Reading more takes longer than a round trip, and is better done side by side.
_MOST_ROWS = 50_000


class Part(NamedTuple):
    """A statement as it is sent when its table stands alone."""

    table: Table
    statement: Statement


@dataclass
class Sharing:
    """Gathers the parts for one target as they come, so that the warehouse can start early."""

    limits: Limits
    _parts: list[Part] = field(default_factory=list)
    _size: Size = field(default_factory=Size)
    _rows: int = 0

    def add(self, part: Part, rows: int) -> Iterator[Sequence[Part]]:
        """Yield what is ready to be sent. `rows` is the table's estimate."""
        metrics = part.statement.metrics
        small = 0 < rows <= _MOST_ROWS and not self.limits.is_large(rows)
        if not (small and metrics) or any(m.weight is Weight.UNKNOWN for m in metrics):
            yield [part]
            return
        size = Size.of(metrics)
        if self._rows + rows > _MOST_ROWS or not (self._size + size).fits(self.limits):
            yield from self.rest()
        self._parts.append(part)
        self._size += size
        self._rows += rows
        if len(self._parts) == self.limits.shared_tables:
            yield from self.rest()

    def rest(self) -> Iterator[Sequence[Part]]:
        if self._parts:
            yield self._parts
        self._parts, self._size, self._rows = [], Size(), 0
