"""What was observed, without anything that could be a cell's value.

The history keeps aggregates and labels. But `max(salary)` is one person's salary, and a segment's
label is a value of its column, so an assistant is told only counts, sums, means and ages.
"""

import re

from tablehealth.checks.base import Check, RowCheck
from tablehealth.checks.kinds import KINDS

WITHHELD = "withheld, since it may be a cell's value. `tablehealth status` shows it"

_LEARNING = "still learning"
_COUNTS = frozenset({"row_count", "schema", "job_status", "schedule_status", "schedule_duration"})
_BLENDED = frozenset({"volume", "null_rate", "distinct_count", "mean", "sum"})
_ONE_TERM = r"(?:count|sum|avg)\s*\(\s*(?:distinct\s+)?(?:\*|\w+)\s*\)"
_BLENDS = re.compile(rf"\s*{_ONE_TERM}(?:\s*[-+*/]\s*(?:{_ONE_TERM}|[\d.]+))*\s*", re.IGNORECASE)
# The starts of messages that hold only counts and ages.
_HARMLESS_START = re.compile(
    r"[\d,]+ of [\d,]+ (?:groups? disagrees?|segments? (?:is |are )?unusual|rows? [\w ]+)"
    r"|the query returned [\d,]+ rows?|no rows to check|no verdict on [\d,]+ segments?"
    r"|updated [\w ]+ ago(?=:)|[\w ]+ behind(?= )"
)


def without_values(spec: Check | None, observed: str | None) -> str | None:
    """`spec` is None where the message is of an earlier assertion."""
    if not observed or (spec and _holds_none(spec)):
        return observed
    keys = vars(spec) if spec else {}
    labelled = keys.get("segment_by") or keys.get("group_by")
    # An unlabelled aggregate's message starts with its own SQL, or with a metric's name.
    start = _HARMLESS_START.match(observed) if labelled or not keys.get("aggregate") else None
    return start[0] if start else _LEARNING if _LEARNING in observed else WITHHELD


def _holds_none(spec: Check) -> bool:
    keys = vars(spec)
    if spec.dbt_unique_id:
        return bool(getattr(spec, "counts_rows", False))
    if keys.get("segment_by") or keys.get("group_by"):
        return False
    if aggregate := keys.get("aggregate"):
        return bool(_BLENDS.fullmatch(aggregate))
    counts_rows = isinstance(spec, RowCheck) and spec.type in KINDS
    return counts_rows or spec.type in _COUNTS or keys.get("metric") in _BLENDED
