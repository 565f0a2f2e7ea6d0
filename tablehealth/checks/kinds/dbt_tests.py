"""dbt's data tests as checks. Their verdicts and counts are dbt's own."""

import json
import operator
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from hashlib import sha256
from typing import Any

from tablehealth.checks.base import Check
from tablehealth.checks.guard import one_expression, one_query
from tablehealth.checks.measures import Count, Listing, Measured, Metric, Probe, Verdict, Weight
from tablehealth.checks.shortcuts import with_shortcut
from tablehealth.checks.subject import Context, Subject
from tablehealth.errors import CheckError, TablehealthError
from tablehealth.warehouse.catalog import Column, Relation
from tablehealth.warehouse.column_types import Kind
from tablehealth.wording import counted

COUNT_ROWS = "count(*)"
ANY = "!= 0"

_COMPARISON = re.compile(r"\s*(!=|<>|>=|<=|=|>|<)\s*(\d+)\s*")
_OPERATORS = {
    **dict.fromkeys(["!=", "<>"], operator.ne),
    **{">=": operator.ge, "<=": operator.le, "=": operator.eq, ">": operator.gt, "<": operator.lt},
}
_NAME = re.compile(r'[^\W\d]\w*|"[^"]+"|`[^`]+`')
_HARMLESS = re.compile(r"""-?[\w .]*|"[\w ]+"|`[\w ]+`""")
_COLUMN_ARGUMENTS = ("column_name", "combination_of_columns")


@lru_cache(maxsize=256)
def comparison(condition: str) -> Callable[[int], bool] | None:
    """A `warn_if` or `error_if` as a function, unless it takes the warehouse to work it out."""
    match = _COMPARISON.fullmatch(condition)
    return (lambda count: _OPERATORS[match[1]](count, int(match[2]))) if match else None


class DbtTest(Check):
    """One whose SQL is dbt's."""

    name: str | None = None
    id: str | None = None
    unique_id: str
    says: str
    definition: str
    """What the test is made of, apart from the keys below."""
    gate: bool = False
    where: str | None = None
    warn_if: str = ANY
    error_if: str = ANY
    fail_calc: str = COUNT_ROWS
    limit: int | None = None
    reads_one_table: bool = False
    """Such a generic test is seldom slow, so it shares its table's statement."""

    takes_slot = False

    @property
    def dbt_unique_id(self) -> str | None:
        return self.unique_id or None

    @property
    def needs_compiling(self) -> bool:
        return True

    @property
    def counts_rows(self) -> bool:
        """Whether the verdict follows from the number of rows alone."""
        plain = self.fail_calc.replace(" ", "").lower() == COUNT_ROWS
        return plain and all(map(comparison, (self.warn_if, self.error_if)))

    def asserts(self) -> str:
        parts = [self.says, f"where {self.where}" if self.where else ""]
        if self.severity == "error" and self.error_if != ANY:
            parts.append(f"failing if {self.fail_calc} {self.error_if}")
        if self.warn_if != ANY:
            parts.append(f"warning if {self.fail_calc} {self.warn_if}")
        return ", ".join(filter(None, parts))

    def fingerprint(self) -> str:
        keys = self.definition, self.where, self.warn_if, self.error_if, self.fail_calc, self.limit
        return sha256(json.dumps(keys).encode()).hexdigest()[:16]

    def uses_jinja(self) -> bool:
        return False

    def may_be_slow(self) -> bool:
        return True

    def prepare(self, context: Context, relation: Relation) -> Probe:
        sql = context.compiled.get(self.unique_id) or CheckError("dbt has not compiled the test")
        if isinstance(sql, TablehealthError):
            raise sql
        subject, dialect = Subject(context, relation), context.adapter.dialect
        query = one_query(sql.lstrip().removeprefix("\ufeff"), dialect)
        if self.limit is not None:
            query = subject.ask("first_rows", query=query, most=self.limit).output
        if self.counts_rows:
            weight = Weight.KEYED if self.reads_one_table else Weight.UNKNOWN
            rows = subject.metric_over(query, Count(), weight)
            return Probe({"failing": rows}, self.judge_count, lambda: query)
        calculations = (
            self.fail_calc + each for each in ("", f" {self.warn_if}", f" {self.error_if}")
        )
        guarded = [one_expression(each, dialect) for each in calculations]
        sql = subject.ask("dbt_thresholds", query=query, calculations=guarded).output
        return Probe({"found": Listing(context.target, sql)}, self._judge_row, lambda: query)

    def judge_count(self, measured: Measured) -> Verdict:
        count = int(measured["failing"])
        count = count if self.limit is None else min(count, self.limit)
        warns, fails = (comparison(each) for each in (self.warn_if, self.error_if))
        assert warns and fails  # noqa: PT018
        return self._verdict(count, warns(count), fails(count))

    def _judge_row(self, measured: Measured) -> Verdict:
        if len(measured["found"]) != 1:
            raise CheckError(f"`fail_calc` must give one row, and {self.fail_calc} doesn't")
        ((count, warns, fails),) = measured["found"]
        if count is None or isinstance(count, bool | str) or count != int(count):
            raise CheckError(f"`fail_calc` must give a whole number, and {self.fail_calc} doesn't")
        return self._verdict(int(count), bool(warns), bool(fails))

    def _verdict(self, count: int, warns: bool, fails: bool) -> Verdict:
        return self.verdict(
            count, "error" if fails and self.severity == "error" else "warn" * warns
        )

    def verdict(self, count: int, severity: str) -> Verdict:
        """`severity` is empty for a pass, for which dbt reports no failures whatever it counted."""
        observed = self.observed(count) + ", within its threshold" * bool(count and not severity)
        failures = count if severity else 0
        return Verdict(not severity, observed, failures, value=count, severity=severity or None)

    def observed(self, count: int) -> str:
        if self.fail_calc != COUNT_ROWS:
            return f"{self.fail_calc} is {count:,}"
        return f"the test returned {counted(count, 'row')}"


