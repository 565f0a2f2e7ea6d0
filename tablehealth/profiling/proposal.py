"""A check that a profile supports, and the margins that keep it from failing by chance."""

from decimal import Decimal
from typing import Any, NamedTuple


class Proposal(NamedTuple):
    rank: float
    """The lowest is the most worth having."""
    keys: dict[str, Any]
    reason: str
    evidence: str


def rounded_up(number: Decimal) -> Decimal:
    """To 1, 2 or 5 times a power of ten."""
    steps = (Decimal(step).scaleb(number.adjusted()) for step in (1, 2, 5, 10))
    return Decimal(f"{next(each for each in steps if each >= number).normalize():f}")


def tolerance(rows: int, seen: int = 0) -> dict[str, str]:
    """Room for three times what was seen, and for what this many rows could have missed."""
    percent = max(Decimal(100 * (3 * seen + 6)) / rows, Decimal("0.1"))
    return {"tolerate": f"{rounded_up(percent)}%"}
