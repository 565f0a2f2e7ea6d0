"""How a table looks through each lens. A mark always has words and a shape, besides its colour."""

from collections.abc import Callable
from typing import NamedTuple

from tablehealth.history.state import State
from tablehealth.operations.staleness import Freshness
from tablehealth.results import TableStatus

# Worst first. Each is also a class in the style sheet, and the id of an icon.
TONES = "failing", "error", "overdue", "not_evaluated", "passing", "silenced", "none"
STATES = {
    State.FAILING: "Failing",
    State.ERROR: "Couldn't be evaluated",
    State.NOT_EVALUATED: "Not yet evaluated",
    State.PASSING: "Passing",
    State.SILENCED: "Silenced",
}
LEGENDS = {
    "health": STATES | {"overdue": "Out of date", "none": "No checks"},
    "freshness": {
        "failing": "Stale",
        "not_evaluated": "Unknown",
        "passing": "Fresh",
        "silenced": "Never stale",
    },
}
_FRESHNESS_TONES = {
    "stale": "failing",
    "unknown": "not_evaluated",
    "fresh": "passing",
    "never_stale": "silenced",
}
rank: Callable[[str], int] = TONES.index


class Mark(NamedTuple):
    tone: str
    text: str
    why: str = ""

    @property
    def is_trouble(self) -> bool:
        return rank(self.tone) < rank("not_evaluated")


def health(table: TableStatus) -> Mark:
    if not table.marker:
        return Mark("silenced", "All silenced") if table.checks else Mark("none", "No checks")
    tone: str = min((check.state for check in table.checks), key=rank)
    if tone == State.PASSING and any(check.overdue for check in table.checks):
        return Mark("overdue", f"{table.marker}, out of date")
    return Mark(str(tone), table.marker)


def freshness(found: Freshness) -> Mark:
    tone = _FRESHNESS_TONES[found.verdict]
    return Mark(tone, LEGENDS["freshness"][tone], found.why)
