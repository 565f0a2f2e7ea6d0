"""Checks on keys: present, unique, and pointing at something."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar, Self

from pydantic import model_validator

from tablehealth.checks.base import KeyCheck, in_brackets
from tablehealth.checks.fields import KeyMistake, Names, Sql, TableText
from tablehealth.checks.guard import holds_subquery
from tablehealth.checks.measures import Measured, Probe, Weight
from tablehealth.checks.shortcuts import with_shortcut
from tablehealth.checks.subject import Subject, require_comparable


class NotNull(KeyCheck):
    """Fails when a row holds NULL in any of the columns."""

    failure = ("holds NULL", "hold NULL")

    def claim(self) -> str:
        names = self.named_columns()
        return f"{', '.join(names)} {'is' if len(names) == 1 else 'are'} never NULL"

    def probe(self, subject: Subject) -> Probe:
        columns = subject.columns(self.named_columns())
        probe = self.probe_for(subject, subject.ask("check_not_null", columns=columns))
        return probe._replace(failing_rows=partial(subject.sql, "rows_with_null", columns=columns))

    def failing(self, measured: Measured) -> int:
        return int(measured["rows"] - measured["complete"])


class Unique(KeyCheck):
    """Fails when a key repeats. The failing rows are the surplus ones: `a, a, a` has two.

    A NULL key is left to `not_null`. In a compound key NULL is a value like any other, unless
    every part is NULL.
    """

    failure = ("repeats a key", "repeat a key")
    needs_every_part: ClassVar[bool] = False

    def claim(self) -> str:
        return f"{self.key} is unique"

    def probe(self, subject: Subject) -> Probe:
        columns = subject.columns(self.named_columns())
        probe = self.probe_for(subject, subject.ask(f"check_{self.type}", columns=columns))
        rows = partial(subject.whole_rows, f"rows_{self.type}", columns=columns)
        probe = probe._replace(failing_rows=rows)
        return with_shortcut(
            probe, subject, "shortcut_distinct", columns=columns, whole=self.needs_every_part
        )

    def failing(self, measured: Measured) -> int:
        return int(measured["present"] - measured["distinct"])


class PrimaryKey(Unique):
    """Fails when a key repeats, or holds NULL in any part."""

    failure = ("repeats a key or holds NULL", "repeat a key or hold NULL")
    needs_every_part = True

    def claim(self) -> str:
        return f"{self.key} is unique and never NULL"

    def failing(self, measured: Measured) -> int:
        return int(measured["rows"] - measured["distinct"])


class Relationships(KeyCheck):
    """Fails when a value has no parent. A key with a NULL in it is left to `not_null`.

    `where` and `window` select the children only.
    """

    to: TableText
    """The parent: a table's name, `ref('model')` or `source('source', 'table')`."""
    to_column: Names
    """The parent's column, or as many columns as the child's key has."""
    to_where: Sql | None = None
    """Count only the parents for which this SQL condition is true."""

    failure = ("has no parent", "have no parent")

    @model_validator(mode="after")
    def _keys_are_as_long(self) -> Self:
        if len(self.to_column) != len(self.named_columns()):
            raise KeyMistake("to_column", "`to_column` must name as many columns as the child has")
        return self

    def other_tables(self) -> Iterator[tuple[str | None, str]]:
        yield None, self.to

    def claim(self) -> str:
        among = f" where {self.to_where}" if self.to_where else ""
        return f"{self.key} is found in {in_brackets(self.to_column)} of {self.to}{among}"

    def probe(self, subject: Subject) -> Probe:
        context = subject.context
        parent = Subject(context, context.table(self.to)).narrowed(self.to_where, None)
        ours, theirs = subject.columns(self.named_columns()), parent.columns(self.to_column)
        require_comparable(ours, theirs)
        arguments = {
            "columns": ours,
            "parent": parent.relation.sql,
            "parent_columns": theirs,
            "parents_selected": parent.selected,
        }
        request = subject.ask("check_relationships", selected=subject.selected, **arguments)
        rows = partial(subject.whole_rows, "rows_relationships", **arguments)
        probe = self.probe_for(subject, request)._replace(failing_rows=rows)
        large = subject.adapter.limits.is_large(parent.relation.estimated_rows)
        if large or holds_subquery(subject.where + parent.where):
            join = subject.metric_over(*request.queries["failing"], Weight.UNKNOWN)
            return probe._replace(measures={**probe.measures, "failing": join})
        return with_shortcut(probe, subject, "shortcut_relationships", **arguments)
