"""A dbt source's freshness settings as a check."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import partial

from tablehealth.checks.base import Check
from tablehealth.checks.guard import one_expression, one_query
from tablehealth.checks.kinds.freshness import (
    last_update,
    newest_metrics,
    newest_value,
    unknown_yet,
)
from tablehealth.checks.measures import Measured, Metric, Probe, Verdict, Weight
from tablehealth.checks.subject import Context, Subject
from tablehealth.warehouse.catalog import Relation
from tablehealth.warehouse.column_types import Kind
from tablehealth.wording import in_words

_TIMES = (Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT)


class SourceFreshness(Check):
    """As in dbt there is no grace, and a timestamp without a zone is in UTC."""

    unique_id: str
    warn_after: timedelta | None = None
    error_after: timedelta | None = None
    field: str | None = None
    loaded_at_query: str | None = None
    filter: str | None = None
    external: str | None = None
    """The file or the query that stands where a table's name would."""

    takes_slot = has_rows = False
    ages = True

    @property
    def dbt_unique_id(self) -> str:
        return self.unique_id

    def allowed(self) -> timedelta:
        return min(filter(None, [self.warn_after, self.error_after]))

    def fresh_until(self, updated_at: datetime, project_zone: tzinfo) -> datetime:
        return updated_at + self.allowed()

    def asserts(self) -> str:
        limits = {"failing": self.error_after, "warning": self.warn_after}
        told = ", ".join(f"{what} after {in_words(span)}" for what, span in limits.items() if span)
        return f"the source is loaded in time, {told}"

    def needs_last_write(self) -> bool:
        return not (self.field or self.loaded_at_query)

    def may_be_slow(self) -> bool:
        return not self.needs_last_write()

    def awaits(self, context: Context, judged_at: datetime | None) -> str:
        fresh_from = context.now - self.allowed()
        return unknown_yet(context.situation, fresh_from) if self.needs_last_write() else ""

    def prepare(self, context: Context, relation: Relation) -> Probe:
        return Probe(self._metrics(Subject(context, relation)), partial(self._judge, context))

    def _metrics(self, subject: Subject) -> dict[str, Metric]:
        dialect = subject.adapter.dialect
        if self.loaded_at_query:
            query = one_query(
                subject.context.macros.render(self.loaded_at_query, subject).output, dialect
            )
            single = f"select (\n{query}\n) as th_loaded"
            return {"newest": subject.metric_over(single, "max(th_loaded)", Weight.UNKNOWN)}
        if not self.field:
            return {}
        if self.external:
            rows = one_query(
                f"select * from {self.external} where {self.filter or 'true'}", dialect
            )
            newest = f"max{one_expression(self.field, dialect)}"
            return {"newest": subject.metric_over(rows, newest, Weight.UNKNOWN)}
        subject = subject.narrowed(self.filter, None)
        column = re.fullmatch(r"\w+", self.field) and subject.relation.find_column(self.field)
        if column and column.kind in _TIMES:
            return newest_metrics(subject, column, UTC)
        return {"newest": subject.metric(f"max{one_expression(self.field, dialect)}")}

    def _judge(self, context: Context, measured: Measured) -> Verdict:
        now = context.now
        if measured:
            newest = newest_value(measured, self.field or "load time", UTC, now)
        else:
            remedy = "Give the source a `loaded_at_field`."
            newest = last_update(context.situation, now - self.allowed(), remedy)
        if newest.at is None:
            return Verdict(False, newest.told)
        age = max(now - newest.at, timedelta(0))
        passed, grave = age <= self.allowed(), self.error_after and age > self.error_after
        return Verdict(
            passed,
            newest.with_age(age),
            value=age.total_seconds(),
            severity=None if passed or grave else "warn",
            holds_until=self.fresh_until(newest.at, UTC) if passed else None,
        )