class FusedTest(DbtTest):
    """One that tablehealth measures itself, in its table's shared statement."""

    macro: str
    arguments: dict[str, Any]
    parent: str | None = None
    counts: tuple[str, str, str]
    """What the failures are: a noun, and what one does, and what several do."""

    @property
    def needs_compiling(self) -> bool:
        return False

    def other_tables(self) -> Iterator[tuple[str | None, str]]:
        if self.parent:
            yield None, self.parent

    def may_be_slow(self) -> bool:
        return bool(self.parent or self.where) or not self._is_harmless()

    def observed(self, count: int) -> str:
        noun, one, several = self.counts
        if not noun:
            return one if count else several
        return f"{counted(count, noun)} {one if count == 1 else several}"

    def prepare(self, context: Context, relation: Relation) -> Probe:
        dialect, arguments = context.adapter.dialect, dict(self.arguments)
        where = one_expression(self.where, dialect) if self.where else ""
        subject = Subject(context, relation, where=where)
        if self.parent:
            arguments["parent"] = context.table(self.parent).sql
            for key in ("column_name", "field"):
                arguments[key] = Column(arguments[key], "", Kind.UNKNOWN, arguments[key])
        ask = partial(subject.ask, self.macro, selected=subject.selected, **arguments)
        request = ask()
        metric = subject.metrics(request)["failing"]
        if not self._is_harmless():
            one_expression(metric.aggregate, dialect)
            one_query(f"select 1 from {metric.source}", dialect)
        if self._may_break(relation) or (self.parent and self._joins_much(context)):
            metric = metric._replace(weight=Weight.UNKNOWN)

        def rows() -> str:
            return request.output or subject.sql("rows_where", condition=request.condition)

        measures: dict[str, Metric] = {"failing": metric}
        probe = Probe(measures, self.judge_count, rows)
        if self.macro == "dbt_unique" and metric.weight is Weight.KEYED:
            return self._proving_unique(probe, subject)
        return probe

    def _proving_unique(self, probe: Probe, subject: Subject) -> Probe:
        """Only on a bare name, which stays as written so that it means what it does to dbt."""
        written = self.arguments["column_name"]
        bare = _NAME.fullmatch(written) and subject.adapter.identifiers.fold(written) == written
        if not (column := bare and (subject.relation.columns or {}).get(written)):
            return probe
        key = column._replace(sql=written)
        return with_shortcut(probe, subject, "shortcut_dbt_unique", column=key)

    def _texts(self, keys: Any) -> Iterator[str]:
        for value in map(self.arguments.get, keys):
            yield from map(str, value if isinstance(value, list) else [value] * (value is not None))

    def _is_harmless(self) -> bool:
        """Names and numbers need no guard, which spares most projects the SQL tokenizer."""
        return all(map(_HARMLESS.fullmatch, self._texts(self.arguments)))

    def _may_break(self, relation: Relation) -> bool:
        """A name that the catalog lacks is the warehouse's to judge, away from the neighbours."""
        names = filter(_NAME.fullmatch, self._texts(_COLUMN_ARGUMENTS))
        try:
            return not all(map(relation.find_column, names))
        except CheckError:
            return True

    def _joins_much(self, context: Context) -> bool:
        return context.adapter.limits.is_large(context.table(self.parent or "").estimated_rows)
