"""Quicker ways to the same counts on a large table, where a warehouse's macros know one.

Statistics choose a shortcut, and its counts must be exact whatever they say. It may give up, by
returning NULL or by failing: the runner then measures the plain metrics.
"""

from typing import Any

from tablehealth.checks.guard import holds_subquery, is_steady
from tablehealth.checks.measures import Metric, Probe, Weight
from tablehealth.checks.subject import Subject


def with_shortcut(probe: Probe, subject: Subject, macro: str, /, **arguments: Any) -> Probe:
    """The macro prints nothing, or a query for one row with a column `th_NAME` for each metric."""
    table, where = subject.relation, subject.where
    if not subject.adapter.limits.is_large(table.estimated_rows):
        return probe
    if holds_subquery(where) or not is_steady(where):  # A shortcut may try it twice on a row.
        return probe
    if not (query := subject.sql(macro, table=table, filtered=subject.filtered, **arguments)):
        return probe
    measures = {
        name: subject.metric_over(query, f"max(th_{name})", Weight.KEYED)._replace(plain=plain)
        for name, plain in probe.measures.items()
        if isinstance(plain, Metric)
    }
    return probe._replace(measures=measures)
