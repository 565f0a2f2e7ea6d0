"""Choose the few proposals most worth having, of those that no check makes yet."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, tzinfo
from typing import Any

from tablehealth.checks.base import Check
from tablehealth.profiling import content
from tablehealth.profiling.profile import TableProfile
from tablehealth.profiling.proposal import Proposal
from tablehealth.profiling.timing import timing
from tablehealth.warehouse.names import Name
from tablehealth.wording import counted

Claim = tuple[str, frozenset[str]]
"""What is asserted, and of which columns."""

_WHOLE_TABLE = frozenset[str]()
_A_SECOND_OF_ITS_TYPE = 5  # Added to its rank, so that every other type comes first.
_SAME_AS = {
    **dict.fromkeys(
        ["unique_combination_of_columns", "expect_column_values_to_be_unique"], "unique"
    ),
    **dict.fromkeys(["accepted_range", "expect_column_values_to_be_between"], "range"),
    **dict.fromkeys(["recency", "expect_row_values_to_have_recent_data"], "freshness"),
    **dict.fromkeys(["at_least_one", "expect_table_row_count_to_be_between"], "row_count"),
    "expect_compound_columns_to_be_unique": "unique",
    "expect_column_values_to_not_be_null": "not_null",
    "expect_column_values_to_be_in_set": "accepted_values",
    "relationships_where": "relationships",
    "volume_anomalies": "volume",
}
_COLUMN_KEYS = ("column", "columns", "column_name", "combination_of_columns", "column_list")


def claims(type_: str, keys: Mapping[str, Any]) -> set[Claim]:
    """Of a check or of a generic dbt test, from its keys or its arguments."""
    what = _SAME_AS.get(type_, type_)
    what = "volume" if what == "monitor" and keys.get("metric") == "volume" else what
    if what in ("freshness", "volume", "row_count"):
        return {(what, _WHOLE_TABLE)}
    given: Any = next(filter(None, map(keys.get, _COLUMN_KEYS)), ())
    written = given if isinstance(given, list | tuple) else [given]
    columns = frozenset(Name.parse(str(each)).text.casefold() for each in written)
    present = {("not_null", frozenset([each])) for each in columns}
    return {"not_null": present, "primary_key": {("unique", columns), *present}}.get(
        what, {(what, columns)}
    )


def claims_of(check: Check, dbt_test: Mapping[str, Any] | None) -> set[Claim]:
    """A check on some of the rows says nothing of the rest."""
    if check.ages:
        return claims("freshness", {})
    if vars(check).get("where"):
        return set()
    if dbt_test:
        return claims(dbt_test["name"], dbt_test.get("kwargs") or {})
    return claims(check.type, vars(check))


def choose(
    profile: TableProfile, name: str, made: set[Claim], most: int, now: datetime, zone: tzinfo
) -> list[Proposal]:
    """What is already asserted still takes its place, so a second try doesn't dig deeper."""
    seen, ranked = Counter[str](), []
    for proposal in sorted(_proposals(profile, name, made, now, zone), key=lambda p: p.rank):
        type_ = proposal.keys["type"] if proposal.rank else "the key"
        if seen[type_] < max(2, most // 3):  # Spare places are not filled with more of the same.
            rank = proposal.rank + _A_SECOND_OF_ITS_TYPE * seen[type_]
            ranked.append(proposal._replace(rank=rank))
        seen[type_] += 1
    best = sorted(ranked, key=lambda each: each.rank)[:most]
    return [each for each in best if not claims(each.keys["type"], each.keys) <= made]


def _proposals(
    profile: TableProfile, name: str, made: set[Claim], now: datetime, zone: tzinfo
) -> Iterator[Proposal]:
    if not (profile.rows and profile.columns):
        profile.notices.append("The table has no rows, so there is nothing to learn from.")
        return
    keyed = list[str]()
    if key := content.key(profile, name):
        keyed = key.keys.get("columns") or [key.keys["column"]]
        yield _rest_of(key, keyed, made)
    yield from content.relationships(profile)
    timed = list(timing(profile, now, zone))
    yield from timed or [content.not_empty(profile)]
    if profile.rows < content.FEWEST_ROWS:
        rows = counted(profile.rows, "row")
        profile.notices.append(f"With {rows}, what the columns hold may be chance.")
        return
    if complete := content.complete(profile, keyed):
        unchecked = set(_nullable((each.name for each in complete), made))
        yield content.not_null(profile, [c for c in complete if c.name in unchecked] or complete)
    yield from content.accepted_values(profile)
    yield from content.ranges(profile)


def _rest_of(key: Proposal, columns: list[str], made: set[Claim]) -> Proposal:
    """dbt projects often have one half of a key's check."""
    nullable = _nullable(columns, made)
    if not nullable:
        return key._replace(keys=key.keys | {"type": "unique"})
    if claims("unique", key.keys) <= made:
        reason = "A row without its key can't be joined to, and `unique` doesn't look at NULLs."
        return key._replace(keys={"type": "not_null", **content.naming(nullable)}, reason=reason)
    return key


def _nullable(columns: Iterable[str], made: set[Claim]) -> list[str]:
    return [each for each in columns if not claims("not_null", {"column": each}) <= made]
