"""Checks that judge each row by its own values."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tablehealth.checks.base import RowCheck
from tablehealth.checks.bounds import Bounds, fit
from tablehealth.checks.fields import BoundField, KeyMistake, Scalar, Sql, Text
from tablehealth.checks.measures import Probe
from tablehealth.checks.patterns import is_anchored, keeps_to_a_line, portable
from tablehealth.checks.scalars import Bound, Retyped, native, to_boolean, to_bound
from tablehealth.checks.shortcuts import with_shortcut
from tablehealth.checks.subject import Subject, mismatch
from tablehealth.warehouse.catalog import Column
from tablehealth.warehouse.column_types import Kind
from tablehealth.wording import listed


class ColumnCheck(RowCheck):
    column: Text
    """The column to check."""

    def named_columns(self) -> tuple[str, ...]:
        return (self.column,)


class AcceptedValues(ColumnCheck):
    """Fails when a value is not listed. NULL is left to `not_null`."""

    values: list[Scalar | None]
    """Read as the column's type reads them, so `NO` and `007` stay text on a text column."""

    failure = ("holds another value", "hold another value")

    @model_validator(mode="after")
    def _lists_something(self) -> Self:
        if not self._listed():
            raise KeyMistake("values", "`values` lists nothing, so every value would fail")
        return self

    def claim(self) -> str:
        return f"{self.column} is one of {listed(self._listed(), 30)}"

    def probe(self, subject: Subject) -> Probe:
        column = subject.relation.column(self.column)
        values = [
            subject.adapter.literal_for(column, _typed(v, column, subject)) for v in self._listed()
        ]
        request = subject.ask("check_accepted_values", column=column, values=values)
        return self.probe_for(subject, request)

    def _listed(self) -> list[str]:
        return [value for value in self.values if value is not None]


def _typed(text: str, column: Column, subject: Subject) -> Bound | bool | str:
    value: Bound | bool | str | None
    if isinstance(text, Retyped) and column.kind in (Kind.TEXT, Kind.ENUM):
        raise mismatch(column, f"dbt has read one of `values` as {text}. Put each in quotes")
    if column.kind in (Kind.TEXT, Kind.ENUM, Kind.OTHER):
        value = text
    elif column.kind is Kind.UNKNOWN:
        value = native(text)
    elif column.kind is Kind.BOOLEAN:
        value = to_boolean(text)
    else:
        bound = to_bound(text)
        value = None if bound is None else fit(bound, column.kind, subject.context.timezone)
    if value is None:
        raise mismatch(column, f"`values` lists `{text}`")
    return value


class Range(ColumnCheck):
    """Fails when a value is outside the bounds, NaN or infinite. NULL is left to `not_null`."""

    min: BoundField | None = None
    """The lowest allowed number, date, timestamp or time of day."""
    max: BoundField | None = None
    """The highest allowed one. On a timestamp, a date takes in the whole of that day."""

    failure = ("is out of range", "are out of range")

    @model_validator(mode="after")
    def _bounds_make_sense(self) -> Self:
        Bounds(self.min, self.max).require_sense()
        return self

    def claim(self) -> str:
        return f"{self.column} is {Bounds(self.min, self.max)}"

    def probe(self, subject: Subject) -> Probe:
        column, written = subject.relation.column(self.column), Bounds(self.min, self.max)
        bounds = written.fitted(column.kind, subject.context.timezone)
        if bounds is None:
            raise mismatch(column, f"the check wants it {written}")
        low, high = (None if b is None else subject.adapter.literal_for(column, b) for b in bounds)
        request = subject.ask("check_range", column=column, low=low, high=high)
        return self.probe_for(subject, request)


def _valid_pattern(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError(r"in double quotes YAML reads `\b` as a backspace. Use single quotes.")
    portable(pattern, full=False, spellings={})
    return pattern


class Regex(ColumnCheck):
    """Fails when a value does not match. NULL is left to `not_null`."""

    pattern: Annotated[str, Field(min_length=1), AfterValidator(_valid_pattern)]
    """A regular expression in RE2's syntax. In single quotes, a backslash is written once."""
    match: Literal["search", "full"] = "search"
    """`search` looks anywhere in the value; `full` must match all of it."""

    failure = ("does not match", "do not match")

    def claim(self) -> str:
        return f"{self.column} {'fully ' * (self.match == 'full')}matches {self.pattern}"

    def probe(self, subject: Subject) -> Probe:
        column = subject.relation.column(self.column)
        if column.kind not in (Kind.TEXT, Kind.ENUM, Kind.INTEGER, Kind.OTHER, Kind.UNKNOWN):
            raise mismatch(column, "a pattern needs text")
        spellings = subject.adapter.regex_escapes
        pattern = portable(self.pattern, full=self.match == "full", spellings=spellings)
        arguments = {"column": column, "pattern": pattern}
        probe = self.probe_for(subject, subject.ask("check_regex", **arguments))
        anchored = self.match == "full" or is_anchored(self.pattern)
        by_line = anchored and keeps_to_a_line(self.pattern)
        return with_shortcut(probe, subject, "shortcut_regex", by_line=by_line, **arguments)


class Expression(RowCheck):
    """Fails when a SQL condition is not true for a row."""

    expression: Sql
    """The condition that every row must meet."""
    nulls: Literal["fail", "pass"] = "fail"
    """What becomes of a row for which the condition is NULL."""

    failure = ("breaks it", "break it")

    def claim(self) -> str:
        return f"every row has {self.expression.strip()}"

    def probe(self, subject: Subject) -> Probe:
        condition = subject.expression(self.expression)
        request = subject.ask("check_expression", condition=condition, nulls=self.nulls)
        return self.probe_for(subject, request)
